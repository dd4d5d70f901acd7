#include "generators/reported_shapes.h"

#include "conv/gradients.h"
#include "generators/geometry.h"

namespace convcheck {

namespace {

constexpr int64_t kMaxWork = 1 << 17;
constexpr int64_t kMaxTiledWork = 1 << 20;

void Append(const WindowDimension& window, int64_t size, Conv& conv) {
  conv.window.push_back(window);
  conv.input_sizes.push_back(size);
}

void TakeFeaturesThatFit(int64_t max_work, int64_t wanted, Conv& conv) {
  conv.output_features = 1;
  const auto room = static_cast<int64_t>(static_cast<double>(max_work) / conv.MultiplyAdds());
  conv.output_features = std::clamp<int64_t>(room, 1, wanted);
}

void DrawPatches(Draw& draw, int rank, Conv& conv) {
  const int64_t patch = draw.Size({14, 14, 16, 16, 32, 32, 8});
  conv.input_features = draw.Size({3, 3, 3, 1, 4});
  for (int d = 0; d < rank; ++d) {
    const int64_t size = d + 2 < rank ? 2 : patch;  // A video's patches are two frames deep.
    Append({size, size}, size * draw.Size({1, 2, 2, 3}) + draw.Size({0, 0, 0, 1, size - 1}), conv);
  }
  TakeFeaturesThatFit(kMaxWork, draw.Percent(60) ? AroundWidth(draw) : draw.Between(1, 6), conv);
}

void DrawLongSteps(Draw& draw, int rank, Conv& conv) {
  using W = WindowDimension;
  const auto field =
      draw.OneOf({&W::stride, &W::stride, &W::rhs_dilation, &W::rhs_dilation, &W::lhs_dilation});
  const bool square = draw.Percent(50);
  const bool padded = draw.Percent(50);
  for (int d = 0; d < rank; ++d) {
    W window = {.size = draw.Size({1, 2, 3, 3})};
    if (d + 1 == rank || (square && d + 2 == rank)) {
      window.*field = draw.Size({8, 12, 16, 17, 24, 31, 32, 33, 36, 63, 64, 65, 100, 127, 128});
      // Models have the same step in both dimensions.
      if (square && d > 0 && d + 1 == rank && draw.Percent(75))
        window.*field = conv.window.back().*field;
    }
    if (padded) window.padding_low = window.padding_high = window.Extent() / 2;
    const int64_t reach = std::max<int64_t>(window.Extent() - 2 * window.padding_low, 1) +
                          window.stride * draw.Between(0, 2);
    Append(window, window.lhs_dilation > 1 ? draw.Between(2, 3) : reach + draw.Between(0, 2), conv);
  }
}

void DrawLargeKernel(Draw& draw, int rank, Conv& conv) {
  const int64_t size = draw.Size({9, 11, 13, 15, 21, 31, 51, 63});
  const int64_t stride = draw.Size({1, 1, 1, 2});
  for (int d = 0; d < rank; ++d) {
    const int64_t own = d + 1 == rank || (d + 2 == rank && size <= 31) ? size : 3;
    Append({own, stride, own / 2, own / 2}, draw.Between(1, 5), conv);
  }
}

void DrawTiles(Draw& draw, int rank, Conv& conv) {
  const auto channels = [&] {
    return draw.Percent(50) ? 8 * draw.Between(3, 20) : draw.Between(17, 140);
  };
  (conv.groups() > 1 ? conv.feature_group_count : conv.input_features) = channels();
  if (conv.groups() == 1) conv.output_features = channels();
  const int64_t size = draw.Size({1, 1, 3, 3});
  const int64_t stride = draw.Size({1, 1, 1, 2});
  // There is no room for several tiles in every direction, and Fit would always shrink the image.
  const bool large_image = conv.groups() == 1 && draw.Percent(50);
  for (int d = 0; d < rank; ++d)
    Append({size, stride, size / 2, size / 2}, draw.Between(large_image ? 17 : 7, 40), conv);
  if (!large_image) return;
  conv.input_features = draw.Between(4, 24);
  TakeFeaturesThatFit(kMaxTiledWork, AroundWidth(draw), conv);
}

}  // namespace

Conv DrawReportedShape(Draw& draw, int64_t max_elements) {
  using Family = void (*)(Draw&, int, Conv&);
  const auto family = draw.Weighted<Family>(
      {{28, DrawPatches}, {38, DrawLongSteps}, {22, DrawLargeKernel}, {12, DrawTiles}});
  Conv conv = {.batch = draw.Size({1, 1, 2})};
  if (family != DrawPatches && draw.Percent(30)) {
    conv.feature_group_count = draw.Size({2, 3, 4, 8, 16});
  } else {
    conv.input_features = draw.Size({1, 2, 3, 4, 8});
    conv.output_features = draw.Size({1, 2, 3, 4, 8, 16});
  }
  family(draw, draw.Weighted<int>({{15, 1}, {77, 2}, {8, 3}}), conv);
  Fit(draw, family == DrawTiles ? kMaxTiledWork : kMaxWork, max_elements, conv);
  DrawLabels(draw, conv);
  if (std::ranges::any_of(conv.window,
                          [](const WindowDimension& d) { return d.lhs_dilation > 1; }) ||
      draw.Percent(70))
    return conv;
  return draw.Percent(55) ? InputGradient(conv) : FilterGradient(conv);
}

}  // namespace convcheck

#include "generators/geometry.h"

#include <algorithm>
#include <vector>

#include "conv/gradients.h"
#include "generators/common_draws.h"

namespace convcheck {

namespace {

enum class Grouping { kNone, kFeatures, kDepthwise, kMultiplier, kBatches };
enum class Padding { kNone, kSame, kSymmetric, kFull, kCausal, kAny, kLarge, kMixedSign };

// Whole features are on or off for a case. Rare combinations then come far sooner than they would
// from a draw per dimension, and fast paths that need a feature to be absent are reached.
struct Swarm {
  bool stride, lhs_dilation, rhs_dilation, reversal;
  bool square;  // All spatial dimensions are alike.
  bool flat;    // The kernel extends along one dimension only.
  bool pointwise;
  bool wide;  // Channels lie around vector widths.
  Padding padding;
};

int64_t Channels(Draw& draw, const Swarm& swarm, int64_t least) {
  if (swarm.wide && draw.Percent(65)) {
    return draw.Percent(85) ? AroundWidth(draw) : 4 * draw.Between(1, 8);
  }
  return std::max(least, draw.Size({1, 1, 2, 2, 3, 3, 4, 5, 6}));
}

void DrawChannels(Draw& draw, const Swarm& swarm, Grouping grouping, Conv& conv) {
  conv.batch = draw.Percent(94)   ? draw.Size({1, 1, 1, 2, 2, 3, 4, 5})
               : draw.Percent(65) ? AroundWidth(draw)
                                  : draw.Size({128, 255, 256, 257, 1023, 1024, 1025, 2048, 4097});
  conv.input_features = Channels(draw, swarm, 1);
  conv.output_features = draw.Percent(20) ? conv.input_features : Channels(draw, swarm, 1);
  if (draw.Percent(8)) conv.batch = draw.Size({conv.input_features, conv.output_features});
  if (grouping == Grouping::kNone) return;

  const bool many = swarm.wide && draw.Percent(grouping == Grouping::kFeatures ? 20 : 65);
  const int64_t groups = many ? AroundWidth(draw) : draw.Size({2, 2, 2, 3, 3, 4, 5});
  (grouping == Grouping::kBatches ? conv.batch_group_count : conv.feature_group_count) = groups;
  if (grouping == Grouping::kFeatures) {
    conv.input_features = draw.Percent(10) ? groups : std::max<int64_t>(conv.input_features, 2);
  }
  if (grouping == Grouping::kDepthwise) conv.input_features = conv.output_features = 1;
  if (grouping == Grouping::kMultiplier) {
    conv.input_features = 1;
    conv.output_features = draw.Percent(70) ? draw.Between(2, 4) : Channels(draw, swarm, 2);
  }
  if (grouping == Grouping::kBatches && draw.Percent(35)) conv.batch = conv.output_features = 1;
}

void DrawPadding(Draw& draw, Padding kind, int64_t size, WindowDimension& window) {
  const int64_t reach = window.Extent() - 1;
  int64_t& low = window.padding_low;
  int64_t& high = window.padding_high;
  switch (kind) {
    case Padding::kNone:
      return;
    case Padding::kSame: {
      const int64_t total =
          std::max<int64_t>(reach - (window.DilatedSize(size) - 1) % window.stride, 0);
      low = total / 2;
      high = total - low;
      return;
    }
    case Padding::kSymmetric:
      low = high = draw.Size({1, 1, 2, reach / 2});
      return;
    case Padding::kFull:
      low = high = reach;
      return;
    case Padding::kCausal:
      (draw.Percent(70) ? low : high) = std::max<int64_t>(reach, 1);
      return;
    case Padding::kAny:
      low = draw.Between(0, 3);
      high = draw.Between(0, 3);
      return;
    case Padding::kLarge:
      low = draw.Between(0, reach + 3);
      high = draw.Size({low, reach + 1, reach + 2, 0});
      return;
    case Padding::kMixedSign:
      low = draw.Size({-2, -1, -1, 0, 1, 2, -size, -size - 1, -reach});
      high = draw.Size({-2, -1, -1, 0, 1, 2, -low, reach});
  }
}

void AppendSpatialDimension(Draw& draw, const Swarm& swarm, bool extends, Conv& conv) {
  WindowDimension window;
  if (extends) window.size = draw.Size({1, 2, 2, 3, 3, 3, 3, 4, 5, 7});
  if (swarm.stride) window.stride = draw.Size({1, 2, 2, 2, 3, 4, window.size, window.size + 1});
  if (swarm.rhs_dilation) window.rhs_dilation = draw.Size({1, 2, 2, 2, 3, 4, window.stride});
  if (swarm.lhs_dilation) {
    window.lhs_dilation =
        draw.Size({1, 2, 2, 2, 3, window.size, window.stride, window.rhs_dilation});
  }
  window.reversal = swarm.reversal && draw.Percent(65);
  const int64_t extent = window.Extent();
  const int64_t related = draw.Size({1, window.size, extent, extent + 1,
                                     std::max<int64_t>(extent - 1, 1), window.stride, conv.batch,
                                     conv.input_features, conv.groups(), extent + window.stride});
  const int64_t size = draw.Weighted<int64_t>(
      {{40, related}, {50, extent + draw.Between(0, 5)}, {10, AroundWidth(draw)}});
  DrawPadding(draw, swarm.padding, size, window);
  conv.window.push_back(window);
  conv.input_sizes.push_back(size);
}

// Makes room for one window, by padding where there is some, else by a larger input.
void EnsureOutput(WindowDimension& window, int64_t& size) {
  const int64_t missing = window.Extent() - window.PaddedSize(size);
  if (missing <= 0) return;
  if (window.padding_low == 0 && window.padding_high == 0) {
    size += (missing + window.lhs_dilation - 1) / window.lhs_dilation;
  } else if (window.padding_low == window.padding_high && window.padding_low > 0) {
    window.padding_low = window.padding_high += (missing + 1) / 2;
  } else {
    window.padding_high += missing;
  }
}

// Moves padding and reversal into instructions in front of the convolution, for a compiler to fold
// back in. Sizes stay as they are.
void DrawPrologue(Draw& draw, Conv& conv) {
  const int rank = conv.spatial_rank();
  if (draw.Percent(8)) {
    std::vector<PadDimension> padding(rank);
    const Dims seen = conv.input_sizes;
    for (int d = 0; d < rank; ++d) {
      PadDimension& pad = padding[d];
      pad = {.low = draw.Size({0, 1, 1, 2, -1}), .interior = draw.Size({0, 0, 0, 1})};
      pad.low = std::min(pad.low, seen[d] - 1);
      const int64_t room = seen[d] - std::max<int64_t>(pad.low, 0);
      conv.input_sizes[d] =
          std::max<int64_t>((room + pad.interior) / (pad.interior + 1) - draw.Between(0, 1), 1);
      pad.high = seen[d] - pad.PaddedSize(conv.input_sizes[d]);
    }
    if (std::ranges::count(padding, PadDimension()) < rank) conv.input_padding = padding;
  }
  const bool reverses = draw.Percent(6);
  for (int d = 0; reverses && d < rank; ++d) {
    if (draw.Percent(70)) conv.reversed_kernel.push_back(d);
  }
}

void MakeEmpty(Draw& draw, Conv& conv) {
  const int rank = conv.spatial_rank();
  const int64_t choice = draw.Between(0, rank == 0 ? 2 : 4);
  if (choice <= 2) {
    *std::array{&conv.batch, &conv.input_features, &conv.output_features}[choice] = 0;
    return;
  }
  const int64_t d = draw.Between(0, rank - 1);
  WindowDimension& window = conv.window[d];
  // No input at all, or less of it than one window.
  conv.input_sizes[d] =
      choice == 3 ? 0 : std::min(conv.input_sizes[d], (window.Extent() - 1) / window.lhs_dilation);
  window.padding_low = choice == 3 ? std::max<int64_t>(window.padding_low, 0) : 0;
  window.padding_high = choice == 3 ? std::max<int64_t>(window.padding_high, 0) : 0;
}

}  // namespace

int64_t AroundWidth(Draw& draw) {
  const int64_t width = draw.Weighted<int64_t>({{3, 4}, {3, 8}, {3, 16}, {2, 32}, {2, 64}});
  return width + draw.Size({-1, 0, 0, 1});
}

void Fit(Draw& draw, int64_t max_work, int64_t max_elements, Conv& conv) {
  int64_t& groups = GroupCount(conv);
  const int rank = conv.spatial_rank();
  std::vector<int64_t*> sizes = {&conv.batch, &conv.input_features, &conv.output_features, &groups};
  // The channels and batch that were aimed at give way less readily than the image.
  for (int d = 0; d < rank; ++d) {
    sizes.insert(sizes.end(), {&conv.input_sizes[d], &conv.input_sizes[d], &conv.window[d].size});
  }
  for (int round = 0;; ++round) {
    for (int d = 0; d < rank; ++d) EnsureOutput(conv.window[d], conv.input_sizes[d]);
    const int64_t outputs = Product(conv.OutputDims());
    const int64_t kernel = Product(conv.KernelDims());
    const int64_t work = outputs * (kernel / (conv.output_features * groups));
    if (work <= max_work &&
        std::max({Product(conv.InputDims()), kernel, outputs}) <= max_elements) {
      return;
    }
    int64_t& size = *sizes[draw.Between(0, std::ssize(sizes) - 1)];
    const int64_t least = round < 40 && (&size == &groups || size == conv.input_features) ? 2 : 1;
    if (size > least) size = std::max(least, size / 2);
    if (round >= 20 && rank > 0) {  // Padding and dilation alone may be too much.
      WindowDimension& window = conv.window[draw.Between(0, rank - 1)];
      window.padding_low /= 2;
      window.padding_high /= 2;
      window.rhs_dilation = (window.rhs_dilation + 1) / 2;
    }
  }
}

void DrawLabels(Draw& draw, Conv& conv) {
  const int rank = conv.spatial_rank();
  DimensionLabels& labels = conv.labels;
  const int style =
      draw.For(MainChoice::kLabels).Weighted<int>({{28, 0}, {28, 1}, {14, 2}, {12, 3}, {18, 4}});
  labels = style == 0 || (style == 3 && draw.Percent(50)) ? ChannelsFirstLabels(rank)
                                                          : ChannelsLastLabels(rank);
  if (style == 2) labels.kernel = FeaturesLastKernel(rank);
  const std::array parts = {&labels.input, &labels.kernel, &labels.output};
  const int64_t odd_one = draw.Between(0, 2);
  const bool permuted_layouts = draw.Percent(15);
  for (int i = 0; i < 3; ++i) {
    if (style == 4 || (style == 3 && i == odd_one)) *parts[i] = draw.Shuffled(*parts[i]);
    if (!permuted_layouts || draw.Percent(30)) continue;
    conv.operands()[i]->layout = DrawLayout(draw, rank + 2);
  }
}

Conv DrawGeometry(Draw& draw, const Profile& profile) {
  const Form form = draw.For(MainChoice::kForm)
                        .Weighted<Form>({{68, Form::kForward},
                                         {12, Form::kInputGradient},
                                         {12, Form::kFilterGradient},
                                         {8, Form::kTransposed}});
  const bool forward = form == Form::kForward;
  const bool gradient = form == Form::kInputGradient || form == Form::kFilterGradient;
  const Grouping grouping = draw.For(MainChoice::kGrouping)
                                .Weighted<Grouping>({{38, Grouping::kNone},
                                                     {26, Grouping::kFeatures},
                                                     {12, Grouping::kDepthwise},
                                                     {10, Grouping::kMultiplier},
                                                     {gradient ? 0 : 16, Grouping::kBatches}});
  const int rank = draw.For(MainChoice::kRank)
                       .Weighted<int>({{forward ? 6 : 0, 0}, {30, 1}, {48, 2}, {14, 3}, {2, 4}});
  const Swarm swarm = {.stride = form != Form::kTransposed &&
                                 draw.For(MainChoice::kStride).Percent(gradient ? 55 : 38),
                       .lhs_dilation = form == Form::kTransposed ||
                                       (forward && draw.For(MainChoice::kLhsDilation).Percent(16)),
                       .rhs_dilation = draw.For(MainChoice::kRhsDilation).Percent(26),
                       .reversal = !gradient && draw.For(MainChoice::kReversal).Percent(20),
                       .square = draw.Percent(35),
                       .flat = draw.Percent(14),
                       .pointwise = draw.Percent(9),
                       .wide = draw.For(MainChoice::kWide).Percent(36),
                       .padding = draw.For(MainChoice::kPadding)
                                      .Weighted<Padding>({{30, Padding::kNone},
                                                          {14, Padding::kSame},
                                                          {12, Padding::kSymmetric},
                                                          {5, Padding::kFull},
                                                          {5, Padding::kCausal},
                                                          {11, Padding::kAny},
                                                          {7, Padding::kLarge},
                                                          {16, Padding::kMixedSign}})};
  Conv conv;
  DrawChannels(draw, swarm, grouping, conv);
  const int64_t long_side = rank > 0 ? draw.Between(0, rank - 1) : 0;
  for (int d = 0; d < rank; ++d) {
    if (d > 0 && swarm.square && !swarm.flat) {
      conv.window.push_back(conv.window[0]);
      conv.input_sizes.push_back(conv.input_sizes[0]);
    } else {
      AppendSpatialDimension(draw, swarm, !swarm.pointwise && (!swarm.flat || d == long_side),
                             conv);
    }
  }
  // Most cases are cheap. Those that aim at a large size get the room for it.
  const int64_t share =
      conv.batch > 100
          ? 1
          : draw.Weighted<int64_t>(
                {{swarm.wide ? 14 : 2, 1}, {swarm.wide ? 46 : 18, 8}, {swarm.wide ? 40 : 80, 32}});
  const Profile usual;
  Fit(draw, std::min(profile.max_work, std::max(profile.max_work, usual.max_work) / share),
      std::min(profile.max_elements, std::max(profile.max_elements, usual.max_elements) / share),
      conv);
  DrawLabels(draw, conv);
  if (form == Form::kInputGradient) return InputGradient(conv);
  if (form == Form::kFilterGradient) return FilterGradient(conv);
  draw.Percent(2) ? MakeEmpty(draw, conv) : DrawPrologue(draw, conv);
  return conv;
}

Conv DrawLongSums(Draw& draw, int64_t max_elements) {
  const int64_t products = std::min(
      draw.Percent(55) ? draw.Between(16500, 20000) : draw.Between(300, 600) << draw.Between(0, 4),
      max_elements / 2);
  const Form form = draw.Weighted<Form>(
      {{65, Form::kForward}, {10, Form::kInputGradient}, {25, Form::kFilterGradient}});
  const int rank = draw.Weighted<int>({{25, 1}, {65, 2}, {10, 3}});
  // The sum runs over a window and one other size: channels, or for a filter gradient, the batch.
  const int64_t side = draw.Size({1, 2, 3, 3, rank == 1 ? 31 : 5});
  const int64_t taps = Product(Dims(rank, side));
  const int64_t depth = (products + taps - 1) / taps;
  const auto few = [&] { return std::min(draw.Between(2, 3), max_elements / (depth * taps)); };
  const bool of_filter = form == Form::kFilterGradient;
  Conv conv = {.batch = of_filter ? depth : few(),
               .input_features = form == Form::kForward ? depth : few(),
               .output_features = form == Form::kInputGradient ? depth : few(),
               .input_sizes = Dims(rank, side)};
  conv.window.assign(rank, {.size = form == Form::kForward ? side : 1});
  if (form == Form::kInputGradient) {
    conv.input_sizes.assign(rank, 1);
    conv.window.assign(rank, {.size = side, .padding_low = side - 1, .padding_high = side - 1});
  }
  DrawLabels(draw, conv);
  return form == Form::kForward ? conv : of_filter ? FilterGradient(conv) : InputGradient(conv);
}

}  // namespace convcheck

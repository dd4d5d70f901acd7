#include "generators/large_cases.h"

#include <algorithm>
#include <cmath>

#include "conv/gradients.h"
#include "generators/data.h"
#include "generators/models.h"

namespace convcheck {

namespace {

using enum ElementType;

Form DrawForm(Draw& draw) {
  return draw.Weighted<Form>(
      {{2, Form::kForward}, {1, Form::kInputGradient}, {1, Form::kFilterGradient}});
}

Conv InForm(Conv conv, Form form) {
  if (form == Form::kForward) return conv;
  conv.post_ops = {};
  return form == Form::kInputGradient ? InputGradient(conv) : FilterGradient(conv);
}

// Integers are for inference only.
void DrawTypes(Draw& draw, Form form, Conv& conv) {
  const int quantized = form == Form::kForward ? 1 : 0;
  conv.input.type = draw.Weighted<ElementType>(
      {{5, kF32}, {3, kBF16}, {2, kF16}, {2 * quantized, kS8}, {quantized, kU8}});
  conv.kernel.type = IsFloat(conv.input.type) ? conv.input.type : kS8;
  conv.output.type = IsFloat(conv.input.type) ? conv.input.type : kS32;
}

void DrawUsualLabels(Draw& draw, Conv& conv) {
  const int rank = conv.spatial_rank();
  conv.labels = draw.Percent(40) ? ChannelsFirstLabels(rank) : ChannelsLastLabels(rank);
}

// Sums of any length stay exact, and nearly all stay below where a 16-bit result is rounded.
std::vector<Data> ExactData(Draw& draw, const Program& program) {
  const Conv& conv = *program.conv();
  std::vector<Data> data = ChooseData(program, DataKind::kExact, draw.Bits());
  const int64_t kernel = Product(conv.KernelDims());
  const int64_t products = conv.ProductsPerSum();
  const int64_t most = conv.output.type == kBF16  ? 1 << 11
                       : conv.output.type == kF16 ? 1 << 17
                                                  : 1 << 24;
  const int64_t limit = 32 * products <= most ? 3 : 1;
  const int64_t thinning =
      std::max((products + most - 1) / most, products > (1 << 24) ? kernel >> 23 : 1);
  data[0] = Recipe{.seed = std::get<Recipe>(data[0]).seed,
                   .limit = std::max<int64_t>(limit, conv.input.type == kU8 ? 3 : 1)};
  data[1] = Recipe{.seed = std::get<Recipe>(data[1]).seed, .limit = limit, .thinning = thinning};
  return data;
}

struct Threshold {
  const char* name;
  int exponent;
  bool in_bytes;
};
constexpr auto kThresholds = std::to_array<Threshold>(
    {{"2^31 bytes", 31, true}, {"2^32 bytes", 32, true}, {"2^31 elements", 31, false}});

// With room for the other tensors, and for one-byte elements only where they are the input's.
bool IsWithinReach(const Threshold& threshold, int64_t max_bytes) {
  return 1.25 * std::ldexp(1, threshold.exponent) <= static_cast<double>(max_bytes);
}

// Few channels and taps, so that the backend's time goes into moving through the tensors. Sizes are
// left at 1.
Conv DrawThinLayer(Draw& draw, Form form) {
  Conv conv;
  DrawTypes(draw, form, conv);
  const int64_t few = draw.Size({1, 1, 2, 3});
  const int64_t many = draw.Size({8, 16, 16, 28, 32, 64, 129, 514});
  const int64_t shape = draw.Between(0, 4);
  conv.input_features =
      std::array<int64_t, 5>{many, many, few, std::min<int64_t>(many, 16), 1}[shape];
  conv.output_features = std::array<int64_t, 5>{few, few, many, conv.input_features, 1}[shape];
  if (shape == 4) conv.feature_group_count = draw.Size({2, 3, many});
  const int64_t stride = draw.Size({1, 1, 1, 2, 4});
  const bool padded = draw.Percent(50);
  for (int64_t d = draw.Size({1, 2, 2, 2, 3}); d > 0; --d) {
    const int64_t size = draw.Size({1, 1, 2, 3, 3});
    const int64_t padding = padded ? size / 2 : 0;
    conv.window.push_back({size, stride, padding, padding});
    conv.input_sizes.push_back(size);
  }
  DrawUsualLabels(draw, conv);
  return conv;
}

// Enlarges the image until the input or the result is past the threshold, by up to an eighth.
void GrowPast(Draw& draw, const Threshold& threshold, Conv& conv) {
  const auto extent = [&] {
    const auto of = [&](const Dims& dims, ElementType type) {
      return static_cast<double>(Product(dims) * (threshold.in_bytes ? ByteWidth(type) : 1));
    };
    return std::max(of(conv.InputDims(), conv.input.type), of(conv.OutputDims(), conv.output.type));
  };
  const double target =
      std::ldexp(1 + static_cast<double>(draw.Between(1, 16)) / 128, threshold.exponent);
  conv.batch = draw.Size({1, 1, 1, 1, 2, 3, 32});
  while (extent() <= target) {
    int64_t& size = conv.input_sizes[draw.Between(0, conv.spatial_rank() - 1)];
    size +=
        1 + static_cast<int64_t>(static_cast<double>(size) * std::min(target / extent() - 1, 0.5));
  }
}

}  // namespace

Case DrawLayerCase(Draw& draw) {
  constexpr double kMaxWork = 0x1p31;
  constexpr int64_t kMaxTensor = 1 << 24;
  const Model& model = Models()[draw.Between(0, std::ssize(Models()) - 1)];
  Conv conv = model.layers[draw.Between(0, std::ssize(model.layers) - 1)];
  const Form form = conv.window[0].lhs_dilation > 1 ? Form::kForward : DrawForm(draw);
  DrawTypes(draw, form, conv);
  DrawUsualLabels(draw, conv);
  conv.batch = draw.Size({1, 1, 2, 3, 4, 8, 16, 32});
  while (conv.batch > 1 &&
         (conv.MultiplyAdds() > kMaxWork ||
          std::max(Product(conv.InputDims()), Product(conv.OutputDims())) > kMaxTensor)) {
    conv.batch /= 2;
  }
  if (draw.Percent(40)) conv.post_ops = {};
  if (!IsFloat(conv.input.type) && !conv.post_ops.empty()) {
    conv.post_ops.Set({PostOpKind::kScale, 0x1p-6});
    conv.post_ops.Set(RoundTo(conv.input.type));
    if (draw.Percent(50)) {
      conv.quantization.input_zero_point = draw.Between(1, 3);
      conv.post_ops.list.back().constant = draw.Between(1, 100);
      conv.post_ops.Remove(Slot::kBias);
      conv.post_ops.Set({PostOpKind::kIntegerBias});
    }
  }
  conv = InForm(std::move(conv), form);

  const DataKind kind = draw.Weighted<DataKind>({{76, DataKind::kExact},
                                                 {8, DataKind::kProbe},
                                                 {12, DataKind::kReal},
                                                 {4, DataKind::kSpecial}});
  Case test_case = {.program = conv};
  test_case.data = kind == DataKind::kExact ? ExactData(draw, test_case.program)
                                            : ChooseData(test_case.program, kind, draw.Bits());
  test_case.conditions = {.least_alignment = draw.Percent(10),
                          .side_in_place = conv.post_ops.Has(Slot::kSide) && draw.Percent(50),
                          .backward_passes = true,
                          .runs = kind == DataKind::kReal ? 2 : 1};
  return test_case;
}

Case DrawHugeCase(Draw& draw, int64_t max_bytes) {
  constexpr double kMaxWork = 0x1p35;
  std::vector<Threshold> thresholds;
  std::ranges::copy_if(kThresholds, std::back_inserter(thresholds),
                       [&](const Threshold& t) { return IsWithinReach(t, max_bytes); });
  const size_t choice = draw.Between(0, std::ssize(thresholds));
  while (true) {
    const Form form = DrawForm(draw);
    Conv conv = DrawThinLayer(draw, form);
    if (choice < thresholds.size()) {
      GrowPast(draw, thresholds[choice], conv);
    } else {
      conv.batch = draw.Size({65536, 65537, 70000, 131073, 1 << 20});
      for (int64_t& size : conv.input_sizes) size += draw.Between(0, 4);
    }
    if (conv.MultiplyAdds() > kMaxWork) continue;
    conv = InForm(std::move(conv), form);
    Case test_case = {.program = conv, .conditions = {.backward_passes = true}};
    if (ValueBytes(test_case.module()) > static_cast<double>(max_bytes)) continue;
    test_case.data = ExactData(draw, test_case.program);
    return test_case;
  }
}

std::vector<std::string> HugeSizesBeyond(int64_t max_bytes) {
  std::vector<std::string> names;
  for (const Threshold& threshold : kThresholds) {
    if (!IsWithinReach(threshold, max_bytes)) names.emplace_back(threshold.name);
  }
  return names;
}

}  // namespace convcheck

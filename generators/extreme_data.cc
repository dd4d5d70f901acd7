#include "generators/extreme_data.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "generators/data.h"

namespace convcheck {

namespace {

constexpr int64_t kMaxOperands = 8;  // A whole model's later parameters are left out.

// Along one spatial dimension, where the input, the kernel and the output meet in a product at that
// tap. Nothing if the tap meets only padding and holes.
std::optional<ByRole<int64_t>> MeetingAt(const Conv& conv, int d, int64_t tap) {
  const WindowDimension& window = conv.window[d];
  const PadDimension pad = conv.input_padding.empty() ? PadDimension() : conv.input_padding[d];
  for (int64_t output = 0; output < window.OutputSize(conv.PaddedInputSize(d)); ++output) {
    const int64_t at = output * window.stride + tap * window.rhs_dilation - window.padding_low;
    if (at >= window.DilatedSize(conv.PaddedInputSize(d))) break;
    if (at < 0 || at % window.lhs_dilation != 0) continue;
    const auto [input, hole] = std::div(at / window.lhs_dilation - pad.low, pad.interior + 1);
    if (hole != 0 || input < 0 || input >= conv.input_sizes[d]) continue;
    const bool reversed = window.reversal != (std::ranges::count(conv.reversed_kernel, d) > 0);
    ByRole<int64_t> meeting;
    meeting[Role::kInput] = input;
    meeting[Role::kKernel] = reversed ? window.size - 1 - tap : tap;
    meeting[Role::kOutput] = output;
    return meeting;
  }
  return std::nullopt;
}

// One operand of the program, and the sums that it goes into.
class Terms {
 public:
  Terms(const Program& program, int64_t parameter) : conv_(program.whole_conv()) {
    const Computation& entry = program.module().entry;
    shape_ = entry[entry.Parameters()[parameter]].shape;
    for (const Role role : conv_ != nullptr ? conv_->Roles() : std::vector<Role>()) {
      if (IsMain(role) && program.ParameterOf(role) == parameter) role_ = role;
    }
    if (program.first_conv() != nullptr && (conv_ == nullptr || role_)) {
      per_sum_ = std::max<int64_t>(program.first_conv()->ProductsPerSum(), 1);
    }
  }

  const Shape& shape() const { return shape_; }

  // About 64 special values, unless that would put more than one or two into each sum, or leave
  // the sums of a large tensor with hardly any. Half of the elements are 0.
  Recipe SpecialRecipe() const {
    const int64_t terms = std::max<int64_t>(std::min(per_sum_, shape_.size()), 1);
    const int64_t apart = std::clamp(shape_.size() / 64, terms * 5 / 8, 8 * terms);
    return {Pattern::kSpecial, 0, std::clamp<int64_t>(apart / 2, 3, kMaxRecipeLimit), 2};
  }

  // Roughly, where the program is one Conv. An element of the input meets each feature of its
  // group, and one of the kernel or of a vector meets each position.
  int64_t SumsPerElement() const {
    if (role_ == Role::kInput) return conv_->output_features;
    Dims dims = conv_->OutputDims();
    dims[kFeature] = 1;
    return Product(dims);
  }

  // The index of an element that goes into a sum. Where the sums are not known, the middle one.
  int64_t LiveIndex() const {
    Dims at = shape_.dims;
    for (int64_t& coordinate : at) coordinate /= 2;
    for (int d = 0; role_ && d < conv_->spatial_rank(); ++d) {
      const int64_t taps = conv_->window[d].size;
      std::optional<ByRole<int64_t>> meeting;
      for (int64_t i = 0; i < taps && !meeting; ++i) {
        meeting = MeetingAt(*conv_, d, (taps / 2 + i) % taps);
      }
      if (meeting) at[conv_->Labels(*role_)[kSpatial + d]] = (*meeting)[*role_];
    }
    const Dims strides = RowMajorStrides(shape_.dims);
    return std::inner_product(at.begin(), at.end(), strides.begin(), int64_t{0});
  }

 private:
  const Conv* conv_;
  Shape shape_;
  std::optional<Role> role_;  // If it is one of the two that are convolved.
  int64_t per_sum_ = 1;
};

// Each sum is between 0 and 1, where no activation clamps it, and no factor is as large as 1. So an
// infinity of either sign changes the result, and the largest number in its place does not
// overflow.
std::vector<Data> SmallPositives(const Program& program) {
  const Conv* conv = program.first_conv();
  int64_t shift = 1;
  if (conv != nullptr && IsFloat(conv->kernel.type)) {
    shift = std::clamp<int64_t>(std::bit_width<uint64_t>(conv->ProductsPerSum()), 1,
                                -std::ilogb(FormatOf(conv->kernel.type).SmallestNormal()) - 1);
  }
  std::vector<Data> data = DataAround(program, {.pattern = Pattern::kScales, .limit = 1},
                                      {.pattern = Pattern::kScales, .limit = shift}, /*seed=*/0);
  const Computation& entry = program.module().entry;
  for (const Id id : entry.Parameters()) {
    Recipe& recipe = std::get<Recipe>(data[entry[id].index]);
    if (recipe.pattern == Pattern::kIntegers && IsFloat(entry[id].shape.type)) {
      recipe = {Pattern::kScales, recipe.seed, /*limit=*/3};
    }
  }
  return data;
}

// Whether it may clamp all such sums, or has a tensor that only negative ones meet.
bool NeedsOtherSums(const PostOp& op) {
  if (op.kind == PostOpKind::kLeakyRelu) return false;
  return op.kind == PostOpKind::kPrelu || op.kind == PostOpKind::kClip ||
         op.constant != Info(op.kind).constant || op.constant.value_or(0) < 0;
}

// A post-op hides about every other sum of random sign. This many draws give enough sums, if each
// draw has `sums` of them.
int64_t DrawsFor(int64_t sums) {
  constexpr int64_t kEnough = 12;
  return (kEnough - 1) / std::max<int64_t>(sums, 1) + 1;
}

// The scales and the integer bias of a quantized layer keep the values that go with its sums.
bool IsFree(const Program& program, const std::vector<Data>& data, int64_t parameter) {
  const Computation& entry = program.module().entry;
  return std::get<Recipe>(data[parameter]).pattern == Pattern::kIntegers &&
         (entry[entry.Parameters()[parameter]].shape.type != ElementType::kS32 || parameter <= 1);
}

// All are finite, since a NaN in each sum would hide what becomes of the zeros.
std::vector<Data> HalfZeros(const Program& program, uint64_t seed) {
  std::vector<Data> data = DataAround(program, {}, {}, seed);
  for (int64_t parameter = 0; parameter < std::ssize(data); ++parameter) {
    if (IsFree(program, data, parameter)) std::get<Recipe>(data[parameter]).thinning = 2;
  }
  return data;
}

// A run for NaN and for each infinity, with the other operands as in `data`. The operand's other
// elements are near 2^-limit.
void AddLoneValues(const Terms& terms, int64_t parameter, int64_t limit, std::vector<Data> data,
                   std::vector<std::vector<Data>>& runs) {
  for (const Pattern pattern : kPatternNames.Values()) {
    const std::optional<double> value = LoneValue(pattern);
    if (!value || (std::isinf(*value) && !std::isinf(ConvertTo(terms.shape().type, *value)))) {
      continue;
    }
    data[parameter] = Recipe{pattern, static_cast<uint64_t>(terms.LiveIndex()), limit};
    runs.push_back(data);
  }
}

void AddSpecialValuesIn(const Program& program, int64_t parameter,
                        std::vector<std::vector<Data>>& runs) {
  const Terms terms(program, parameter);
  std::vector<Data> data = DataAround(program, {}, {}, /*seed=*/parameter);
  if (!IsFree(program, data, parameter)) return;
  data[parameter] = terms.SpecialRecipe();
  runs.push_back(data);
  if (!IsFloat(terms.shape().type)) return;
  const std::vector<Data> small = SmallPositives(program);
  AddLoneValues(terms, parameter, std::get<Recipe>(small[parameter]).limit, small, runs);
  const Conv* conv = program.whole_conv();
  if (conv == nullptr || std::ranges::none_of(conv->post_ops.list, NeedsOtherSums)) return;
  for (int64_t seed = 0; seed < DrawsFor(terms.SumsPerElement()); ++seed) {
    AddLoneValues(terms, parameter, /*limit=*/0, DataAround(program, {}, {}, seed), runs);
  }
}

}  // namespace

std::vector<std::vector<Data>> ExtremeData(const Program& program) {
  // The zeros of a bias meet only half of the sums.
  std::vector<std::vector<Data>> runs(DrawsFor(program.module().entry.result_shape().size() / 2));
  for (size_t seed = 0; seed < runs.size(); ++seed) runs[seed] = HalfZeros(program, seed);
  const Conv* conv = program.first_conv();
  if (conv != nullptr && IsFloat8(conv->input.type)) {
    // Beside other terms, a subnormal is lost in the rounding.
    runs.push_back(DataAround(program, {Pattern::kSubnormals}, {}, /*seed=*/0));
    runs.push_back(DataAround(program, {}, {Pattern::kSubnormals}, /*seed=*/0));
  } else if (conv != nullptr && IsNarrow(conv->input.type)) {
    const auto all_of = [](ElementType type) {
      return Recipe{
          .limit = static_cast<int64_t>(std::min(std::max(-Lowest(type), Highest(type)), 255.0))};
    };
    runs.push_back(
        DataAround(program, all_of(conv->input.type), all_of(conv->kernel.type), /*seed=*/0));
  }
  const int64_t count = std::ssize(program.module().entry.Parameters());
  for (int64_t parameter = 0; parameter < std::min(count, kMaxOperands); ++parameter) {
    AddSpecialValuesIn(program, parameter, runs);
  }
  return runs;
}

}  // namespace convcheck

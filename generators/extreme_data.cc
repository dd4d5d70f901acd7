#include "generators/extreme_data.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "generators/data.h"
#include "oracle/evaluator.h"

namespace convcheck {

namespace {

// No two of these add up to a third, so a sum of them shows whether it has just one.
constexpr double kNanCode = 4, kInfinityCode = 5, kMinusInfinityCode = 6, kOtherCode = 7;
// With so many sums that share no element, some have each value by itself.
constexpr int64_t kPlentyOfSums = 2048;
constexpr int64_t kMaxElements = 1 << 24;  // This runs outside the worker's memory limit.
constexpr uint64_t kMaxDraws = 256;
constexpr int64_t kMaxOperands = 8;  // A whole model's later parameters are left out.

double CodeOf(double value) {
  if (std::isnan(value)) return kNanCode;
  if (std::isinf(value)) return value > 0 ? kInfinityCode : kMinusInfinityCode;
  // Beside a huge value or a subnormal, the bounds let an infinity become NaN.
  return std::abs(value) <= 3 && value == std::trunc(value) ? 0 : kOtherCode;
}

// Whether some window has an element of the input, not padding or a hole, at that tap.
bool MeetsInput(const WindowDimension& window, int64_t input_size, int64_t tap) {
  for (int64_t output = 0; output < window.OutputSize(input_size); ++output) {
    const int64_t at = output * window.stride + tap * window.rhs_dilation - window.padding_low;
    if (at >= window.DilatedSize(input_size)) break;
    if (at >= 0 && at % window.lhs_dilation == 0) return true;
  }
  return false;
}

// One operand of the program, and the sums that it goes into.
class Terms {
 public:
  Terms(const Program& program, int64_t parameter) {
    const Computation& entry = program.module().entry;
    shape_ = entry[entry.Parameters()[parameter]].shape;
    const Conv* conv = program.whole_conv();
    if (conv == nullptr || conv->ResultRole() != Role::kOutput) {
      // Which sums those are is not known, so each element counts as being alone.
      if (program.first_conv() != nullptr) per_sum_ = program.first_conv()->ProductsPerSum();
      return;
    }
    const bool is_kernel = parameter == program.ParameterOf(Role::kKernel);
    if (!is_kernel && parameter != program.ParameterOf(Role::kInput)) return;
    role_ = is_kernel ? Role::kKernel : Role::kInput;
    per_sum_ = conv->IsEmpty() ? 0 : conv->ProductsPerSum();
    conv_ = conv;
    sums_ = OneOfEachSum(*conv);
  }

  const Shape& shape() const { return shape_; }

  // About 64 special values, unless that would put more than one or two into each sum, or leave
  // the sums of a large tensor with hardly any. Half of the elements are 0.
  Recipe SpecialRecipe(uint64_t seed) const {
    const int64_t terms = std::max<int64_t>(std::min(per_sum_, shape_.size()), 1);
    const int64_t apart = std::clamp(shape_.size() / 64, terms * 5 / 8, 8 * terms);
    return {Pattern::kSpecial, seed, std::clamp<int64_t>(apart / 2, 3, kMaxRecipeLimit), 2};
  }

  // Takes the codes of the values that are alone in some sum out of `wanted`.
  void CrossOut(const Recipe& recipe, std::set<double>& wanted) const {
    const int64_t sums = sums_ ? Product(sums_->OutputDims()) : shape_.size();
    if (per_sum_ == 0 || sums == 0 || shape_.size() == 0 ||
        std::min(sums, shape_.size() / per_sum_) >= kPlentyOfSums ||
        std::max(sums, shape_.size()) > kMaxElements) {
      return wanted.clear();
    }
    std::vector<double> values = MakeTensor(recipe, shape_.type, shape_.dims).ToDoubles();
    std::ranges::transform(values, values.begin(), CodeOf);
    if (sums_) {
      const Program program(*sums_);
      std::vector<Tensor> inputs(2);
      for (const Role role : {Role::kInput, Role::kKernel}) {
        const Shape shape = sums_->ShapeOf(role);
        inputs[program.ParameterOf(role)] =
            Tensor(shape.type, shape.dims, role == role_ ? values : OtherOperand(role));
      }
      values = Evaluate(program.module(), inputs).ToDoubles();
    }
    for (const double code : values) wanted.erase(code);
  }

 private:
  // In f32, without the sums that have the same elements of the operand as another.
  Conv OneOfEachSum(Conv conv) const {
    conv.set_types({ElementType::kF32, ElementType::kF32, ElementType::kF32});
    conv.post_ops = {};
    conv.quantization = {};
    conv.call.reset();
    if (role_ == Role::kInput) {
      conv.output_features = 1;
      return conv;
    }
    conv.batch = 1;
    conv.input_padding.clear();
    for (size_t d = 0; d < conv.window.size(); ++d) {
      conv.input_sizes[d] = conv.window[d].size;
      conv.window[d] = {.size = conv.window[d].size, .reversal = conv.window[d].reversal};
    }
    return conv;
  }

  // Ones, but for taps that meet no input. A value there shows nothing, and may hide another.
  std::vector<double> OtherOperand(Role role) const {
    const Shape shape = sums_->ShapeOf(role);
    std::vector<double> values(shape.size(), 1);
    for (int d = 0; role == Role::kInput && d < conv_->spatial_rank(); ++d) {
      const int64_t axis = conv_->labels.input[kSpatial + d];
      const int64_t step = Product(Dims(shape.dims.begin() + axis + 1, shape.dims.end()));
      for (int64_t tap = 0; tap < shape.dims[axis]; ++tap) {
        if (MeetsInput(conv_->window[d], conv_->PaddedInputSize(d), tap)) continue;
        for (int64_t at = tap * step; at < shape.size(); at += step * shape.dims[axis]) {
          std::fill_n(values.begin() + at, step, kOtherCode);
        }
      }
    }
    return values;
  }

  Shape shape_;
  int64_t per_sum_ = 1;
  Role role_ = Role::kInput;
  const Conv* conv_ = nullptr;
  std::optional<Conv> sums_;
};

void AddSpecialValuesIn(const Program& program, int64_t parameter,
                        std::vector<std::vector<Data>>& runs) {
  const Terms terms(program, parameter);
  const ElementType type = terms.shape().type;
  std::vector<Data> data = DataAround(program, {}, {}, /*seed=*/parameter);
  Recipe& recipe = std::get<Recipe>(data[parameter]);
  // The scales and the integer bias of a quantized layer keep the values that go with its sums.
  if (recipe.pattern != Pattern::kIntegers || (type == ElementType::kS32 && parameter > 1)) return;
  if (!IsFloat(type)) {
    recipe = terms.SpecialRecipe(/*seed=*/0);
    runs.push_back(std::move(data));
    return;
  }
  std::set<double> wanted = {kNanCode};
  if (std::isinf(ConvertTo(type, INFINITY))) wanted.insert({kInfinityCode, kMinusInfinityCode});
  for (uint64_t seed = 0; seed < kMaxDraws && !wanted.empty(); ++seed) {
    const size_t before = wanted.size();
    recipe = terms.SpecialRecipe(seed);
    terms.CrossOut(recipe, wanted);
    if (wanted.size() < before) runs.push_back(data);
  }
  // Values that no window reaches must stay out of the result.
  if (wanted.contains(kNanCode)) runs.push_back(std::move(data));
}

}  // namespace

std::vector<std::vector<Data>> ExtremeData(const Program& program) {
  std::vector<std::vector<Data>> runs;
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

#include "properties/explanations.h"

#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "conv/conv.h"

namespace convcheck {

namespace {

class Explainer {
 public:
  explicit Explainer(const WrongResult& wrong) : wrong_(wrong), conv_(wrong.program.conv()) {}

  std::vector<Explanation> All() && {
    if (LostNan()) return {{"a lost NaN", false}};
    if (conv_ != nullptr) Omissions();
    if (found_.empty()) Precision();
    if (found_.empty()) SpecialValues();
    return std::move(found_);
  }

 private:
  // A bound so loose that anything would pass explains nothing.
  bool Record(const Expected& expected, const std::string& text, bool is_rounding) {
    const bool fits = Judge(expected, wrong_.result).passed();
    if (fits) found_.push_back({text, is_rounding});
    return fits;
  }

  bool UnderContract(const std::string& text, bool is_rounding,
                     absl::FunctionRef<void(Contract&)> edit) {
    Contract contract = wrong_.contract;
    edit(contract);
    return contract != wrong_.contract &&
           Record(wrong_.reference.Under(contract), text, is_rounding);
  }

  bool WithOperands(const std::string& text, absl::FunctionRef<double(double)> narrow) {
    std::vector<Tensor> inputs(wrong_.inputs.begin(), wrong_.inputs.end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool operand = conv_ == nullptr || i == wrong_.program.ParameterOf(Role::kInput) ||
                           i == wrong_.program.ParameterOf(Role::kKernel);
      if (!operand || !IsFloat(inputs[i].type())) continue;
      for (int64_t j = 0; j < inputs[i].size(); ++j) inputs[i].Set(j, narrow(inputs[i].Get(j)));
    }
    return Record(Reference(wrong_.program.module(), inputs).Under(wrong_.contract), text,
                  /*is_rounding=*/true);
  }

  void Precision() {
    // The least loss that fits is the one to name.
    for (const auto& [format, name] :
         {std::pair(kF32Format, "f32"), {kTF32Format, "tf32"}, {kBF16Format, "bf16"}}) {
      if (WithOperands(absl::StrCat("operands rounded to ", name),
                       [format = format](double v) { return format.Round(v); }) ||
          WithOperands(absl::StrCat("operands truncated to ", name),
                       [format = format](double v) { return format.Truncate(v); })) {
        break;
      }
    }
    UnderContract("results truncated instead of rounded", true,
                  [](Contract& c) { c.truncating_results = true; });
    UnderContract("integers passed through f32", true,
                  [](Contract& c) { c.integers_through_f32 = true; });
    UnderContract("rounding to an integer where convert truncates", true,
                  [](Contract& c) { c.may_round_to_integer = true; });
    // The tightest that fits is the one to name.
    if (!UnderContract("ties rounded the other way", true,
                       [](Contract& c) { c.rounding = IntegerRounding::kNearestAnyTie; })) {
      UnderContract("a fixed-point multiplier that rounds twice", true,
                    [](Contract& c) { c.rounding = IntegerRounding::kFixedPoint; });
    }
    UnderContract("flushed subnormals", true, [](Contract& c) { c.keeps_subnormals = false; });
    if (!found_.empty() || !wrong_.verdict.rounding_sized) return;
    // These only bound the error, so they are named only where nothing above matches.
    if (UnderContract("sums that truncate", true, [](Contract& c) { c.truncating_sums = true; })) {
      return;
    }
    const ElementType type = wrong_.result.type();
    for (const ElementType sum : {type == ElementType::kF64 ? ElementType::kF32 : type,
                                  ElementType::kF16, ElementType::kBF16}) {
      if (IsFloat(sum) &&
          UnderContract(absl::StrCat("an accumulator as narrow as ", kTypeNames[sum]), true,
                        [&](Contract& c) { c.accumulator_format = FormatOf(sum); })) {
        return;
      }
    }
  }

  void SpecialValues() {
    UnderContract("NaN spread from a non-finite operand", false,
                  [](Contract& c) { c.may_spread_nan = true; });
    UnderContract("integers that wrap", false,
                  [](Contract& c) { c.integer_overflow = Overflow::kWrap; });
    UnderContract("integers that saturate", false,
                  [](Contract& c) { c.integer_overflow = Overflow::kSaturate; });
  }

  // Leaving out the operand that held the NaN would fit as well, and say nothing.
  bool LostNan() const {
    const Expected& expected = wrong_.reference.Under(wrong_.contract);
    return std::ranges::all_of(wrong_.verdict.wrong, [&](int64_t i) {
      return !expected.elements[i].values.has_numbers();
    });
  }

  // The module with one part left out or exchanged, if its parameters and result keep their shapes.
  void WithChange(const char* text, absl::FunctionRef<void(Conv&)> edit) {
    Conv conv = *conv_;
    edit(conv);
    if (conv == *conv_ || !IsValid(conv) || conv.OutputDims() != conv_->OutputDims() ||
        conv.ResultType() != wrong_.result.type()) {
      return;
    }
    std::vector<Tensor> inputs;
    for (const Role role : conv.Roles())
      inputs.push_back(wrong_.inputs[wrong_.program.ParameterOf(role)]);
    const Module module = BuildModule(conv);
    Record(Reference(module, inputs).Under(wrong_.contract), text, /*is_rounding=*/false);
  }

  // Resets a window attribute, and mends the output size with the high padding.
  void WithoutAttribute(const char* text, int64_t WindowDimension::* field) {
    WithChange(text, [&](Conv& s) {
      for (int d = 0; d < s.spatial_rank(); ++d) {
        WindowDimension& w = s.window[d];
        if (w.*field == WindowDimension().*field) continue;
        const int64_t outputs = w.OutputSize(s.PaddedInputSize(d));
        w.*field = WindowDimension().*field;
        w.padding_high +=
            (outputs - 1) * w.stride + w.Extent() - w.PaddedSize(s.PaddedInputSize(d));
      }
    });
  }

  void Omissions() {
    WithChange("a missing bias", [](Conv& s) { s.post_ops.Remove(Slot::kBias); });
    WithChange("a missing integer bias", [](Conv& s) { s.post_ops.Remove(Slot::kIntegerBias); });
    WithChange("an ignored input zero point", [](Conv& s) { s.quantization.input_zero_point = 0; });
    WithChange("an ignored kernel zero point", [](Conv& s) {
      s.quantization.kernel_zero_point = 0;
      s.quantization.per_channel = false;
    });
    WithChange("an ignored result zero point", [](Conv& s) {
      if (s.ResultZeroPoint() != 0) s.post_ops.list.back().constant.reset();
    });
    WithChange("a missing side input", [](Conv& s) { s.post_ops.Remove(Slot::kSide); });
    WithChange("a missing scale", [](Conv& s) { s.post_ops.Remove(Slot::kScale); });
    WithChange("a missing side scale", [](Conv& s) {
      if (s.post_ops.Has(Slot::kSide)) s.post_ops.Set({PostOpKind::kSide});
    });
    WithChange("a missing activation", [](Conv& s) { s.post_ops.Remove(Slot::kActivation); });
    WithChange("ignored reversal", [](Conv& s) {
      for (WindowDimension& w : s.window) w.reversal = false;
    });
    WithChange("low and high padding exchanged", [](Conv& s) {
      for (WindowDimension& w : s.window) std::swap(w.padding_low, w.padding_high);
    });
    WithoutAttribute("an ignored stride", &WindowDimension::stride);
    WithoutAttribute("ignored low padding", &WindowDimension::padding_low);
    WithoutAttribute("ignored lhs_dilate", &WindowDimension::lhs_dilation);
    WithoutAttribute("ignored rhs_dilate", &WindowDimension::rhs_dilation);
  }

  const WrongResult& wrong_;
  const Conv* conv_;
  std::vector<Explanation> found_;
};

}  // namespace

std::vector<Explanation> Explain(const WrongResult& wrong) { return Explainer(wrong).All(); }

}  // namespace convcheck

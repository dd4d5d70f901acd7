#include "oracle/convolution_bounds.h"

#include <algorithm>

namespace convcheck {

namespace {

// Carries the sum's description along, for an epilogue that converts it to a float.
Bounds BoundInteger(const Sum& sum, ElementType type, const Contract& contract) {
  // Implementations sum in 64 bits at most, so past that there is nothing to saturate.
  const bool saturates = contract.integer_overflow == Overflow::kSaturate;
  if (sum.spread != 0 || (saturates && sum.magnitude >= 0x1p63)) return Bounds::Unknown(type);
  const __int128 exact = static_cast<__int128>(sum.high) + static_cast<__int128>(sum.low);
  Bounds bounds = NarrowInteger(exact, type, contract.integer_overflow);
  if (bounds.values.low != sum.high + sum.low) {
    return contract.integers_through_f32 && !saturates && sum.magnitude > 0x1p24
               ? Bounds::Unknown(type)
               : bounds;
  }
  if (contract.integers_through_f32) {
    const double rounded = ConvertTo(type, kF32Format.Round(bounds.values.low));
    bounds.values = Hull(bounds.values, Interval::Point(rounded));
  }
  bounds.magnitude = sum.magnitude;
  bounds.products = sum.products;
  bounds.quantum = sum.quantum;
  bounds.mean_product = sum.products == 0 ? 0 : sum.magnitude / static_cast<double>(sum.products);
  return bounds;
}

std::vector<Bounds> BoundIntegers(const ConvSums& sums, ElementType type,
                                  const Contract& contract) {
  std::vector<Bounds> bounds;
  bounds.reserve(sums.elements.size());
  for (const Sum& sum : sums.elements) bounds.push_back(BoundInteger(sum, type, contract));
  return bounds;
}

class FloatRules {
 public:
  FloatRules(const ConvView& view, const ConvAttributes& conv, const ConvSums& sums,
             const Contract& contract)
      : contract_(contract),
        type_(view.result().type),
        rounding_(contract, type_),
        non_finite_(sums.operands[0].non_finite || sums.operands[1].non_finite) {
    const Shape* first = view.pass == Pass::kBackwardInput ? view.y : view.x;
    const Shape* second = view.pass == Pass::kBackwardFilter ? view.y : view.w;
    for (const Shape* operand : {first, second}) {
      if (IsFloat(operand->type) && !contract.keeps_subnormals) {
        tiny_ = std::max(tiny_, FormatOf(operand->type).SmallestNormal());
      }
    }
    if (!Holds(type_, first->type) || !Holds(type_, second->type)) {
      narrowings_.push_back(FormatOf(type_));
    }
    const bool highest =
        conv.precision[0] == Precision::kHighest && conv.precision[1] == Precision::kHighest;
    if (contract.operand_format && !highest) narrowings_.push_back(*contract.operand_format);

    double largest = std::max(sums.operands[0].largest, sums.operands[1].largest);
    if (contract.transform_gain > 0 && !sums.elements.empty()) {
      const int64_t channels = view.w->dims[conv.labels.kernel[kKernelInput]];
      int64_t products = view.y->size() * channels;
      for (const WindowDimension& window : conv.window) products *= window.size;
      transform_products_ = view.pass == Pass::kBackwardInput
                                ? view.w->size() / std::max<int64_t>(channels * conv.groups(), 1)
                                : products / std::ssize(sums.elements);
      const double scale = contract.transform_gain * static_cast<double>(transform_products_);
      transform_magnitude_ = scale * sums.operands[0].largest * sums.operands[1].largest;
      transform_operand_sum_ = scale * (sums.operands[0].largest + sums.operands[1].largest + 1);
      largest = std::max(largest * contract.transform_gain, transform_magnitude_);
      unknown_ = non_finite_ || largest > FormatOf(AccumulatorType(type_)).Largest();
    }
    for (const FloatFormat& format : narrowings_) {
      tiny_ = std::max(tiny_, format.SmallestNormal());
      unknown_ |= largest > format.Largest();  // It may become an infinity, and that a NaN.
    }
  }

  Bounds Bound(const Sum& sum) const {
    if (unknown_ || !std::isfinite(sum.magnitude)) return Bounds::Unknown(type_);
    const bool transform = contract_.transform_gain > 0;
    const bool underflows = transform || sum.smallest_operand < tiny_;
    double growth = 1;  // Of a product, through narrowed operands.
    for (const FloatFormat& format : narrowings_) {
      if (!transform && sum.operand_bits <= format.significand_bits) continue;
      const double step = 1 + std::ldexp(1, 1 - format.significand_bits);
      growth *= step * step;
    }
    const double magnitude = transform ? transform_magnitude_ : sum.magnitude;
    const double underflow =
        underflows ? tiny_ * (transform ? transform_operand_sum_ : sum.operand_sum) : 0;
    const double operand_error =
        ((growth - 1) * magnitude + growth * underflow + sum.spread) * (1 + 0x1p-20);

    Interval values = sum.low == 0 ? Interval::Point(sum.high)
                                   : Add(Interval::Point(sum.high), Interval::Point(sum.low));
    values = Widen(values, operand_error);
    if (non_finite_) {
      values = Add(values, sum.special);
      values.nan |= contract_.may_spread_nan || (underflows && !sum.special.Contains(0));
    }
    Bounds bounds = {
        .values = values,
        .weak = sum.special.low < sum.special.high,
        .exact = operand_error == 0 && !transform,
        .magnitude = magnitude + operand_error,
        .operand_error = operand_error,
        .mean_product = sum.products == 0 ? 0 : sum.magnitude / static_cast<double>(sum.products),
        .products = transform ? transform_products_ : sum.products,
        .quantum = sum.quantum};
    rounding_.Accumulate(bounds);
    return bounds;
  }

 private:
  const Contract& contract_;
  ElementType type_;
  Rounding rounding_;
  bool non_finite_;
  bool unknown_ = false;
  std::vector<FloatFormat> narrowings_;  // Formats that the operands may pass through.
  double tiny_ = 0;                      // Operands below it may be lost.
  // A transform mixes distant elements, so its bound is the same for all.
  int64_t transform_products_ = 0;
  double transform_magnitude_ = 0;
  double transform_operand_sum_ = 0;
};

// Whether the contract gives up on this kernel of integers.
bool OutsideExactRange(const ConvView& view, const OperandSummary& kernel,
                       const Contract& contract) {
  if (!IsInteger(view.w->type)) return false;
  return (contract.exact_on_even_kernel_only && kernel.quantum < 1) ||
         (contract.max_exact_kernel != 0 &&
          kernel.largest > static_cast<double>(contract.max_exact_kernel));
}

}  // namespace

std::vector<Bounds> BoundConvolution(const ConvView& view, const ConvAttributes& conv,
                                     const ConvSums& sums, const Contract& contract) {
  const ElementType type = view.result().type;
  if (OutsideExactRange(view, sums.operands[1], contract)) {
    return std::vector(sums.elements.size(), Bounds::Unknown(type));
  }
  if (!IsFloat(type)) return BoundIntegers(sums, type, contract);
  const FloatRules rules(view, conv, sums, contract);
  std::vector<Bounds> bounds;
  bounds.reserve(sums.elements.size());
  for (const Sum& sum : sums.elements) bounds.push_back(rules.Bound(sum));
  return bounds;
}

}  // namespace convcheck

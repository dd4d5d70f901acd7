#include "oracle/bounds.h"

#include <algorithm>
#include <bit>

namespace convcheck {

namespace {

// Covers the oracle's own rounding, which is below 2^-25 of any radius.
constexpr double kOwnRounding = 1 + 0x1p-20;

// At least (1 + unit)^count - 1.
double Growth(double unit, int64_t count) {
  const double linear = unit * static_cast<double>(count);
  return linear < 0x1p-8 ? linear * (1 + linear)
                         : std::expm1(static_cast<double>(count) * std::log1p(unit));
}

Interval WithRounding(const Interval& values, const FloatFormat& format) {
  return Hull(values, MapEnds(values, [&](double v) { return format.Round(v); }));
}

}  // namespace

int QuantumOf(double value) {
  if (value == 0 || !std::isfinite(value)) return kNoQuantum;
  const auto bits = std::bit_cast<uint64_t>(value);
  const int exponent = std::max(static_cast<int>((bits >> 52) & 0x7ff), 1);
  return exponent - 1075 + std::countr_zero(bits | (uint64_t{1} << 52));
}

Bounds Bounds::Of(const Interval& values, bool weak) {
  return {.values = values,
          .weak = weak,
          .exact = !(values.low < values.high),
          .magnitude = values.Reach(),
          .quantum = QuantumOf(values.low)};
}

Bounds Bounds::Unknown(ElementType type) {
  return Of(IsFloat(type) ? Interval::Anything() : Interval{Lowest(type), Highest(type)},
            /*weak=*/true);
}

Rounding::Rounding(const Contract& contract, ElementType type)
    : contract_(contract),
      type_(type),
      format_(FormatOf(type)),
      accumulator_(contract.accumulator_format.value_or(FormatOf(AccumulatorType(type)))),
      unit_(std::ldexp(contract.truncating_sums ? 4 : 1, -accumulator_.significand_bits)),
      // At 2^53 the magnitude itself may have been rounded down.
      exact_range_(std::min(std::ldexp(1, accumulator_.significand_bits), 0x1p53 - 1)) {}

double Rounding::Tiny(const FloatFormat& format) const {
  return contract_.keeps_subnormals
             ? std::ldexp(format.SmallestNormal(), 1 - format.significand_bits)
             : format.SmallestNormal();
}

void Rounding::Accumulate(Bounds& bounds) const {
  if (bounds.exact && bounds.quantum < kNoQuantum / 2) {
    const double quantum = std::ldexp(1, bounds.quantum);
    bounds.exact = quantum >= Tiny(accumulator_) && bounds.magnitude <= quantum * exact_range_;
  }
  if (!bounds.exact) {
    const int64_t roundings = bounds.products + std::max(bounds.steps, 3);
    const double underflow =
        Tiny(accumulator_) * static_cast<double>(2 * (bounds.products + bounds.steps));
    const double radius = Growth(unit_, roundings) * bounds.magnitude * kOwnRounding + underflow;
    // Settle covers a step that rounds to nearest. A coarser one may come on top of an optional
    // rounding, which has used up what was allowed so far.
    const bool coarse = contract_.truncating_sums || contract_.accumulator_format;
    const double extra =
        std::max(radius - bounds.sum_error, coarse ? unit_ * bounds.values.Reach() : 0);
    bounds.values = Widen(bounds.values, extra);
    bounds.sum_error += extra;
    bounds.weak |= bounds.mean_product > 0 &&
                   bounds.sum_error + bounds.operand_error > bounds.mean_product &&
                   bounds.values.low < bounds.values.high;
  }
  if (!(bounds.magnitude + bounds.sum_error <= accumulator_.Largest())) {
    bounds = Bounds::Unknown(type_);
  }
  Settle(bounds);
}

void Rounding::Settle(Bounds& bounds) const {
  if (bounds.values.nan && contract_.may_lose_nan) bounds = Bounds::Unknown(type_);
  if (format_.significand_bits < kF32Format.significand_bits) {
    bounds.values = WithRounding(bounds.values, kF32Format);
  }
  bounds.values = WithRounding(bounds.values, format_);
  if (contract_.truncating_results) {
    bounds.values =
        Hull(bounds.values, MapEnds(bounds.values, [&](double v) { return format_.Truncate(v); }));
  }
  Flush(bounds);
}

void Rounding::Flush(Bounds& bounds) const {
  const Interval& values = bounds.values;
  const double normal = format_.SmallestNormal();
  if (contract_.keeps_subnormals || !(values.low < normal && values.high > -normal) ||
      values.Contains(0)) {
    return;
  }
  bounds.values = Hull(values, Interval::Point(0));
}

Bounds NarrowInteger(__int128 value, ElementType type, Overflow overflow) {
  if (type == ElementType::kPred || overflow == Overflow::kSaturate) {
    return Bounds::Of(Interval::Point(ConvertTo(type, static_cast<double>(value))));
  }
  return Bounds::Of(Interval::Point(WrapTo(type, static_cast<int64_t>(value))));
}

}  // namespace convcheck

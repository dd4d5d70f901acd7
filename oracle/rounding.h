// What rounding does to bounds. It is inline, since it runs for each element of each value.
#ifndef CONVCHECK_ORACLE_ROUNDING_H_
#define CONVCHECK_ORACLE_ROUNDING_H_

#include <algorithm>
#include <cmath>

#include "hlo/float_bits.h"
#include "oracle/bounds.h"

namespace convcheck {

// FP8 is widened before any arithmetic, and its subnormals are then normal numbers.
inline bool MayFlushSubnormals(const Contract& contract, ElementType type) {
  return IsFloat(type) && !IsFloat8(type) && !contract.keeps_subnormals;
}

// The rounding rules of one contract for results of one floating-point type.
class Rounding {
 public:
  Rounding(const Contract& contract, ElementType type);

  // Completes `bounds`, whose `values` hold the operation's exact result. Either it proves the sum
  // exact, or it widens `values` by what the accumulator may lose. Then it applies Settle.
  void Accumulate(Bounds& bounds) const;

  // Adds what storing the value in the type may make of it. That rounding is optional, since a
  // fused kernel skips it, so the unrounded values stay.
  void Settle(Bounds& bounds) const;

  // Adds zero where a subnormal of the type may be flushed.
  void Flush(Bounds& bounds) const {
    if (MayFlush(bounds.values)) bounds.values = Hull(bounds.values, Interval::Point(0));
  }
  bool MayFlush(const Interval& values) const {
    const double distance = std::max(values.low, -values.high);  // From zero.
    return distance < flushed_below_ && distance > 0;
  }

  int accumulator_bits() const { return accumulator_.significand_bits; }

 private:
  // Covers the oracle's own rounding, which is below 2^-25 of any radius.
  static constexpr double kOwnRounding = 1 + 0x1p-20;

  // At least (1 + unit_)^count - 1.
  double Growth(int64_t count) const {
    const double linear = unit_ * static_cast<double>(count);
    return linear < 0x1p-8 ? linear * (1 + linear)
                           : std::expm1(static_cast<double>(count) * log_growth_);
  }

  const Contract& contract_;
  ElementType type_;
  FloatFormat format_;
  FloatFormat accumulator_;
  Rounder round_;
  double flushed_below_;  // In the type.
  double tiny_;           // The largest error of underflow in the accumulator.
  double largest_;        // In the accumulator.
  double unit_;           // The relative error of one operation in the accumulator.
  double log_growth_;
  double exact_range_;  // In quanta.
};

inline Rounding::Rounding(const Contract& contract, ElementType type)
    : contract_(contract),
      type_(type),
      format_(FormatOf(type)),
      accumulator_(contract.accumulator_format.value_or(FormatOf(AccumulatorType(type)))),
      round_(format_),
      flushed_below_(!MayFlushSubnormals(contract, type) ? 0 : format_.SmallestNormal()),
      tiny_(accumulator_.SmallestNormal() *
            (contract.keeps_subnormals ? PowerOfTwo(1 - accumulator_.significand_bits) : 1)),
      largest_(accumulator_.Largest()),
      unit_((contract.truncating_sums ? 4 : 1) * PowerOfTwo(-accumulator_.significand_bits)),
      log_growth_(std::log1p(unit_)),
      // At 2^53 the magnitude itself may have been rounded down.
      exact_range_(std::min(PowerOfTwo(accumulator_.significand_bits), 0x1p53 - 1)) {}

[[gnu::always_inline]] inline void Rounding::Accumulate(Bounds& bounds) const {
  if (bounds.exact && bounds.quantum < kNoQuantum / 2) {
    const double quantum = std::abs(bounds.quantum) <= 1022 ? PowerOfTwo(bounds.quantum)
                                                            : std::ldexp(1, bounds.quantum);
    bounds.exact = quantum >= tiny_ && bounds.magnitude <= quantum * exact_range_;
  }
  if (!bounds.exact) {
    const int64_t roundings = bounds.products + std::max(bounds.steps, 3);
    const double underflow = tiny_ * static_cast<double>(2 * (bounds.products + bounds.steps));
    double radius = Growth(roundings) * bounds.magnitude * kOwnRounding + underflow;
    if (contract_.random_error > 0) [[unlikely]] {
      const auto count = static_cast<double>(roundings);
      radius =
          std::min(radius, unit_ * (contract_.random_error * std::sqrt(count) * bounds.magnitude +
                                    contract_.drift * count * bounds.values.Reach()) +
                               underflow);
    }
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
  if (!(bounds.magnitude + bounds.sum_error <= largest_)) {
    bounds = Bounds::Unknown(type_);
  }
  Settle(bounds);
}

[[gnu::always_inline]] inline void Rounding::Settle(Bounds& bounds) const {
  // What FP8 cannot hold may saturate, or become NaN or an infinity.
  if ((bounds.values.nan && contract_.may_lose_nan) ||
      (IsFloat8(type_) && std::max(-bounds.values.low, bounds.values.high) > round_.largest())) {
    bounds = Bounds::Unknown(type_);
  }
  double low = bounds.values.low;
  double high = bounds.values.high;
  // None of these moves an infinity, so an empty interval stays empty.
  const auto allow = [&](const auto& round) {
    low = std::min(low, round(low));
    high = std::max(high, round(high));
  };
  if (format_.significand_bits < kF32Format.significand_bits) allow(Rounder(kF32Format));
  allow(round_);
  if (contract_.truncating_results) allow([&](double v) { return format_.Truncate(v); });
  bounds.values.low = low;
  bounds.values.high = high;
  Flush(bounds);
}

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_ROUNDING_H_

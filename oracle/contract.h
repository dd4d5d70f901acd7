// How a backend variant computes. The default is what any implementation may be held to unless it
// says otherwise; docs/verdicts.md explains each field's effect.
#ifndef CONVCHECK_ORACLE_CONTRACT_H_
#define CONVCHECK_ORACLE_CONTRACT_H_

#include <optional>
#include <string>

#include "hlo/element_type.h"

namespace convcheck {

enum class Overflow : uint8_t { kWrapOrSaturate, kWrap, kSaturate };

// What may stand in for round-nearest-even.
enum class IntegerRounding : uint8_t {
  kNearestEven,
  kNearestAway,
  kNearestUp,
  kTowardZero,
  kDown,
  kEitherNeighbour,
  kNearestAnyTie,  // Also after the zero point was added in f32.
  kFixedPoint,     // To nearest after the multiplier, and again after the shift.
};
inline constexpr Names<IntegerRounding, 8> kIntegerRoundingNames = {
    {"nearest-even", "nearest-away", "nearest-up", "toward-zero", "down", "either-neighbour",
     "nearest-any-tie", "fixed-point"}};

struct Contract {
  // Operands may be narrowed to this, unless the module asks for the highest precision.
  std::optional<FloatFormat> operand_format;
  // Partial sums may be held in this, rather than in f32 (f64 for f64).
  std::optional<FloatFormat> accumulator_format;
  bool truncating_sums = false;  // As matrix units add.
  bool truncating_results = false;
  bool keeps_subnormals = false;
  bool nondeterministic = false;
  bool may_lose_nan = false;    // Any value may stand where NaN is due.
  bool may_spread_nan = false;  // A non-finite operand may make any result NaN.
  // A ceiling may make +Inf finite, and a slope of 0 may make NaN of -Inf.
  bool loose_relu = false;
  // A scale s may be a division by 1/s, and come after addends and limits that were divided by s.
  bool divides_by_scales = false;
  double transform_gain = 0;    // Above 0 for FFT and Winograd.
  double activation_error = 8;  // In units of 2^-24, or 2^-53 for f64.

  Overflow integer_overflow = Overflow::kWrapOrSaturate;
  bool integers_through_f32 = false;
  bool exact_on_even_kernel_only = false;
  // Two products of stored values may be added in 16 bits, with a signed input moved up by 128.
  bool saturating_pairs = false;
  int64_t max_exact_kernel = 0;       // 0 is no limit.
  bool may_round_to_integer = false;  // Where convert truncates.
  IntegerRounding rounding = IntegerRounding::kNearestEven;

  // For sums so long that the worst case says nothing. No backend declares these, since they hold
  // only with high probability. If above 0, K roundings err by at most this times the root of K...
  double random_error = 0;
  // ...and by this share of a rounding each, all in one direction, relative to the sum itself.
  double drift = 0;

  // Whether integer sums are exact for some operands only.
  bool LimitsIntegers() const {
    return exact_on_even_kernel_only || saturating_pairs || max_exact_kernel != 0;
  }
  bool operator==(const Contract&) const = default;
};

// A contract that accepts all that either accepts, for work shared between two variants.
Contract Weakest(const Contract& a, const Contract& b);

// "tf32"
std::string FormatName(const FloatFormat& format);

// What the contract allows beyond the default, such as "operands in tf32, truncating sums". Empty
// if nothing.
std::string DescribeWeaknesses(const Contract& contract);

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_CONTRACT_H_

// What is known of one element part-way through a module: the values it may have, and the sum it
// came from. Scales and addends join that sum in any order, so its description travels with it.
#ifndef CONVCHECK_ORACLE_BOUNDS_H_
#define CONVCHECK_ORACLE_BOUNDS_H_

#include <cstdint>

#include "base/large_array.h"
#include "hlo/float_bits.h"
#include "oracle/contract.h"
#include "oracle/interval.h"

namespace convcheck {

// Stands for the quantum of zero, which is a multiple of everything.
inline constexpr int kNoQuantum = 1 << 14;

// The exponent of the lowest set bit.
inline int QuantumOf(double value) {
  if (value == 0 || !std::isfinite(value)) return kNoQuantum;
  return std::max(ExponentOf(value), -1022) - 52 +
         std::countr_zero(std::bit_cast<uint64_t>(value) | (uint64_t{1} << 52));
}

struct Bounds {
  Interval values;
  bool weak = false;  // A dropped product might pass.
  // Of a result that is not weak: it says nothing of how well the sums were computed. Its sum has
  // no product, or is weak and was clamped or rounded to one value.
  bool vacuous = false;
  bool exact = false;  // Every order of summation gives the same value.
  // It has a scale that may have been moved to the end, so that limits on it were divided by that.
  bool divided = false;

  double magnitude = 0;      // The sum of the finite terms' absolute values.
  double sum_error = 0;      // What `values` already allows for rounding in the accumulator.
  double operand_error = 0;  // And for inexact operands.
  double mean_product = 0;   // The size of a product in the sum, on average.
  int64_t products = 0;      // Those that are not zero.
  int steps = 0;             // Scalings and additions since.
  int quantum = kNoQuantum;  // Every term is a multiple of 2^quantum.

  bool has_addend = false;  // The last step added something to a convolution.
  bool clamped = false;     // The last step was a clamp.
  bool rounded = false;     // The last step was a rounding to an integer.
  // A fraction was rounded away, and since then it has at most been shifted, without saturating.
  bool quantized = false;
  // What the last steps multiplied by, if that is known. A clamp since then keeps it.
  float last_factor = 1;

  // A value that starts a new sum.
  static Bounds Of(const Interval& values, bool weak = false) {
    return {.values = values,
            .weak = weak,
            .exact = !(values.low < values.high),
            .magnitude = values.Reach(),
            .quantum = QuantumOf(values.low)};
  }
  // Nothing can be said.
  static Bounds Unknown(ElementType type);
};

using BoundsArray = LargeArray<Bounds>;

// The integer `value` stored in `type` under the contract's overflow rule, which must not be
// kWrapOrSaturate.
Bounds NarrowInteger(__int128 value, ElementType type, Overflow overflow);

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_BOUNDS_H_

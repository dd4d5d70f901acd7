// What is known of one element part-way through a module: the values it may have, and the sum it
// came from. Scales and addends join that sum in any order, so its description travels with it.
#ifndef CONVCHECK_ORACLE_BOUNDS_H_
#define CONVCHECK_ORACLE_BOUNDS_H_

#include <cstdint>

#include "oracle/contract.h"
#include "oracle/interval.h"

namespace convcheck {

// Stands for the quantum of zero, which is a multiple of everything.
inline constexpr int kNoQuantum = 1 << 14;

// The exponent of the lowest set bit.
int QuantumOf(double value);

struct Bounds {
  Interval values;
  bool weak = false;   // A dropped product might pass.
  bool exact = false;  // Every order of summation gives the same value.

  double magnitude = 0;      // The sum of the finite terms' absolute values.
  double sum_error = 0;      // What `values` already allows for rounding in the accumulator.
  double operand_error = 0;  // And for inexact operands.
  double mean_product = 0;   // The size of a product in the sum, on average.
  int64_t products = 0;      // Those that are not zero.
  int steps = 0;             // Scalings and additions since.
  int quantum = kNoQuantum;  // Every term is a multiple of 2^quantum.

  bool has_addend = false;  // The last step added something to a convolution.

  // A value that starts a new sum.
  static Bounds Of(const Interval& values, bool weak = false);
  // Nothing can be said.
  static Bounds Unknown(ElementType type);
};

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
  void Flush(Bounds& bounds) const;

  // The largest error of underflow in `format`.
  double Tiny(const FloatFormat& format) const;

 private:
  const Contract& contract_;
  ElementType type_;
  FloatFormat format_;
  FloatFormat accumulator_;
  double unit_;         // The relative error of one operation in the accumulator.
  double exact_range_;  // In quanta.
};

// The integer `value` stored in `type` under the contract's overflow rule, which must not be
// kWrapOrSaturate.
Bounds NarrowInteger(__int128 value, ElementType type, Overflow overflow);

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_BOUNDS_H_

// The arithmetic of NVIDIA's tensor cores, bit for bit, as Khattak and Mikaitis describe it in
// "Accurate Models of NVIDIA Tensor Cores" (arXiv 2512.07004).
#ifndef CONVCHECK_TESTS_FAULTS_TENSOR_CORE_H_
#define CONVCHECK_TESTS_FAULTS_TENSOR_CORE_H_

#include <span>

#include "hlo/element_type.h"

namespace convcheck::zoo {

struct Term {
  double a, b;
};

struct TensorCore {
  int block;           // The products that one step adds, of 16-bit operands. Half as many in TF32.
  int fraction_bits;   // Kept below the largest exponent when terms are aligned.
  int least_exponent;  // To which terms are aligned, for sums in f32. For f16 it is 112 higher.

  // `start` plus the products, summed in f32 or f16. The operands must be values of their format.
  double Sum(std::span<const Term> terms, double start, const FloatFormat& operands,
             const FloatFormat& accumulator) const;
};

inline constexpr TensorCore kA100 = {8, 24, -132};
inline constexpr TensorCore kH100 = {16, 25, -133};
inline constexpr TensorCore kB200 = kH100;  // They differ only for 8-bit operands.
inline constexpr TensorCore kH100Float8 = {32, 13, -133};

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_TENSOR_CORE_H_

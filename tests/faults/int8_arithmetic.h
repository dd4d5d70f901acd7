// How int8 libraries compute. The zoo's styles use it as it is, and its faults get parts wrong.
#ifndef CONVCHECK_TESTS_FAULTS_INT8_ARITHMETIC_H_
#define CONVCHECK_TESTS_FAULTS_INT8_ARITHMETIC_H_

#include "tests/faults/job.h"

namespace convcheck::zoo {

// Whether the job multiplies integers of at most 8 bits, and an s32 can hold its sums.
bool EightBitSums(const Job& job);
// Whether nothing but a scale and clamps lies between its integer sums and an 8-bit result.
bool OnlyRequantizes(const Job& job);

// What a kernel sums when it multiplies stored integers, and corrects for zero points afterwards.
struct StoredSums {
  explicit StoredSums(Terms terms);
  int64_t Compensated(int64_t x_zero_point, int64_t w_zero_point) const;

  int64_t products = 0, x = 0, w = 0, count = 0;
};

// Makes the job add each `count` products with saturation in 16 bits, and an s8 x moved up by 128.
// With a count of 2, that is x86's vpmaddubsw.
void AddIn16Bits(Job& job, size_t count);

// A scale as multiplier * 2^(exponent - 31), where |multiplier| is from 2^30 to 2^31.
struct FixedPoint {
  explicit FixedPoint(double scale);
  // Rounds after the multiplier with ties up, and after the shift with ties away from zero.
  double Times(int64_t sum) const;

  int64_t multiplier;
  int exponent = 0;
  bool rounds_shift = true;
};
inline double FixedPointProduct(int64_t sum, double scale) { return FixedPoint(scale).Times(sum); }

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_INT8_ARITHMETIC_H_

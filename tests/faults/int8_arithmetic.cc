#include "tests/faults/int8_arithmetic.h"

#include <cmath>

#include "tests/faults/conditions.h"

namespace convcheck::zoo {

bool EightBitSums(const Job& j) {
  return IsInteger(j.x_type) && IsNarrow(j.x_type) &&
         (Fused(j) || j.y_type == kS32 || j.y_type == kF32);
}

bool OnlyRequantizes(const Job& j) {
  constexpr uint32_t kClamps = CONVCHECK_RELU | CONVCHECK_RELU6 | CONVCHECK_CLIP;
  return Fused(j) && EightBitSums(j) && IsNarrow(j.y_type) && !FusedBias(j) && !HasSide(j) &&
         !HasOp(~kClamps)(j);
}

StoredSums::StoredSums(Terms terms) : count(std::ssize(terms)) {
  for (const auto [a, b] : terms) {
    products += static_cast<I>(a * b);
    x += static_cast<I>(a);
    w += static_cast<I>(b);
  }
}

I StoredSums::Compensated(I x_zero_point, I w_zero_point) const {
  return products - w_zero_point * x - x_zero_point * w + count * x_zero_point * w_zero_point;
}

void AddIn16Bits(Job& job, size_t count) {
  job.arithmetic.multiplies_padding = true;
  job.integer_sum = [count, shift = job.x_type == kS8 ? 128 : 0](Terms terms, I zx, I zw) {
    StoredSums sums(terms);
    sums.products = -shift * sums.w;
    for (size_t at = 0; at < terms.size(); at += count) {
      I part = 0;
      for (const auto [a, b] : terms.subspan(at, std::min(count, terms.size() - at))) {
        part += static_cast<I>((a + shift) * b);
      }
      sums.products += std::clamp<I>(part, INT16_MIN, INT16_MAX);
    }
    return sums.Compensated(zx, zw);
  };
}

FixedPoint::FixedPoint(double scale) {
  multiplier = std::llround(std::ldexp(std::frexp(scale, &exponent), 31));
  // No multiplier stands for these, and a library would refuse them.
  if (!std::isfinite(scale)) {
    multiplier = std::isnan(scale) ? 0 : scale > 0 ? INT32_MAX : -INT32_MAX;
    exponent = 31;
  }
}

double FixedPoint::Times(I sum) const {
  // With a left shift that saturates, as NEON's does.
  const I shifted = std::clamp<I>(sum << std::clamp(exponent, 0, 31), INT32_MIN, INT32_MAX);
  const I high = (shifted * multiplier + (I{1} << 30)) >> 31;
  const int right = std::clamp(-exponent, 0, 62);
  if (right == 0 || !rounds_shift) return static_cast<double>(high >> right);
  return static_cast<double>((high + (I{1} << (right - 1)) - (high < 0 ? 1 : 0)) >> right);
}

}  // namespace convcheck::zoo

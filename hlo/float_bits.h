// Floating-point arithmetic on the bits of a double, for loops over many elements.
#ifndef CONVCHECK_HLO_FLOAT_BITS_H_
#define CONVCHECK_HLO_FLOAT_BITS_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "hlo/element_type.h"

namespace convcheck {

// 2^exponent, for an exponent from -1022 to 1023. std::ldexp is several times slower.
constexpr double PowerOfTwo(int64_t exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The exponent of the leading bit. It is -1023 for 0 and subnormals, and 1024 if not finite.
constexpr int ExponentOf(double value) {
  return static_cast<int>((std::bit_cast<uint64_t>(value) >> 52) & 0x7ff) - 1023;
}

// FloatFormat::Round, with the format's constants worked out once.
class Rounder {
 public:
  constexpr explicit Rounder(const FloatFormat& format)
      : native_bits_(format == kF32Format || format == kF64Format ? format.significand_bits : 0),
        smallest_normal_(PowerOfTwo(format.min_exponent)),
        largest_((2 - PowerOfTwo((format.finite ? 2 : 1) - format.significand_bits)) *
                 PowerOfTwo(format.max_exponent)),
        beyond_(PowerOfTwo(std::min(format.max_exponent + 1, 1023))),
        scale_(PowerOfTwo(53 - format.significand_bits)) {}

  constexpr double largest() const { return largest_; }

  double operator()(double value) const {
    if (native_bits_ == 24) return static_cast<float>(value);
    if (native_bits_ == 53) return value;
    const auto leading =
        std::bit_cast<double>(std::bit_cast<uint64_t>(value) & uint64_t{0x7ff} << 52);
    // Adding a number whose last place is the format's makes the hardware do the rounding.
    const double shift = std::min(std::max(leading, smallest_normal_), beyond_) * scale_;
    const double rounded = (std::abs(value) + shift) - shift;
    return std::copysign(rounded > largest_ ? std::numeric_limits<double>::infinity() : rounded,
                         value);
  }

 private:
  int native_bits_;  // 0 unless the format is that of float or double.
  double smallest_normal_;
  double largest_;
  double beyond_;  // The power of two above the largest value.
  double scale_;
};

}  // namespace convcheck

#endif  // CONVCHECK_HLO_FLOAT_BITS_H_

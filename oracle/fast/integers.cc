#include "oracle/fast/integers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/vectorized.h"

namespace convcheck::fast {

namespace {

template <typename Float>
int32_t Whole(Float value) {
  const auto whole = static_cast<int32_t>(std::abs(value) < kNotAnInteger ? value : Float{0});
  return static_cast<Float>(whole) == value ? whole : kNotAnInteger;
}

// Moving the bits to their places in an f32 leaves the exponent short by 112.
int32_t WholeHalf(uint32_t bits) {
  const auto scaled = std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13);
  const int32_t whole = Whole(scaled * 0x1p112F);
  return (bits & 0x7c00) == 0x7c00 ? kNotAnInteger : whole;
}

template <typename Native, typename Convert>
IntegerRange Load(const uint8_t* from, int64_t count, int32_t* to, Convert convert) {
  return Vectorized([=] {
    int32_t largest = 0;
    int64_t total = 0;
    for (int64_t i = 0; i < count; ++i) {
      Native native;
      std::memcpy(&native, from + i * sizeof native, sizeof native);
      const int32_t value = convert(native);
      to[i] = value;
      largest = std::max(largest, std::abs(value));
      total += std::abs(value);
    }
    return IntegerRange{largest, total};
  });
}

}  // namespace

IntegerRange LoadIntegers(const Tensor& tensor, int64_t offset, int64_t count, int32_t* to) {
  const uint8_t* from = tensor.bytes().data() + offset * ByteWidth(tensor.type());
  const auto same = [](int32_t value) { return value; };
  switch (tensor.type()) {
    case ElementType::kPred:
    case ElementType::kU8:
      return Load<uint8_t>(from, count, to, same);
    case ElementType::kS4:
    case ElementType::kS8:
      return Load<int8_t>(from, count, to, same);
    case ElementType::kS32:
      return Load<int32_t>(from, count, to, [](int32_t value) {
        return value > -kNotAnInteger && value < kNotAnInteger ? value : kNotAnInteger;
      });
    case ElementType::kF8E4M3:
    case ElementType::kF8E5M2:
      return Load<uint8_t>(from, count, to, [values = Float8Values(tensor.type())](uint8_t bits) {
        return Whole(values[bits]);
      });
    case ElementType::kF16:
      return Load<uint16_t>(from, count, to, [](uint32_t bits) { return WholeHalf(bits); });
    case ElementType::kBF16:
      return Load<uint16_t>(from, count, to,
                            [](uint32_t bits) { return Whole(std::bit_cast<float>(bits << 16)); });
    case ElementType::kF32:
      return Load<float>(from, count, to, [](float value) { return Whole(value); });
    case ElementType::kF64:
      break;
  }
  return Load<double>(from, count, to, [](double value) { return Whole(value); });
}

}  // namespace convcheck::fast

#include "hlo/element_type.h"

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/status.h"

namespace convcheck {

namespace {

using enum ElementType;

// 2^exponent, for a normal result. std::ldexp is several times slower.
double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

template <typename T>
double Load(const void* address) {
  T value;
  std::memcpy(static_cast<void*>(&value), address, sizeof value);
  return static_cast<double>(value);
}

template <typename T>
void Store(T value, void* address) {
  std::memcpy(address, &value, sizeof value);
}

template <typename T>
std::string Shortest(T value) {
  std::array<char, 32> buffer;
  // Large values need an exponent: XLA reads a plain run of digits as a 64-bit integer.
  const auto result = std::abs(value) < 1e15 ? std::to_chars(buffer.begin(), buffer.end(), value)
                                             : std::to_chars(buffer.begin(), buffer.end(), value,
                                                             std::chars_format::scientific);
  return {buffer.begin(), result.ptr};
}

}  // namespace

double FloatFormat::SmallestNormal() const { return PowerOfTwo(min_exponent); }

double FloatFormat::Largest() const {
  return (2 - PowerOfTwo(1 - significand_bits)) * PowerOfTwo(max_exponent);
}

double FloatFormat::Round(double value) const {
  if (significand_bits >= 53 || !std::isfinite(value)) return value;
  const int exponent = static_cast<int>((std::bit_cast<uint64_t>(value) >> 52) & 0x7ff) - 1023;
  // Adding a number whose last place is the format's makes the hardware do the rounding.
  const double shift =
      PowerOfTwo(std::clamp(exponent, min_exponent, max_exponent + 1) + 53 - significand_bits);
  const double rounded = (std::abs(value) + shift) - shift;
  return std::copysign(rounded > Largest() ? std::numeric_limits<double>::infinity() : rounded,
                       value);
}

double FloatFormat::Truncate(double value) const {
  if (!std::isfinite(value) || value == 0) return value;
  const int place = std::max(std::ilogb(value), min_exponent) + 1 - significand_bits;
  return std::clamp(std::ldexp(std::trunc(std::ldexp(value, -place)), place), -Largest(),
                    Largest());
}

FloatFormat FormatOf(ElementType type) {
  CONVCHECK_CHECK(IsFloat(type));
  return type == kF32   ? kF32Format
         : type == kF64 ? kF64Format
         : type == kF16 ? kF16Format
                        : kBF16Format;
}

double Highest(ElementType type) {
  if (IsFloat(type)) return FormatOf(type).Largest();
  return type == kS32 ? 2147483647.0 : type == kS8 ? 127 : type == kU8 ? 255 : 1;
}

double Lowest(ElementType type) {
  if (type == kPred || type == kU8) return 0;
  return -Highest(type) - (IsFloat(type) ? 0 : 1);
}

bool Holds(ElementType wide, ElementType narrow) {
  if (Lowest(wide) > Lowest(narrow) || Highest(wide) < Highest(narrow)) return false;
  if (!IsFloat(wide)) return !IsFloat(narrow);
  const int bits = IsFloat(narrow) ? FormatOf(narrow).significand_bits : 8 * ByteWidth(narrow);
  return FormatOf(wide).significand_bits >= bits;
}

ElementType AccumulatorType(ElementType result) {
  return result == kF64 ? kF64 : IsFloat(result) ? kF32 : kS32;
}

double ConvertTo(ElementType type, double value) {
  if (IsFloat(type)) return FormatOf(type).Round(value);
  if (type == kPred) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  return static_cast<double>(static_cast<int64_t>(std::clamp(value, Lowest(type), Highest(type))));
}

double WrapTo(ElementType type, int64_t value) {
  if (type == kS8) return static_cast<int8_t>(value);
  if (type == kU8) return static_cast<uint8_t>(value);
  if (type == kS32) return static_cast<int32_t>(value);
  return value != 0 ? 1 : 0;
}

double LoadElement(ElementType type, const void* address) {
  switch (type) {
    case kPred:
    case kU8:
      return Load<uint8_t>(address);
    case kS8:
      return Load<int8_t>(address);
    case kS32:
      return Load<int32_t>(address);
    case kF16:
      return Load<Eigen::half>(address);
    case kBF16:
      return Load<Eigen::bfloat16>(address);
    case kF32:
      return Load<float>(address);
    case kF64:
      break;
  }
  return Load<double>(address);
}

void StoreElement(ElementType type, double value, void* address) {
  value = ConvertTo(type, value);  // From here on every cast is exact.
  switch (type) {
    case kPred:
    case kU8:
      return Store(static_cast<uint8_t>(value), address);
    case kS8:
      return Store(static_cast<int8_t>(value), address);
    case kS32:
      return Store(static_cast<int32_t>(value), address);
    case kF16:
      return Store(Eigen::half(static_cast<float>(value)), address);
    case kBF16:
      return Store(Eigen::bfloat16(static_cast<float>(value)), address);
    case kF32:
      return Store(static_cast<float>(value), address);
    case kF64:
      return Store(value, address);
  }
}

std::string FormatValue(ElementType type, double value) {
  if (type == kPred && (value == 0 || value == 1)) return value == 0 ? "false" : "true";
  if (!IsFloat(type)) return absl::StrCat(static_cast<int64_t>(value));
  if (std::isnan(value)) return "nan";
  if (value == 0 && std::signbit(value)) return "-0.0";  // XLA reads "-0" as +0.
  if (type != kF64) {
    std::string text = Shortest(static_cast<float>(value));
    if (ParseValue(type, text) == value) return text;
  }
  return Shortest(value);
}

std::optional<double> ParseValue(ElementType type, absl::string_view text) {
  if (type == kPred && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  const double converted = ConvertTo(type, value);
  const bool fits = IsFloat(type) ? std::isinf(converted) == std::isinf(value) : converted == value;
  return fits ? std::optional(converted) : std::nullopt;
}

}  // namespace convcheck

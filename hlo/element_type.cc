#include "hlo/element_type.h"

#include <Eigen/Core>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/status.h"
#include "hlo/element_arrays.h"
#include "hlo/float_bits.h"

namespace convcheck {

namespace {

using enum ElementType;

// An s4 takes a whole byte, with its sign extended.
struct Int4 {
  int8_t value;
  explicit operator double() const { return value; }
};

template <ElementType kType>
struct Float8 {
  static constexpr ElementType kElementType = kType;
  uint8_t bits;
  explicit operator double() const { return Float8Values(kType)[bits]; }
};

std::array<float, 256> DecodeFloat8(const FloatFormat& format) {
  const int places = format.significand_bits - 1;
  std::array<float, 256> values;
  for (int bits = 0; bits < 128; ++bits) {
    const int exponent = bits >> places;
    const int significand = bits % (1 << places) + (exponent == 0 ? 0 : 1 << places);
    const double value =
        std::ldexp(significand, std::max(exponent, 1) - 1 + format.min_exponent - places);
    const bool infinite = !format.finite && significand == 1 << places;
    values[bits] = value <= format.Largest() ? static_cast<float>(value)
                   : infinite                ? INFINITY
                                             : NAN;
    values[bits + 128] = -values[bits];
  }
  return values;
}

uint8_t EncodeFloat8(ElementType type, double value) {
  value = ConvertTo(type, value);
  if (std::isnan(value)) return 0x7f;
  // The positive values ascend, and NaN follows them.
  const float* values = Float8Values(type);
  const float* found = std::lower_bound(values, values + 128, std::abs(value));
  return (found - values) + (std::signbit(value) ? 128 : 0);
}

// Returns use(T()), where T is the type's native representation.
template <typename Use>
auto WithNative(ElementType type, const Use& use) {
  switch (type) {
    case kPred:
    case kU8:
      return use(uint8_t{});
    case kS4:
      return use(Int4());
    case kS8:
      return use(int8_t{});
    case kS32:
      return use(int32_t{});
    case kF8E4M3:
      return use(Float8<kF8E4M3>());
    case kF8E5M2:
      return use(Float8<kF8E5M2>());
    case kF16:
      return use(Eigen::half());
    case kBF16:
      return use(Eigen::bfloat16());
    case kF32:
      return use(float{});
    case kF64:
      break;
  }
  return use(double{});
}

template <typename T>
double Load(const void* address) {
  T value;
  std::memcpy(static_cast<void*>(&value), address, sizeof value);
  return static_cast<double>(value);
}

// ConvertTo, for any type but pred.
template <typename T>
T Convert(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    return static_cast<T>(std::clamp<double>(value, Limits::min(), Limits::max()));
  } else if constexpr (std::is_same_v<T, Int4>) {
    return {static_cast<int8_t>(ConvertTo(kS4, value))};
  } else if constexpr (sizeof(T) == 1) {
    return {EncodeFloat8(T::kElementType, value)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else {
    // Through f32 alone, the value would be rounded twice.
    constexpr Rounder kRound(std::is_same_v<T, Eigen::half> ? kF16Format : kBF16Format);
    return T(static_cast<float>(kRound(value)));
  }
}

template <typename T>
void Store(ElementType type, double value, void* address) {
  if (std::is_same_v<T, uint8_t> && type == kPred) value = value != 0 ? 1 : 0;
  const T native = Convert<T>(value);
  std::memcpy(address, &native, sizeof native);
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

double FloatFormat::Largest() const { return Rounder(*this).largest(); }

double FloatFormat::Round(double value) const { return Rounder(*this)(value); }

double FloatFormat::Truncate(double value) const {
  if (!std::isfinite(value) || value == 0) return value;
  const int place = std::max(std::ilogb(value), min_exponent) + 1 - significand_bits;
  return std::clamp(std::ldexp(std::trunc(std::ldexp(value, -place)), place), -Largest(),
                    Largest());
}

FloatFormat FormatOf(ElementType type) {
  CONVCHECK_CHECK(IsFloat(type));
  return Info(type).format;
}

double Highest(ElementType type) {
  const TypeInfo& info = Info(type);
  if (IsFloat(type)) return info.format.Largest();
  return PowerOfTwo(info.kind == TypeInfo::kSigned ? info.bits - 1 : info.bits) - 1;
}

double Lowest(ElementType type) {
  if (IsFloat(type)) return -Highest(type);
  return Info(type).kind == TypeInfo::kSigned ? -Highest(type) - 1 : 0;
}

bool Holds(ElementType wide, ElementType narrow) {
  if (Lowest(wide) > Lowest(narrow) || Highest(wide) < Highest(narrow)) return false;
  if (!IsFloat(wide)) return !IsFloat(narrow);
  const int bits = IsFloat(narrow) ? FormatOf(narrow).significand_bits : Info(narrow).bits;
  return FormatOf(wide).significand_bits >= bits;
}

ElementType AccumulatorType(ElementType result) {
  return result == kF64 ? kF64 : IsFloat(result) ? kF32 : kS32;
}

double ConvertTo(ElementType type, double value) {
  if (IsFloat(type)) {
    const double rounded = FormatOf(type).Round(value);
    return Info(type).format.finite && std::isinf(rounded) ? NAN : rounded;
  }
  if (type == kPred) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  return static_cast<double>(static_cast<int64_t>(std::clamp(value, Lowest(type), Highest(type))));
}

double WrapTo(ElementType type, int64_t value) {
  if (!IsInteger(type)) return value != 0 ? 1 : 0;
  const int spare = 64 - Info(type).bits;
  return Info(type).kind == TypeInfo::kSigned
             ? static_cast<double>(value << spare >> spare)
             : static_cast<double>(static_cast<uint64_t>(value) << spare >> spare);
}

const float* Float8Values(ElementType type) {
  static const std::array kValues = {DecodeFloat8(kE4M3Format), DecodeFloat8(kE5M2Format)};
  return kValues[type == kF8E4M3 ? 0 : 1].data();
}

double LoadElement(ElementType type, const void* address) {
  return WithNative(type, [=]<typename T>(T) { return Load<T>(address); });
}

void StoreElement(ElementType type, double value, void* address) {
  WithNative(type, [=]<typename T>(T) { Store<T>(type, value, address); });
}

void LoadElements(ElementType type, const uint8_t* from, int64_t count, double* to) {
  WithNative(type, [=]<typename T>(T) {
    for (int64_t i = 0; i < count; ++i) to[i] = Load<T>(from + i * sizeof(T));
  });
}

void StoreElements(ElementType type, const double* from, int64_t count, uint8_t* to) {
  WithNative(type, [=]<typename T>(T) {
    for (int64_t i = 0; i < count; ++i) Store<T>(type, from[i], to + i * sizeof(T));
  });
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
  const bool fits = IsFloat(type) ? std::isinf(converted) == std::isinf(value) &&
                                        std::isnan(converted) == std::isnan(value)
                                  : converted == value;
  return fits ? std::optional(converted) : std::nullopt;
}

}  // namespace convcheck

// Element types and their arithmetic. A double holds every value of every type exactly, so values
// travel as doubles and are rounded to a type on purpose.
#ifndef CONVCHECK_HLO_ELEMENT_TYPE_H_
#define CONVCHECK_HLO_ELEMENT_TYPE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "base/names.h"

namespace convcheck {

enum class ElementType : uint8_t { kPred, kS8, kU8, kS32, kF16, kBF16, kF32, kF64 };
inline constexpr Names<ElementType, 8> kTypeNames = {
    {"pred", "s8", "u8", "s32", "f16", "bf16", "f32", "f64"}};

constexpr bool IsFloat(ElementType type) { return type >= ElementType::kF16; }
constexpr bool IsInteger(ElementType type) { return !IsFloat(type) && type != ElementType::kPred; }
constexpr int ByteWidth(ElementType type) {
  return std::array{1, 1, 1, 4, 2, 2, 4, 8}[static_cast<int>(type)];
}

// A binary floating-point format with subnormals.
struct FloatFormat {
  int significand_bits;  // With the hidden bit.
  int min_exponent;      // Of the smallest normal number.
  int max_exponent;

  double SmallestNormal() const;
  double Largest() const;
  // To nearest, ties to even, in one step. Overflows to infinity.
  double Round(double value) const;
  // Towards zero.
  double Truncate(double value) const;
  bool operator==(const FloatFormat&) const = default;
};
inline constexpr FloatFormat kF16Format = {11, -14, 15};
inline constexpr FloatFormat kBF16Format = {8, -126, 127};
inline constexpr FloatFormat kTF32Format = {11, -126, 127};
inline constexpr FloatFormat kF32Format = {24, -126, 127};
inline constexpr FloatFormat kF64Format = {53, -1022, 1023};

// `type` must be a floating-point type.
FloatFormat FormatOf(ElementType type);

// The finite range.
double Lowest(ElementType type);
double Highest(ElementType type);

// Whether every value of `narrow` is a value of `wide`.
bool Holds(ElementType wide, ElementType narrow);

// The type in which sums are formed for a result of type `result`: s32, f32 or f64.
ElementType AccumulatorType(ElementType result);

// HLO's convert of a value: floats round to nearest; integers truncate and saturate, NaN giving 0.
double ConvertTo(ElementType type, double value);

// Keeps the low bits, as two's-complement arithmetic does. For pred: whether it is not 0.
double WrapTo(ElementType type, int64_t value);

// Reads or writes one element in its native representation. Store converts first.
double LoadElement(ElementType type, const void* address);
void StoreElement(ElementType type, double value, void* address);

// Short text that ParseValue reads back as the same value: "3", "0.1", "-0.0", "-inf", "true".
std::string FormatValue(ElementType type, double value);
// Empty if `text` is no number, or is out of the range of `type`.
std::optional<double> ParseValue(ElementType type, absl::string_view text);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_ELEMENT_TYPE_H_

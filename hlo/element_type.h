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

enum class ElementType : uint8_t {
  kPred,
  kS4,
  kS8,
  kU8,
  kS32,
  kF8E4M3,
  kF8E5M2,
  kF16,
  kBF16,
  kF32,
  kF64
};

// A binary floating-point format with subnormals.
struct FloatFormat {
  int significand_bits;  // With the hidden bit.
  int min_exponent;      // Of the smallest normal number.
  int max_exponent;
  // It has no infinity: its last exponent holds numbers, and one NaN in place of the largest.
  bool finite = false;

  double SmallestNormal() const;
  double Largest() const;
  // To nearest, ties to even, in one step. Overflows to infinity.
  double Round(double value) const;
  // Towards zero.
  double Truncate(double value) const;
  bool operator==(const FloatFormat&) const = default;
};
inline constexpr FloatFormat kE4M3Format = {4, -6, 8, /*finite=*/true};
inline constexpr FloatFormat kE5M2Format = {3, -14, 15};
inline constexpr FloatFormat kF16Format = {11, -14, 15};
inline constexpr FloatFormat kBF16Format = {8, -126, 127};
inline constexpr FloatFormat kTF32Format = {11, -126, 127};
inline constexpr FloatFormat kF32Format = {24, -126, 127};
inline constexpr FloatFormat kF64Format = {53, -1022, 1023};

struct TypeInfo {
  enum Kind : uint8_t { kBoolean, kSigned, kUnsigned, kFloat };

  const char* name;  // In HLO, waivers and the worker protocol.
  Kind kind;
  int bits;            // That hold a value. A tensor gives each element whole bytes.
  FloatFormat format;  // Of a float.
  int32_t abi;         // Its convcheck_type in convcheck/plugin.h.
  const char* mlir;
  const char* npy;    // The dtype in a .npy file, without the byte order.
  const char* numpy;  // In an exported script.
};

// A row for each ElementType, in its order.
inline constexpr auto kElementTypes = std::to_array<TypeInfo>({
    {"pred", TypeInfo::kBoolean, 1, {}, 1, "i1", "b1", "np.bool_"},
    {"s4", TypeInfo::kSigned, 4, {}, 11, "i4", "i1", "jnp.int4"},
    {"s8", TypeInfo::kSigned, 8, {}, 2, "i8", "i1", "np.int8"},
    {"u8", TypeInfo::kUnsigned, 8, {}, 3, "ui8", "u1", "np.uint8"},
    {"s32", TypeInfo::kSigned, 32, {}, 4, "i32", "i4", "np.int32"},
    {"f8e4m3fn", TypeInfo::kFloat, 8, kE4M3Format, 9, "f8E4M3FN", "V1", "jnp.float8_e4m3fn"},
    {"f8e5m2", TypeInfo::kFloat, 8, kE5M2Format, 10, "f8E5M2", "V1", "jnp.float8_e5m2"},
    {"f16", TypeInfo::kFloat, 16, kF16Format, 5, "f16", "f2", "np.float16"},
    {"bf16", TypeInfo::kFloat, 16, kBF16Format, 6, "bf16", "V2", "jnp.bfloat16"},
    {"f32", TypeInfo::kFloat, 32, kF32Format, 7, "f32", "f4", "np.float32"},
    {"f64", TypeInfo::kFloat, 64, kF64Format, 8, "f64", "f8", "np.float64"},
});
inline constexpr auto kTypeNames = Column<ElementType>(kElementTypes, &TypeInfo::name);
inline constexpr auto kMlirTypeNames = Column<ElementType>(kElementTypes, &TypeInfo::mlir);

constexpr const TypeInfo& Info(ElementType type) {
  return kElementTypes[static_cast<size_t>(type)];
}
constexpr bool IsFloat(ElementType type) { return Info(type).kind == TypeInfo::kFloat; }
constexpr bool IsInteger(ElementType type) { return !IsFloat(type) && type != ElementType::kPred; }
// The types of quantized tensors, whose products are summed in a wider one.
constexpr bool IsNarrow(ElementType type) {
  return Info(type).bits <= 8 && type != ElementType::kPred;
}
constexpr bool IsFloat8(ElementType type) { return IsFloat(type) && IsNarrow(type); }
constexpr int ByteWidth(ElementType type) { return (Info(type).bits + 7) / 8; }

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
// A float type with no infinity overflows to NaN.
double ConvertTo(ElementType type, double value);

// Keeps the low bits, as two's-complement arithmetic does. For pred: whether it is not 0.
double WrapTo(ElementType type, int64_t value);

// Reads or writes one element in its native representation. Store converts first.
double LoadElement(ElementType type, const void* address);
void StoreElement(ElementType type, double value, void* address);

// The value of each of the 256 bit patterns of an FP8 type.
const float* Float8Values(ElementType type);

// Short text that ParseValue reads back as the same value: "3", "0.1", "-0.0", "-inf", "true".
std::string FormatValue(ElementType type, double value);
// Empty if `text` is no number, or is out of the range of `type`.
std::optional<double> ParseValue(ElementType type, absl::string_view text);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_ELEMENT_TYPE_H_

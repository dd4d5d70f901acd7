#include "cases/recipe.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/hash.h"

namespace convcheck {

namespace {

constexpr int64_t kMaxLimit = int64_t{1} << 31;

double PowerOfTwo(int64_t exponent) {
  return std::bit_cast<double>(
      static_cast<uint64_t>(std::clamp<int64_t>(exponent, -1022, 1023) + 1023) << 52);
}

// In [0, count), from the high 32 bits.
int64_t Below(uint64_t bits, int64_t count) {
  return static_cast<int64_t>(((bits >> 32) * count) >> 32);
}
double Sign(uint64_t bits) { return (bits & 1) != 0 ? -1 : 1; }
double Fraction(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

double Integer(ElementType type, uint64_t bits, int64_t limit) {
  if (type == ElementType::kPred) return static_cast<double>(bits & 1);
  const auto magnitude = static_cast<double>(1 + Below(bits, std::max<int64_t>(limit, 1)));
  return type == ElementType::kU8 ? magnitude : Sign(bits) * magnitude;
}

double Power(uint64_t bits, int64_t limit) {
  const int64_t reach = std::min<int64_t>(limit, 1022);
  return Sign(bits) * PowerOfTwo(Below(bits, 2 * reach + 1) - reach);
}

double Special(ElementType type, uint64_t bits) {
  if (!IsFloat(type)) return (bits & 1) != 0 ? Lowest(type) : Highest(type);
  const FloatFormat format = FormatOf(type);
  switch (Below(bits, 8)) {
    case 0:
    case 1:
      return std::numeric_limits<double>::quiet_NaN();
    case 2:
    case 3:
    case 4:
      return Sign(bits) * std::numeric_limits<double>::infinity();
    case 5:
      return -0.0;
    case 6:
      return Sign(bits) * format.SmallestNormal() / 4;
    default:
      return Sign(bits) * format.Largest();
  }
}

double ValueAt(const Recipe& recipe, ElementType type, uint64_t bits) {
  if (recipe.pattern == Pattern::kSpecial) {
    const bool special = Below(Mix(bits), std::max<int64_t>(recipe.limit, 1)) == 0;
    return special ? Special(type, bits) : Integer(type, bits, 3);
  }
  switch (IsFloat(type) ? recipe.pattern : Pattern::kIntegers) {
    case Pattern::kPowers:
      return Power(bits, recipe.limit);
    case Pattern::kSignificands: {
      const int places = FormatOf(type).significand_bits - 1;
      const auto fraction = static_cast<double>((Mix(bits) >> (64 - places)) | 1);
      return (1 + fraction * PowerOfTwo(-places)) * Power(bits, recipe.limit);
    }
    case Pattern::kCancelling:
      return (bits & 2) != 0 ? Sign(bits) * PowerOfTwo(recipe.limit) : Integer(type, bits, 3);
    case Pattern::kUniform:
      return Sign(bits) * Fraction(bits);
    case Pattern::kNormal:
      return (Fraction(bits) - Fraction(Mix(bits))) +
             (Fraction(Mix(bits + 1)) - Fraction(Mix(bits + 2)));
    case Pattern::kPositive:
      return Fraction(bits);
    default:
      return Integer(type, bits, recipe.limit);
  }
}

}  // namespace

Tensor MakeTensor(const Recipe& recipe, ElementType type, const Dims& dims) {
  Tensor tensor(type, dims);
  const uint64_t stream = Mix(recipe.seed);
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    const uint64_t bits = Mix(stream + i);
    if (recipe.thinning == 1 || Below(Mix(~bits), recipe.thinning) == 0) {
      tensor.Set(i, ValueAt(recipe, type, bits));
    }
  }
  return tensor;
}

std::string ToString(const Recipe& recipe) {
  return absl::StrCat(kPatternNames[recipe.pattern], " seed=", recipe.seed, " limit=", recipe.limit,
                      " thinning=", recipe.thinning);
}

absl::StatusOr<Recipe> ParseRecipe(absl::string_view text) {
  std::vector<absl::string_view> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  const std::optional<Pattern> pattern =
      words.empty() ? std::nullopt : kPatternNames.Find(words[0]);
  if (!pattern) return Invalid("a recipe starts with one of ", kPatternNames.List());
  Recipe recipe = {.pattern = *pattern};
  const auto read = [&](size_t position, absl::string_view key, auto* value) {
    return absl::ConsumePrefix(&words[position], key) && absl::SimpleAtoi(words[position], value);
  };
  if (words.size() != 4 || !read(1, "seed=", &recipe.seed) || !read(2, "limit=", &recipe.limit) ||
      !read(3, "thinning=", &recipe.thinning)) {
    return Invalid("a recipe has the form '", ToString(recipe), "'");
  }
  if (recipe.limit < 0 || recipe.limit > kMaxLimit || recipe.thinning < 1 ||
      recipe.thinning > kMaxLimit) {
    return Invalid("a recipe's limit lies in [0, 2^31] and its thinning in [1, 2^31]");
  }
  return recipe;
}

}  // namespace convcheck

// Data as a pure function of a seed and the element's index. Reproducers store recipes, so the
// values of an existing pattern never change, on any platform: add a new pattern instead.
#ifndef CONVCHECK_CASES_RECIPE_H_
#define CONVCHECK_CASES_RECIPE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "hlo/tensor.h"

namespace convcheck {

// For integer types, every pattern but kSpecial and kEvenIntegers gives what kIntegers gives.
enum class Pattern : uint8_t {
  kIntegers,      // Signed and not zero, of magnitude up to `limit`.
  kPowers,        // Signed powers of two, with exponents from -limit to limit.
  kSignificands,  // The same times a significand that uses all of the type's bits.
  kCancelling,    // Signed 2^limit or a small integer: sums cancel, or land on rounding ties.
  kUniform,       // In (-1, 1).
  kNormal,        // Nearly normal, with a variance of 1/3.
  kPositive,      // In [0, 1).
  kSpecial,       // Small integers, and one in `limit` a NaN, infinity, -0, subnormal or extreme.
  kEvenIntegers,  // Twice what kIntegers gives with half the `limit`.
  kSubnormals,    // What kIntegers gives, times a sixteenth of the smallest normal number.
  kScales,        // 4/8 to 11/8 of 2^-limit, so that results land on ties.
  kFineScales,    // Any number from 1/2 to 3/2 of 2^-limit.
  // What kScales gives, but for the element whose index is `seed` modulo the tensor's size.
  kOneNan,
  kOneInfinity,
  kOneMinusInfinity,
};
inline constexpr Names<Pattern, 15> kPatternNames = {
    {"integers", "powers", "significands", "cancelling", "uniform", "normal", "positive", "special",
     "even", "subnormals", "scales", "fine-scales", "one-nan", "one-infinity",
     "one-minus-infinity"}};

// The value of that one element, for the patterns that have one.
std::optional<double> LoneValue(Pattern pattern);

struct Recipe {
  Pattern pattern = Pattern::kIntegers;
  uint64_t seed = 0;
  int64_t limit = 3;
  int64_t thinning = 1;  // About one element in this many is kept; the rest are 0.
  bool operator==(const Recipe&) const = default;
};
// The most that a stored recipe may have as its `limit` or `thinning`.
inline constexpr int64_t kMaxRecipeLimit = int64_t{1} << 31;

Tensor MakeTensor(const Recipe& recipe, ElementType type, const Dims& dims);

// "integers seed=7 limit=3 thinning=1"
std::string ToString(const Recipe& recipe);
absl::StatusOr<Recipe> ParseRecipe(absl::string_view text);

}  // namespace convcheck

#endif  // CONVCHECK_CASES_RECIPE_H_

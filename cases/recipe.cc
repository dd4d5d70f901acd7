#include "cases/recipe.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "base/vectorized.h"
#include "hlo/element_arrays.h"
#include "hlo/float_bits.h"

namespace convcheck {

namespace {

constexpr int64_t kBlock = 256;           // Elements that are made before they are stored.
constexpr int64_t kPiece = 256 * kBlock;  // Elements that a thread takes at a time.
constexpr int64_t kSmallLimit = 16;
constexpr double kNanosecondsPerElement = 2;

// In [0, count), from the high 32 bits.
int64_t Below(uint64_t bits, int64_t count) {
  return static_cast<int64_t>(((bits >> 32) * count) >> 32);
}
// Without a branch, which random bits would defeat.
double Sign(uint64_t bits) { return 1 - 2 * static_cast<int>(bits & 1); }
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

// Calls use(value_of), where value_of(bits) is an element's value, so that the pattern is looked at
// once and not for each element.
template <typename Use>
void WithPattern(const Recipe& recipe, ElementType type, const Use& use) {
  const int64_t limit = recipe.limit;
  if (recipe.pattern == Pattern::kSpecial) {
    return use([=](uint64_t bits) {
      const bool special = Below(Mix(bits), std::max<int64_t>(limit, 1)) == 0;
      return special ? Special(type, bits) : Integer(type, bits, 3);
    });
  }
  if (recipe.pattern == Pattern::kEvenIntegers) {
    return use([=](uint64_t bits) { return 2 * Integer(type, bits, limit / 2); });
  }
  switch (IsFloat(type) ? recipe.pattern : Pattern::kIntegers) {
    case Pattern::kSubnormals:
      return use([=, unit = FormatOf(type).SmallestNormal() / 16](uint64_t bits) {
        return Integer(type, bits, limit) * unit;
      });
    case Pattern::kPowers:
      return use([=](uint64_t bits) { return Power(bits, limit); });
    case Pattern::kSignificands:
      return use([=, places = FormatOf(type).significand_bits - 1](uint64_t bits) {
        const auto fraction = static_cast<double>((Mix(bits) >> (64 - places)) | 1);
        return (1 + fraction * PowerOfTwo(-places)) * Power(bits, limit);
      });
    case Pattern::kCancelling:
      return use([=, large = PowerOfTwo(std::clamp<int64_t>(limit, -1022, 1023))](uint64_t bits) {
        return (bits & 2) != 0 ? Sign(bits) * large : Integer(type, bits, 3);
      });
    case Pattern::kUniform:
      return use([](uint64_t bits) { return Sign(bits) * Fraction(bits); });
    case Pattern::kNormal:
      return use([](uint64_t bits) {
        return (Fraction(bits) - Fraction(Mix(bits))) +
               (Fraction(Mix(bits + 1)) - Fraction(Mix(bits + 2)));
      });
    case Pattern::kScales:
    case Pattern::kFineScales:
    case Pattern::kOneNan:
    case Pattern::kOneInfinity:
    case Pattern::kOneMinusInfinity:
      return use([fine = recipe.pattern == Pattern::kFineScales,
                  unit = PowerOfTwo(-std::min<int64_t>(limit, 1022))](uint64_t bits) {
        return (0.5 + (fine ? Fraction(bits) : static_cast<double>(Below(bits, 8)) / 8)) * unit;
      });
    case Pattern::kPositive:
      return use([](uint64_t bits) { return Fraction(bits); });
    default:
      return use([=](uint64_t bits) { return Integer(type, bits, limit); });
  }
}

// What Fill makes of small integers, several times as fast: their few values are stored once, and
// each element only picks one. `Word` is as wide as an element.
template <typename Word>
void FillSmallIntegers(const Recipe& recipe, int64_t begin, int64_t end, Tensor& tensor) {
  const int64_t limit = recipe.limit;
  const int64_t thinning = recipe.thinning;
  std::array<Word, 2 * kSmallLimit + 1> table = {};
  for (int64_t i = 0; i < 2 * limit; ++i) {
    const uint64_t high = (((i >> 1) << 32) + limit - 1) / limit;  // The least that gives i / 2.
    StoreElement(tensor.type(), Integer(tensor.type(), high << 32 | (i & 1), limit), &table[i + 1]);
  }
  std::array<uint32_t, kBlock> picks;
  uint8_t* to = tensor.bytes().data();
  for (int64_t block = begin; block < end; block += kBlock) {
    Vectorized([=, first = Mix(recipe.seed) + block, picks = picks.data()] {
      for (int64_t i = 0; i < kBlock; ++i) {
        const uint64_t bits = Mix(first + i);
        const auto pick = static_cast<uint32_t>(1 + 2 * Below(bits, limit) + (bits & 1));
        picks[i] = thinning == 1 || Below(Mix(~bits), thinning) == 0 ? pick : 0;
      }
    });
    for (int64_t i = 0, count = std::min(kBlock, end - block); i < count; ++i) {
      std::memcpy(to + (block + i) * sizeof(Word), &table[picks[i]], sizeof(Word));
    }
  }
}

// The same for f32, the type of most large cases, whose values a vector can compute directly.
void FillSmallFloats(const Recipe& recipe, int64_t begin, int64_t end, Tensor& tensor) {
  const auto limit = static_cast<uint32_t>(recipe.limit);
  const int64_t thinning = recipe.thinning;
  Vectorized([=, stream = Mix(recipe.seed), to = tensor.bytes().data()] {
    for (int64_t i = begin; i < end; ++i) {
      const uint64_t bits = Mix(stream + i);
      // Below(bits, limit), in products of 32 bits. The limit is below 2^16.
      const auto high = static_cast<uint32_t>(bits >> 32);
      const uint32_t below = ((high >> 16) * limit + ((high & 0xffff) * limit >> 16)) >> 16;
      const auto magnitude = static_cast<float>(static_cast<int32_t>(1 + below));
      const uint32_t value = std::bit_cast<uint32_t>(magnitude) | static_cast<uint32_t>(bits) << 31;
      const uint32_t word = thinning == 1 || Below(Mix(~bits), thinning) == 0 ? value : 0;
      std::memcpy(to + i * sizeof word, &word, sizeof word);
    }
  });
}

// Makes the elements from `begin` up to `end`.
void Fill(const Recipe& recipe, int64_t begin, int64_t end, Tensor& tensor) {
  if (recipe.pattern == Pattern::kIntegers && recipe.limit >= 1 && recipe.limit <= kSmallLimit &&
      end - begin >= kBlock) {
    if (tensor.type() == ElementType::kF32) return FillSmallFloats(recipe, begin, end, tensor);
    constexpr std::array kByWidth = {FillSmallIntegers<uint8_t>, FillSmallIntegers<uint16_t>,
                                     FillSmallIntegers<uint32_t>, FillSmallIntegers<uint64_t>};
    return kByWidth[std::countr_zero<unsigned>(ByteWidth(tensor.type()))](recipe, begin, end,
                                                                          tensor);
  }
  const uint64_t stream = Mix(recipe.seed);
  const int64_t thinning = recipe.thinning;
  const ElementType type = tensor.type();
  WithPattern(recipe, type, [&](const auto& value_of) {
    std::array<double, kBlock> values;
    for (int64_t block = begin; block < end; block += kBlock) {
      const int64_t count = std::min(kBlock, end - block);
      for (int64_t i = 0; i < count; ++i) {
        const uint64_t bits = Mix(stream + block + i);
        values[i] = thinning == 1 || Below(Mix(~bits), thinning) == 0 ? value_of(bits) : 0;
      }
      StoreElements(type, values.data(), count, &tensor.bytes()[block * ByteWidth(type)]);
    }
  });
}

}  // namespace

std::optional<double> LoneValue(Pattern pattern) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (pattern == Pattern::kOneNan) return std::numeric_limits<double>::quiet_NaN();
  if (pattern == Pattern::kOneInfinity) return kInfinity;
  if (pattern == Pattern::kOneMinusInfinity) return -kInfinity;
  return std::nullopt;
}

Tensor MakeTensor(const Recipe& recipe, ElementType type, const Dims& dims) {
  Tensor tensor(type, dims);
  const int64_t size = tensor.size();
  ParallelFor((size + kPiece - 1) / kPiece,
              ThreadsFor(kNanosecondsPerElement * static_cast<double>(size)), [&](int64_t piece) {
                Fill(recipe, piece * kPiece, std::min((piece + 1) * kPiece, size), tensor);
              });
  if (const auto lone = LoneValue(recipe.pattern); lone && IsFloat(type) && size > 0) {
    tensor.Set(static_cast<int64_t>(recipe.seed % size), *lone);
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
  if (recipe.limit < 0 || recipe.limit > kMaxRecipeLimit || recipe.thinning < 1 ||
      recipe.thinning > kMaxRecipeLimit) {
    return Invalid("a recipe's limit lies in [0, 2^31] and its thinning in [1, 2^31]");
  }
  return recipe;
}

}  // namespace convcheck

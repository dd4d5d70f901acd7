#include "generators/value_kinds.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_join.h"
#include "base/hash.h"

namespace convcheck {

namespace {

using enum ValueKind;

constexpr int64_t kMaxInspected = 1 << 18;
constexpr int kLeastLarge = 10;

// Integers below this magnitude are ordinary. The one beyond it in s4 is its lowest.
int SmallBelow(ElementType type) { return type == ElementType::kS4 ? 8 : kLeastLarge; }

class Classifier {
 public:
  explicit Classifier(ElementType type)
      : small_below_(SmallBelow(type)),
        lowest_(Lowest(type)),
        highest_(Highest(type)),
        least_normal_(IsFloat(type) ? FormatOf(type).SmallestNormal() : 0) {}

  std::optional<ValueKind> KindOf(double value) const {
    if (!std::isfinite(value)) return std::isnan(value) ? kNans : kInfinities;
    if (value != std::trunc(value)) {
      return std::abs(value) < least_normal_ ? kSubnormals : kFractions;
    }
    if (std::abs(value) < small_below_) return std::nullopt;
    return value == lowest_ || value == highest_ ? kExtremes : kLargeIntegers;
  }

 private:
  int small_below_;
  double lowest_;
  double highest_;
  double least_normal_;
};

ValueKinds PossibleKinds(const Recipe& recipe, ElementType type) {
  if (recipe.pattern == Pattern::kSpecial) {
    return IsFloat(type) ? ValueKinds{kExtremes, kSubnormals, kInfinities, kNans}
                         : ValueKinds{kExtremes};
  }
  if (const std::optional<double> lone = LoneValue(recipe.pattern); lone && IsFloat(type)) {
    return {kFractions, std::isnan(ConvertTo(type, *lone)) ? kNans : kInfinities};
  }
  if (!IsFloat(type) || recipe.pattern == Pattern::kIntegers ||
      recipe.pattern == Pattern::kEvenIntegers) {
    return recipe.limit < SmallBelow(type) ? ValueKinds() : ValueKinds{kLargeIntegers};
  }
  if (recipe.pattern == Pattern::kSubnormals) return {kSubnormals};
  return {recipe.pattern == Pattern::kCancelling ? kLargeIntegers : kFractions};
}

ValueKinds KindsIn(const Data& data, const Shape& shape) {
  if (const Recipe* recipe = std::get_if<Recipe>(&data)) {
    ValueKinds possible = PossibleKinds(*recipe, shape.type);
    if (possible.empty() || shape.size() > kMaxInspected) return possible;
  }
  const Classifier classifier(shape.type);
  const Tensor tensor = MakeInput(data, shape);
  ValueKinds kinds;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (const std::optional<ValueKind> kind = classifier.KindOf(tensor.Get(i))) kinds.insert(*kind);
  }
  return kinds;
}

// Of the kind, if the type has such values.
double Sample(ValueKind kind, ElementType type, uint64_t bits) {
  const double sign = (bits & 1) != 0 && type != ElementType::kU8 ? -1 : 1;
  switch (kind) {
    case kFractions:
      return sign * (0.1 + static_cast<double>(bits >> 40) * 0x1p-25);
    case kLargeIntegers:
      return sign * static_cast<double>(kLeastLarge + (bits >> 8) % 110);
    case kExtremes:
      return sign < 0 ? Lowest(type) : Highest(type);
    case kSubnormals:
      return IsFloat(type) ? sign * FormatOf(type).SmallestNormal() / 4 : 0;
    case kInfinities:
      return sign * INFINITY;
    case kNans:
      break;
  }
  return NAN;
}

}  // namespace

ValueKinds ValueKindsOf(const Case& test_case) {
  const Computation& entry = test_case.module().entry;
  const std::vector<Id> parameters = entry.Parameters();
  ValueKinds kinds;
  for (size_t i = 0; i < test_case.data.size(); ++i) {
    kinds.merge(KindsIn(test_case.data[i], entry[parameters[i]].shape));
  }
  return kinds;
}

void SetValueKinds(const ValueKinds& wanted, uint64_t seed, Case& test_case) {
  const Computation& entry = test_case.module().entry;
  const std::vector<Id> parameters = entry.Parameters();
  ValueKinds missing = wanted;
  for (size_t i = 0; i < parameters.size(); ++i) {
    Data& data = test_case.data[i];
    const Shape& shape = entry[parameters[i]].shape;
    const ValueKinds present = KindsIn(data, shape);
    size_t kept = 0;
    for (const ValueKind kind : present) {
      kept += wanted.count(kind);
      missing.erase(kind);
    }
    if (kept == present.size()) continue;
    const Recipe small = {.seed = Mix(seed, i) >> 32, .limit = SmallBelow(shape.type) - 1};
    if (kept == 0 && std::holds_alternative<Recipe>(data)) {
      data = small;
    } else if (std::holds_alternative<Tensor>(data) || shape.size() <= kMaxInspected) {
      const Classifier classifier(shape.type);
      const Tensor replacements = MakeInput(small, shape);
      Tensor tensor = MakeInput(data, shape);
      for (int64_t at = 0; at < tensor.size(); ++at) {
        const std::optional<ValueKind> kind = classifier.KindOf(tensor.Get(at));
        if (kind && !wanted.contains(*kind)) tensor.Set(at, replacements.Get(at));
      }
      data = std::move(tensor);
    }
  }
  for (const ValueKind kind : missing) {
    const size_t i = (seed = Mix(seed)) % parameters.size();
    const Shape& shape = entry[parameters[i]].shape;
    const double value = ConvertTo(shape.type, Sample(kind, shape.type, seed = Mix(seed)));
    if (shape.size() == 0 || shape.size() > kMaxInspected ||
        Classifier(shape.type).KindOf(value) != kind) {
      continue;
    }
    Tensor tensor = MakeInput(test_case.data[i], shape);
    tensor.Set(static_cast<int64_t>((seed = Mix(seed)) % shape.size()), value);
    test_case.data[i] = std::move(tensor);
  }
}

std::string DescribeValueKinds(const ValueKinds& kinds) {
  constexpr Names<ValueKind, 6> kPhrases = {
      {"values that are not integers", "integers of 10 or more", "the ends of the type's range",
       "subnormals", "infinities", "NaN"}};
  return absl::StrJoin(kinds, " and ",
                       [&](std::string* out, ValueKind kind) { *out += kPhrases[kind]; });
}

}  // namespace convcheck

#include "campaign/variant_features.h"

#include <algorithm>

#include "base/text.h"
#include "properties/native_features.h"

namespace convcheck {

void VariantFeatures::Add(const Case& test_case, const std::vector<CheckResult>& results,
                          bool declares) {
  static const Features kEmpty = FeaturesNamed("empty");
  const Steps* steps = nullptr;
  Features features;
  for (const CheckResult& result : results) {
    if (result.variant.empty() || result.outcome == Outcome::kUnsupported ||
        result.outcome == Outcome::kInconclusive) {
      continue;
    }
    if (steps == nullptr || *steps != result.steps) {
      steps = &result.steps;
      features = NativeFeatures(test_case, result.steps, declares);
      if ((features & kEmpty).any()) features = kEmpty;  // It computes nothing.
    }
    Counts& counts = Row(Printable(result.engine.empty() ? result.variant : result.engine));
    for (Feature feature = 0; feature < std::ssize(counts); ++feature) {
      counts[feature] += features[feature] ? 1 : 0;
    }
  }
}

void VariantFeatures::Merge(const VariantFeatures& other) {
  for (const auto& [name, more] : other.rows) {
    Counts& counts = Row(name);
    std::ranges::transform(counts, more, counts.begin(), std::plus());
  }
}

VariantFeatures::Counts& VariantFeatures::Row(const std::string& name) {
  constexpr size_t kMaxRows = 512;
  const bool fits = rows.size() < kMaxRows || rows.contains(name);
  return rows.try_emplace(fits ? name : "(others)", FeatureCount()).first->second;
}

int64_t VariantFeatures::Total(Feature feature) const {
  int64_t total = 0;
  for (const auto& [name, counts] : rows) total += counts[feature];
  return total;
}

}  // namespace convcheck

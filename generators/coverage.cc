#include "generators/coverage.h"

#include "absl/container/inlined_vector.h"

namespace convcheck {

void Coverage::Add(const Features& features) {
  absl::InlinedVector<Feature, 32> present;
  for (const Feature feature : kFeatureNames.Values()) {
    if (!Has(features, feature)) continue;
    present.push_back(feature);
    // An empty case computes nothing, so it covers a feature only together with being empty.
    if (Has(features, Feature::kEmpty) && feature != Feature::kEmpty) continue;
    for (const Feature earlier : present) ++counts_[Slot(earlier, feature)];
  }
}

void Coverage::Merge(const Coverage& other) {
  for (size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
}

std::vector<Coverage::Pair> Coverage::PossiblePairs() {
  std::vector<Pair> pairs;
  for (const Feature a : kFeatureNames.Values()) {
    for (const Feature b : kFeatureNames.Values()) {
      if (a < b && CanCoincide(a, b)) pairs.emplace_back(a, b);
    }
  }
  return pairs;
}

std::vector<Coverage::Pair> Coverage::Holes() const {
  std::vector<Pair> holes = PossiblePairs();
  std::erase_if(holes, [&](const Pair& pair) { return Count(pair.first, pair.second) > 0; });
  return holes;
}

}  // namespace convcheck

// The features that a case exercises. Coverage counts pairs of them, and `conform --require` and a
// waiver's `case` name them. Each is declared in its attribute's row: see attributes.h.
#ifndef CONVCHECK_GENERATORS_FEATURES_H_
#define CONVCHECK_GENERATORS_FEATURES_H_

#include <bitset>
#include <optional>
#include <string>

#include "cases/case.h"
#include "rewrites/steps.h"

namespace convcheck {

// Ordered by topic, and below FeatureCount().
using Feature = int;
inline constexpr int kMaxFeatures = 128;
using Features = std::bitset<kMaxFeatures>;

int FeatureCount();
const char* FeatureName(Feature feature);
std::optional<Feature> FindFeature(absl::string_view name);
// For error messages.
std::string ListFeatures();

// Those with any of these names or topics, such as "window batch-grouped". Each word must be known.
Features FeaturesNamed(absl::string_view words);

// Those of the case's first convolution. None if it has none.
Features FeaturesOf(const Case& test_case);

// Those that a reduced case may have by chance.
Features IncidentalFeatures();

// The one that stands for this value of the attribute or, with no value, for having it.
std::optional<Feature> FeatureFor(size_t attribute, std::optional<int64_t> value);

// Those that a backend does not see once convcheck has taken these steps for it.
Features ReplacedBy(const Steps& steps);

// Whether the generators can make a case that has both.
bool CanCoincide(Feature a, Feature b);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_FEATURES_H_

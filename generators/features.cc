#include "generators/features.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "generators/attributes.h"

namespace convcheck {

namespace {

// In the order of reports.
constexpr auto kTopics = std::to_array<absl::string_view>(
    {"type", "rank", "grouping", "form", "labels", "data", "activation", "post-op", "quantization",
     "condition", "window", ""});

struct Row : FeatureInfo {
  size_t attribute;  // Its position in Attributes().

  bool Holds(const Generated& generated) const {
    if (test) return test(generated);
    const Attribute& own = Attributes()[attribute];
    return value ? std::ranges::count(own.get(generated), *value) > 0 : own.IsIn(generated);
  }
};

const std::vector<Row>& Table() {
  static const std::vector<Row> kTable = [] {
    std::vector<Row> rows;
    for (size_t i = 0; i < Attributes().size(); ++i) {
      for (const FeatureInfo& feature : Attributes()[i].features) rows.push_back({feature, i});
    }
    CONVCHECK_CHECK(rows.size() <= kMaxFeatures);
    std::ranges::stable_sort(rows, {},
                             [](const Row& row) { return std::ranges::find(kTopics, row.topic); });
    return rows;
  }();
  return kTable;
}

Features Where(absl::FunctionRef<bool(const Row&)> holds) {
  Features features;
  for (Feature feature = 0; feature < FeatureCount(); ++feature)
    features[feature] = holds(Table()[feature]);
  return features;
}

}  // namespace

int FeatureCount() { return static_cast<int>(Table().size()); }

const char* FeatureName(Feature feature) { return Table()[feature].name.c_str(); }

std::optional<Feature> FindFeature(absl::string_view name) {
  const Feature found = std::ranges::find(Table(), name, &Row::name) - Table().begin();
  return found < FeatureCount() ? std::optional(found) : std::nullopt;
}

std::string ListFeatures() {
  return absl::StrJoin(Table(), ", ", [](std::string* out, const Row& row) { *out += row.name; });
}

Features FeaturesNamed(absl::string_view words) {
  Features features;
  for (const absl::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    const Features named =
        Where([&](const Row& row) { return word == row.name || word == row.topic; });
    CONVCHECK_CHECK(named.any());
    features |= named;
  }
  return features;
}

Features FeaturesOf(const Case& test_case) {
  const Conv* conv = test_case.program.first_conv();
  if (conv == nullptr) return {};
  const Generated generated = {{*conv, test_case.conditions}, KindOfData(test_case)};
  return Where([&](const Row& row) { return row.Holds(generated); });
}

Features IncidentalFeatures() {
  return Where([](const Row& row) { return row.incidental; });
}

std::optional<Feature> FeatureFor(size_t attribute, std::optional<int64_t> value) {
  const auto found = std::ranges::find_if(Table(), [&](const Row& row) {
    return row.attribute == attribute && row.value == value && (value || !row.test);
  });
  return found != Table().end() ? std::optional<Feature>(found - Table().begin()) : std::nullopt;
}

Features ReplacedBy(const Steps& steps) {
  return Where([&](const Row& row) {
    return std::ranges::any_of(row.replaced_by, [&](Step step) { return steps.Has(step); });
  });
}

bool CanCoincide(Feature a, Feature b) {
  static const std::vector<Features> kExcluded = [] {
    std::vector<Features> excluded(Table().size());
    std::ranges::transform(Table(), excluded.begin(), FeaturesNamed, &Row::excludes);
    return excluded;
  }();
  return a == b || !(kExcluded[a][b] || kExcluded[b][a]);
}

}  // namespace convcheck

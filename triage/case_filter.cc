#include "triage/case_filter.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace convcheck {

namespace {

enum class SizeKind : uint8_t { kRank, kBatch, kInputFeatures, kOutputFeatures, kGroups };
constexpr Names<SizeKind, 5> kSizeNames = {
    {"rank", "batch", "input_features", "output_features", "groups"}};

// The features that a term of a class asks for. The window of a gradient's call is not that of its
// HLO, so it gives none.
Features FeaturesAskedBy(const CaseClass& term) {
  Features features;
  for (const auto& [position, values] : term.allowed) {
    const Attribute& attribute = Attributes()[position];
    if (attribute.of_window || (attribute.optional() && !term.Requires(position))) continue;
    if (const std::optional<Feature> any = FeatureFor(position, std::nullopt)) {
      features.set(*any);
      continue;
    }
    for (int64_t i = 0; i < std::ssize(attribute.words); ++i) {
      if (!values.Contains(i, i)) continue;
      const std::optional<Feature> feature = FeatureFor(position, i);
      if (!feature) return {};
      features.set(*feature);
    }
  }
  return features;
}

}  // namespace

absl::StatusOr<bool> CaseTermHolds(absl::string_view term, const Features& features,
                                   const Conv& conv) {
  if (term == "only") return true;  // It is about all terms together.
  const size_t sign = term.find_first_of("<=>");
  if (sign == absl::string_view::npos) {
    const bool negated = absl::ConsumePrefix(&term, "!");
    if (const std::optional<Feature> feature = FindFeature(term)) {
      return features[*feature] != negated;
    }
    return Invalid("'", Printable(term), "' is not a feature: they are ", ListFeatures());
  }
  const std::optional<SizeKind> size = kSizeNames.Find(term.substr(0, sign));
  absl::string_view rest = term.substr(sign);
  const bool less = absl::ConsumePrefix(&rest, "<");
  const bool greater = !less && absl::ConsumePrefix(&rest, ">");
  const bool equal = absl::ConsumePrefix(&rest, "=");
  int64_t bound = 0;
  if (!size || !absl::SimpleAtoi(rest, &bound)) {
    return Invalid("'", Printable(term),
                   "' is no comparison such as groups>=4 (without spaces) of ", kSizeNames.List());
  }
  const int64_t value =
      std::array<int64_t, 5>{conv.spatial_rank(), conv.batch, conv.input_features,
                             conv.output_features, conv.groups()}[static_cast<int>(*size)];
  return (less && value < bound) || (equal && value == bound) || (greater && value > bound);
}

absl::StatusOr<CaseFilter> CaseFilter::Parse(absl::string_view text) {
  CaseFilter filter;
  for (const absl::string_view term :
       absl::StrSplit(text, absl::ByAnyChar(" \t,"), absl::SkipEmpty())) {
    if (term == "only" || absl::StartsWith(term, "not_on_"))
      return Invalid("'", term, "' is about what a failure needs, and chooses no cases");
    const absl::Status as_feature = CaseTermHolds(term, {}, {}).status();
    Features asked;
    // A size is the call's, so that batch=7 and batch=7..7 choose the same gradients. No class
    // has a size of 0, so that one is the instruction's.
    const size_t sign = term.find_first_of("<=>");
    const bool of_call = sign != absl::string_view::npos && ParseCaseClass(term).ok();
    if (as_feature.ok() && !of_call) {
      filter.terms_.emplace_back(term);
      if (const std::optional<Feature> feature = FindFeature(term)) asked.set(*feature);
    } else if (const absl::Status status = AddTerm(term, filter.class_); status.ok()) {
      asked = FeaturesAskedBy(*ParseCaseClass(term));
    } else {
      const bool of_class = sign != absl::string_view::npos && !absl::StartsWith(term, "groups");
      return of_class ? status : as_feature;
    }
    if (asked.any()) filter.asked_.emplace_back(term, asked);
  }
  return filter;
}

bool CaseFilter::Admits(const Case& test_case) const {
  if (empty()) return true;
  const Conv* conv = test_case.program.sole_conv();
  const Features features = FeaturesOf(test_case);
  const auto holds = [&](const std::string& term) { return *CaseTermHolds(term, features, *conv); };
  if (conv == nullptr || !std::ranges::all_of(terms_, holds)) return false;
  Steps steps;
  if (test_case.conditions.backward_passes) steps.Add(Step::kBackwardPass);
  return class_ == CaseClass() || class_.Contains(*CallOf(test_case, steps));
}

}  // namespace convcheck

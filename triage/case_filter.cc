#include "triage/case_filter.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace convcheck {

namespace {

enum class Size : uint8_t { kRank, kBatch, kInputFeatures, kOutputFeatures, kGroups };
constexpr Names<Size, 5> kSizeNames = {
    {"rank", "batch", "input_features", "output_features", "groups"}};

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
  const std::optional<Size> size = kSizeNames.Find(term.substr(0, sign));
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
    if (term == "only")
      return Invalid("'only' is about what a failure needs, and chooses no cases");
    const absl::Status as_feature = CaseTermHolds(term, {}, {}).status();
    if (as_feature.ok()) {
      filter.terms_.emplace_back(term);
    } else if (const absl::Status status = AddTerm(term, filter.class_); !status.ok()) {
      return term.find_first_of("<=>") == absl::string_view::npos ? as_feature : status;
    }
  }
  return filter;
}

bool CaseFilter::Admits(const Case& test_case) const {
  if (empty()) return true;
  const Conv* conv = test_case.program.first_conv();
  const Features features = FeaturesOf(test_case);
  const auto holds = [&](const std::string& term) { return *CaseTermHolds(term, features, *conv); };
  if (conv == nullptr || !std::ranges::all_of(terms_, holds)) return false;
  Steps steps;
  if (test_case.conditions.backward_passes) steps.Add(Step::kBackwardPass);
  return class_.allowed.empty() || class_.Contains(*CallOf(test_case, steps));
}

}  // namespace convcheck

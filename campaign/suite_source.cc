#include "campaign/suite_source.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/str_split.h"

#include "properties/native_features.h"

namespace convcheck {

namespace {

// Whether the backend passed a case of the group without itself handling what the group is about.
bool IsAssisted(Group group, const Features& replaced, const Steps& steps, bool declares) {
  // Not every gradient has the marks by which FeaturesOf knows one.
  if (group == Group::kGradients) return declares && !steps.Has(Step::kBackwardPass);
  static const std::map<Group, Features> kSubjects = {
      {Group::kBatchGrouped, FeaturesNamed("batch-grouped")},
      {Group::kWindow, FeaturesNamed("window")},
      {Group::kFused, FeaturesNamed("activation post-op")},
      {Group::kTypes, FeaturesNamed("type mixed-types")},
      {Group::kLayouts, FeaturesNamed("labels permuted-layout")}};
  return kSubjects.contains(group) && (replaced & kSubjects.at(group)).any();
}

}  // namespace

bool SuiteSource::Requirement::IsIn(Group case_group, const Features& case_features) const {
  return group.value_or(case_group) == case_group && (case_features & features) == features;
}

absl::StatusOr<SuiteSource::Requirement> SuiteSource::ParseRequirement(const std::string& text) {
  Requirement requirement = {text};
  for (const absl::string_view word : absl::StrSplit(text, '+')) {
    if (const std::optional<Feature> feature = FindFeature(word)) {
      requirement.features.set(*feature);
    } else if (!kGroupNames.Find(word)) {
      return Invalid("--require: '", word, "' is neither a group (", kGroupNames.List(),
                     ") nor a feature (", ListFeatures(), ")");
    } else if (std::exchange(requirement.group, kGroupNames.Find(word))) {
      return Invalid("--require: '", text, "' names two groups, and no case is in both");
    }
  }
  return requirement;
}

absl::StatusOr<SuiteSource> SuiteSource::Select(const SuiteSelection& selection) {
  SuiteSource source;
  source.smoke_ = selection.smoke;
  source.tries_all_variants_ =
      selection.smoke && selection.required.empty() && selection.patterns.empty() &&
      selection.only.empty() &&
      (selection.groups.empty() || selection.groups.size() == kGroupNames.spellings.size());
  source.start_ = {
      .level = selection.level,
      .some_cases = selection.smoke || !selection.patterns.empty() || !selection.only.empty()};
  for (const std::string& text : selection.required) {
    ASSIGN_OR_RETURN(source.requirements_.emplace_back(), ParseRequirement(text));
  }
  std::set<std::string> unmatched(selection.patterns.begin(), selection.patterns.end());
  for (const Group group : kGroupNames.Values()) {
    if (!selection.groups.empty() && !selection.groups.contains(group)) continue;
    for (SuiteCase& one : SuiteCases(group, selection.level)) {
      bool named = selection.patterns.empty();
      for (const std::string& pattern : selection.patterns) {
        if (fnmatch(pattern.c_str(), one.name.c_str(), 0) != 0) continue;
        named = true;
        unmatched.erase(pattern);
      }
      if (!named || (!selection.only.empty() && !selection.only.Admits(one.spelled.Build())))
        continue;
      GroupTally& tally = source.start_.groups[group];
      if (one.spelled.LargestTensor() > selection.max_elements ||
          one.spelled.MultiplyAdds() > selection.max_work) {
        ++tally.too_large;
        continue;
      }
      bool wanted = !selection.smoke || selection.required.empty();
      const Features features =
          selection.required.empty() ? Features() : FeaturesOf(one.spelled.Build());
      for (const Requirement& requirement : source.requirements_) {
        if (!requirement.IsIn(group, features)) continue;
        source.start_.required[requirement.text] = 0;
        wanted = true;
      }
      if (wanted) source.cases_.push_back(std::move(one));
    }
  }
  if (!unmatched.empty()) {
    return Invalid("--case '", *unmatched.begin(),
                   "' matches no case of this level and these groups: see --list");
  }
  for (const std::string& text : selection.required) {
    if (!source.start_.required.contains(text))
      return Invalid("--require: none of the chosen cases has ", text);
  }
  if (source.start_.groups.empty())
    return Invalid("--only: none of the chosen cases has these terms");
  if (source.cases_.empty())
    return absl::UnavailableError("every chosen case is above the size caps");
  return source;
}

Conformance SuiteSource::Start(bool first_shard) const {
  Conformance start = start_;
  if (smoke_) start.groups.clear();
  for (auto& [group, tally] : start.groups) tally.too_large = first_shard ? tally.too_large : 0;
  return start;
}

CaseSource::Sourced SuiteSource::Make(int64_t index) const {
  return {cases_[index].spelled.Build(),
          absl::StrCat("suite ", kSuiteVersion, ", ", cases_[index].name)};
}

void SuiteSource::Record(int64_t index, const Case& test_case, const CaseResults& results,
                         const std::set<std::string>& findings, Summary& summary) const {
  const SuiteCase& one = cases_[index];
  BackendTally& backend = summary.backends[0];
  if (tries_all_variants_ && summary.cases + 1 == std::ssize(cases_) && backend.Checked() > 0) {
    for (const std::string& variant : backend.UncheckedVariants()) {
      summary.gaps.push_back(absl::StrCat("the variant ", variant, " was never conclusive"));
    }
  }
  GroupTally& tally = backend.conformance->groups[one.group];
  if (!findings.empty()) {
    tally.failed[one.name] = findings;
    return;
  }
  const auto passed = std::ranges::find(results[0], Outcome::kPass, &CheckResult::outcome);
  if (passed == results[0].end() || test_case.conv()->IsEmpty()) {
    const bool ran = std::ranges::count(results[0], Outcome::kUnsupported, &CheckResult::outcome) <
                     std::ssize(results[0]);
    ++(ran ? tally.unchecked : tally.unsupported);
    return;
  }
  const bool declares = backend.identity.info.declares;
  const Features native = NativeFeatures(test_case, passed->steps, declares);
  const bool assisted =
      IsAssisted(one.group, FeaturesOf(test_case) & ~native, passed->steps, declares);
  ++tally.pass;
  tally.assisted += assisted ? 1 : 0;
  for (const Requirement& requirement : requirements_) {
    if (requirement.IsIn(one.group, native) && !(requirement.group && assisted)) {
      ++backend.conformance->required[requirement.text];
    }
  }
}

bool SuiteSource::Enough(const Summary& summary) const {
  const Conformance& conformance = *summary.backends[0].conformance;
  if (!smoke_) return false;
  if (summary.NewFindings() > 0) return true;
  return conformance.Total(&GroupTally::pass) > 0 && conformance.UnmetRequirements().empty() &&
         (!tries_all_variants_ || summary.backends[0].UncheckedVariants().empty());
}

}  // namespace convcheck

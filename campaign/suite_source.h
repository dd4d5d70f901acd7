// The conformance suite as a campaign's cases.
#ifndef CONVCHECK_CAMPAIGN_SUITE_SOURCE_H_
#define CONVCHECK_CAMPAIGN_SUITE_SOURCE_H_

#include <memory>

#include "campaign/campaign.h"
#include "triage/case_filter.h"

namespace convcheck {

struct SuiteSelection {
  Level level = Level::kQuick;
  std::set<Group> groups;             // None means all.
  std::vector<std::string> patterns;  // Of names, with '*'. None means all.
  CaseFilter only;
  int64_t max_elements = INT64_MAX;  // Of each tensor.
  int64_t max_work = INT64_MAX;      // Multiply-adds.
  // Each is names of groups or features, joined by '+'. One case must pass with all of them,
  // unassisted.
  std::vector<std::string> required;
  // Runs only until a case has passed, or with requirements, until they are met.
  bool smoke = false;
};

class SuiteSource : public CaseSource {
 public:
  // Fails if the selection is empty, or a requirement is unknown or in none of its cases.
  static absl::StatusOr<SuiteSource> Select(const SuiteSelection& selection);

  const std::vector<SuiteCase>& cases() const { return cases_; }
  // The tally to start from, for the summary's one backend. Of several shards, only the first
  // counts the cases that are too large.
  Conformance Start(bool first_shard) const;

  Sourced Make(int64_t index) const override;
  void Record(int64_t index, const Case& test_case, const CaseResults& results,
              const std::set<std::string>& findings, Summary& summary) const override;
  bool Enough(const Summary& summary) const override;

 private:
  struct Requirement {
    std::string text;
    std::optional<Group> group;
    Features features;
    bool IsIn(Group case_group, const Features& case_features) const;
  };
  static absl::StatusOr<Requirement> ParseRequirement(const std::string& text);

  std::vector<SuiteCase> cases_;
  std::vector<Requirement> requirements_;
  Conformance start_;
  bool smoke_ = false;
  // A smoke run of the whole level goes on until each variant that it has met was conclusive. No
  // single group can ask that of a variant.
  bool tries_all_variants_ = false;
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_SUITE_SOURCE_H_

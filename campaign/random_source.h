// The cases of a fuzz campaign: generated ones that the filter admits and a backend declares, and
// later also variations of those that reach its rare variants.
#ifndef CONVCHECK_CAMPAIGN_RANDOM_SOURCE_H_
#define CONVCHECK_CAMPAIGN_RANDOM_SOURCE_H_

#include <mutex>

#include "campaign/campaign.h"
#include "campaign/steering.h"
#include "triage/case_filter.h"

namespace convcheck {

class RandomSource : public CaseSource {
 public:
  // Every generated case, as it comes.
  explicit RandomSource(const CampaignPlan& plan) : seed_(plan.seed), profile_(plan.profile) {}

  // Fails if the plan's filter is not one, or admits next to no case. A source that `steers` must
  // be prepared for each case.
  absl::Status Aim(const CampaignPlan& plan, const std::vector<BackendInfo>& backends, bool steers);

  // Before the first steered case, lists the variants of the pilot cases.
  absl::Status Prepare(int64_t index, CaseRunner& runner, double deadline) const override;
  Sourced Make(int64_t index) const override;

 private:
  Case Aimed(int64_t index) const;
  bool Admits(const Case& test_case) const;
  bool FindsAny() const;

  uint64_t seed_;
  Profile profile_;
  CaseFilter filter_;
  // Each backend's. None if one takes any case.
  std::vector<std::vector<Capabilities>> capabilities_;
  bool steers_ = false;

  mutable std::mutex mutex_;
  mutable std::optional<Steering> steering_;
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_RANDOM_SOURCE_H_

// The cases of a fuzz campaign: generated ones that the filter admits and a backend declares, and
// later also variations of those that reach its rare variants.
//
// Steering goes in rounds. Each starts at a fixed index, and adds a pilot to what the last one
// knew: some earlier cases, whose variants are listed.
#ifndef CONVCHECK_CAMPAIGN_RANDOM_SOURCE_H_
#define CONVCHECK_CAMPAIGN_RANDOM_SOURCE_H_

#include <condition_variable>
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
  // be prepared for each case. After a stop signal it may return early, and must make no case.
  absl::Status Aim(const CampaignPlan& plan, const std::vector<BackendInfo>& backends, bool steers);

  // Lists the pilots of all rounds up to that case. Threads that call it together share the work.
  absl::Status Prepare(int64_t index, CaseRunner& runner, double deadline) const override;
  Sourced Make(int64_t index) const override;
  bool MaySample() const override { return true; }

 private:
  // Each is nothing if `stops` said so first.
  using Stops = absl::FunctionRef<bool()>;
  std::optional<Case> Aimed(int64_t index, Stops stops) const;
  std::optional<Steering::Probe> Steered(int64_t index) const;
  std::optional<Steering::Probe> PilotCase(size_t round, int64_t position, Stops stops) const;

  std::optional<Case> FromPilots(int64_t index) const;  // Nothing if the case is a generated one.
  absl::Status ListPilots(size_t rounds, CaseRunner& runner, Stops stops) const;
  void StartPilot() const;
  bool Admits(const Case& test_case) const;
  bool FindsAny() const;

  uint64_t seed_;
  Profile profile_;
  CaseFilter filter_;
  // Each backend's. None if one takes any case.
  std::vector<std::vector<Capabilities>> capabilities_;
  bool steers_ = false;

  mutable std::mutex mutex_;  // Guards all below.
  mutable std::condition_variable changed_;
  mutable std::vector<std::shared_ptr<const Steering>> rounds_;
  // Of the next round's pilot, by position: those that no thread has taken, and those that are
  // done.
  mutable std::set<int64_t> unlisted_;
  mutable std::map<int64_t, std::optional<std::pair<Steering::Probe, CaseResults>>> listed_;
  // The first pilot's large cases whose listing failed. Unlike the other pilot cases they are not
  // the campaign's own, so they start the first round, where the failure becomes a finding.
  mutable std::vector<Case> failed_;
  mutable std::map<int64_t, Case> prepared_;  // Until they are made.
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_RANDOM_SOURCE_H_

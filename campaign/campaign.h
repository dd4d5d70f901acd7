// A campaign: takes cases from a source, checks them on several runners at once, and triages
// failures.
#ifndef CONVCHECK_CAMPAIGN_CAMPAIGN_H_
#define CONVCHECK_CAMPAIGN_CAMPAIGN_H_

#include <functional>
#include <vector>

#include "campaign/summary.h"
#include "triage/triage.h"

namespace convcheck {

// Called from several threads; those that take the summary hold its lock.
class CaseSource {
 public:
  struct Sourced {
    Case test_case;
    std::string origin;
  };
  virtual ~CaseSource() = default;

  // Comes before Make of that index. Cancelled if Now() passes the deadline.
  virtual absl::Status Prepare(int64_t /*index*/, CaseRunner& /*runner*/,
                               double /*deadline*/) const {
    return absl::OkStatus();
  }
  // Depends on the index alone.
  virtual Sourced Make(int64_t index) const = 0;
  // `findings` names those that the case's failures were put down to, with "" for none.
  virtual void Record(int64_t /*index*/, const Case& /*test_case*/, const CaseResults& /*results*/,
                      const std::set<std::string>& /*findings*/, Summary& /*summary*/) const {}
  // Whether its cases are of so little interest singly that a compiler may skip work on them.
  virtual bool MaySample() const { return false; }
  // Whether the campaign may end before its plan does.
  virtual bool Enough(const Summary& /*summary*/) const { return false; }
};

struct CampaignHooks {
  // Both are called on the caller's thread. `save` gets a state that can be resumed: at the start,
  // after each new finding, and every few seconds. An error from it ends the campaign.
  std::function<absl::Status(const Summary&)> save;
  std::function<void(int64_t cases, double seconds, int64_t new_findings, bool reducing)> progress;
};

struct CampaignOptions {
  std::vector<Waiver> waivers;
  double reduce_seconds = 60;
  int max_findings = 100;
};

// The number of cases in the plan's shard, if it has a limit.
std::optional<int64_t> ShardSize(const CampaignPlan& plan);

// Takes `summary`, which has a plan and a tally for each of the runners' backends, from where it
// stands to the plan's end, a stop signal or an error. It returns that error, and notes it as a
// gap.
absl::Status RunCampaign(Summary& summary, const CaseSource& source,
                         const std::vector<CaseRunner*>& runners, const CampaignOptions& options,
                         const CampaignHooks& hooks);

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_CAMPAIGN_H_

// A comparison: runs the same cases on an old and a new side, and sorts each failure by what the
// other side does with that very case. The counts of cases decide the verdict. Findings only show
// them, reduced and grouped.
#ifndef CONVCHECK_CAMPAIGN_COMPARISON_H_
#define CONVCHECK_CAMPAIGN_COMPARISON_H_

#include <array>
#include <functional>
#include <vector>

#include "campaign/campaign.h"
#include "campaign/run_verdict.h"
#include "campaign/version_history.h"

namespace convcheck {

struct Comparison {
  struct Changed {
    int64_t cases = 0;  // One case may show several changes, on different variants.
    std::vector<Finding> findings;
  };

  // For each version, oldest first. The cases run on the first and the last.
  std::vector<std::string> labels;
  std::vector<BackendTally> sides;

  std::optional<CampaignPlan> plan;  // Absent if only stored files ran.
  RunState state = RunState::kRunning;
  double seconds = 0;
  int64_t cases = 0;
  int64_t compared = 0;  // Both sides gave a value or a plan, or failed.
  int64_t gained = 0;    // Only the new side takes them.
  std::array<Changed, kChangeCount> changes;
  // Of the stored files; or of the findings, by their files, if there are versions in between.
  std::vector<History> histories;
  std::vector<std::string> gaps;

  Changed& operator[](Change change) { return changes[static_cast<size_t>(change)]; }
  const Changed& operator[](Change change) const { return changes[static_cast<size_t>(change)]; }
};

struct ComparisonOptions {
  double reduce_seconds = 60;  // For a regression. Other changes get a quarter.
  // Called on the caller's thread.
  std::function<void(int64_t cases, double seconds, int64_t findings, bool reducing)> progress;
};

// Runs the plan, with a thread for each pair. An error ends it, and is noted as a gap.
absl::Status RunComparison(Comparison& comparison, const CaseSource& source,
                           std::vector<SidePair>& pairs, const ComparisonOptions& options);

RunVerdict VerdictOf(const Comparison& comparison);

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_COMPARISON_H_

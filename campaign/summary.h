// All that a run has found and counted. It is what summary.json holds, what a run resumes from, and
// what every report is made of. Its size does not grow with the number of cases.
#ifndef CONVCHECK_CAMPAIGN_SUMMARY_H_
#define CONVCHECK_CAMPAIGN_SUMMARY_H_

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "campaign/discovery.h"
#include "campaign/suite_tally.h"
#include "campaign/variant_features.h"
#include "generators/case_generator.h"
#include "generators/coverage.h"
#include "triage/finding.h"
#include "triage/waivers.h"

namespace convcheck {

using OutcomeCounts = std::array<int64_t, kOutcomeCount>;
inline int64_t CountOf(const OutcomeCounts& counts, Outcome outcome) {
  return counts[static_cast<size_t>(outcome)];
}
void AddCounts(const OutcomeCounts& more, OutcomeCounts& counts);
int64_t CountFailures(const OutcomeCounts& counts);

struct BackendTally {
  BackendIdentity identity;
  bool named = true;                              // By the user, rather than by default.
  OutcomeCounts cases = {};                       // Each case under its most telling outcome.
  std::map<std::string, OutcomeCounts> variants;  // Each run of a variant.
  std::map<std::string, int64_t> unsupported;     // Cases, by reason.
  std::map<std::string, int64_t> contracts;       // Runs, by each contract weaker than the default.
  std::map<std::string, int64_t> steps;  // Cases, by what was done on the backend's behalf.
  Coverage coverage;  // Of what the backend itself did, in the cases that passed.
  std::optional<Conformance> conformance;
  std::map<std::string, int64_t> engines;  // Runs that were checked, or plans, by engine.
  // Unsupported cases that lie within what it declares, or that it had no memory for.
  int64_t refused = 0;
  VariantFeatures variant_features;
  std::map<std::string, int64_t> unsupported_types;  // Cases, by the input's type.

  void Add(const Case& test_case, const std::vector<CheckResult>& results);
  absl::Status Merge(const BackendTally& other);
  // The cases in which it gave a value that could be judged, or a plan.
  int64_t Checked() const;
  // Those that ran, and were inconclusive every time.
  std::vector<std::string> UncheckedVariants() const;
};

// Which cases a campaign runs.
struct CampaignPlan {
  uint64_t seed = 0;
  Profile profile;
  // It runs the cases whose index leaves the same remainder as `shard` by `shard_count`.
  int64_t shard = 0;
  int64_t shard_count = 1;
  std::optional<int64_t> cases;  // In all shards together.
  std::optional<double> seconds;
  std::string variant;        // If not empty, the only one to check.
  std::string starts;         // If not empty, the digest of the cases whose neighbours it runs.
  std::string only;           // A CaseFilter.
  int compile_percent = 100;  // Of the time; see CompileBudget and Turn.
};

inline constexpr int kFuzzCompilePercent = 25;
inline constexpr int64_t kMaxShards = 1 << 16;
inline constexpr int64_t kMaxCaseElements = 1 << 20;
bool IsValid(const CampaignPlan& plan);

enum class RunState : uint8_t { kRunning, kFinished, kInterrupted, kFailed };
inline constexpr Names<RunState, 4> kRunStateNames = {
    {"running", "finished", "interrupted", "failed"}};

// HashText of the case as a reproducer with no notes, so that it is the same in every build.
uint64_t DigestOf(const Case& test_case);

struct Summary {
  std::string command;               // fuzz, conform, replay or report.
  std::optional<CampaignPlan> plan;  // Of fuzz and conform.
  RunState state = RunState::kRunning;
  int64_t cases = 0;
  double seconds = 0;
  // The sum of DigestOf each case: equal for runs of the same cases, in any order or split.
  uint64_t case_digest = 0;
  // Where to resume: the cases that were under way, then the shard's `next` and all after it.
  std::set<int64_t> pending;
  int64_t next = 0;

  std::vector<BackendTally> backends;
  std::vector<Finding> findings;
  int64_t guessed_failures = 0;      // Counted under a finding without a test.
  int64_t unplaced_failures = 0;     // Past the limit on findings.
  int64_t cut_short = 0;             // Cases on which a failure left kinds of data untried.
  std::vector<std::string> skipped;  // Default backends that are unavailable, with why.
  std::vector<std::string> unused_waivers;
  std::map<std::string, int64_t> waiver_cases;  // By waiver, the cases that meet its conditions.
  int64_t cases_before_waivers = 0;             // Run before a resume changed those waivers.
  std::vector<std::string> gaps;  // Why the run is incomplete: an error, a missing shard.
  // One of them, if a backend stopped taking cases. A new process would not show that again.
  std::string lasting_gap;
  std::vector<std::string> inapplicable_waivers;  // For other versions, devices or variants.
  Discovery discovery;
  std::set<std::string> filters;  // The --only of the run, or of each merged one that had any.
  bool as_recorded = false;  // Of a replay that expects failures. A crash then counts as a check.

  // Applies them to the findings, and lists those that are unused or inapplicable.
  void Waive(const std::vector<Waiver>& waivers);
  int64_t NewFindings() const;
  bool RanNothing() const;  // No variant was offered, and nothing failed.
  bool IsShard() const { return plan && plan->shard_count > 1; }
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_SUMMARY_H_

// Runs a stored case again, and compares what happens with what the file records.
#ifndef CONVCHECK_TRIAGE_REPLAY_H_
#define CONVCHECK_TRIAGE_REPLAY_H_

#include <vector>

#include "triage/reducer.h"
#include "triage/waivers.h"

namespace convcheck {

enum class Replayed : uint8_t {
  kPasses,
  kPlanned,
  kReproduced,
  kFailsDifferently,
  kFails,           // The file records no failure.
  kVariantMissing,  // The backend does not offer the recorded or named variant for the case.
  kNotChecked,      // Unsupported or inconclusive.
};
inline constexpr Names<Replayed, 7> kReplayedNames = {
    {"passes", "is planned (no value was checked)", "reproduced", "fails differently", "fails",
     "the variant is missing here", "was not checked"}};

constexpr bool IsClean(Replayed verdict) {
  return verdict == Replayed::kPasses || verdict == Replayed::kPlanned;
}

struct Replay {
  Replayed verdict = Replayed::kNotChecked;
  std::vector<CheckResult> results;  // One for each variant that ran, the most telling.
  std::vector<Failure> failures;     // On each variant. The recorded one is first, if it came back.
  std::vector<Finding> findings;     // For each part of a chain that has one of those failures.
  std::vector<std::string> differences;  // Between the recorded backend and this one.
  bool cut_short = false;                // A failure left kinds of data untried.
};

// Checks the file on the runner's first backend. If that is the recorded backend, only the recorded
// variant runs, unless `variant` names another. Plain HLO runs on every kind of data, and a failure
// that is recorded as flaky gets several tries. Declining fails only if the file records that.
// Then comes `last`, if given. It stops at the first case with a failure that is not waived.
absl::StatusOr<Replay> ReplayOn(CaseRunner& runner, const BackendIdentity& identity,
                                const Reproducer& reproducer, const std::string& variant,
                                const std::vector<Waiver>& waivers = {},
                                const std::optional<Case>& last = {});

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_REPLAY_H_

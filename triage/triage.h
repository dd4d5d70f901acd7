// Turns failures into findings. Safe to use from several threads.
//
// A waiver and a finding each describe a class of failures, and a failure counts under one only if
// its own case passes the test of membership.h. Any other is reduced, and its class is measured.
// That may take half of the time. Beyond it, a failure goes untested under a finding that fails in
// the same way. Such a finding cannot be waived, so a guess never makes a run green.
#ifndef CONVCHECK_TRIAGE_TRIAGE_H_
#define CONVCHECK_TRIAGE_TRIAGE_H_

#include <atomic>
#include <cmath>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "triage/reducer.h"
#include "triage/waivers.h"

namespace convcheck {

struct TriageOptions {
  std::vector<BackendIdentity> backends;
  std::vector<Waiver> waivers;
  double reduce_seconds = 60;  // For each finding.
  int max_findings = 100;      // That are not waived.
  int threads = 1;
  double campaign_seconds = INFINITY;  // How long it has left, if it ends by the clock.
};

class Triage {
 public:
  // Where a failure belongs.
  struct Placement {
    int finding = -1;        // Its position, or -1 if there was no room for another.
    bool untested = false;   // It only fails in the same way.
    bool abandoned = false;  // The run was stopped before it could be told from the known ones.
    std::string variant;     // To count it under, which leaves out a rewrite that plays no part.
    std::string message;
  };

  // `known` are the findings of a run that is being resumed.
  Triage(TriageOptions options, const std::vector<Finding>& known);

  // One for each part of a chain that fails. Counts nothing: a finding here has only the failures
  // that it came with.
  std::vector<Placement> Place(CaseRunner& runner, const Failure& failure,
                               const std::string& origin);

  // Those from position `first` on. Findings are only ever appended.
  std::vector<Finding> FindingsFrom(size_t first) const;

 private:
  using Findings = std::vector<std::shared_ptr<const Finding>>;

  Findings Snapshot() const;
  // The position of the finding whose class has the failure, or -1.
  int FindingFor(CaseRunner& runner, const Failure& failure, bool quickly = false);
  bool FailsOnVariant(CaseRunner& runner, int position, const Finding& finding,
                      const Failure& failure);
  bool IsKnown(CaseRunner& runner, const Failure& failure);
  Placement PlaceWaived(Finding waived, const std::string& origin);
  Placement PlaceTested(CaseRunner& runner, const Failure& failure, const std::string& origin);
  // Nothing while `seconds` more are left for testing, or if no finding fails in the same way.
  std::optional<Placement> PlaceUntested(const Failure& failure, double seconds) const;
  double SecondsLeft() const;
  Placement PlaceReduced(CaseRunner& runner, const Failure& failure, const std::string& origin);
  Placement Add(Finding finding);

  const TriageOptions options_;
  const double start_;
  mutable std::mutex mutex_;
  Findings findings_;
  std::atomic<int> unwaived_ = 0;
  std::atomic<double> spent_seconds_ = 0;
  std::atomic<double> last_reduction_seconds_ = 0;
  std::set<std::string> tested_sites_ = {""};  // A crash at any other is tested, whatever the time.
  std::map<std::pair<int, std::string>, bool> fails_on_variant_;
};

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_TRIAGE_H_

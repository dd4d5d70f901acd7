#include "triage/triage.h"

#include <algorithm>

#include "backends/pass_chain.h"
#include "base/clock.h"
#include "isolation/stop_signal.h"
#include "triage/chain_parts.h"
#include "triage/class_measurement.h"
#include "triage/membership.h"

namespace convcheck {

namespace {

constexpr size_t kMaxFindings = 10000;
constexpr size_t kMaxCached = 1 << 14;
// A reduction may end at another fault than the one that it started from. The next one avoids that.
constexpr int kMaxReductions = 3;

}  // namespace

Triage::Triage(TriageOptions options, const std::vector<Finding>& known)
    : options_(std::move(options)), start_(Now()) {
  for (const Finding& finding : known) {
    findings_.push_back(std::make_shared<Finding>(finding));
    unwaived_ += IsWaived(options_.waivers, finding, finding.result.variant) ? 0 : 1;
  }
}

Triage::Findings Triage::Snapshot() const {
  const std::lock_guard lock(mutex_);
  return findings_;
}

std::vector<Finding> Triage::FindingsFrom(size_t first) const {
  const std::lock_guard lock(mutex_);
  std::vector<Finding> findings;
  for (size_t i = first; i < findings_.size(); ++i) findings.push_back(*findings_[i]);
  return findings;
}

// Faults of two variants are one only if the finding's own case fails on both.
bool Triage::FailsOnVariant(CaseRunner& runner, int position, const Finding& finding,
                            const Failure& failure) {
  const std::string& variant = failure.result.variant;
  if (variant == finding.result.variant) return true;
  // A library's fault shows through a rewrite too, but then it has been put down to the library.
  const std::string& name = finding.backend.info.name;
  if (PartsAtFault(name, variant).size() != PartsAtFault(name, finding.result.variant).size()) {
    return false;
  }
  std::unique_lock lock(mutex_);
  if (const auto found = fails_on_variant_.find({position, variant});
      found != fails_on_variant_.end()) {
    return found->second;
  }
  lock.unlock();
  Failure there = {.backend = failure.backend, .result = finding.result};
  there.result.variant = variant;
  const bool fails = GoesByValue(finding.result, failure.result)
                         ? FirstMismatch(runner, there, finding.test_case) == finding.result.first
                         : FailsAlike(runner, there, finding.test_case);
  lock.lock();
  if (fails_on_variant_.size() >= kMaxCached) fails_on_variant_.clear();
  return fails_on_variant_[{position, variant}] = fails;
}

int Triage::FindingFor(CaseRunner& runner, const Failure& failure, bool quickly) {
  const std::optional<Call> call = CallOf(failure.test_case, failure.result.steps);
  const Findings findings = Snapshot();
  // A gross error can look small, and a small one gross, until other features are taken away.
  for (const bool same_symptom : {true, false}) {
    for (int i = 0; call && i < std::ssize(findings); ++i) {
      const Finding& finding = *findings[i];
      const CheckResult& known = finding.result;
      if (!finding.reduced || !finding.cases || known.outcome != failure.result.outcome ||
          finding.backend.spec != options_.backends[failure.backend].spec ||
          known.pass != failure.result.pass ||
          (known.symptom == failure.result.symptom) != same_symptom ||
          (!same_symptom && known.outcome != Outcome::kWrongResult)) {
        continue;
      }
      if (finding.cases->Contains(*call) && FailsOnVariant(runner, i, finding, failure) &&
          FailureInClass(
              runner, failure, *call, *finding.cases,
              [&](const CheckResult& result) { return SameFailure(known, result); }, quickly)) {
        return i;
      }
    }
  }
  return -1;
}

bool Triage::IsKnown(CaseRunner& runner, const Failure& failure) {
  return FindingFor(runner, failure, /*quickly=*/true) >= 0 ||
         FindWaiver(runner, options_.waivers, options_.backends[failure.backend], failure,
                    /*quickly=*/true);
}

// The failures that one waiver covers are shown as one finding, which is not reduced.
Triage::Placement Triage::PlaceWaived(Finding waived, const std::string& origin) {
  const Findings findings = Snapshot();
  const auto has_class = [&](const auto& known) {
    return !known->reduced && known->backend.spec == waived.backend.spec &&
           known->result.outcome == waived.result.outcome && SameClass(*known, waived);
  };
  const auto is_same = [&](const auto& known) {
    return has_class(known) && SameFailure(known->result, waived.result) &&
           IsWaived(options_.waivers, *known, waived.result.variant);
  };
  auto same = std::ranges::find_if(findings, is_same);
  if (same == findings.end() && waived.result.outcome != Outcome::kWrongResult &&
      std::ranges::count_if(findings, has_class) >= kMaxMessages) {
    waived.result.symptom =
        CoveringPattern(options_.waivers, waived, waived.result.variant, waived.result.message);
    same = std::ranges::find_if(findings, is_same);
  }
  if (same != findings.end()) return {static_cast<int>(same - findings.begin())};
  waived.origin = origin;
  return Add(std::move(waived));
}

// Testing may be ahead of the new cases by about one reduction.
double Triage::SecondsLeft() const {
  const double on_cases = options_.threads * (Now() - start_) - spent_seconds_;
  return std::min(on_cases + 2 * options_.reduce_seconds,
                  options_.threads * options_.campaign_seconds / 2) -
         spent_seconds_;
}

std::optional<Triage::Placement> Triage::PlaceUntested(const Failure& failure,
                                                       double seconds) const {
  if (SecondsLeft() > seconds) return std::nullopt;
  if (const std::lock_guard lock(mutex_); !tested_sites_.contains(failure.result.crashed_in)) {
    return std::nullopt;
  }
  const std::optional<Call> call = CallOf(failure.test_case, failure.result.steps);
  const Findings findings = Snapshot();
  std::optional<Placement> placement;
  std::pair<bool, bool> nearest;
  for (int i = 0; i < std::ssize(findings); ++i) {
    const Finding& known = *findings[i];
    if (known.backend.spec != options_.backends[failure.backend].spec ||
        !SameFailure(known.result, failure.result) ||
        IsWaived(options_.waivers, known, known.result.variant)) {
      continue;
    }
    const std::pair<bool, bool> nearness = {known.result.crashed_in == failure.result.crashed_in,
                                            call && known.cases && known.cases->Contains(*call)};
    if (placement && nearness <= nearest) continue;
    placement = {i, /*untested=*/true};
    nearest = nearness;
  }
  return placement;
}

Triage::Placement Triage::PlaceReduced(CaseRunner& runner, const Failure& failure,
                                       const std::string& origin) {
  // Until the run has failed anyway, a waiver may depend on a whole reduction.
  const double full = options_.reduce_seconds;
  const double seconds =
      unwaived_ == 0 && std::ranges::any_of(options_.waivers, &Waiver::NeedsReduction)
          ? full
          : std::clamp(SecondsLeft() / 1.75, full / 8, full);
  const Failure sharp = AsWrongValues(runner, failure);
  const auto is_known = [&](const Failure& smaller) { return IsKnown(runner, smaller); };
  const bool sharpen = !SameFailure(sharp.result, failure.result) && !is_known(sharp);
  Reduction reduction = Reduce(runner, sharpen ? sharp : failure, {seconds, is_known});
  Characterize(runner, reduction, seconds / 4);
  const double deadline = Now() + seconds / 2;
  std::optional<CaseClass> cases = MeasureClass(runner, reduction, {seconds / 2, is_known});
  if (cases && Now() > deadline) AdmitOrigin(runner, failure, reduction.failure.result, *cases);
  // After a stop signal no check runs, so a known failure would pass for a new one.
  if (StopSignal() != 0 && (!options_.waivers.empty() || !Snapshot().empty())) {
    return {.abandoned = true};
  }
  // Another thread may have been faster.
  if (const int found = FindingFor(runner, failure); found >= 0) return {found};
  Finding finding =
      MakeFinding(options_.backends[failure.backend], std::move(reduction.failure.test_case),
                  std::move(reduction.failure.result), origin);
  finding.reproducible = reduction.reproducible;
  finding.cases = std::move(cases);
  return Add(std::move(finding));
}

Triage::Placement Triage::Add(Finding finding) {
  const bool waived = IsWaived(options_.waivers, finding, finding.result.variant);
  const std::lock_guard lock(mutex_);
  for (int i = 0; i < std::ssize(findings_); ++i) {
    const Finding& known = *findings_[i];
    const bool same_backend = known.backend.spec == finding.backend.spec;
    // Of a failure that never came back, only the symptom is known.
    if (same_backend && !known.reproducible && !finding.reproducible &&
        SameFailure(known.result, finding.result)) {
      return {.finding = i, .untested = true};
    }
    if (known.name != finding.name) continue;
    // The findings of a run of version 0.1.0 have no class.
    if (same_backend && known.reduced == finding.reduced &&
        (!known.cases || SameClass(known, finding)) && !DifferByValue(known, finding)) {
      return {i};
    }
    finding.name += "b";
  }
  if (findings_.size() >= kMaxFindings || (!waived && unwaived_ >= options_.max_findings))
    return {};
  unwaived_ += waived ? 0 : 1;
  findings_.push_back(std::make_shared<Finding>(std::move(finding)));
  return {static_cast<int>(findings_.size()) - 1};
}

Triage::Placement Triage::PlaceTested(CaseRunner& runner, const Failure& failure,
                                      const std::string& origin) {
  Placement placement;
  for (int reductions = 0;; ++reductions) {
    double start = Now();
    const int found = FindingFor(runner, failure);
    spent_seconds_ += Now() - start;
    if (found >= 0) return {found};
    if (reductions == kMaxReductions) return {.finding = placement.finding, .untested = true};
    if (unwaived_ >= options_.max_findings) return {};
    if (const auto untested = PlaceUntested(failure, last_reduction_seconds_)) return *untested;
    start = Now();
    placement = PlaceReduced(runner, failure, origin);
    spent_seconds_ += last_reduction_seconds_ = Now() - start;
    // With no class to test, its own reduction is the evidence.
    if (placement.finding < 0 || !Snapshot()[placement.finding]->cases) return placement;
  }
}

std::vector<Triage::Placement> Triage::Place(CaseRunner& runner, const Failure& failure,
                                             const std::string& origin) {
  std::vector<Placement> placements;
  for (auto& [part, waived] :
       FailingParts(runner, options_.waivers, options_.backends[failure.backend], failure)) {
    std::optional<Placement> placement =
        waived ? PlaceWaived(*std::move(waived), origin) : PlaceUntested(part, 0);
    if (!placement) {
      placement = PlaceTested(runner, part, origin);
      const std::lock_guard lock(mutex_);
      tested_sites_.insert(part.result.crashed_in);
    }
    placement->variant = part.result.variant;
    placement->message = part.result.message;
    placements.push_back(*std::move(placement));
  }
  return placements;
}

}  // namespace convcheck

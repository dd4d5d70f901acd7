#include "campaign/comparison.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>

#include "base/clock.h"
#include "base/text.h"
#include "isolation/stop_signal.h"
#include "triage/causes.h"

namespace convcheck {

namespace {

constexpr size_t kMaxExamples = 100;

bool Took(const Results& results) {
  return std::ranges::count(results, Outcome::kUnsupported, &CheckResult::outcome) <
         std::ssize(results);
}

bool Checked(const Results& results) {
  return std::ranges::any_of(results, [](const CheckResult& result) {
    return IsClean(result.outcome) || IsFailure(result.outcome);
  });
}

// What convcheck did for every variant that took the case.
Steps CommonSteps(const Results& results) {
  Steps common;
  common.bits.set();
  for (const CheckResult& result : results) {
    if (result.outcome != Outcome::kUnsupported) common.bits &= result.steps.bits;
  }
  return common;
}

// A version that no longer declares a feature declines nothing, since convcheck stands in for it.
// Other help than before, as against more, only shows another way to make the call.
Steps AddedHelp(const Results& before, const Results& after) {
  const Steps old_steps = CommonSteps(before);
  const Steps new_steps = CommonSteps(after);
  const bool other_way =
      (old_steps.Assistance().bits & ~new_steps.bits).any() ||
      (new_steps.Has(Step::kBackwardPass) && !old_steps.Has(Step::kBackwardPass));
  return other_way ? Steps() : Steps{new_steps.Assistance().bits & ~old_steps.bits};
}

// How the new side declines what the old one took, if it does.
std::optional<CheckResult> Declined(const Results& before, const Results& after, bool one_library) {
  if (!Took(before) || after.empty()) return std::nullopt;
  if (!Took(after)) return after[0];
  if (!one_library) return std::nullopt;
  for (const CheckResult& now : after) {
    const auto then = std::ranges::find(before, now.variant, &CheckResult::variant);
    if (now.outcome == Outcome::kUnsupported && then != before.end() && Took({*then})) return now;
  }
  const std::string help = ToString(AddedHelp(before, after));
  if (help.empty()) return std::nullopt;
  return CheckResult{.outcome = Outcome::kUnsupported,
                     .message = "it now runs only since convcheck " + help};
}

const BackendIdentity& IdentityFor(const Comparison& comparison, Change change) {
  return (SideOf(change) == Side::kOld ? comparison.sides.front() : comparison.sides.back())
      .identity;
}

// Triage keeps backends apart by their specs, which the two sides may share.
TriageOptions TriageOptionsFor(const Comparison& comparison, double reduce_seconds,
                               double campaign_seconds, int threads) {
  TriageOptions options = {
      .reduce_seconds = reduce_seconds, .threads = threads, .campaign_seconds = campaign_seconds};
  for (const Change change : kReducibleChanges) {
    options.backends.emplace_back(IdentityFor(comparison, change)).spec = kChangeNames[change];
  }
  return options;
}

class Comparer {
 public:
  Comparer(Comparison& comparison, const CaseSource& source, double reduce_seconds, int threads)
      : comparison_(comparison),
        source_(source),
        plan_(*comparison.plan),
        seconds_(plan_.seconds.value_or(INFINITY)),
        regressions_(TriageOptionsFor(comparison, reduce_seconds, seconds_, threads)),
        others_(TriageOptionsFor(comparison, reduce_seconds / 4,
                                 std::min(seconds_ / 2, 4 * reduce_seconds), threads)) {}

  absl::Status Work(SidePair& pair) {
    while (StopSignal() == 0 && !failed_ && elapsed() < seconds_) {
      const int64_t index = next_++;
      if (index >= plan_.cases.value_or(INT64_MAX)) break;
      const absl::Status status = Compare(pair, source_.Make(index));
      if (status.ok() || absl::IsCancelled(status)) continue;
      failed_ = true;
      return status;
    }
    return absl::OkStatus();
  }

  void Report(const ComparisonOptions& options) {
    const std::lock_guard lock(mutex_);
    options.progress(comparison_.cases, elapsed(),
                     std::ssize(regressions_.counts) + std::ssize(others_.counts), reducing_ > 0);
  }

  // After the threads have ended.
  void Finish() {
    comparison_.seconds = elapsed();
    for (const Shelf* shelf : {&regressions_, &others_}) {
      std::vector<Finding> findings = shelf->triage.FindingsFrom(0);
      for (const auto& [position, counts] : shelf->counts) {
        Finding& finding = findings[position];
        const Change change = *kChangeNames.Find(finding.backend.spec);
        finding.backend = IdentityFor(comparison_, change);
        finding.variants = counts.variants;
        finding.untested = counts.untested;
        comparison_[change].findings.push_back(std::move(finding));
      }
    }
  }

 private:
  // Regressions have their own, so that faults which nobody asked about cannot use up their time.
  struct Shelf {
    explicit Shelf(TriageOptions options) : triage(std::move(options), {}) {}
    Triage triage;
    std::map<int, Finding> counts;  // By position.
  };

  double elapsed() const { return Now() - start_; }

  // The first failure of each kind is confirmed thoroughly, so the verdict always is.
  absl::StatusOr<std::optional<Change>> Classify(SidePair& pair, Side side, const Case& test_case,
                                                 const CheckResult& failure,
                                                 std::optional<Results>& of_other) {
    ASSIGN_OR_RETURN(Evidence evidence, pair.Consult(Other(side), test_case, failure, of_other));
    if (evidence != Evidence::kPasses) return ChangeOf(side, evidence);
    const Kind kind = {side, ImplementationOf(failure), failure.outcome, failure.symptom};
    std::unique_lock lock(mutex_);
    const bool thorough = !confirmed_.contains(kind);
    lock.unlock();
    ASSIGN_OR_RETURN(evidence, pair.Confirm(side, test_case, failure, thorough));
    if (evidence == Evidence::kNone && side == Side::kNew) return std::optional(Change::kUnsteady);
    lock.lock();
    if (evidence == Evidence::kPasses) confirmed_.insert(kind);
    return ChangeOf(side, evidence);
  }

  absl::Status Compare(SidePair& pair, const CaseSource::Sourced& sourced) {
    const auto& [test_case, origin] = sourced;
    ASSIGN_OR_RETURN(Results before, pair.Run(Side::kOld, test_case, {.variant = plan_.variant}));
    ASSIGN_OR_RETURN(Results after, pair.Run(Side::kNew, test_case, {.variant = plan_.variant}));
    if (before.empty() != after.empty()) {  // One side lacks the variant, and runs all its own.
      const Side lacking = before.empty() ? Side::kOld : Side::kNew;
      ASSIGN_OR_RETURN((lacking == Side::kOld ? before : after), pair.Run(lacking, test_case));
    }

    std::vector<std::pair<Change, CheckResult>> seen;
    for (const Side side : {Side::kNew, Side::kOld}) {
      std::optional<Results> of_other;
      if (plan_.variant.empty()) of_other = side == Side::kNew ? before : after;
      for (const CheckResult& result : side == Side::kNew ? after : before) {
        if (!IsFailure(result.outcome)) continue;
        const auto change = Classify(pair, side, test_case, result, of_other);
        if (change.ok() && *change) seen.emplace_back(**change, result);
        if (change.ok()) continue;
        Count(sourced, before, after, seen);  // A regression that is confirmed already stands.
        return change.status();
      }
    }
    if (const std::optional<CheckResult> declined = Declined(before, after, pair.one_library())) {
      seen.emplace_back(Change::kDeclined, *declined);
    }
    Count(sourced, before, after, seen);
    for (const auto& [change, result] : seen) {
      if (!BackendFor(change)) continue;
      Shelf& shelf = change == Change::kRegression ? regressions_ : others_;
      ++reducing_;
      const std::vector<Triage::Placement> placements =
          shelf.triage.Place(pair, {test_case, *BackendFor(change), result}, origin);
      --reducing_;
      const std::lock_guard lock(mutex_);
      for (const Triage::Placement& placement : placements) {
        if (placement.finding < 0) continue;
        shelf.counts[placement.finding].Count(placement.variant);
        shelf.counts[placement.finding].untested += placement.untested ? 1 : 0;
      }
    }
    return absl::OkStatus();
  }

  void Count(const CaseSource::Sourced& sourced, const Results& before, const Results& after,
             const std::vector<std::pair<Change, CheckResult>>& seen) {
    const std::lock_guard lock(mutex_);
    ++comparison_.cases;
    comparison_.sides.front().Add(sourced.test_case, before);
    comparison_.sides.back().Add(sourced.test_case, after);
    const bool empty = sourced.test_case.module().entry.result_shape().size() == 0;
    comparison_.compared += Checked(before) && Checked(after) && !empty ? 1 : 0;
    comparison_.gained += Took(after) && !Took(before) ? 1 : 0;
    std::set<Change> changes;
    for (const auto& [change, result] : seen) {
      comparison_[change].cases += changes.insert(change).second ? 1 : 0;
      if (!BackendFor(change)) KeepExample(change, sourced, result);
    }
  }

  // What cannot be reduced is shown by the smallest case with that message.
  void KeepExample(Change change, const CaseSource::Sourced& sourced, CheckResult result) {
    if (change == Change::kDeclined) result.symptom = SymptomOf(result.message);
    std::vector<Finding>& examples = comparison_[change].findings;
    auto known = std::ranges::find_if(
        examples, [&](const Finding& example) { return SameFailure(example.result, result); });
    if (known == examples.end() && examples.size() >= kMaxExamples) return;
    if (known == examples.end() ||
        InputElements(sourced.test_case.module()) < InputElements(known->test_case.module())) {
      Finding example =
          MakeFinding(IdentityFor(comparison_, change), sourced.test_case, result, sourced.origin);
      example.reduced = false;
      if (known == examples.end()) known = examples.emplace(known);
      example.variants = std::move(known->variants);
      *known = std::move(example);
    }
    known->Count(result.variant);
  }

  using Kind = std::tuple<Side, std::string, Outcome, std::string>;

  Comparison& comparison_;
  const CaseSource& source_;
  const CampaignPlan plan_;
  const double seconds_;
  const double start_ = Now();
  std::atomic<int64_t> next_ = 0;
  std::atomic<int> reducing_ = 0;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;  // Guards the comparison, the shelves' counts and `confirmed_`.
  Shelf regressions_;
  Shelf others_;
  std::set<Kind> confirmed_;
};

// "2 regressions (14 cases), 1 fixed (3 cases)", or "" if nothing changed and nothing fails.
std::string ChangesText(const Comparison& comparison) {
  std::string text;
  for (const Change change : kChangeNames.Values()) {
    const Comparison::Changed& changed = comparison[change];
    if (changed.cases == 0) continue;
    const int64_t causes = std::max<int64_t>(CountNewCauses(changed.findings), 1);
    absl::StrAppend(&text, text.empty() ? "" : ", ",
                    change == Change::kRegression
                        ? Counted(causes, "regression")
                        : absl::StrCat(Grouped(causes), " ", kChangeNames[change]),
                    " (", Counted(changed.cases, "case"), ")");
  }
  return text;
}

std::string GapsText(const Comparison& comparison) {
  std::string text;
  for (const std::string& gap : comparison.gaps) absl::StrAppend(&text, "; ", gap);
  if (comparison.state == RunState::kInterrupted) text += "; the run was interrupted";
  return text;
}

RunVerdict VerdictOfFiles(const Comparison& comparison) {
  const std::vector<History>& files = comparison.histories;
  const int64_t broken =
      std::ranges::count_if(files, [](const History& file) { return file.last_good.has_value(); });
  const int64_t compared = std::ranges::count_if(files, &History::Compared);
  const std::string rest =
      absl::StrCat("; ", Grouped(compared), " of ", Counted(std::ssize(files), "file"), " compared",
                   GapsText(comparison));
  if (broken > 0) return {kExitFinding, "FAIL", Counted(broken, "regression") + rest};
  const std::string clean = "no regression" + rest;
  if (std::ranges::any_of(files, &History::unsteady)) {
    return {kExitBadInput, "INCOMPLETE", clean + "; a failure was too rare to compare"};
  }
  if (!GapsText(comparison).empty()) return {kExitBadInput, "INCOMPLETE", clean};
  if (compared == 0) return {kExitUnavailable, "NOTHING CHECKED", clean};
  if (compared < std::ssize(files)) return {kExitUnavailable, "INCOMPLETE", clean};
  return {kExitClean, "PASS", clean};
}

}  // namespace

absl::Status RunComparison(Comparison& comparison, const CaseSource& source,
                           std::vector<SidePair>& pairs, const ComparisonOptions& options) {
  Comparer comparer(comparison, source, options.reduce_seconds, static_cast<int>(pairs.size()));
  std::vector<std::future<absl::Status>> jobs;
  jobs.reserve(pairs.size());
  for (SidePair& pair : pairs) {
    jobs.push_back(std::async(std::launch::async, &Comparer::Work, &comparer, std::ref(pair)));
  }
  absl::Status status;
  for (std::future<absl::Status>& job : jobs) {
    while (job.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) {
      if (options.progress) comparer.Report(options);
    }
    status.Update(job.get());
  }
  comparer.Finish();
  comparison.state = !status.ok()        ? RunState::kFailed
                     : StopSignal() != 0 ? RunState::kInterrupted
                                         : RunState::kFinished;
  if (!status.ok()) comparison.gaps.emplace_back(status.message());
  return status;
}

RunVerdict VerdictOf(const Comparison& comparison) {
  if (!comparison.plan) return VerdictOfFiles(comparison);
  const std::string changes = ChangesText(comparison);
  const std::string extent =
      absl::StrCat("; ", Grouped(comparison.compared), " of ", Counted(comparison.cases, "case"),
                   " compared", GapsText(comparison));
  if (comparison[Change::kRegression].cases > 0) return {kExitFinding, "FAIL", changes + extent};
  const std::string clean =
      absl::StrCat("no regression", changes.empty() ? "" : ", ", changes, extent);
  if (comparison[Change::kUnsteady].cases > 0) {
    return {kExitBadInput, "INCOMPLETE", clean + "; a failure was too rare to compare"};
  }
  if (!GapsText(comparison).empty()) return {kExitBadInput, "INCOMPLETE", clean};
  if (comparison.compared == 0) return {kExitUnavailable, "NOTHING CHECKED", clean};
  const auto alone = [&](size_t side, bool filtered) {
    Summary summary = {.plan = comparison.plan,
                       .state = RunState::kFinished,
                       .cases = comparison.cases,
                       .backends = {comparison.sides[side]}};
    if (summary.plan && !filtered) summary.plan->only.clear();
    return VerdictOf(summary);
  };
  // Each side must have checked enough for a campaign of its own to count.
  const size_t last = comparison.sides.size() - 1;
  bool planned = false;
  for (const size_t side : {size_t{0}, last}) {
    const RunVerdict own = alone(side, /*filtered=*/false);
    planned |= own.word == "PLANNED";
    if (own.exit_code == kExitClean) continue;
    return {own.exit_code, own.word,
            absl::StrCat(clean, "; ", comparison.labels[side], " checked too few of its cases")};
  }
  // If only one side has a feature, that is a change to list.
  if (alone(0, /*filtered=*/true).exit_code != kExitClean &&
      alone(last, /*filtered=*/true).exit_code != kExitClean) {
    return {kExitUnavailable, "NOTHING CHECKED",
            clean + "; neither side itself did what --only asks for"};
  }
  if (planned)
    return {kExitClean, "PLANNED", clean + "; a side only plans, so no value was compared"};
  return {kExitClean, "PASS", clean};
}

}  // namespace convcheck

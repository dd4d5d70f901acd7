#include "triage/reducer.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "absl/strings/str_join.h"
#include "base/clock.h"
#include "conv/conv.h"
#include "generators/data.h"
#include "generators/equivalent_cases.h"
#include "generators/shrinker.h"
#include "generators/value_kinds.h"
#include "isolation/worker_channel.h"

namespace convcheck {

namespace {

// A small case that takes longer than this is taken to hang, until the full timeout confirms it.
constexpr double kQuickTimeout = 1;
// A failure that comes this many times running is not flaky. One that is gets more runs, for a
// rate.
constexpr int kSureRuns = 12;
constexpr int kRateRuns = 20;

enum class Retry : uint8_t { kFails, kPasses, kOther };

absl::StatusOr<Results> Check(CaseRunner& runner, const Failure& failure, const Case& test_case,
                              CheckRequest request) {
  request.backend = failure.backend;
  request.variant = failure.result.variant;
  ASSIGN_OR_RETURN(CaseResults results, runner.Check(test_case, request));
  return std::move(results[failure.backend]);
}

// If the case fails in the same way, `result` (which may be null) gets how.
absl::StatusOr<Retry> Compare(const Failure& failure, absl::StatusOr<Results> results,
                              CheckResult* result) {
  RETURN_IF_ERROR(results.status());
  bool passes = !results->empty();
  for (CheckResult& now : *results) {
    passes = passes && IsClean(now.outcome);
    if (!SameFailure(failure.result, now)) continue;
    if (result != nullptr) *result = std::move(now);
    return Retry::kFails;
  }
  return passes ? Retry::kPasses : Retry::kOther;
}

absl::StatusOr<Retry> Run(CaseRunner& runner, const Failure& failure, const Case& test_case,
                          const CheckRequest& request, CheckResult* result) {
  return Compare(failure, Check(runner, failure, test_case, request), result);
}

absl::StatusOr<Retry> RetryOn(CaseRunner& runner, const Failure& failure, const Case& test_case,
                              CheckResult* result = nullptr) {
  return Compare(failure, RunAgain(runner, failure, test_case), result);
}

bool NeedsParticularData(CaseRunner& runner, const Failure& failure) {
  if (failure.result.outcome != Outcome::kWrongResult) return false;
  if (failure.result.symptom == kLostPrecision) return true;
  Case test_case = failure.test_case;
  int passes = 0;
  uint64_t seed = 100;
  const int tries = IsCostly(test_case) ? 1 : 4;
  for (int i = 0; i < tries; ++i) {
    for (Data& data : test_case.data) data = Recipe{.seed = ++seed, .limit = 9};
    passes += RetryOn(runner, failure, test_case).value_or(Retry::kFails) == Retry::kFails ? 0 : 1;
  }
  return 2 * passes >= tries;
}

class Reducer {
 public:
  Reducer(CaseRunner& runner, const Failure& failure, const ReduceOptions& options)
      : runner_(runner),
        original_(failure),
        options_(options),
        deadline_(Now() + options.seconds),
        reduction_{failure} {}

  Reduction Run() && {
    // More runs make a difference between runs all but certain.
    if (original_.result.outcome == Outcome::kNondeterministic) {
      best().conditions.runs = std::max(best().conditions.runs, 8);
    }
    reduction_.reproducible = CalibrateTries();
    if (reduction_.reproducible) {
      do {
        while (Sweep(Shrink::Stage::kStructure)) continue;
      } while (Sweep(Shrink::Stage::kOtherData) || TryAnyPostOp() ||
               Sweep(Shrink::Stage::kValues) || TryCropping() || TryUpstream());
      reduction_.particular_data = NeedsParticularData(runner_, reduction_.failure);
    }
    const bool unconfirmed_hang =
        original_.result.outcome == Outcome::kHang && best() != original_.test_case;
    if (unconfirmed_hang &&
        convcheck::Run(runner_, original_, best(), {}, &reduction_.failure.result)
                .value_or(Retry::kOther) != Retry::kFails) {
      reduction_.failure = original_;
      reduction_.finished = false;
    }
    WriteOut(best());  // In case time ran out before that move.
    return std::move(reduction_);
  }

 private:
  Case& best() { return reduction_.failure.test_case; }

  bool OutOfTime() {
    if (Now() > deadline_) reduction_.finished = false;
    return !reduction_.finished;
  }

  Retry RunOnce(const Failure& failure, const Case& test_case, CheckResult* result) {
    const absl::StatusOr<Retry> retry = RetryOn(runner_, failure, test_case, result);
    if (!retry.ok()) reduction_.finished = false;
    return retry.value_or(Retry::kOther);
  }
  bool FailsOnce(const Case& test_case) {
    return RunOnce(reduction_.failure, test_case, nullptr) == Retry::kFails;
  }

  // A flaky failure needs several tries before a candidate can be said to pass.
  bool CalibrateTries() {
    int runs = 0;
    int failures = 0;
    const int sure = original_.result.outcome == Outcome::kHang ? 1 : 3;
    while (runs < (failures == runs ? sure : kRateRuns) && !OutOfTime()) {
      ++runs;
      failures += FailsOnce(best()) ? 1 : 0;
    }
    tries_ = failures == runs ? 1 : std::min(3 * runs / std::max(failures, 1), 16);
    return failures > 0 || !reduction_.finished;
  }

  bool Accept(Case candidate) {
    if (!tried_.insert(HashCase(candidate)).second) return false;
    Failure smaller = {std::move(candidate), original_.backend};
    for (int i = 0; i < tries_ && !OutOfTime(); ++i) {
      if (RunOnce(reduction_.failure, smaller.test_case, &smaller.result) != Retry::kFails)
        continue;
      if (IsKnown(smaller)) return false;
      reduction_.failure = std::move(smaller);
      return true;
    }
    return false;
  }

  bool IsKnown(const Failure& failure) const {
    return options_.is_known && options_.is_known(failure);
  }

  // A fault that wants one window is met by striding and by cropping alike. The two are one failure
  // if they give the same wrong value.
  bool TryCropping() {
    std::optional<Case> cropped = StridesAsCropping(best());
    if (original_.result.outcome != Outcome::kWrongResult || !cropped || OutOfTime()) return false;
    const std::optional<Mismatch> theirs = FirstMismatch(runner_, reduction_.failure, *cropped);
    return theirs && theirs == FirstMismatch(runner_, reduction_.failure, best()) &&
           Accept(*std::move(cropped));
  }

  // Post-ops can make a small error look gross, or a gross one small. So if the same data gives the
  // other symptom with fewer post-ops, the fault lies before them. That does not hold where the
  // simpler case fails on any data: then it shows another fault.
  bool TryUpstream() {
    if (original_.result.outcome != Outcome::kWrongResult || OutOfTime()) return false;
    std::vector<Case> simpler = SimplerPostOps(best());
    if (simpler.empty() || !NeedsParticularData(runner_, reduction_.failure)) return false;
    const std::string other = WithOtherSymptom(reduction_.failure).result.symptom;
    for (Case& candidate : simpler) {
      Failure upstream = {std::move(candidate),
                          original_.backend,
                          {original_.result.variant, Outcome::kWrongResult, "", other}};
      upstream.result.pass = original_.result.pass;
      if (OutOfTime() || RunOnce(upstream, upstream.test_case, &upstream.result) != Retry::kFails ||
          !NeedsParticularData(runner_, upstream) || IsKnown(upstream)) {
        continue;
      }
      reduction_.failure = std::move(upstream);
      tried_.clear();
      return true;
    }
    return false;
  }

  // If three unrelated post-ops all fail, any will do, and the bias stands for them. Moving to it
  // on less evidence could land on a fault of the bias itself.
  bool TryAnyPostOp() {
    using enum PostOpKind;
    if (best().conv() == nullptr) return false;
    Conv conv = *best().conv();
    if (conv.post_ops.empty() || conv.post_ops == PostOps{{kBias}} ||
        std::exchange(tried_post_ops_, true))
      return false;
    Case candidate = {.conditions = best().conditions};
    for (const PostOpKind kind : {kScale, kRelu, kBias}) {
      conv.post_ops = {Usual(kind)};
      candidate.program = conv;
      candidate.data.assign(conv.Roles().size(),
                            Recipe{.pattern = Pattern::kIntegers, .seed = 1, .limit = 7});
      if (kind != kBias && (OutOfTime() || !FailsOnce(candidate))) return false;
    }
    return Accept(std::move(candidate));
  }

  // One pass over the moves. After a success it goes on from about the same place in the new list,
  // since the moves before it have just failed.
  bool Sweep(Shrink::Stage stage) {
    bool progress = false;
    const bool real_data = reduction_.failure.result.symptom == kLostPrecision;
    std::vector<Shrink> shrinks = Shrinks(best(), real_data);
    for (size_t i = 0; i < shrinks.size() && !OutOfTime();) {
      std::optional<Case> candidate = shrinks[i].stage == stage ? shrinks[i].make() : std::nullopt;
      if (candidate && Accept(*std::move(candidate))) {
        progress = true;
        shrinks = Shrinks(best(), real_data);
        i -= std::min<size_t>(i, 8);
      } else {
        ++i;
      }
    }
    return progress;
  }

  CaseRunner& runner_;
  const Failure& original_;
  const ReduceOptions& options_;
  const double deadline_;
  Reduction reduction_;
  int tries_ = 1;
  bool tried_post_ops_ = false;
  std::unordered_set<uint64_t> tried_;
};

// Single changes after which the case passes on every choice of data, the smallest of each kind.
std::string NearestPasses(CaseRunner& runner, const Failure& failure, double deadline) {
  const std::vector<Shrink> shrinks =
      Shrinks(failure.test_case, failure.result.symptom == kLostPrecision);
  std::vector<std::string> passes;
  std::set<std::string> kinds;
  for (size_t end = shrinks.size(); end > 0 && Now() < deadline;) {
    const std::string& change = shrinks[end - 1].change;
    const std::string kind = kTypeNames.Find(change) ? "type" : change.substr(0, change.find('='));
    bool passed = !change.empty() && !kinds.contains(kind);
    for (; end > 0 && shrinks[end - 1].change == change; --end) {
      const std::optional<Case> neighbour = passed ? shrinks[end - 1].make() : std::nullopt;
      passed = neighbour &&
               RetryOn(runner, failure, *neighbour).value_or(Retry::kOther) == Retry::kPasses;
    }
    if (!passed) continue;
    passes.insert(passes.begin(), change);
    kinds.insert(kind);
  }
  passes.resize(std::min<size_t>(passes.size(), 6));
  return absl::StrJoin(passes, ", or ");
}

}  // namespace

absl::StatusOr<Results> RunAgain(CaseRunner& runner, const Failure& failure,
                                 const Case& test_case) {
  return Check(runner, failure, test_case,
               {.timeout = failure.result.outcome == Outcome::kHang ? kQuickTimeout : 0});
}

bool FailsAlike(CaseRunner& runner, const Failure& failure, const Case& test_case,
                CheckResult* result) {
  return RetryOn(runner, failure, test_case, result).value_or(Retry::kOther) == Retry::kFails;
}

std::optional<Mismatch> FirstMismatch(CaseRunner& runner, const Failure& failure,
                                      const Case& test_case) {
  CheckResult result;
  Run(runner, failure, test_case, {.diagnose = true}, &result).IgnoreError();
  return result.first;
}

// A wrong value may be near the right one by chance, and pass for lost precision.
Failure AsWrongValues(CaseRunner& runner, const Failure& failure) {
  if (failure.result.symptom != kLostPrecision) return failure;
  Failure sharp = failure;
  sharp.result.symptom = kWrongValues;
  // In f32 too, if it can be: a narrow result rounds a dropped product away.
  std::vector<Program> programs = {failure.test_case.program};
  if (const Conv* own = failure.test_case.conv();
      own != nullptr && ByteWidth(own->ResultType()) <= 2) {
    Conv wide = *own;
    wide.set_types({ElementType::kF32, ElementType::kF32, ElementType::kF32});
    wide.post_ops.Remove(Slot::kConvert);
    wide.quantization = {};
    programs.emplace_back(wide);
    // Not every backend has f32, and there a small scale hides as much.
    Conv unscaled = *own;
    unscaled.post_ops.Remove(Slot::kScale);
    if (unscaled != *own) programs.emplace_back(unscaled);
  }
  for (const Program& program : programs) {
    for (uint64_t seed = 0; seed < 3; ++seed) {
      sharp.test_case = {program, ChooseData(program, DataKind::kExact, seed),
                         failure.test_case.conditions};
      if (FailsAlike(runner, sharp, sharp.test_case, &sharp.result)) return sharp;
    }
  }
  return failure;
}

Reduction Reduce(CaseRunner& runner, const Failure& failure, const ReduceOptions& options) {
  return Reducer(runner, failure, options).Run();
}

void Characterize(CaseRunner& runner, Reduction& reduction, double seconds) {
  Failure& failure = reduction.failure;
  const double deadline = Now() + seconds;
  int runs = 0;
  int failures = 0;
  if (failure.result.outcome != Outcome::kHang) {  // Reduce has waited for that already.
    runner.Reset();
    while (runs < (failures == runs ? kSureRuns : kRateRuns) && (runs == 0 || Now() < deadline)) {
      CheckResult result;
      const absl::StatusOr<Retry> retry =
          Run(runner, failure, failure.test_case, {.diagnose = failures == 0}, &result);
      if (!retry.ok()) break;
      ++runs;
      if (*retry == Retry::kFails && failures++ == 0) failure.result = std::move(result);
    }
  }
  Notes& details = failure.result.details;
  if (failures < runs || !reduction.reproducible) {
    // One run that passes says little of a flaky failure, so it gets no neighbours.
    details.emplace_back(
        "flaky", runs == 0 ? "it did not fail again"
                           : absl::StrCat("failed in ", failures, " of ", runs, " further runs"));
  } else if (const std::string passes = NearestPasses(runner, failure, deadline); !passes.empty()) {
    details.emplace_back("passes", "with " + passes);
  }
  if (!reduction.finished) {
    details.emplace_back("note",
                         "the reduction was cut short; 'convcheck reduce' takes it further");
  }
  if (!reduction.particular_data) return;
  const ValueKinds kinds = ValueKindsOf(failure.test_case);
  details.emplace_back("data", kinds.empty() ? "only some small integers show it"
                                             : "it needs " + DescribeValueKinds(kinds));
}

}  // namespace convcheck

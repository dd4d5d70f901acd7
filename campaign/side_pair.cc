#include "campaign/side_pair.h"

#include <algorithm>

namespace convcheck {

namespace {

// A plan says that the backend gets that far, and nothing of its values.
Evidence EvidenceOf(const CheckResult& result, const CheckResult& failure) {
  if (IsFailure(result.outcome)) return Evidence::kFails;
  const bool plan_suffices = failure.outcome == Outcome::kCrash ||
                             failure.outcome == Outcome::kHang ||
                             failure.outcome == Outcome::kError;
  return result.outcome == Outcome::kPass || (result.outcome == Outcome::kPlanned && plan_suffices)
             ? Evidence::kPasses
             : Evidence::kNone;
}

// Null unless the failure's variant is among the results, and took the case.
const CheckResult* SameVariant(const Results& results, const CheckResult& failure) {
  const auto same = std::ranges::find(results, failure.variant, &CheckResult::variant);
  return same == results.end() || same->outcome == Outcome::kUnsupported ? nullptr : &*same;
}

// If both sides fail equally often, the chance that the first `failures` are all one side's is
// (1 + other_runs) ^ -failures.
struct Trial {
  int failures;
  int other_runs;  // For each run of the failing side.
  int patience;    // Runs in a row without a failure.
};

// A death costs a new process, and a hang the whole timeout, so passing runs stand in for them.
Trial TrialFor(Outcome outcome, bool thorough) {
  if (outcome == Outcome::kHang) return {thorough ? 3 : 1, thorough ? 32 : 4, 8};
  if (outcome == Outcome::kCrash) return {thorough ? 4 : 1, thorough ? 32 : 4, 8};
  return {thorough ? 20 : 3, 1, 50};
}

}  // namespace

bool HasFailure(const Results& results) {
  return std::ranges::any_of(results, IsFailure, &CheckResult::outcome);
}

std::optional<Change> ChangeOf(Side failing, Evidence of_other) {
  if (failing == Side::kOld) {
    return of_other == Evidence::kPasses ? std::optional(Change::kFixed) : std::nullopt;
  }
  return of_other == Evidence::kPasses  ? Change::kRegression
         : of_other == Evidence::kFails ? Change::kShared
                                        : Change::kNewOnly;
}

absl::StatusOr<Results> SidePair::Run(Side side, const Case& test_case, CheckRequest request) {
  request.backend = 0;
  ASSIGN_OR_RETURN(CaseResults results,
                   (side == Side::kOld ? old_ : new_).Check(test_case, request));
  return std::move(results[0]);
}

absl::StatusOr<Evidence> SidePair::Consult(Side side, const Case& test_case,
                                           const CheckResult& failure, std::optional<Results>& all,
                                           double timeout) {
  // A listing may leave out a variant that runs when it is named.
  if (one_library_ && !failure.variant.empty() && (!all || SameVariant(*all, failure) == nullptr)) {
    ASSIGN_OR_RETURN(const Results named,
                     Run(side, test_case, {.variant = failure.variant, .timeout = timeout}));
    // An error may only say that it knows no such name. Then its own listing decides.
    if (std::ranges::count(named, Outcome::kError, &CheckResult::outcome) == 0 ||
        failure.outcome == Outcome::kError) {
      if (HasFailure(named)) return Evidence::kFails;
      if (const CheckResult* same = SameVariant(named, failure)) return EvidenceOf(*same, failure);
    }
  }
  if (!all) {
    ASSIGN_OR_RETURN(all, Run(side, test_case, {.timeout = timeout}));
  }
  if (const CheckResult* same = SameVariant(*all, failure)) return EvidenceOf(*same, failure);
  Evidence evidence = Evidence::kNone;
  for (const CheckResult& result : *all) evidence = std::max(evidence, EvidenceOf(result, failure));
  return evidence;
}

absl::StatusOr<Evidence> SidePair::Confirm(Side failing, const Case& test_case,
                                           const CheckResult& failure, bool thorough) {
  const Trial trial = TrialFor(failure.outcome, thorough);
  if (thorough) Reset();  // The two processes have not lived through the same cases.
  for (int failures = 1, quiet = 0; quiet < trial.patience;) {
    for (int run = 0; run < trial.other_runs; ++run) {
      std::optional<Results> all;
      ASSIGN_OR_RETURN(const Evidence evidence, Consult(Other(failing), test_case, failure, all));
      if (evidence != Evidence::kPasses) return evidence;
    }
    if (failures == trial.failures) return Evidence::kPasses;
    ASSIGN_OR_RETURN(const Results again, Run(failing, test_case, {.variant = failure.variant}));
    failures += HasFailure(again) ? 1 : 0;
    quiet = HasFailure(again) ? 0 : quiet + 1;
  }
  return Evidence::kNone;
}

absl::StatusOr<CaseResults> SidePair::Check(const Case& test_case, const CheckRequest& request) {
  CONVCHECK_CHECK(request.backend >= 0 && request.backend < std::ssize(kReducibleChanges));
  const Change change = kReducibleChanges[request.backend];
  const Side side = SideOf(change);
  CaseResults results(kReducibleChanges.size());
  ASSIGN_OR_RETURN(results[request.backend], Run(side, test_case, request));
  std::optional<Results> all;
  for (CheckResult& result : results[request.backend]) {
    if (!IsFailure(result.outcome)) continue;
    ASSIGN_OR_RETURN(const Evidence evidence,
                     Consult(Other(side), test_case, result, all, request.timeout));
    if (ChangeOf(side, evidence) != change) {
      result = {.variant = result.variant, .outcome = Outcome::kInconclusive};
    }
  }
  return results;
}

void SidePair::Reset() {
  old_.Reset();
  new_.Reset();
}

}  // namespace convcheck

#include "triage/received_case.h"

#include <algorithm>

#include "backends/pass_chain.h"
#include "conv/calls.h"
#include "generators/equivalent_cases.h"
#include "generators/shrinker.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

bool ChangesGeometry(const Steps& steps) {
  using enum Step;
  return std::ranges::any_of(
      std::array{kStride, kInputDilation, kKernelDilation, kPadding, kReversal, kBatchGroups},
      [&](Step step) { return steps.Has(step); });
}

Failure WithOtherSymptom(Failure wrong) {
  wrong.result.symptom = wrong.result.symptom == kWrongValues ? kLostPrecision : kWrongValues;
  return wrong;
}

// This comes first: a wrong module may also meet a fault of the library, whose waiver would hide
// it.
std::optional<Failure> WithoutLibrary(CaseRunner& runner, const std::string& backend,
                                      Failure failure) {
  failure.result.variant = VariantWithoutLibrary(backend, failure.result.variant);
  const absl::StatusOr<CaseResults> results = runner.Check(
      failure.test_case, {.backend = failure.backend, .variant = failure.result.variant});
  if (!results.ok() || (*results)[failure.backend].empty()) return std::nullopt;
  failure.result = (*results)[failure.backend][0];
  return IsFailure(failure.result.outcome) ? std::optional(failure) : std::nullopt;
}

// The library is judged against the rewritten module, so a mistake of the rewrite does not show.
std::optional<Failure> WithoutRewrite(CaseRunner& runner, const Failure& failure,
                                      const std::string& unchanged) {
  const std::string& variant = failure.result.variant;
  const absl::StatusOr<CaseResults> listed = runner.Check(
      failure.test_case, {.backend = failure.backend, .variant = variant, .list_only = true});
  if (!listed.ok() || (*listed)[failure.backend].empty()) return std::nullopt;
  const std::optional<Module>& rewritten = (*listed)[failure.backend][0].rewritten;
  if (!rewritten) return std::nullopt;

  Failure whole = failure;
  whole.test_case.program = *rewritten;
  whole.result.variant = unchanged;
  if (!FailsAlike(runner, whole, whole.test_case, &whole.result)) return std::nullopt;
  if (IsCostly(failure.test_case)) return whole;
  // With data moved around it, or beside others, a convolution has no class.
  for (Case& alone : ConvolutionsAlone(whole.test_case)) {
    Failure one = {std::move(alone), failure.backend};
    if (FailsAlike(runner, whole, one.test_case, &one.result)) return one;
    const bool wrong = whole.result.outcome == Outcome::kWrongResult;
    if (wrong && FailsAlike(runner, WithOtherSymptom(whole), one.test_case, &one.result))
      return one;
  }
  return whole;
}

}  // namespace

std::optional<Case> ReceivedCase(const Case& test_case, absl::Span<const Capabilities> choices) {
  if (choices.empty() || IsCostly(test_case)) return std::nullopt;
  const absl::StatusOr<Lowered> lowered =
      LowerToBest(test_case.program, choices, test_case.conditions.backward_passes);
  if (!lowered.ok() || lowered->calls.size() > 1 || !ChangesGeometry(lowered->steps) ||
      lowered->calls[0].ResultRole() != Role::kOutput) {
    return std::nullopt;
  }
  const Conv& call = lowered->calls[0];
  const Conv conv = Raised(call);
  if (!IsValid(conv)) return std::nullopt;
  Case received = {.program = conv, .conditions = test_case.conditions};
  if (IsCostly(received)) return std::nullopt;
  received.conditions.backward_passes = false;
  received.conditions.side_in_place &= conv.post_ops.Has(Slot::kSide);
  for (Tensor& operand :
       RaisedOperands(call, OperandsOfFirstCall(*lowered, MakeInputs(test_case)))) {
    received.data.emplace_back(std::move(operand));
  }
  return received;
}

Failure AsTheBackendSawIt(CaseRunner& runner, const BackendInfo& backend, const Failure& failure) {
  const std::string unchanged = UnchangedVariant(backend.name, failure.result.variant);
  const bool is_rewritten = unchanged != failure.result.variant;
  if (is_rewritten) {
    if (auto own = WithoutLibrary(runner, backend.name, failure)) return *std::move(own);
    if (const std::optional<Failure> own = WithoutRewrite(runner, failure, unchanged)) {
      return AsTheBackendSawIt(runner, backend, *own);
    }
  }
  Failure seen = failure;
  const auto take = [&](std::optional<Case> plainer, const Failure& like) {
    if (plainer && FailsAlike(runner, like, *plainer, &seen.result)) {
      seen.test_case = *std::move(plainer);
    }
  };
  if (ChangesGeometry(seen.result.steps) && !is_rewritten) {
    // It is the very same call, so its symptom counts. Post-ops that convcheck ran on its result
    // can have made a gross error look small, or a small one gross.
    const std::optional<Case> received = ReceivedCase(seen.test_case, backend.capabilities);
    take(received, failure);
    if (seen.result.steps.Has(Step::kPostOps) && seen.result.outcome == Outcome::kWrongResult) {
      take(received, WithOtherSymptom(failure));
    }
  }
  if (seen.result.steps.Has(Step::kBatchGroups)) take(WithFeatureGroups(seen.test_case), failure);
  if (seen.result.steps.Has(Step::kPostOps)) take(WithoutPostOps(seen.test_case), failure);
  // After an activation, the lost precision of a sum that cancels looks like a wrong value. No
  // backend computes the activation of a gradient, so there the sum's own symptom counts.
  if (seen.result.steps.Has(Step::kPostOps) && seen.result.steps.Has(Step::kBackwardPass) &&
      seen.result.symptom == kWrongValues) {
    take(WithoutPostOps(seen.test_case), WithOtherSymptom(seen));
  }
  return seen;
}

}  // namespace convcheck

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
  const bool is_rewritten =
      UnchangedVariant(backend.name, failure.result.variant) != failure.result.variant;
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

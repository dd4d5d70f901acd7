#include "triage/received_case.h"

#include "generators/case_generator.h"
#include "rewrites/lowering.h"
#include "tests/support/testing.h"
#include "triage/call.h"

namespace convcheck {
namespace {

TEST(ReceivedCase, GivesTheBackendTheSameCallWithNoHelp) {
  const std::vector<Capabilities> choices = {CudnnCapabilities()};
  int received = 0;
  for (uint64_t index = 0; index < 400; ++index) {
    const Case own = GenerateCase(/*seed=*/1, index);
    const std::optional<Case> plain = ReceivedCase(own, choices);
    if (!plain) continue;
    ++received;
    SCOPED_TRACE(index);
    const Lowered before =
        ValueOrDie(Lower(own.program, choices[0], own.conditions.backward_passes));
    const Lowered after = ValueOrDie(Lower(plain->program, choices[0], /*backward_passes=*/false));
    EXPECT_EQ(ToString(after.steps), "");
    EXPECT_TRUE(after.calls == before.calls);
    EXPECT_TRUE(OperandsOfFirstCall(after, MakeInputs(*plain)) ==
                OperandsOfFirstCall(before, MakeInputs(own)));
  }
  EXPECT_GT(received, 50);
}

// It takes no negative padding, and is wrong on an input of one position.
class WrongOnOnePosition : public CaseRunner {
 public:
  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest&) override {
    ASSIGN_OR_RETURN(const Lowered lowered, Lower(test_case.program, CudnnCapabilities()));
    const bool wrong = Product(lowered.calls[0].input_sizes) == 1;
    return CaseResults{
        {{.outcome = wrong ? Outcome::kWrongResult : Outcome::kPass, .steps = lowered.steps}}};
  }
};

TEST(ReceivedCase, AFailureDoesNotNeedTheCroppingThatConvcheckDid) {
  Conv conv = {.input_sizes = {3}};
  conv.window = {{.size = 1, .padding_low = -2}};
  conv.labels = ChannelsFirstLabels(1);
  WrongOnOnePosition runner;
  Failure failure = {
      .test_case = {.program = conv, .data = {Recipe{.seed = 1}, Recipe{.seed = 2}}}};
  failure.result = ValueOrDie(runner.Check(failure.test_case, {}))[0][0];
  ASSERT_EQ(failure.result.outcome, Outcome::kWrongResult);
  const Failure seen = AsTheBackendSawIt(runner, {.capabilities = {CudnnCapabilities()}}, failure);
  EXPECT_EQ(Product(seen.test_case.conv()->input_sizes), 1);
  EXPECT_FALSE(seen.result.steps.Has(Step::kPadding));
}

// What convcheck computes after the call squeezes the error.
class SqueezedByPostOps : public WrongOnOnePosition {
 public:
  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override {
    ASSIGN_OR_RETURN(CaseResults results, WrongOnOnePosition::Check(test_case, request));
    CheckResult& result = results[0][0];
    result.symptom = result.steps.Has(Step::kPostOps) ? kLostPrecision : kWrongValues;
    return results;
  }
};

TEST(ReceivedCase, TheCallsOwnSymptomCounts) {
  Conv conv = {.input_sizes = {3}};
  conv.window = {{.size = 1, .padding_low = -2}};
  conv.labels = ChannelsFirstLabels(1);
  conv.post_ops.list = {{PostOpKind::kTanh}, {PostOpKind::kScale, 2}, {PostOpKind::kTanh}};
  SqueezedByPostOps runner;
  Failure failure = {
      .test_case = {.program = conv, .data = {Recipe{.seed = 1}, Recipe{.seed = 2}}}};
  failure.result = ValueOrDie(runner.Check(failure.test_case, {}))[0][0];
  ASSERT_EQ(failure.result.symptom, kLostPrecision);
  const Failure seen = AsTheBackendSawIt(runner, {.capabilities = {CudnnCapabilities()}}, failure);
  EXPECT_EQ(seen.result.symptom, kWrongValues);
  EXPECT_FALSE(seen.result.steps.Has(Step::kPadding));
}

// A filter gradient by its shape, which convcheck scales for the backend.
Case ScaledGradient() {
  Conv conv = {.input_sizes = {2}};
  conv.window = {{.size = 2}};
  conv.labels = ChannelsFirstLabels(1);
  conv.post_ops.Set({PostOpKind::kScale, 2});
  return {.program = conv, .data = {Recipe{.seed = 1}, Recipe{.seed = 2}}};
}

class ImpreciseGradient : public CaseRunner {
 public:
  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest&) override {
    const bool bare = test_case.conv()->post_ops.empty();
    CheckResult result = {.outcome = Outcome::kWrongResult};
    result.symptom = bare ? kLostPrecision : kWrongValues;
    result.steps.Add(Step::kBackwardPass);
    if (!bare) result.steps.Add(Step::kPostOps);
    return CaseResults{{result}};
  }
};

TEST(ReceivedCase, AGradientIsJudgedWithoutThePostOpsThatConvcheckRan) {
  ImpreciseGradient runner;
  Failure failure = {.test_case = ScaledGradient()};
  failure.result = ValueOrDie(runner.Check(failure.test_case, {}))[0][0];
  EXPECT_EQ(CallOf(failure.test_case, failure.result.steps)->conv.call, Pass::kBackwardFilter);
  EXPECT_EQ(AsTheBackendSawIt(runner, {}, failure).result.symptom, kLostPrecision);
}

}  // namespace
}  // namespace convcheck

// Measuring a class, and testing a failure against one, on the zoo's faults.
#include "conv/gradients.h"
#include "generators/data.h"
#include "oracle/fast/evaluate.h"
#include "tests/support/in_process.h"
#include "tests/support/testing.h"
#include "triage/class_measurement.h"
#include "triage/membership.h"

namespace convcheck {
namespace {

Conv Line(int64_t input_size, const WindowDimension& window) {
  Conv conv = {.batch = 2, .input_sizes = {input_size}};
  conv.window = {window};
  conv.labels = ChannelsFirstLabels(1);
  return conv;
}

Failure FailureOf(CaseRunner& runner, const Conv& conv) {
  Failure failure = {.test_case = {.program = conv}};
  for (uint64_t seed = 1; seed <= conv.Roles().size(); ++seed) {
    failure.test_case.data.emplace_back(Recipe{.seed = seed, .limit = 9});
  }
  failure.result = ValueOrDie(runner.Check(failure.test_case, {}))[0].at(0);
  EXPECT_TRUE(IsFailure(failure.result.outcome));
  return failure;
}

bool IsMember(const std::string& faults, const Conv& conv, const std::string& when) {
  InProcessRunner runner(OpenZoo({{"faults", faults}}));
  const Failure failure = FailureOf(runner, conv);
  return FailureInClass(runner, failure, *CallOf(failure.test_case, failure.result.steps),
                        ValueOrDie(ParseCaseClass(when)), [](const CheckResult&) { return true; })
      .has_value();
}

std::string ClassOf(const std::string& fault, const Conv& conv) {
  InProcessRunner runner(OpenZoo({{"faults", fault}}));
  return ToString(MeasureClass(runner, Reduce(runner, FailureOf(runner, conv), {}), {}).value());
}

TEST(Classes, AFaultOfTheSumsDoesNotCoverACaseWithoutProducts) {
  const std::string faults = "every-group-reads-first,grouped-bias-repeats";
  Conv conv = Line(3, {.size = 1});
  conv.feature_group_count = 4;
  conv.post_ops = {{PostOpKind::kBias}};
  EXPECT_TRUE(IsMember(faults, conv, "only feature_groups"));
  conv.window[0].padding_low = -3;
  conv.window[0].padding_high = 3;
  EXPECT_FALSE(IsMember(faults, conv, "only feature_groups"));
}

// Loses precision on fractions, and with a stride is grossly wrong on them.
class WrongOnFractions : public InProcessRunner {
 public:
  WrongOnFractions() : InProcessRunner(OpenZoo({})) {}

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest&) override {
    if (ValueKindsOf(test_case).empty()) return CaseResults{{CheckResult()}};
    const bool strided = test_case.conv()->window[0].stride > 1;
    return CaseResults{
        {{.outcome = Outcome::kWrongResult, .symptom = strided ? kWrongValues : kLostPrecision}}};
  }
};

TEST(Classes, AClassOfLostPrecisionDoesNotCoverAGrossError) {
  for (const PostOps& ops : {PostOps(), PostOps{Usual(PostOpKind::kRelu)}}) {
    Conv conv = Line(30, {.size = 3, .stride = 3});
    conv.post_ops = ops;
    WrongOnFractions runner;
    Failure failure = {{conv, ChooseData(conv, DataKind::kReal, 1)}};
    failure.result = ValueOrDie(runner.Check(failure.test_case, {}))[0][0];
    ASSERT_EQ(failure.result.symptom, kWrongValues);
    EXPECT_FALSE(FailureInClass(runner, failure, *CallOf(failure.test_case, {}),
                                ValueOrDie(ParseCaseClass("only type=f32 wide_data")),
                                [](const CheckResult& r) { return r.symptom == kLostPrecision; }));
  }
}

// Its sums stop at -60, and it is wrong on any data if its kernel has 5 taps.
class SaturatesOrMiscounts : public InProcessRunner {
 public:
  SaturatesOrMiscounts() : InProcessRunner(OpenZoo({})) {}

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest&) override {
    const Tensor sums = fast::EvaluateQuickly(test_case.module(), MakeInputs(test_case));
    bool wrong =
        miscounts && std::ranges::count(test_case.conv()->window, 5, &WindowDimension::size) > 0;
    for (int64_t i = 0; i < sums.size(); ++i) wrong |= sums.Get(i) < -60;
    return CaseResults{{wrong
                            ? CheckResult{.outcome = Outcome::kWrongResult, .symptom = kWrongValues}
                            : CheckResult()}};
  }

  bool miscounts = false;
};

TEST(Classes, AClassThatNeedsLargeSumsDoesNotCoverAFaultOfAnyData) {
  SaturatesOrMiscounts runner;
  const Failure saturated = FailureOf(runner, Line(60, {.size = 3}));
  const CaseClass cases = MeasureClass(runner, {.failure = saturated}, {.seconds = 5}).value();
  EXPECT_EQ(ValueOrDie(ParseCaseClass(ToString(cases))), cases);
  runner.miscounts = true;
  const auto is_member = [&](const Conv& conv) {
    const Failure failure = FailureOf(runner, conv);
    const Call call = *CallOf(failure.test_case, {});
    EXPECT_TRUE(cases.Contains(call)) << ToString(cases);
    return FailureInClass(runner, failure, call, cases, [](const CheckResult&) { return true; })
        .has_value();
  };
  EXPECT_TRUE(is_member(Line(50, {.size = 4})));
  EXPECT_FALSE(is_member(Line(50, {.size = 5})));
}

TEST(Classes, ADroppedProductIsAWrongValueEvenInALongSum) {
  Conv conv = Line(1, {.size = 1});
  conv.set_types({ElementType::kF16, ElementType::kF16, ElementType::kF16});
  conv.input_features = 1023;
  InProcessRunner runner(OpenZoo({{"faults", "channel-tail-dropped"}}));
  const Failure failure = FailureOf(runner, conv);
  ASSERT_EQ(failure.result.symptom, kLostPrecision);
  const auto counts_under = [&](const std::string& when) {
    return FailureInClass(runner, failure, *CallOf(failure.test_case, {}),
                          ValueOrDie(ParseCaseClass(when)),
                          [](const CheckResult& r) { return r.symptom == kWrongValues; });
  };
  EXPECT_TRUE(counts_under("input_features>=2"));
  EXPECT_TRUE(counts_under("only input_features>=2"));
}

TEST(Classes, OfTwoActivationsTheOneThatTheClassNeedsStays) {
  Conv conv = Line(40, {.size = 1});
  conv.post_ops = {Usual(PostOpKind::kTanh), Usual(PostOpKind::kHardSigmoid)};
  EXPECT_TRUE(IsMember("hard-sigmoid-slope-is-a-fifth", conv, "only activation=hard-sigmoid"));
}

// With one position, the result's order of dimensions makes no difference. With more, it does.
TEST(Classes, ACaseKeepsItsLayoutAtOtherSizes) {
  Conv conv = Line(2, {.size = 2, .stride = 8, .padding_high = 3});
  conv.input_features = conv.output_features = 3;
  conv.labels = ChannelsLastLabels(1);
  conv.labels.output = ChannelsFirstLabels(1).output;
  EXPECT_TRUE(IsMember("ohwi-read-as-oihw", conv, "only layout=channels-last kernel>=2"));
}

TEST(Classes, AFaultOfLongListsNeedsNoParticularPostOp) {
  using enum PostOpKind;
  Conv conv = Line(5, {.size = 2});
  conv.post_ops = {Usual(kAdd), Usual(kScale), Usual(kBias)};
  const std::string when = ClassOf("third-post-op-dropped", conv);
  EXPECT_THAT(when, HasSubstr("listed_post_ops>=3"));
  conv.post_ops = {Usual(kMultiply), Usual(kRelu), Usual(kTanh)};
  EXPECT_TRUE(IsMember("third-post-op-dropped", conv, when)) << when;
}

TEST(Classes, AFaultOfOnePostOpIsNotOneOfAnyList) {
  Conv conv = Line(9, {.size = 2});
  conv.output_features = 3;
  conv.post_ops = {{.kind = PostOpKind::kMultiply, .extent = {.batch = true}}};
  EXPECT_THAT(ClassOf("factor-per-image-read-from-first", conv),
              AllOf(HasSubstr(" multiply"), Not(HasSubstr("listed_post_ops"))));
}

TEST(Classes, AFaultOfTheLastChannelsCountsThemOverAllGroups) {
  Conv conv = Line(20, {.size = 2});
  conv.labels = ChannelsLastLabels(1);
  conv.output_features = 11;
  conv.post_ops = {Usual(PostOpKind::kRelu6)};
  const std::string when = ClassOf("relu6-tail-has-no-ceiling", conv);
  EXPECT_THAT(when, HasSubstr("total_output_features>=9"));
  conv.feature_group_count = std::exchange(conv.output_features, 1);
  EXPECT_TRUE(IsMember("relu6-tail-has-no-ceiling", conv, when)) << when;
}

TEST(Classes, AFaultOfLongSumsCountsTheWindowToo) {
  Conv conv = Line(1, {.size = 1});
  conv.set_types({ElementType::kS8, ElementType::kS8, ElementType::kS8});
  conv.batch = 8;
  conv.input_features = 200;
  EXPECT_THAT(ClassOf("saturates-but-declares-wrap", conv),
              AllOf(HasSubstr("products>="), Not(HasSubstr("input_features"))));
}

TEST(Classes, AGradientOfMixedTypesKeepsThem) {
  const Types types = {ElementType::kBF16, ElementType::kBF16, ElementType::kF32};
  Conv gradient = FilterGradient(Line(7, {.size = 2, .stride = 2}));
  gradient.set_types(types);
  Steps steps;
  steps.Add(Step::kBackwardPass);
  const Call call = CallOf({.program = gradient}, steps).value();
  EXPECT_EQ(call.conv.call, Pass::kBackwardFilter);
  EXPECT_EQ(call.conv.types(), types);
}

bool Holds(const std::string& when, const Conv& conv) {
  return ValueOrDie(ParseCaseClass(when)).Contains({.conv = conv});
}

TEST(Classes, TheInputAndTheResultHaveTheirOwnPositions) {
  EXPECT_TRUE(Holds("positions=5 result_positions=3 result_width=3",
                    Line(5, {.size = 4, .padding_low = 1})));
}

TEST(Classes, APaddingWindowHasNoTapOnTheInput) {
  EXPECT_TRUE(Holds("padding_windows=0", Line(4, {.size = 3, .padding_low = 2})));
  EXPECT_TRUE(
      Holds("padding_windows=3", Line(4, {.size = 2, .padding_low = 2, .padding_high = 3})));
  // Its two taps fall on either side of the input.
  Conv conv = Line(1, {.size = 2, .padding_low = 1, .padding_high = 1, .rhs_dilation = 2});
  EXPECT_TRUE(Holds("padding_windows=1", conv));
  conv.input_sizes.push_back(5);
  conv.window.push_back({.size = 1});
  conv.labels = ChannelsFirstLabels(2);
  EXPECT_TRUE(Holds("padding_windows=5", conv));
}

TEST(Classes, AFaultOfUnequalPaddingLeavesEqualPaddingOut) {
  EXPECT_THAT(ClassOf("padding-swapped", Line(5, {.size = 2, .padding_low = 1})),
              HasSubstr("margins=unequal"));
}

TEST(Classes, AFaultOfLongStepsLeavesShortOnesOut) {
  EXPECT_THAT(ClassOf("dilation-held-in-5-bits", Line(50, {.size = 2, .rhs_dilation = 40})),
              HasSubstr("rhs_dilation>=32"));
}

TEST(Classes, AFaultOfS8OperandsHasEveryResultThatTheyRoundTo) {
  Conv conv = Line(5, {.size = 2});
  conv.set_types({ElementType::kS8, ElementType::kS8, ElementType::kS32});
  const CaseClass cases = ValueOrDie(ParseCaseClass(ClassOf("s8-read-as-u8", conv)));
  conv.post_ops = {RoundTo(ElementType::kU8)};
  EXPECT_TRUE(cases.Contains({.conv = conv})) << ToString(cases);
}

}  // namespace
}  // namespace convcheck

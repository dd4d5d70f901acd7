// The properties beyond values, and the diagnosis, on the zoo's kernel.
#include "properties/check.h"

#include "conv/conv.h"
#include "generators/data.h"
#include "tests/support/in_process.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

Conv Layer(ElementType type = ElementType::kF32) {
  Conv conv = {.batch = 2, .input_features = 4, .output_features = 2, .input_sizes = {6}};
  conv.set_types({type, type, type});
  conv.window = {{.size = 3}};
  conv.labels = ChannelsLastLabels(1);
  return conv;
}

CheckResult CheckWith(const std::string& fault, const Conv& conv, const Conditions& conditions = {},
                      Pattern pattern = Pattern::kIntegers) {
  Case test_case = {.program = conv, .conditions = conditions};
  for (size_t i = 0; i < conv.Roles().size(); ++i) {
    test_case.data.emplace_back(Recipe{pattern, i, 9});
  }
  return Checker(test_case).Check(*OpenZoo({{"faults", fault}}), {.diagnose = true}).at(0);
}

std::string Note(const CheckResult& result, const char* key) {
  return FindNote(result.details, key);
}

TEST(Properties, GuardsCatchWritesOutsideTheResultAndWorkspace) {
  Conv conv = Layer(ElementType::kBF16);
  conv.output_features = 9;
  const CheckResult overrun = CheckWith("vector-store-overruns", conv);
  EXPECT_EQ(overrun.outcome, Outcome::kMemoryDamage);
  EXPECT_EQ(overrun.message, "wrote past the end of the result, at byte 144 of 144");
  conv.input_sizes = {2, 2, 2};
  conv.window = Window(3);
  conv.labels = ChannelsLastLabels(3);
  conv.feature_group_count = 2;
  EXPECT_THAT(CheckWith("workspace-overrun", conv).message,
              HasSubstr("past the end of the workspace"));
}

TEST(Properties, AResultIsGuardedAgainstReadsAndItsGapsAgainstSums) {
  Conv conv = Layer();
  conv.batch = 1;
  conv.input_sizes = {5};
  EXPECT_EQ(
      CheckWith("masked-store-loads-past-result", conv, {.guard_page = GuardPage::kAfter}).message,
      "read past the end of the result, at byte 31 of 24");
  conv.labels = ChannelsFirstLabels(1);
  conv.output_features = 1;
  conv.window[0].lhs_dilation = 2;
  EXPECT_THAT(
      CheckWith("col2im-adds-into-gap", conv, {.backward_passes = true, .view = View::kCrop})
          .message,
      HasSubstr("wrote into a gap of the result"));
}

// In the list, a side input is a tensor like any other, and may be packed.
TEST(Properties, AWarmUpChangesNothingThatIsConstant) {
  Conv conv = Layer();
  conv.post_ops = {Usual(PostOpKind::kRelu), {PostOpKind::kSide}};
  EXPECT_EQ(CheckWith("addend-kept-from-first-run", conv, {.warm_up = WarmUp::kOtherData}).outcome,
            Outcome::kWrongResult);
  EXPECT_EQ(CheckWith("addend-kept-from-first-run", conv,
                      {.constant_kernel = true, .warm_up = WarmUp::kOtherData})
                .outcome,
            Outcome::kPass);
}

TEST(Properties, InputsMustStayUnchanged) {
  Conv conv = Layer();
  conv.window[0].lhs_dilation = 2;
  EXPECT_EQ(CheckWith("input-used-as-scratch", conv).message, "changed x, at byte 0 of 192");
}

TEST(Properties, TheResultIsPoisoned) {
  EXPECT_THAT(Note(CheckWith("adds-to-stale-output", Layer()), "where"), HasSubstr("poison"));
}

TEST(Properties, ConditionsExposeFaultsThatPassWithout) {
  EXPECT_EQ(CheckWith("aligned-load-rounds-down", Layer()).outcome, Outcome::kPass);
  EXPECT_EQ(CheckWith("aligned-load-rounds-down", Layer(), {.least_alignment = true}).outcome,
            Outcome::kWrongResult);

  Conv fused = Layer();
  fused.window[0].stride = 2;
  fused.post_ops = {{PostOpKind::kSide}};
  EXPECT_EQ(CheckWith("in-place-side-overwritten", fused).outcome, Outcome::kPass);
  EXPECT_EQ(CheckWith("in-place-side-overwritten", fused, {.side_in_place = true}).outcome,
            Outcome::kWrongResult);
  EXPECT_EQ(CheckWith("", fused, {.least_alignment = true, .side_in_place = true}).outcome,
            Outcome::kPass);

  Conv gradient = Layer();
  gradient.window[0].size = 5;
  EXPECT_EQ(CheckWith("unordered-atomics", gradient, {.backward_passes = true}, Pattern::kUniform)
                .outcome,
            Outcome::kPass);
  EXPECT_EQ(CheckWith("unordered-atomics", gradient, {.backward_passes = true, .runs = 2},
                      Pattern::kUniform)
                .outcome,
            Outcome::kNondeterministic);
}

TEST(Diagnosis, NamesTheGroupTheBorderAndTheTail) {
  Conv conv = Layer();
  conv.feature_group_count = 2;
  const CheckResult group = CheckWith("every-group-reads-first", conv);
  EXPECT_EQ(Note(group, "where"), "only output features 2-3 (group 1)");
  EXPECT_EQ(Note(group, "map"), "........ ........ xxxxxxxx xxxxxxxx");
  EXPECT_EQ(Note(group, "fits"), "");
  EXPECT_THAT(Note(group, "verdict"), HasSubstr("a bug"));

  conv.window[0].padding_low = conv.window[0].padding_high = 1;
  EXPECT_THAT(Note(CheckWith("padding-replicates-edges", conv), "where"),
              HasSubstr("only position 0, 5 of spatial dimension 0; only on the border"));

  Conv wide = Layer();
  wide.output_features = 18;
  EXPECT_THAT(
      Note(CheckWith("output-tail-unwritten", wide), "where"),
      HasSubstr(
          "only output features 16-17 (the tail past a multiple of 16); each holds the poison"));
}

TEST(Diagnosis, NamesWhatWouldExplainTheResult) {
  const CheckResult tf32 = CheckWith("undeclared-tf32", Layer(), {}, Pattern::kUniform);
  EXPECT_EQ(Note(tf32, "fits"), "operands rounded to tf32");
  EXPECT_THAT(Note(tf32, "verdict"), HasSubstr("could be rounding"));
  EXPECT_EQ(Note(CheckWith("narrow-accumulator", Layer(ElementType::kF16), {}, Pattern::kUniform),
                 "fits"),
            "an accumulator as narrow as f16");
  EXPECT_EQ(
      Note(CheckWith("result-truncated", Layer(ElementType::kBF16), {}, Pattern::kUniform), "fits"),
      "results truncated instead of rounded");
  Conv conv = Layer();
  conv.post_ops = {{PostOpKind::kBias}};
  EXPECT_EQ(Note(CheckWith("bias-missing", conv), "fits"), "a missing bias");
  conv.window[0].stride = 2;
  EXPECT_EQ(Note(CheckWith("stride-ignored", conv), "fits"), "an ignored stride");
}

}  // namespace
}  // namespace convcheck

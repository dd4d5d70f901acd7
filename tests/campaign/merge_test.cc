#include "campaign/merge.h"

#include "tests/support/in_process.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

// The classes after merging two runs that measured one finding differently.
std::vector<std::string> MergedClasses(const std::string& first, const std::string& second) {
  InProcessRunner runner(OpenZoo({{"faults", "wrong-with-stride"}}));
  std::vector<Summary> runs(2, runner.Fuzz(1, 20));
  runs[0].findings.at(0).cases = ValueOrDie(ParseCaseClass(first));
  runs[1].findings.at(0).cases = ValueOrDie(ParseCaseClass(second));
  runs[1].plan->seed = 2;
  std::vector<std::string> classes;
  const Summary merged = ValueOrDie(MergeSummaries(runs, {"a", "b"}));
  classes.reserve(merged.findings.size());
  for (const Finding& finding : merged.findings) {
    classes.push_back(ToString(finding.cases.value()));
  }
  return classes;
}

TEST(Merge, KeepsTheWiderOfTwoClasses) {
  EXPECT_THAT(MergedClasses("only batch=1 stride", "only stride"), ElementsAre("only stride"));
}

TEST(Merge, MakesNoClassThatNeitherRunMeasured) {
  EXPECT_THAT(MergedClasses("only batch=1 stride", "only type=f32 stride"),
              ElementsAre("only batch=1 stride", "only type=f32 stride"));
}

TEST(Merge, KeepsAFindingForEachDevice) {
  InProcessRunner runner(OpenZoo({{"faults", "wrong-with-stride"}}));
  std::vector<Summary> runs(2, runner.Fuzz(1, 20));
  runs[1].plan->seed = 2;
  EXPECT_EQ(ValueOrDie(MergeSummaries(runs, {"a", "b"})).findings.size(), 1);
  runs[1].findings.at(0).backend.info.device = "another board";
  const Summary merged = ValueOrDie(MergeSummaries(runs, {"a", "b"}));
  ASSERT_EQ(merged.findings.size(), 2);
  EXPECT_EQ(merged.findings[1].backend.info.device, "another board");
}

TEST(Merge, AFindingDoesNotHideThatARunCheckedTooLittle) {
  InProcessRunner runner(OpenZoo({{"faults", "wrong-with-stride"}}));
  std::vector<Summary> runs(2, runner.Fuzz(1, 20));
  runs[1].plan->seed = 2;
  EXPECT_THAT(ValueOrDie(MergeSummaries(runs, {"a", "b"})).gaps, IsEmpty());
  runs[1].backends.at(0).refused = 21;
  EXPECT_THAT(ValueOrDie(MergeSummaries(runs, {"a", "b"})).gaps,
              ElementsAre(HasSubstr("b: zoo left most of its cases unchecked")));
}

}  // namespace
}  // namespace convcheck

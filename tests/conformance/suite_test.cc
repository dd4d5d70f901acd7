#include "conformance/suite.h"

#include "base/hash.h"
#include "hlo/verifier.h"
#include "properties/check.h"
#include "tests/faults/measure.h"
#include "tests/support/in_process.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

std::vector<SuiteCase> AllCases(Level level, int version = kSuiteVersion) {
  std::vector<SuiteCase> all;
  for (const Group group : kGroupNames.Values())
    std::ranges::move(SuiteCases(group, level, version), std::back_inserter(all));
  return all;
}

// A released suite never changes. If this fails, undo what changed it, or add a version.
void ExpectFrozen(int version, size_t quick_cases, size_t full_cases, uint64_t frozen_digest) {
  uint64_t digest = 0;
  std::set<std::string> names;
  for (const SuiteCase& one : AllCases(Level::kFull, version)) {
    EXPECT_TRUE(names.insert(one.name).second) << one.name;
    digest = Mix(digest, HashText(one.name + FormatReproducer(one.spelled.Build())));
  }
  EXPECT_EQ(names.size(), full_cases);
  EXPECT_EQ(digest, frozen_digest);
  const std::vector<SuiteCase> quick = AllCases(Level::kQuick, version);
  EXPECT_EQ(quick.size(), quick_cases);
  for (const SuiteCase& one : quick) EXPECT_TRUE(names.contains(one.name)) << one.name;
}

TEST(Suite, Version1IsFrozen) { ExpectFrozen(1, 1314, 20495, 6256175650694710848U); }
TEST(Suite, Version2IsFrozen) { ExpectFrozen(2, 1500, 20807, 9829435764541001179U); }
TEST(Suite, Version3IsFrozen) { ExpectFrozen(3, 2146, 26369, 3903606831166617734U); }

TEST(Suite, ANameSpellsItsCase) {
  const Case spelled =
      SpellCase("f16.nhwc.2d_last.n2.g3_c2_o4.in7_k3_stride2_lo-1.bias_relu.unaligned")->Build();
  const Computation& entry = spelled.module().entry;
  EXPECT_THAT(FormatReproducer(spelled),
              HasSubstr("f16[2,2,2,12] convolution(input, kernel), window={size=2x3 stride=1x2 "
                        "pad=0_0x-1_0}, dim_labels=b01f_o01i->b01f, feature_group_count=3"));
  EXPECT_EQ(entry[entry.root].opcode, Opcode::kMaximum);
  EXPECT_TRUE(spelled.conditions.least_alignment);
  EXPECT_FALSE(SpellCase("s8.nchw.1d.uniform"));
  EXPECT_FALSE(SpellCase("f32.nchw.1d.quantized"));
}

TEST(Suite, TheFullLevelFindsEveryFaultOfABackend) {
  const std::map<std::string, std::string> found = zoo::FoundBySuite(Level::kFull);
  EXPECT_GE(found.size(), 100);
  for (const auto& [fault, name] : found) EXPECT_NE(name, "") << fault;
}

TEST(Suite, CorrectKernelsPassAndNearlyEveryCaseIsConclusive) {
  const std::unique_ptr<Backend> styles = OpenZoo({{"variants", "styles"}});
  const std::vector<SuiteCase> cases = AllCases(Level::kQuick);
  size_t passed = 0;
  for (size_t i = 0; i < cases.size(); i += 2) {
    const Case test_case = cases[i].spelled.Build();
    ASSERT_TRUE(Verify(test_case.module()).ok()) << cases[i].name;
    const std::vector<CheckResult> results = Checker(test_case).Check(*styles);
    for (const CheckResult& result : results)
      EXPECT_FALSE(IsFailure(result.outcome)) << cases[i].name << " on " << result.variant;
    passed += std::ranges::count(results, Outcome::kPass, &CheckResult::outcome) > 0 ? 1 : 0;
  }
  EXPECT_GT(passed, 0.97 * cases.size() / 2);
}

}  // namespace
}  // namespace convcheck

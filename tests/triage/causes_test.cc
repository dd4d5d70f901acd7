#include "triage/causes.h"

#include <gmock/gmock.h>

namespace convcheck {
namespace {

Finding Failing(CheckResult result, const std::string& when = "stride=2") {
  Finding finding;
  finding.result = std::move(result);
  finding.cases = ValueOrDie(ParseCaseClass(when));
  return finding;
}

Finding Wrong(const std::string& variant, const std::string& when) {
  return Failing({.variant = variant, .outcome = Outcome::kWrongResult, .symptom = kWrongValues},
                 when);
}

TEST(Causes, WrongValuesGoByImplementationAndNeeds) {
  const Finding first = Wrong("avx2/nchw/gemm", "type=f32 stride=3");
  EXPECT_EQ(CountNewCauses({first, Wrong("sse41/nhwc/gemm", "type=bf16 stride>=3 !padding")}), 1);
  EXPECT_EQ(CountNewCauses({first, Wrong("avx2/nchw/jit", "type=f32 stride=3")}), 2);
  EXPECT_EQ(CountNewCauses({first, Wrong("avx2/nchw/gemm", "type=f32 reversal")}), 2);
}

TEST(Causes, LostPrecisionGoesByTypes) {
  const auto imprecise = [](const std::string& when) {
    return Failing({.outcome = Outcome::kWrongResult, .symptom = kLostPrecision}, when);
  };
  EXPECT_EQ(CountNewCauses({imprecise("type=f16|f32"), imprecise("type=f32 bias")}), 1);
  EXPECT_EQ(CountNewCauses({imprecise("type=f64"), imprecise("type=s8|u8 scale")}), 2);
}

TEST(Causes, TheBuildsOfOneKernelAreOneImplementation) {
  Finding first = Wrong("avx2/nchw/jit:avx2", "stride=3");
  Finding second = Wrong("avx512/nchw/jit:avx512", "stride=3");
  EXPECT_EQ(CountNewCauses({first, second}), 1);
  first.result.engine = "legacy:fft";
  second.result.engine = "legacy:gemm";
  EXPECT_EQ(CountNewCauses({first, second}), 2);
}

TEST(Causes, CrashesGoByTheTopOfTheirStack) {
  const auto crash = [](const std::string& variant, const std::string& site) {
    return Failing(
        {.variant = variant, .outcome = Outcome::kCrash, .symptom = "SIGSEGV", .crashed_in = site});
  };
  EXPECT_EQ(CountNewCauses({crash("a", "Pack"), crash("b", "Pack")}), 1);
  EXPECT_EQ(CountNewCauses({crash("a", "Pack"), crash("a", "Plan")}), 2);
  Finding elsewhere = crash("b", "");
  EXPECT_EQ(CountNewCauses({crash("a", ""), elsewhere}), 1);
  elsewhere.cases = ValueOrDie(ParseCaseClass("reversal"));
  EXPECT_EQ(CountNewCauses({crash("a", ""), elsewhere}), 2);
}

TEST(Causes, MemoryDamageExplainsWrongValuesOfItsKernelOnALikeClass) {
  const Finding damage = Failing({.variant = "a", .outcome = Outcome::kMemoryDamage}, "view bias");
  EXPECT_EQ(CountNewCauses({damage, Wrong("a", "view bias padding")}), 1);
  EXPECT_EQ(CountNewCauses({damage, Wrong("b", "view bias")}), 2);
  EXPECT_EQ(CountNewCauses({damage, Wrong("a", "stride")}), 2);
}

TEST(Causes, WrongValuesOnLargeOperandsGoByTypes) {
  const Finding first = Wrong("a", "type=s8 wide_data");
  EXPECT_EQ(CountNewCauses({first, Wrong("a", "input_zero_point not_on_ones")}), 1);
  EXPECT_EQ(CountNewCauses({first, Wrong("a", "type=f16 padding bias wide_data")}), 2);
}

TEST(Causes, ErrorsGoByTheirSymptomAlone) {
  const auto error = [](const std::string& symptom, const std::string& when) {
    return Failing({.variant = when, .outcome = Outcome::kError, .symptom = symptom}, when);
  };
  EXPECT_EQ(CountNewCauses({error("no tile", "stride=2"), error("no tile", "reversal")}), 1);
  EXPECT_EQ(CountNewCauses({error("no tile", "stride=2"), error("no memory", "stride=2")}), 2);
}

TEST(Causes, AWaivedFindingNeverStandsForANewOne) {
  std::vector<Finding> findings(2, Wrong("a", "stride=2"));
  findings[0].waiver = "known";
  EXPECT_THAT(GroupByCause(findings),
              testing::ElementsAre(Cause{&findings[1]}, Cause{&findings[0]}));
  EXPECT_EQ(CountNewCauses(findings), 1);
}

}  // namespace
}  // namespace convcheck

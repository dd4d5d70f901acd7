#include "triage/triage.h"

#include <gmock/gmock.h>

#include "generators/data.h"
#include "generators/features.h"
#include "hlo/parser.h"

namespace convcheck {
namespace {

CheckResult WrongOn(const std::string& variant) {
  return {.variant = variant, .outcome = Outcome::kWrongResult, .symptom = "values"};
}

Case WithWindow(const std::string& window) {
  const Module module = ValueOrDie(ParseModule(absl::StrCat(R"(ENTRY main {
      x = f32[1,1,5] parameter(0)
      w = f32[1,1,2] parameter(1)
      ROOT y = convolution(x, w), dim_labels=bf0_oi0->bf0, window={size=2 )",
                                                            window, "}\n}")));
  return {.program = module, .data = ChooseData(module, DataKind::kExact, /*seed=*/1)};
}

// The variant "a" is wrong with a stride, and "b" with reversal or a dilated kernel.
class TwoVariants : public CaseRunner {
 public:
  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override {
    const bool wrong = (FeaturesOf(test_case) &
                        FeaturesNamed(request.variant == "a" ? "stride" : "reversal rhs-dilation"))
                           .any();
    return CaseResults{{wrong
                            ? WrongOn(request.variant)
                            : CheckResult{.variant = request.variant, .outcome = Outcome::kPass}}};
  }
};

// The guess would turn that finding red, with a reproducer that does not show the failure.
TEST(Triage, NeverGuessesThatAWaivedFindingHasAnotherVariant) {
  const BackendIdentity backend = {.spec = "two", .info = {.name = "two"}};
  Triage triage(
      {.backends = {backend},
       .waivers = ValueOrDie(ParseWaivers("[waiver]\nvariant = a\nreason = known\n", "known")),
       .reduce_seconds = 0},
      {MakeFinding(backend, WithWindow("stride=2"), WrongOn("a"), "")});
  TwoVariants runner;
  for (const char* window : {"rhs_reversal=1", "rhs_dilate=2"}) {
    const Failure failure = {WithWindow(window), 0, WrongOn("b")};
    EXPECT_NE(triage.Place(runner, failure, "")[0].finding, 0) << window;
  }
}

// Every variant is wrong with a stride, and gives the length of its name.
class WrongByName : public CaseRunner {
 public:
  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override {
    CheckResult result = {.variant = request.variant, .outcome = Outcome::kPass};
    if ((FeaturesOf(test_case) & FeaturesNamed("stride")).any()) {
      result = WrongOn(request.variant);
      result.first = Mismatch{{0, 0, 0}, static_cast<double>(request.variant.size())};
    }
    return CaseResults{{result}};
  }
};

TEST(Triage, KernelsShareAFindingOnlyIfTheyGiveTheSameWrongValue) {
  Triage triage({.backends = {{.spec = "many", .info = {.name = "many"}}}}, {});
  WrongByName runner;
  std::vector<int> findings;
  for (const char* variant : {"jit", "ref", "gemm", "fast"}) {
    findings.push_back(
        triage.Place(runner, {WithWindow("stride=2"), 0, WrongOn(variant)}, "")[0].finding);
  }
  EXPECT_THAT(findings, testing::ElementsAre(0, 0, 1, 1));
}

TEST(Triage, WithItsTimeSpentAKnownSymptomGoesUntested) {
  const BackendIdentity backend = {.spec = "two", .info = {.name = "two"}};
  TwoVariants runner;
  for (const double seconds : {0.0, 1e6}) {
    Triage triage({.backends = {backend}, .campaign_seconds = seconds},
                  {MakeFinding(backend, WithWindow("rhs_dilate=2"), WrongOn("b"), "")});
    const Triage::Placement placement =
        triage.Place(runner, {WithWindow("stride=2"), 0, WrongOn("a")}, "")[0];
    EXPECT_EQ(placement.untested, seconds == 0);
    EXPECT_EQ(placement.finding, seconds == 0 ? 0 : 1);
  }
}

// Crashes in one function with a stride, and in another with a dilated kernel.
class TwoSites : public CaseRunner {
 public:
  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest&) override {
    CheckResult result;
    for (const char* feature : {"stride", "rhs-dilation"}) {
      if ((FeaturesOf(test_case) & FeaturesNamed(feature)).none()) continue;
      result = {.outcome = Outcome::kCrash, .crashed_in = feature};
    }
    return CaseResults{{result}};
  }
};

TEST(Triage, WithItsTimeSpentANewCrashSiteIsStillAFinding) {
  Triage triage({.backends = {{.spec = "two"}}, .campaign_seconds = 0}, {});
  TwoSites runner;
  std::vector<int> findings;
  for (const char* window : {"stride=2", "rhs_dilate=2", "stride=3", "rhs_dilate=3"}) {
    const Case test_case = WithWindow(window);
    findings.push_back(
        triage.Place(runner, {test_case, 0, ValueOrDie(runner.Check(test_case, {}))[0][0]}, "")[0]
            .finding);
  }
  EXPECT_THAT(findings, testing::ElementsAre(0, 1, 0, 1));
}

}  // namespace
}  // namespace convcheck

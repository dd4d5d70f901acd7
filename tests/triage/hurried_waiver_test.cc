#include <chrono>
#include <thread>

#include "generators/features.h"
#include "tests/support/testing.h"
#include "triage/class_measurement.h"
#include "triage/triage.h"

namespace convcheck {
namespace {

constexpr double kReduceSeconds = 0.5;

// Fails with a stride. It is quick until the reduced case is described, which starts with a Reset.
// Then one check outlasts the time for that, and the next the time for measuring the class.
class StallsAfterReduction : public CaseRunner {
 public:
  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest&) override {
    if (stalls_-- > 0)
      std::this_thread::sleep_for(std::chrono::duration<double>(kReduceSeconds / 2));
    const bool strided = (FeaturesOf(test_case) & FeaturesNamed("stride")).any();
    return CaseResults{{{.outcome = strided ? Outcome::kError : Outcome::kPass}}};
  }
  void Reset() override { stalls_ = 2; }

 private:
  int stalls_ = 0;
};

TEST(Waivers, OneOnTheReducedCaseHoldsWhereThereIsNoTimeToMeasureTheClass) {
  const std::vector<Waiver> waivers =
      ValueOrDie(ParseWaivers("[waiver]\ncase = stride\nreason = known", "known"));
  Triage triage(
      {.backends = {{.spec = "slow"}}, .waivers = waivers, .reduce_seconds = kReduceSeconds}, {});
  const Case test_case = {
      ModuleOf("x = f32[3,20,9] parameter(0) w = f32[6,20,2] parameter(1) y = convolution(x, w), "
               "dim_labels=bf0_oi0->bf0, window={size=2 stride=2}"),
      {Recipe(), Recipe()}};
  StallsAfterReduction runner;
  const Triage::Placement placement =
      triage.Place(runner, {test_case, 0, {.outcome = Outcome::kError}}, "")[0];
  ASSERT_EQ(placement.finding, 0);
  EXPECT_FALSE(placement.untested);
  EXPECT_TRUE(IsWaived(waivers, triage.FindingsFrom(0)[0], ""));
}

class NoLongerStarts : public CaseRunner {
 public:
  absl::StatusOr<CaseResults> Check(const Case&, const CheckRequest&) override {
    ++launches;
    return absl::UnavailableError("it ended while starting");
  }
  int launches = 0;
};

TEST(Classes, NoneIsMeasuredOnABackendThatNoLongerStarts) {
  const Case test_case = {
      ModuleOf("x = f32[1,1,3] parameter(0) w = f32[1,1,1] parameter(1) y = convolution(x, w), "
               "dim_labels=bf0_oi0->bf0, window={size=1 stride=2}"),
      {Recipe(), Recipe()}};
  NoLongerStarts runner;
  EXPECT_FALSE(MeasureClass(runner, {{test_case, 0, {.outcome = Outcome::kError}}}, {}));
  EXPECT_EQ(runner.launches, 1);
}

}  // namespace
}  // namespace convcheck

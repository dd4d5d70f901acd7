// Faults that depend on sizes in ways that ranges do not describe, and the waivers printed for
// them.
#include "generators/case_generator.h"
#include "tests/support/in_process.h"
#include "tests/support/testing.h"
#include "triage/chain_parts.h"
#include "triage/waivers.h"

namespace convcheck {
namespace {

using SizeCondition = bool (*)(const Conv&);

int64_t Side(const Conv& conv, int from_end) {
  const Dims dims = conv.OutputDims();
  return conv.spatial_rank() > from_end ? dims[dims.size() - 1 - from_end] : 1;
}

WindowDimension Axis(const Conv& conv, int from_end) {
  return conv.spatial_rank() > from_end ? conv.window.rbegin()[from_end] : WindowDimension();
}

// It computes nothing, and calls the result wrong wherever one of its conditions holds.
class WrongAtSomeSizes : public InProcessRunner {
 public:
  WrongAtSomeSizes() : InProcessRunner(OpenZoo({})) {}

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest&) override {
    const Conv& conv = *test_case.program.first_conv();
    if (conv.IsEmpty()) return CaseResults{{{.outcome = Outcome::kUnsupported}}};
    const bool wrong = std::ranges::any_of(faults, [&](auto holds) { return holds(conv); });
    return CaseResults{{wrong
                            ? CheckResult{.outcome = Outcome::kWrongResult, .symptom = kWrongValues}
                            : CheckResult()}};
  }

  std::vector<SizeCondition> faults;
};

struct SizeFaults {
  const char* name;
  SizeCondition first;
  SizeCondition second;
  const char* term;  // Of the first one's waiver.
};
void PrintTo(const SizeFaults& faults, std::ostream* out) { *out << faults.name; }

class SizeWaivers : public ::testing::TestWithParam<SizeFaults> {};

TEST_P(SizeWaivers, CoverTheirFaultAndNoCaseOfAnother) {
  const SizeFaults& faults = GetParam();
  WrongAtSomeSizes runner;
  runner.faults = {faults.first};
  const Summary summary = runner.Fuzz(/*seed=*/1, /*cases=*/500);
  ASSERT_FALSE(summary.findings.empty());
  std::string printed;
  for (const Finding& finding : summary.findings) printed += SuggestWaivers({&finding});
  EXPECT_THAT(printed, HasSubstr(faults.term));

  const std::vector<Waiver> waivers = ValueOrDie(ParseWaivers(printed, "printed"));
  runner.faults.push_back(faults.second);
  std::array<int, 2> failures = {};
  std::array<int, 2> waived = {};
  for (int64_t index = 0; index < 300; ++index) {
    Failure failure = {GenerateCase(/*seed=*/2, index)};
    failure.result = ValueOrDie(runner.Check(failure.test_case, {}))[0][0];
    const Conv& conv = *failure.test_case.conv();
    if (!IsFailure(failure.result.outcome) || (faults.first(conv) && faults.second(conv))) continue;
    const size_t fault = faults.first(conv) ? 0 : 1;
    ++failures[fault];
    waived[fault] +=
        FailingParts(runner, waivers, summary.findings[0].backend, failure)[0].waived ? 1 : 0;
  }
  EXPECT_GT(std::ranges::min(failures), 0);
  EXPECT_EQ(waived, (std::array{failures[0], 0})) << printed;
}
INSTANTIATE_TEST_SUITE_P(
    Sizes, SizeWaivers,
    ::testing::Values(
        SizeFaults{"tail", [](const Conv& c) { return Side(c, 0) % 4 == 3; },
                   [](const Conv& c) { return Side(c, 1) % 4 == 2 && Side(c, 0) >= 3; },
                   "only result_width%4=3\n"},
        SizeFaults{"input-tail",
                   [](const Conv& c) {
                     return c.spatial_rank() > 0 &&
                            c.PaddedInputSize(c.spatial_rank() - 1) % 3 == 2;
                   },
                   [](const Conv& c) { return Side(c, 0) % 3 == 2; }, " width%3=2\n"},
        SizeFaults{"channel-tail", [](const Conv& c) { return c.input_features % 8 == 5; },
                   [](const Conv& c) { return c.input_features % 8 == 6; },
                   " input_features%8=5\n"},
        SizeFaults{"later-columns", [](const Conv& c) { return Side(c, 0) >= 3; },
                   [](const Conv& c) { return Side(c, 0) == 1; }, " result_width>=3\n"},
        SizeFaults{"two-rows", [](const Conv& c) { return Side(c, 1) == 2; },
                   [](const Conv& c) { return Side(c, 1) == 3; }, " result_height=2\n"},
        SizeFaults{
            "later-rows-of-a-gemm",
            [](const Conv& c) { return Product(c.OutputDims()) / c.OutputDims()[kFeature] > 64; },
            [](const Conv& c) { return c.input_features % 4 == 3; }, "result_positions"},
        SizeFaults{"even-kernel", [](const Conv& c) { return Axis(c, 0).size % 2 == 0; },
                   [](const Conv& c) { return Axis(c, 0).size == 5; }, " kernel_width%2=0"},
        SizeFaults{"left-padding", [](const Conv& c) { return Axis(c, 0).padding_low > 0; },
                   [](const Conv& c) { return Axis(c, 1).padding_low > 0; },
                   " low_padding_width>=1"},
        SizeFaults{"strides-mixed-up",
                   [](const Conv& c) { return Axis(c, 0).stride != Axis(c, 1).stride; },
                   [](const Conv& c) { return Axis(c, 0).stride == 2; },
                   " stride_aspect=wide|tall"},
        SizeFaults{
            "fewer-channels", [](const Conv& c) { return c.input_features > c.output_features; },
            [](const Conv& c) { return c.input_features % 4 == 3; }, " channel_change=fewer"},
        SizeFaults{"a-channel-for-each-image",
                   [](const Conv& c) { return c.input_features == c.batch; },
                   [](const Conv& c) { return c.output_features == 2; },
                   " not_on_all=batch|input_features\n"}));

}  // namespace
}  // namespace convcheck

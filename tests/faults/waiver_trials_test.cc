// The quick part of `zoo_benchmark waivers`.
#include "tests/faults/waiver_trials.h"

#include "tests/support/testing.h"

namespace convcheck::zoo {
namespace {

struct Pair {
  const char* first;
  const char* second;
  const char* term;  // That the first one's waiver must have.
};
void PrintTo(const Pair& pair, std::ostream* out) { *out << pair.first; }

class LikeFaults : public ::testing::TestWithParam<Pair> {};

TEST_P(LikeFaults, TheWaiverOfOneCoversItAndDoesNotHideTheOther) {
  const auto [first, second, term] = GetParam();
  WaiverTrials trials(1500, {first, second});
  EXPECT_THAT(trials.PrintedWaivers(first), HasSubstr(term));
  EXPECT_EQ(trials.NewFindings(first, "", /*seed=*/2).size(), 0);
  EXPECT_TRUE(trials.Cover(first, /*seed=*/2));
  EXPECT_TRUE(trials.Reveals(first, second, /*seed=*/2));
  EXPECT_EQ(trials.Hide(first, second, /*seed=*/2), false);
}
INSTANTIATE_TEST_SUITE_P(
    Zoo, LikeFaults,
    ::testing::Values(Pair{"stride-3", "stride-2-with-groups", " stride=3"},
                      Pair{"large-f32", "large-bf16", " type=f32"},
                      Pair{"wide", "not-so-wide", " input_size>=17"},
                      Pair{"low-padding", "high-padding", " padded_sides=low|both"},
                      Pair{"batch-3", "batch-4", " batch=3"},
                      Pair{"wrong-on-nan", "wrong-on-inf", " nan"},
                      Pair{"fp8-result-truncated", "fp8-saturates-before-scale",
                           "message = precision"}));

TEST(Waivers, OneForRoundingAnIntegerDoesNotHideAGrossError) {
  const std::string first = "fixed-point-shift-truncates";
  const std::string second = "fixed-point-shift-of-first-channel";
  WaiverTrials trials(300, {first, second});
  EXPECT_THAT(trials.PrintedWaivers(first),
              AllOf(HasSubstr("message = precision"), Not(HasSubstr("message = values"))));
  EXPECT_EQ(trials.Hide(first, second, /*seed=*/2), false);
}

}  // namespace
}  // namespace convcheck::zoo

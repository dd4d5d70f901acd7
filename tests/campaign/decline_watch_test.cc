#include "campaign/decline_watch.h"

#include "tests/support/testing.h"

namespace convcheck {
namespace {

// Gives the same results whatever the case.
class Answering : public CaseRunner {
 public:
  explicit Answering(std::vector<CheckResult> results) : results_(std::move(results)) {}

  absl::StatusOr<CaseResults> Check(const Case&, const CheckRequest& request) override {
    std::vector<CheckResult> named = results_;
    std::erase_if(named, [&](const CheckResult& r) { return r.variant != request.variant; });
    return CaseResults{named};
  }

 private:
  std::vector<CheckResult> results_;
};

// What the watch says after one case with the results `first` and many with `later`, if the first
// case then gives `again`.
std::string Verdict(const std::vector<CheckResult>& first, const std::vector<CheckResult>& later,
                    const std::vector<CheckResult>& again) {
  DeclineWatch watch;
  watch.Note({}, {first});
  for (int i = 0; i < 100; ++i) watch.Note({}, {later});
  Answering runner(again);
  return ValueOrDie(watch.Verify(runner, std::vector<BackendTally>(1)));
}

TEST(DeclineWatch, AVariantMayBeRareButMayNotVanish) {
  const std::vector<CheckResult> both = {{.variant = "direct"}, {.variant = "fast"}};
  EXPECT_EQ(Verdict(both, {both[0]}, both), "");
  EXPECT_THAT(Verdict(both, {both[0]}, {both[0]}), HasSubstr("(fast) now declines"));
}

TEST(DeclineWatch, ARefusalThatTheSuiteMadeAnErrorWasNeverTaken) {
  const std::vector<CheckResult> refused = {
      {.outcome = Outcome::kError, .refusal = Refusal::kDeclined}};
  EXPECT_EQ(Verdict(refused, {{.outcome = Outcome::kUnsupported}}, refused), "");
  EXPECT_THAT(Verdict({{}}, refused, refused), HasSubstr("now declines"));
}

}  // namespace
}  // namespace convcheck

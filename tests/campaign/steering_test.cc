#include "campaign/random_source.h"
#include "tests/support/in_process.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

// Has a second variant for three-dimensional f16 cases, of which one case in about 40 is.
class OneRareVariant : public CaseRunner {
 public:
  static bool IsRare(const Case& c) {
    return c.conv()->spatial_rank() == 3 && c.conv()->input.type == ElementType::kF16;
  }

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override {
    EXPECT_TRUE(request.list_only);
    CaseResults results = {{{.variant = "common", .outcome = Outcome::kPlanned}}};
    if (IsRare(test_case)) results[0].push_back({.variant = "rare", .outcome = Outcome::kPlanned});
    return results;
  }
};

TEST(Steering, ARareVariantGetsManyMoreCasesAndFeatures) {
  const CampaignPlan plan = {.seed = 1};
  std::array<int, 2> cases = {};
  std::array<Features, 2> features;
  for (const bool steers : {false, true}) {
    RandomSource source(plan);
    OneRareVariant runner;
    ASSERT_TRUE(source.Aim(plan, {OpenZoo({})->info()}, steers).ok());
    for (int64_t index = 3000; index < 4000; ++index) {
      ASSERT_TRUE(source.Prepare(index, runner, INFINITY).ok());
      const Case made = source.Make(index).test_case;
      if (!OneRareVariant::IsRare(made)) continue;
      ++cases[steers ? 1 : 0];
      features[steers ? 1 : 0] |= FeaturesOf(made);
    }
  }
  EXPECT_GT(cases[1], 10 * cases[0]);
  EXPECT_GT(features[1].count(), features[0].count() + 5);
}

}  // namespace
}  // namespace convcheck

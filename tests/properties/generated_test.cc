// Properties of generated cases, through RapidCheck with a fixed seed.
#include <set>

#include "cases/reproducer.h"
#include "generators/arbitrary_case.h"
#include "generators/coverage.h"
#include "generators/shrinker.h"
#include "hlo/builder.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"
#include "properties/check.h"
#include "rapidcheck/Assertions.h"
#include "rapidcheck/Check.h"
#include "rewrites/group_converter.h"
#include "rewrites/lowering.h"
#include "tests/support/counterexample.h"
#include "tests/support/in_process.h"
#include "tests/support/ir_properties.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

bool NothingFails(Backend& backend, const Case& test_case) {
  return std::ranges::none_of(Checker(test_case).Check(backend),
                              [](const CheckResult& r) { return IsFailure(r.outcome); });
}

TEST(Generated, PrintThenParseKeepsEveryAttribute) {
  EXPECT_EQ(Counterexample(ArbitraryCase(), 1000,
                           [](const Case& c) {
                             return KeepsEveryAttribute(c.module(), [](const Module& m) {
                               return ValueOrDie(ParseModule(ToString(m)));
                             });
                           }),
            "");
}

TEST(Generated, SerializeThenLoadKeepsEveryAttributeAndTheData) {
  EXPECT_EQ(
      Counterexample(
          ArbitraryCase(), 1000,
          [](const Case& c) {
            const auto transit = [&](const Module& m) {
              return ValueOrDie(ParseReproducer(FormatReproducer({m, c.data, c.conditions}), "f"))
                  .test_case;
            };
            return KeepsEveryAttribute(c.module(),
                                       [&](const Module& m) { return transit(m).module(); }) &&
                   transit(c.module()) == c;
          }),
      "");
}

TEST(Generated, CloningKeepsEveryAttribute) {
  EXPECT_EQ(
      Counterexample(ArbitraryCase(), 1000,
                     [](const Case& c) {
                       const auto through_builder = [](const Module& m) {
                         return Module{m.name, m.called,
                                       Rebuild(m.entry, [](Builder&, Id, const std::vector<Id>&) {
                                         return std::optional<Id>();
                                       })};
                       };
                       return KeepsEveryAttribute(c.module(), [](const Module& m) { return m; }) &&
                              KeepsEveryAttribute(c.module(), through_builder);
                     }),
      "");
}

TEST(Generated, AnyChangeBreaksEquality) {
  EXPECT_EQ(Counterexample(ArbitraryCase(), 300,
                           [](const Case& c) {
                             return EqualityNoticesEveryChange(c.module(), std::equal_to());
                           }),
            "");
}

TEST(Generated, IndivisibleOutputFeaturesAreRefused) {
  EXPECT_EQ(Counterexample(ArbitraryCase(), 500,
                           [](const Case& c) {
                             return RejectsIndivisibleFeatures(
                                 c.module(), [](const Module& m) { return Verify(m).ok(); });
                           }),
            "");
}

TEST(Generated, PassesKeepPrecisionAndReportChanges) {
  EXPECT_EQ(
      Counterexample(ArbitraryCase(), 500,
                     [](const Case& c) {
                       const auto lower = [](Module& m) {
                         m = Lower(m, CudnnCapabilities()).value_or(Lowered{m}).module;
                       };
                       const auto convert = [](Module& m) {
                         return ValueOrDie(ConvertGroups(m, {.filter_expansion = false})).changed;
                       };
                       return KeepsPrecision(c.module(), lower) &&
                              ReportsChangeTruly(c.module(), convert) &&
                              std::ranges::all_of(kStrategyNames.Values(), [&](Strategy s) {
                                return KeepsPrecision(c.module(), [s](Module& m) {
                                  ValueOrDie(ConvertAllGroups(m, s));
                                });
                              });
                     }),
      "");
}

class Differential : public ::testing::TestWithParam<const char*> {};

TEST_P(Differential, AgreesWithTheOracle) {
  const std::unique_ptr<Backend> backend = OpenOrDie(GetParam());
  EXPECT_EQ(Counterexample(ArbitraryCase(), 1500,
                           [&](const Case& c) { return NothingFails(*backend, c); }),
            "");
}
INSTANTIATE_TEST_SUITE_P(Generated, Differential,
                         ::testing::Values("naive", "group-converter", "lowering",
                                           "group-converter:F5+lowering:cudnn"));

TEST(Generated, RapidCheckShrinksACounterexampleWithTheSameShrinker) {
  const std::unique_ptr<Backend> faulty = OpenZoo({{"faults", "every-group-reads-first"}});
  EXPECT_THAT(
      Counterexample(ArbitraryCase(), 500, [&](const Case& c) { return NothingFails(*faulty, c); }),
      HasSubstr("input = f32[1,2] parameter(0)"));
}

TEST(Generated, CasesAreValidWithinTheirProfile) {
  for (const Profile profile :
       {Profile(), Profile{.max_elements = 64, .max_work = 256, .max_long_elements = 0},
        Profile{.max_elements = 1, .max_work = 4, .max_long_elements = 2000}}) {
    for (int index = 0; index < 4000; ++index) {
      const Case c = GenerateCase(3, index, profile);
      ASSERT_TRUE(Verify(c.module()).ok() && VerifyRunnable(c.program).ok()) << FormatReproducer(c);
      ASSERT_LE(std::max(c.module().entry.result_shape().size(), c.module().entry[1].shape.size()),
                std::max(profile.max_elements, profile.max_long_elements));
    }
  }
}

TEST(Generated, ACaseDependsOnlyOnSeedAndIndex) {
  const Case first = GenerateCase(5, 77);
  EXPECT_NE(GenerateCase(5, 78), first);
  EXPECT_NE(GenerateCase(6, 77), first);
  EXPECT_EQ(GenerateCase(5, 77), first);
}

TEST(Generated, EveryPossiblePairOfFeaturesOccurs) {
  Coverage coverage;
  for (int index = 0; index < 60000; ++index) coverage.Add(FeaturesOf(GenerateCase(1, index)));
  for (const auto& [a, b] : coverage.Holes()) {
    ADD_FAILURE() << "never generated: " << FeatureName(a) << " + " << FeatureName(b);
  }
  for (Feature a = 0; a < FeatureCount(); ++a) {
    for (Feature b = 0; b < FeatureCount(); ++b) {
      EXPECT_TRUE(CanCoincide(a, b) || coverage.Count(a, b) == 0)
          << FeatureName(a) << " + " << FeatureName(b);
    }
  }
}

TEST(Shrinker, EveryChainOfShrinksIsValidAndEnds) {
  for (int index = 0; index < 120; ++index) {
    Case c = GenerateCase(9, index, {256, 1024});
    if (Module module = c.module(); index % 3 == 0) {
      ValueOrDie(ConvertAllGroups(module));  // No longer one convolution.
      c.program = module;
    }
    std::set<std::string> seen;
    for (size_t step = 0;; ++step) {
      const std::string text = FormatReproducer(c);
      ASSERT_TRUE(seen.insert(text).second && step < 1000) << text;
      ASSERT_EQ(ErrorOf(ParseReproducer(text, "f")), "") << text;
      const std::vector<Shrink> shrinks = Shrinks(c, /*real_data=*/index % 2 == 0);
      std::optional<Case> next;
      for (size_t i = 0; i < shrinks.size() && !next; ++i) {
        next = shrinks[(i + 31 * step + index) % shrinks.size()].make();
      }
      if (!next) break;
      c = *std::move(next);
    }
  }
}

}  // namespace
}  // namespace convcheck

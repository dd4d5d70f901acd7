#include "properties/variant_queue.h"

#include <map>

#include "tests/support/testing.h"

namespace convcheck {
namespace {

using Listing = absl::StatusOr<std::vector<Variant>>;

Variant Deferred(const std::string& name, const Listing& listing) {
  return {.name = name, .plan = [listing] { return listing; }};
}
Variant Plans(const std::string& name) { return Deferred(name, std::vector<Variant>{{name}}); }

// The names in order, each with the error of its planning.
std::vector<std::string> Drain(std::vector<Variant> listed, const CheckOptions& options = {}) {
  std::vector<std::string> names;
  VariantQueue queue(std::move(listed), options);
  while (const std::optional<Variant> next = queue.Next()) {
    names.push_back(next->run ? next->name + ": " + ErrorOf(next->run({})) : next->name);
  }
  return names;
}

TEST(VariantQueue, AFailureToPlanBelongsToOneVariant) {
  EXPECT_THAT(Drain({Plans("a"), Deferred("b", absl::InternalError("no code")),
                     Deferred("c", Unsupported("not mine")), Plans("d")}),
              ElementsAre("a", "b: no code", "d"));
}

TEST(VariantQueue, ANameMayStandForOthersAndEachIsPlannedOnce) {
  const std::vector<Variant> listed = {
      Plans("a"), Deferred("heuristics", std::vector{Plans("a"), Plans("b")}), Plans("c")};
  EXPECT_THAT(Drain(listed), ElementsAre("a", "b", "c"));
  EXPECT_THAT(Drain(listed, {.variant = "c"}), ElementsAre("c"));
  EXPECT_THAT(Drain(listed, {.skip = {"a"}}), ElementsAre("b", "c"));
}

TEST(VariantQueue, TheSupervisorLearnsWhichVariantIsBeingPlanned) {
  std::vector<std::string> told;
  Drain({Plans("a"), Plans("b")},
        {.on_backend = [&](const Variant* v) { told.push_back(v ? v->name : "-"); }});
  EXPECT_THAT(told, ElementsAre("a", "-", "b", "-"));
}

// A campaign on a clock of its own, in which every case takes a tenth of a second.
TEST(CompileBudget, CompilingKeepsToItsShareAndEveryEngineGetsCases) {
  double now = 0;
  double compiling = 0;
  std::map<std::string, int> compiled;
  const auto engine = [&](const std::string& name, double seconds) {
    const auto compile = [&, name, seconds]() -> Listing {
      now += seconds;
      compiling += seconds;
      ++compiled[name];
      return std::vector<Variant>{{name}};
    };
    return Variant{.name = name, .engine = name, .plan = compile, .compiles = true};
  };
  CompileBudget budget(0.25, [&] { return now; });
  for (int index = 0; index < 10'000; ++index) {
    now += 0.1;
    std::vector<Variant> listed = {engine("slow", 14), Plans("ready"), engine("quick", 0.5)};
    if (index % 1000 == 999) listed.push_back(engine("rare", 1));
    ASSERT_EQ(Drain(listed, {.budget = &budget}).at(0), "ready");
  }
  EXPECT_LE(compiling, 0.25 * now);
  EXPECT_GE(compiling, 0.15 * now);
  EXPECT_GE(compiled["slow"], 5);
  EXPECT_GT(compiled["quick"], 10 * compiled["slow"]);
  EXPECT_GE(compiled["rare"], 5);

  // A variant is not rationed while the backend has no other kind, or if it is asked for by name.
  CompileBudget spent(0);
  EXPECT_THAT(Drain({engine("slow", 14)}, {.budget = &spent}), ElementsAre("slow"));
  EXPECT_THAT(Drain({Plans("ready")}, {.budget = &spent}), ElementsAre("ready"));
  EXPECT_THAT(Drain({engine("slow", 14)}, {.budget = &spent}), IsEmpty());
  EXPECT_THAT(Drain({engine("slow", 14)}, {.variant = "slow", .budget = &spent}),
              ElementsAre("slow"));
}

}  // namespace
}  // namespace convcheck

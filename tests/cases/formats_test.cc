#include <limits>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/hash.h"
#include "cases/npy.h"
#include "cases/reproducer.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

// Reproducers store recipes, so these hashes must never change.
TEST(Recipe, ValuesAreFrozen) {
  using enum ElementType;
  const auto hashes = [](std::initializer_list<ElementType> types) {
    std::string text;
    for (const Pattern pattern : kPatternNames.Values()) {
      std::string bytes;
      for (const ElementType type : types)
        bytes += EncodeNpy(MakeTensor({pattern, 7, 5, 2}, type, {200}));
      absl::StrAppend(&text, absl::Hex(HashText(bytes) >> 40), " ");
    }
    return text;
  };
  EXPECT_EQ(hashes({kPred, kS8, kU8, kS32, kF16, kBF16, kF32, kF64}),
            "40c085 d783e1 322e1e 8be6e0 a70c93 5370fe 56726f f09aef 67c0a8 42f041 dba117 76aca2 "
            "3d02a8 306a80 e4b2fe ");
  EXPECT_EQ(hashes({kS4, kF8E4M3, kF8E5M2}),
            "50976 1645a6 78095e f3cb37 2db380 ad3e82 865566 64c03b 1bca26 f33b72 e359c2 ac912b "
            "bec30f cdb910 4592d3 ");
}

TEST(Recipe, ALoneValueStandsAtTheSeedModuloTheSize) {
  const auto values = [](Pattern pattern) {
    return MakeTensor({pattern, 207}, ElementType::kF16, {200}).ToDoubles();
  };
  std::vector<double> expected = values(Pattern::kScales);
  expected[7] = -std::numeric_limits<double>::infinity();
  EXPECT_EQ(values(Pattern::kOneMinusInfinity), expected);
}

TEST(Recipe, SmallIntegersAreTheSameByEveryMethod) {
  for (int64_t limit = 1; limit <= 17; ++limit) {
    for (const int64_t thinning : {1, 3}) {
      const auto values = [&](ElementType type, int64_t size) {
        return MakeTensor({Pattern::kIntegers, 7, limit, thinning}, type, {size}).ToDoubles();
      };
      std::vector<double> floats = values(ElementType::kF32, 70'001);
      EXPECT_TRUE(floats == values(ElementType::kF64, 70'001)) << limit;
      floats.resize(200);  // So few are made one by one.
      EXPECT_EQ(floats, values(ElementType::kF32, 200));
    }
  }
}

TEST(Recipe, AValueDependsOnItsIndexAndNotOnTheShape) {
  const Recipe recipe = {Pattern::kNormal, 3};
  EXPECT_EQ(MakeTensor(recipe, ElementType::kF32, {4, 5}).Get(13),
            MakeTensor(recipe, ElementType::kF32, {100}).Get(13));
}

TEST(Reproducer, KeepsAnyValuesAndAnyTextInShortAsciiLines) {
  std::string hostile =
      "  two  spaces \\ \n HloModule x \r\t" + std::string(200, 'y') + " \xff\xe2\x82\xac ";
  for (const ElementType type : kTypeNames.Values()) {
    Case test_case = {
        .program = ModuleOf(absl::StrCat("x = ", kTypeNames[type], "[300] parameter(0)")),
        .conditions = {true, true, true, 5}};
    test_case.data = {
        MakeTensor({type == ElementType::kF16 ? Pattern::kSpecial : Pattern::kSignificands, 1, 100},
                   type, {300})};
    const std::string text = FormatReproducer(test_case, {{"output", hostile}, {"empty", ""}});
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      EXPECT_TRUE(line.size() <= 72 && std::ranges::all_of(line, absl::ascii_isprint) &&
                  !absl::EndsWith(line, " "))
          << line;
    }
    const Reproducer read = ValueOrDie(ParseReproducer(text, "f"));
    EXPECT_EQ(read.test_case, test_case);
    EXPECT_EQ(read.notes, (Notes{{"output", hostile}, {"empty", ""}}));
  }
}

TEST(Reproducer, DamageIsNamed) {
  const std::string good =
      "// convcheck reproducer 1\n// input 0: values 1 2\n" + ModuleText("x = s8[2] parameter(0)");
  const auto refusal = [&](const char* from, const char* to) {
    return ErrorOf(ParseReproducer(absl::StrReplaceAll(good, {{from, to}}), "f"));
  };
  EXPECT_EQ(refusal("values", "values"), "");
  EXPECT_THAT(refusal("reproducer 1", "reproducer 2"),
              HasSubstr("format version 2, and this convcheck reads up to 1"));
  EXPECT_EQ(refusal("1 2\n", "1\n"), "f:2:4: input 0: s8[2] needs 2 values, not 1");
  EXPECT_THAT(refusal("1 2\n", "1 300\n"), HasSubstr("'300' is not a value of type s8"));
  EXPECT_THAT(refusal("values 1 2", "integers seed=x"), HasSubstr("a recipe has the form"));
  EXPECT_THAT(refusal("// input 0: values 1 2\n", ""), HasSubstr("lack 'input 0'"));
  EXPECT_THAT(refusal("// convcheck reproducer 1\n", ""), HasSubstr("is missing above"));
  EXPECT_THAT(refusal("s8[2]", "s8[100000,100000]"), HasSubstr("above the limit"));
}

}  // namespace
}  // namespace convcheck

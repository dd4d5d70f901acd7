// The fast reference against the plain loop, on every instruction set that this machine has.
#include <set>

#include "absl/strings/str_format.h"
#include "cases/reproducer.h"
#include "conv/conv.h"
#include "generators/case_generator.h"
#include "generators/draw.h"
#include "hlo/verifier.h"
#include "oracle/evaluator.h"
#include "oracle/fast/evaluate.h"
#include "oracle/fast/tiling.h"
#include "oracle/verdict.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

using enum ElementType;
using fast::Method;

// CONVCHECK_TEST_EFFORT=100 runs a hundred times the cases.
int Trials(int usual) {
  const char* effort = std::getenv("CONVCHECK_TEST_EFFORT");
  int factor = 1;
  CONVCHECK_CHECK(effort == nullptr || (absl::SimpleAtoi(effort, &factor) && factor > 0));
  return usual * factor;
}

// Only an exact sum's quantum has any effect.
bool Same(const Bounds& a, const Bounds& b) {
  return a.values.low == b.values.low && a.values.high == b.values.high &&
         a.values.nan == b.values.nan && a.weak == b.weak && a.exact == b.exact &&
         a.magnitude == b.magnitude && a.mean_product == b.mean_product &&
         a.products == b.products && (!a.exact || a.quantum == b.quantum);
}

std::string Shown(const Bounds& b) {
  return absl::StrFormat("[%a, %a] nan=%d weak=%d exact=%d magnitude=%a products=%d quantum=%d",
                         b.values.low, b.values.high, b.values.nan, b.weak, b.exact, b.magnitude,
                         b.products, b.quantum);
}

std::string Difference(absl::Span<const Bounds> plain, absl::Span<const Bounds> tiled) {
  if (plain.size() != tiled.size()) return "the sizes differ";
  const auto [a, b] = std::mismatch(plain.begin(), plain.end(), tiled.begin(), Same);
  if (a == plain.end()) return "";
  return absl::StrCat("element ", a - plain.begin(), ": ", Shown(*a), " but ", Shown(*b));
}

// A NaN's payload is open.
bool SameValues(const Tensor& a, const Tensor& b) {
  return a == b || std::ranges::equal(a.ToDoubles(), b.ToDoubles(), [](double x, double y) {
           return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
         });
}

Contract DrawContract(Draw& draw) {
  const auto format = [&](int chance) {
    return draw.Percent(chance)
               ? std::optional(draw.OneOf({kTF32Format, kF16Format, kBF16Format, kF32Format}))
               : std::nullopt;
  };
  return {.operand_format = format(50),
          .accumulator_format = draw.Percent(10) ? kF64Format : format(25),
          .truncating_sums = draw.Percent(20),
          .keeps_subnormals = draw.Percent(30),
          .may_spread_nan = draw.Percent(10),
          .divides_by_scales = draw.Percent(10),
          .transform_gain = draw.Percent(5) ? 7.0 : 0.0,
          .integers_through_f32 = draw.Percent(20),
          .exact_on_even_kernel_only = draw.Percent(5)};
}

// Empty if tiles give the plain loop's intervals under three contracts, and its values.
std::string Disagreement(const Case& test_case, Draw& draw) {
  const std::vector<Tensor> inputs = MakeInputs(test_case);
  const std::vector<Contract> contracts =
      draw.Shuffled(std::vector<Contract>{{}, DrawContract(draw), DrawContract(draw)});
  Reference plain(test_case.module(), inputs, {.method = Method::kPlainLoop});
  const Tensor values = Evaluate(test_case.module(), inputs);
  for (const fast::InstructionSet set : fast::AvailableInstructionSets()) {
    const auto report = [&](const std::string& what) {
      return absl::StrCat(fast::kInstructionSetNames[set], ": ", what, "\n",
                          FormatReproducer(test_case));
    };
    const fast::Options options = {Method::kTiles, set};
    Reference tiled(test_case.module(), inputs, options);
    for (const Contract& contract : contracts) {
      const std::string difference =
          Difference(plain.Under(contract).elements, tiled.Under(contract).elements) +
          Difference(plain.Under(contract).alternatives, tiled.Under(contract).alternatives);
      if (!difference.empty()) return report(difference + " under " + DescribeWeaknesses(contract));
    }
    if (!SameValues(values, fast::EvaluateQuickly(test_case.module(), inputs, options))) {
      return report("the values differ");
    }
  }
  return "";
}

// Unlike the generators' data, this pairs any pattern with any other.
Recipe DrawRecipe(Draw& draw) {
  Recipe recipe = {
      .pattern = static_cast<Pattern>(draw.Between(0, static_cast<int>(Pattern::kSpecial))),
      .seed = draw.Bits() >> 32,
      .limit = draw.Size({1, 2, 3, 3, 12, 16, 70, 140, 600, 1022}),
      .thinning = draw.Size({1, 1, 1, 2, 30})};
  if (draw.Percent(20)) recipe.pattern = Pattern::kIntegers;
  if (recipe.pattern == Pattern::kIntegers && draw.Percent(20)) recipe.limit = 1 << 30;
  return recipe;
}

// The conv's convolution, or the cuDNN call for one of its gradients.
Module ModuleFor(const Conv& conv, Pass pass) {
  Module module = BuildModule(conv);
  if (pass == Pass::kForward) return module;
  const Instruction& forward = module.entry[module.entry.root];
  const ConvView view = *ViewConvolution(module.entry, forward);
  const bool input = pass == Pass::kBackwardInput;
  Builder b;
  const Id first = b.Parameter(ArrayShape(conv.input.type, (input ? view.y : view.x)->dims), "a");
  const Id second = b.Parameter(ArrayShape(conv.kernel.type, (input ? view.w : view.y)->dims), "b");
  const Shape result = ArrayShape(conv.output.type, (input ? view.x : view.w)->dims);
  const Id call = b.Add({.opcode = Opcode::kCustomCall,
                         .shape = TupleShape({result, ArrayShape(kU8, {0})}),
                         .operands = {first, second},
                         .conv = forward.conv,
                         .target = kPassTargets[pass]});
  const Id root = b.GetTupleElement(call, 0);
  return {.name = "gradient", .entry = std::move(b).Finish("main", root)};
}

// Some sizes lie beyond a tile, a slice of its depth or a vector, and most just around them.
Conv DrawSpec(Draw& draw) {
  Conv conv;
  std::tie(conv.input.type, conv.output.type) =
      draw.OneOf<std::pair<ElementType, ElementType>>({{kF32, kF32},
                                                       {kF32, kF32},
                                                       {kF32, kF64},
                                                       {kF32, kBF16},
                                                       {kF64, kF64},
                                                       {kF64, kF32},
                                                       {kF16, kF16},
                                                       {kF16, kF32},
                                                       {kBF16, kBF16},
                                                       {kS8, kS32},
                                                       {kS8, kF32},
                                                       {kU8, kU8},
                                                       {kS32, kS32}});
  conv.kernel.type = conv.input.type;
  conv.batch = draw.Size({1, 1, 2, 3, 13, 300, 500});
  conv.input_features = draw.Size({1, 1, 2, 3, 17, 130, 530});
  conv.output_features = draw.Size({1, 1, 2, 4, 5, 16, 33, 270});
  (draw.Percent(70) ? conv.feature_group_count : conv.batch_group_count) =
      draw.Size({1, 1, 1, 2, 3, 35, 70});
  const int64_t rank = draw.Size({0, 1, 1, 2, 2, 2, 3});
  for (int64_t d = 0; d < rank; ++d) {
    conv.input_sizes.push_back(draw.Size({1, 2, 3, 5, 8, 25, 600}));
    conv.window.push_back({.size = draw.Size({1, 2, 3, 3, 7, 20}),
                           .stride = draw.Size({1, 1, 1, 2, 3, 4, 6}),
                           .padding_low = draw.Size({0, 0, 1, 2, 9, -1, -3}),
                           .padding_high = draw.Size({0, 0, 1, 3, 19, -2}),
                           .lhs_dilation = draw.Size({1, 1, 1, 1, 2, 3, 4, 6}),
                           .rhs_dilation = draw.Size({1, 1, 1, 2, 3, 4}),
                           .reversal = draw.Percent(25)});
  }
  conv.labels = {draw.Shuffled(Iota(rank + 2)), draw.Shuffled(Iota(rank + 2)),
                 draw.Shuffled(Iota(rank + 2))};
  if (draw.Percent(40)) {
    conv.labels = draw.Percent(50) ? ChannelsFirstLabels(rank) : ChannelsLastLabels(rank);
  }
  return conv;
}

Case DrawCase(Draw& draw) {
  while (true) {
    const Conv conv = DrawSpec(draw);
    if (!IsValid(conv)) continue;
    const int64_t results = Product(conv.OutputDims());
    const int64_t kernel = Product(conv.KernelDims());
    if (results == 0 || std::max({results, kernel, Product(conv.InputDims())}) > 10000 ||
        results * kernel / conv.KernelDims()[kKernelOutput] > 200000) {
      continue;
    }
    const Module module = ModuleFor(
        conv,
        draw.OneOf({Pass::kForward, Pass::kForward, Pass::kBackwardInput, Pass::kBackwardFilter}));
    if (Verify(module).ok()) return {module, {DrawRecipe(draw), DrawRecipe(draw)}};
  }
}

TEST(FastReference, AgreesOnGeneratedCases) {
  Draw draw(rc::Random({4, 0, 0, 0}));
  for (int i = 0; i < Trials(300); ++i) {
    ASSERT_EQ(Disagreement(GenerateCase(/*seed=*/4, i), draw), "") << i;
  }
}

TEST(FastReference, AgreesOnEveryPassAndAnyDataAcrossTiles) {
  Draw draw(rc::Random({5, 0, 0, 0}));
  for (int i = 0; i < Trials(400); ++i) ASSERT_EQ(Disagreement(DrawCase(draw), draw), "") << i;
}

TEST(FastReference, AgreesWhenThreadsShareOneCase) {
  const Module module = ModuleOf(
      "x = s8[4,70,70,2] parameter(0) w = s8[24,3,3,2] parameter(1) y = s8[4,68,68,24] "
      "convolution(x, w), dim_labels=b01f_o01i->b01f, window={size=3x3} r = negate(y)");
  const std::vector<Tensor> inputs = MakeInputs({module, {Recipe{.limit = 9}, Recipe{.limit = 9}}});
  Reference plain(module, inputs, {.method = Method::kPlainLoop, .threads = 1});
  Reference threaded(module, inputs, {.threads = 3});
  EXPECT_EQ(Difference(plain.Under({}).elements, threaded.Under({}).elements), "");
  EXPECT_THAT(threaded.Under({}).alternatives, Not(IsEmpty()));
  EXPECT_EQ(Difference(plain.Under({}).alternatives, threaded.Under({}).alternatives), "");
}

TEST(FastReference, TilesCoverEachElementOnceHoweverManyThreadsShareThem) {
  Draw draw(rc::Random({7, 0, 0, 0}));
  fast::Tile tile;
  for (int i = 0; i < 100; ++i) {
    const Computation entry = DrawCase(draw).module().entry;
    const ConvView view = *ViewConvolution(entry, entry[2]);
    const fast::Tiling tiling(view, entry[2].conv, /*threads=*/draw.Size({2, 7, 1000}));
    std::vector<int> visits(view.result().size());
    for (int64_t index = 0; index < tiling.tiles(); ++index) {
      tiling.Describe(index, tile);
      for (const fast::Offset row : tile.row_result) {
        for (const fast::Offset column : tile.column_result) ++visits.at(row + column);
      }
    }
    ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits)) << i;
  }
}

TEST(FastReference, AgreesWhereOnlyPartsOfAnOffsetOverflow) {
  Draw draw(rc::Random({8, 0, 0, 0}));
  const Module module = ModuleOf(
      "x = f32[1,2,600] parameter(0) w = f32[5,2,600] parameter(1) y = convolution(x, w), "
      "dim_labels=b0f_o0i->b0f, window={size=2 stride=36028797018963968 "
      "pad=72057594037927936_72057594037927936}");
  EXPECT_EQ(Disagreement({module, {Recipe{.seed = 1}, Recipe{.seed = 2}}}, draw), "");
}

TEST(FastReference, AgreesWhenAnOperandIsComputed) {
  const Module module = ModuleOf(
      "x = f32[9,40] parameter(0) w = f32[7,40] parameter(1) v = bf16[3,7] parameter(2) "
      "y = convolution(bf16[9,40] convert(x), bf16[7,40] convert(w)), dim_labels=bf_oi->bf "
      "r = convolution(y, v), dim_labels=bf_oi->bf");
  Draw draw(rc::Random({9, 0, 0, 0}));
  for (int i = 0; i < 100; ++i) {
    ASSERT_EQ(Disagreement({module, {DrawRecipe(draw), DrawRecipe(draw), DrawRecipe(draw)}}, draw),
              "");
  }
}

// Deep sums are kept for the next contract, which may ask more of them.
TEST(FastReference, AgreesWhenSumsAreReused) {
  const Module module = ModuleOf(
      "x = f32[3,1100] parameter(0) w = f32[4,1100] parameter(1) y = convolution(x, w), "
      "dim_labels=bf_oi->bf");
  Draw draw(rc::Random({10, 0, 0, 0}));
  for (int i = 0; i < Trials(150); ++i) {
    ASSERT_EQ(Disagreement({module, {DrawRecipe(draw), DrawRecipe(draw)}}, draw), "");
  }
}

TEST(JudgeStreaming, GivesTheVerdictOfTheStoredBounds) {
  Draw draw(rc::Random({11, 0, 0, 0}));
  std::set<std::array<bool, 3>> kinds;
  for (int i = 0; i < Trials(500); ++i) {
    const Case test_case = GenerateCase(/*seed=*/11, i);
    const std::vector<Tensor> inputs = MakeInputs(test_case);
    const Contract contract = DrawContract(draw);
    Reference reference(test_case.module(), inputs);
    const Expected& expected = reference.Under(contract);
    Tensor result = Evaluate(test_case.module(), inputs);
    for (int64_t n = result.size() > 0 ? draw.Size({0, 1, 1, 5}) : 0; n > 0; --n) {
      const int64_t at = draw.Between(0, result.size() - 1);
      const double other =
          (expected.alternatives.empty() ? expected.elements : expected.alternatives)[at]
              .values.high;
      result.Set(at, draw.OneOf<double>({other, other * 1.0001, other + 1, NAN}));
    }
    const Verdict stored = Judge(expected, result);
    const Verdict streamed = JudgeStreaming(reference, contract, result);
    ASSERT_EQ(std::tie(stored.elements, stored.weak, stored.wrong, stored.rounding_sized),
              std::tie(streamed.elements, streamed.weak, streamed.wrong, streamed.rounding_sized))
        << i;
    kinds.insert({stored.wrong.empty(), stored.rounding_sized, expected.alternatives.empty()});
  }
  EXPECT_GE(kinds.size(), 5);
}

TEST(FastReference, FindsALoneFineTermAtTheEndOfALongSum) {
  const Module module = ModuleOf(
      "x = f32[1,900] parameter(0) w = f32[2,900] parameter(1) y = convolution(x, w), "
      "dim_labels=bf_oi->bf");
  std::vector<std::vector<double>> values = {std::vector(900, 4.0), std::vector(1800, 2.0)};
  values[1].back() = 0x1p-20;
  const std::vector<Tensor> inputs = InputsOf(module, values);
  Reference reference(module, inputs, {.method = Method::kTiles});
  EXPECT_EQ(reference.Under({}).Describe(0), "exactly 7200");
  EXPECT_FALSE(reference.Under({}).elements[1].exact);
}

}  // namespace
}  // namespace convcheck

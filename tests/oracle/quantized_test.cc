// Values worked out by hand from the definitions of ONNX, LiteRT and the FP8 formats.
#include "cases/program.h"
#include "oracle/evaluator.h"
#include "oracle/reference.h"
#include "oracle/verdict.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

using enum ElementType;
using enum PostOpKind;

// A 1-d layer of one channel.
Conv Layer(const Types& types, int64_t size, const WindowDimension& window) {
  Conv conv = {.input_sizes = {size}};
  conv.set_types(types);
  conv.window = {window};
  conv.labels = ChannelsFirstLabels(1);
  return conv;
}

std::string Allowed(const Conv& conv, const std::vector<std::vector<double>>& values,
                    const Contract& contract = {}) {
  const Program program = conv;
  std::vector<Tensor> inputs;
  for (const Role role : conv.Roles())
    inputs.emplace_back(conv.ShapeOf(role).type, conv.ShapeOf(role).dims, values[inputs.size()]);
  Reference reference(program.module(), inputs);
  const Expected& expected = reference.Under(contract);
  const Tensor evaluated = Evaluate(program.module(), inputs);
  std::string text;
  for (int64_t i = 0; i < evaluated.size(); ++i) {
    EXPECT_TRUE(expected.Accepts(i, evaluated.Get(i)));
    absl::StrAppend(&text, i == 0 ? "" : "; ", expected.Describe(i));
  }
  return text;
}

TEST(Quantized, PaddingHoldsTheZeroPoint) {
  Conv conv = Layer({kU8, kS8, kS32}, 1, {.size = 2, .padding_low = 1, .padding_high = 1});
  conv.quantization = {.input_zero_point = 128, .kernel_zero_point = 1};
  EXPECT_EQ(Allowed(conv, {{130}, {4, 6}}), "exactly 10; exactly 6");
}

TEST(Quantized, OnlyANeighbourOfARoundedFractionCountsAsLostPrecision) {
  const auto is_rounding = [](const PostOps& ops, double result) {
    Conv conv = Layer({kS8, kS8, kS32}, 1, {.size = 1});
    conv.post_ops = ops;
    const Program program = conv;
    const std::vector<Tensor> inputs = InputsOf(program.module(), {{3}, {7}});
    Reference reference(program.module(), inputs);
    return IsRoundingSized(reference.Under({}).elements[0], conv.ResultType(), result);
  };
  PostOp to_s8 = RoundTo(kS8);
  to_s8.constant = 100;
  EXPECT_TRUE(is_rounding({{kScale, 0.25}, to_s8}, 106));  // 105.25
  EXPECT_FALSE(is_rounding({{kScale, 0.25}, to_s8}, 107));
  EXPECT_FALSE(is_rounding({to_s8}, 122));  // Exactly 121.
  EXPECT_FALSE(is_rounding({}, 22));
  EXPECT_FALSE(is_rounding({{kScale, 2.5}, to_s8}, 126));  // 152.5 saturates.
}

TEST(Quantized, TheZeroPointIsAddedAfterRoundingAndBeforeSaturating) {
  Conv conv = Layer({kS8, kS8, kS32}, 3, {});
  conv.post_ops = {
      {kIntegerBias}, {kScale, 0.5}, {.kind = kQuantize, .constant = 101, .type = kS8}};
  const std::vector<std::vector<double>> values = {{4, 100, -128}, {1}, {1}};
  EXPECT_EQ(Allowed(conv, values), "exactly 103; exactly 127; exactly 37");
  EXPECT_EQ(Allowed(conv, values, {.rounding = IntegerRounding::kNearestAnyTie}),
            "in [103, 104]; exactly 127; in [37, 38]");
}

TEST(Quantized, AnIntegerBiasThatOverflowsTheSumDecidesNothing) {
  Conv conv = Layer({kS8, kS8, kS32}, 2, {});
  conv.post_ops = {{kIntegerBias}};
  EXPECT_EQ(Allowed(conv, {{-1, 1}, {1}, {INT32_MAX}}),
            "exactly 2147483646; in [-2147483648, 2147483647]");
}

TEST(Quantized, ASumAndItsBiasMayPassS32AsFloats) {
  Conv conv = Layer({kS8, kS8, kS32}, 1, {});
  conv.post_ops = {{kIntegerBias}, {kScale, 0.5}};
  const Program program = conv;
  std::vector<Tensor> inputs;
  for (const double value : {64.0, 64.0, double{INT32_MAX}}) {
    const Shape shape = conv.ShapeOf(conv.Roles()[inputs.size()]);
    inputs.emplace_back(shape.type, shape.dims, std::vector{value});
  }
  EXPECT_TRUE(Reference(program.module(), inputs).Under({}).Accepts(0, 0x1p30 + 2048));
}

// 3/8 is 3/4 and a shift by one. 1 gives 0.75, rounded to 1, and then 0.5, rounded to 1.
TEST(Quantized, AFixedPointMultiplierMayRoundTwiceButIsNoLooser) {
  Conv conv = Layer({kS8, kS8, kS32}, 2, {});
  conv.post_ops = {{kScale, 0.375}, RoundTo(kS8)};
  EXPECT_EQ(Allowed(conv, {{1, 3}, {1}}), "exactly 0; exactly 1");
  EXPECT_EQ(Allowed(conv, {{1, 3}, {1}}, {.rounding = IntegerRounding::kFixedPoint}),
            "in [0, 1]; exactly 1");
}

TEST(Quantized, SaturatingPairsAreJudgedByTheStoredValues) {
  Conv conv = Layer({kU8, kS8, kS32}, 2, {.size = 2});
  conv.quantization.input_zero_point = 250;
  const Contract pairs = {.saturating_pairs = true};
  EXPECT_EQ(Allowed(conv, {{252, 252}, {65, 65}}, pairs), "exactly 260");
  EXPECT_EQ(Allowed(conv, {{252, 252}, {79, 79}}, pairs), "in [-2147483648, 2147483647]");
}

TEST(Quantized, AScaleMayBeMovedToTheEndByDividingIfThatIsDeclared) {
  const Contract divides = {.divides_by_scales = true};
  Conv conv = Layer({kS8, kS8, kS32}, 1, {});
  int moved = 0;
  for (int eighths = 1; eighths < 200; ++eighths) {
    const float scale = static_cast<float>(eighths) / 8;
    conv.post_ops = {{kScale, scale}, {kBias}, Usual(kRelu6)};
    const Program program = conv;
    for (const float sum : {0.0F, 1.0F, 3.0F, 100.0F}) {
      for (const float bias : {0.0F, 0.75F, -2.0F}) {
        const std::vector<Tensor> inputs = {
            {kS8, {1, 1, 1}, {sum}}, {kS8, {1, 1, 1}, {1.0}}, {kF32, {1}, {bias}}};
        Reference reference(program.module(), inputs);
        const float got = std::clamp(sum + bias / scale, 0.0F, 6 / scale) * (1 / (1 / scale));
        EXPECT_TRUE(reference.Under(divides).Accepts(0, got)) << scale << " " << sum << " " << bias;
        EXPECT_FALSE(reference.Under(divides).Accepts(0, got + 0x1p-16));
        moved += reference.Under({}).Accepts(0, got) ? 0 : 1;
      }
    }
  }
  EXPECT_GT(moved, 100);
  conv.post_ops = {{kScale, 0.25}, Usual(kRelu6)};
  EXPECT_EQ(Allowed(conv, {{3}, {1}}, divides), "exactly 0.75");
  conv.post_ops = {{kScale, 0.875}, RoundTo(kU8)};
  EXPECT_EQ(Allowed(conv, {{100}, {100}}, divides), "exactly 255");
}

TEST(Quantized, AnIntegerBiasThatIsAddedAsAFloatNeedNotWrap) {
  Conv conv = Layer({kS8, kS8, kS32}, 2, {});
  conv.post_ops = {{kIntegerBias}, RoundTo(kU8)};
  const std::vector<std::vector<double>> values = {{-1, 1}, {2}, {INT32_MIN}};
  EXPECT_EQ(Allowed(conv, values), "in [0, 255]; exactly 0");  // By default it may saturate too.
  EXPECT_EQ(Allowed(conv, values, {.integers_through_f32 = true}), "in [0, 255]; exactly 0");
}

TEST(Float8, EveryBitPatternIsStoredAsItWasLoaded) {
  for (const ElementType type : {kF8E4M3, kF8E5M2}) {
    for (int bits = 0; bits < 256; ++bits) {
      const auto byte = static_cast<uint8_t>(bits);
      uint8_t stored = 0;
      StoreElement(type, LoadElement(type, &byte), &stored);
      EXPECT_TRUE(stored == byte ||
                  (std::isnan(LoadElement(type, &byte)) && std::isnan(LoadElement(type, &stored))))
          << bits;
    }
  }
  EXPECT_EQ(Float8Values(kF8E4M3)[0x7e], 448);
  EXPECT_EQ(Float8Values(kF8E4M3)[1], 0x1p-9);
  EXPECT_EQ(Float8Values(kF8E5M2)[0x7b], 57344);
  EXPECT_EQ(Float8Values(kF8E5M2)[0x7c], INFINITY);
  EXPECT_EQ(ConvertTo(kF8E4M3, 464), 448);
  EXPECT_TRUE(std::isnan(ConvertTo(kF8E4M3, 465)));
}

TEST(Float8, AResultSaturatesAndKeepsItsSubnormals) {
  Conv conv = Layer({kF8E4M3, kF8E4M3, kF32}, 3, {});
  conv.post_ops = {RoundTo(kF8E4M3)};
  EXPECT_EQ(Allowed(conv, {{448, 0x1p-9, 9}, {3}}), "exactly 448; exactly 0.005859375; exactly 28");
}

TEST(Activations, HardSwishOfMinusInfinityIsItsFormulaOrItsLimit) {
  Conv conv = Layer({kF32, kF32, kF32}, 3, {});
  conv.post_ops = {Usual(kHardSwish)};
  EXPECT_EQ(Allowed(conv, {{-INFINITY, -4, INFINITY}, {1}}),
            "exactly 0 or NaN; exactly 0; exactly inf");
}

// ONNX's PRelu takes the slope for x < 0, and PyTorch's for x <= 0.
TEST(Activations, PreluOfZeroMayLeaveOutAnInfiniteSlope) {
  Conv conv = Layer({kF32, kF32, kF32}, 3, {});
  conv.post_ops = {Usual(kPrelu)};
  EXPECT_EQ(Allowed(conv, {{0, -1, NAN}, {1}, {INFINITY}}), "exactly 0 or NaN; exactly -inf; NaN");
  EXPECT_EQ(Allowed(conv, {{0, -1, 1}, {1}, {NAN}}), "exactly 0 or NaN; NaN; exactly 1");
}

TEST(Activations, HardSwishMayDivideBySixBeforeItsGate) {
  Conv conv = Layer({kF32, kF32, kF32}, 1, {});
  conv.post_ops = {{kBias}, Usual(kHardSwish)};
  const float v = 7.70701F;
  const Program program = conv;
  const std::vector<Tensor> inputs = {Tensor(kF32, {1, 1, 1}, {0}), Tensor(kF32, {1, 1, 1}, {0}),
                                      Tensor(kF32, {1}, {v})};
  Reference reference(program.module(), inputs);
  ASSERT_NE(v / 6 * 6, v);
  EXPECT_TRUE(reference.Under({}).Accepts(0, v / 6 * 6));
  EXPECT_FALSE(reference.Under({}).Accepts(0, v * (1 + 0x1p-20)));
}

// Above 3, LiteRT's hard-swish of 28 is 28.000002, and OpenVINO's hard-sigmoid is 0.99999994.
TEST(Activations, HardOnesMayRoundAsTheyDivideBySixButAClipMayNot) {
  Conv conv = Layer({kF32, kF32, kF32}, 1, {});
  conv.post_ops = {Usual(kHardSwish)};
  EXPECT_EQ(Allowed(conv, {{28}, {1}}), "in [27.999987, 28.000013]");
  EXPECT_TRUE(Allowed(conv, {{1e38}, {1}}).ends_with(", inf]"));
  conv.post_ops = {Usual(kHardSigmoid)};
  EXPECT_EQ(Allowed(conv, {{28}, {1}}), "in [0.99999976, 1.0000002]");
  PostOp clip = Usual(kClip);
  clip.constant = 0;
  clip.ceiling = 1;
  conv.post_ops = {clip};
  EXPECT_EQ(Allowed(conv, {{28}, {1}}), "exactly 1");
}

TEST(Activations, GeluMayOverflowOnlyWhereTwiceItsOperandDoes) {
  Conv conv = Layer({kF32, kF32, kF32}, 1, {});
  conv.post_ops = {Usual(kGelu)};
  EXPECT_TRUE(Allowed(conv, {{1.8e38}, {1}}).ends_with(", inf]"));
  EXPECT_TRUE(Allowed(conv, {{1.6e38}, {1}}).ends_with("e+38]"));
  conv.post_ops = {{kScale, 2}};
  EXPECT_EQ(Allowed(conv, {{0x1p126}, {1}}), "exactly 1.7014118e+38");
}

TEST(Transforms, MayTurnAnInfiniteBiasIntoNan) {
  Conv conv = Layer({kF32, kF32, kF32}, 1, {});
  conv.post_ops = {Usual(kBias)};
  EXPECT_EQ(Allowed(conv, {{2}, {3}, {-INFINITY}}), "exactly -inf");
  EXPECT_EQ(Allowed(conv, {{2}, {3}, {-INFINITY}}, {.transform_gain = 509}), "exactly -inf or NaN");
}

}  // namespace
}  // namespace convcheck

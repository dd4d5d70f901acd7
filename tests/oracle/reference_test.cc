// Each rule of docs/verdicts.md: what it lets pass, and what it must not.
#include <gmpxx.h>

#include "cases/recipe.h"
#include "generators/draw.h"
#include "oracle/verdict.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

using Values = std::vector<std::vector<double>>;

std::string Dot(const std::string& type, size_t size, const std::string& result = "",
                const std::string& more = "") {
  const std::string operand = absl::StrCat(type, "[1,", size, "]");
  return absl::StrCat("x = ", operand, " parameter(0) w = ", operand,
                      " parameter(1) y = ", result.empty() ? type : result,
                      "[1,1] convolution(x, w), dim_labels=bf_oi->bf", more, "\n");
}

Expected Expect(const std::string& body, const Values& values, const Contract& contract = {}) {
  const Module module = ModuleOf(body);
  const std::vector<Tensor> inputs = InputsOf(module, values);
  return Reference(module, inputs).Under(contract);
}

std::string Allowed(const std::string& body, const Values& values, const Contract& contract = {}) {
  return Expect(body, values, contract).Describe(0);
}

TEST(Reference, SmallIntegersAreExactAndTheLastRoundingIsNotOptional) {
  EXPECT_EQ(Allowed(Dot("f32", 2), {{3, -2}, {5, 7}}), "exactly 1");
  EXPECT_EQ(Allowed(Dot("bf16", 2), {{256, 3}, {1, 1}}), "exactly 260");  // 259 ties to even.
  EXPECT_EQ(Allowed(Dot("bf16", 2), {{256, 3}, {1, 1}}, {.truncating_results = true}),
            "in [258, 260]");
}

TEST(Reference, ExactnessIsProvedPerElementAndPerContract) {
  const Values values = {{0x1p24, 1, 1, 1}, {1, 1}};
  const Expected rows = Expect(
      "x = f32[2,2] parameter(0) w = f32[1,2] parameter(1) y = convolution(x, w), "
      "dim_labels=bf_oi->bf",
      values);
  EXPECT_FALSE(rows.elements[0].values.is_point());
  EXPECT_EQ(rows.Describe(1), "exactly 2");
  EXPECT_EQ(Allowed(Dot("f16", 3), {{2048, 1, -2048}, {1, 1, 1}}), "exactly 1");
  EXPECT_TRUE(
      Expect(Dot("f16", 3), {{2048, 1, -2048}, {1, 1, 1}}, {.accumulator_format = kF16Format})
          .Accepts(0, 0));
}

TEST(Reference, Tf32PassesOnlyWhereDeclaredAndNotForbidden) {
  const Values values = {{1 + 0x1p-12}, {2}};
  const Contract tf32 = {.operand_format = kTF32Format};
  EXPECT_FALSE(Expect(Dot("f32", 1), values).Accepts(0, 2));
  EXPECT_TRUE(Expect(Dot("f32", 1), values, tf32).Accepts(0, 2));
  EXPECT_FALSE(Expect(Dot("f32", 1, "", ", operand_precision={highest,highest}"), values, tf32)
                   .Accepts(0, 2));
  EXPECT_EQ(Allowed(Dot("f32", 1), {{3}, {5}}, tf32), "exactly 15");
}

TEST(Reference, TheRadiusIsTheDocumentedOne) {
  const Values values = {{1 + 0x1p-23, -1 - 0x1p-23}, {3, 3}};
  const double radius = 5 * 0x1p-24 * 6;  // (K + 3) u A
  EXPECT_NEAR(Expect(Dot("f32", 2), values).elements[0].values.high, radius, radius / 1000);
  EXPECT_NEAR(Expect(Dot("f32", 2), values, {.truncating_sums = true}).elements[0].values.high,
              4 * radius, radius / 1000);
}

TEST(Reference, SubnormalsMayFlushUnlessKept) {
  const Values values = {{0x1p-130}, {0x1p100}};
  EXPECT_TRUE(Expect(Dot("f32", 1), values).Accepts(0, 0));
  EXPECT_TRUE(Expect(Dot("f32", 1), values).Accepts(0, 0x1p-30));
  EXPECT_FALSE(Expect(Dot("f32", 1), values, {.keeps_subnormals = true}).Accepts(0, 0));
  EXPECT_TRUE(Expect(Dot("f32", 1), {{0x1p-130}, {INFINITY}}).Accepts(0, NAN));
  EXPECT_EQ(Allowed(Dot("f32", 1), {{2}, {INFINITY}}), "exactly inf");
}

TEST(Reference, ASumThatMayOverflowChecksNothing) {
  const Expected expected = Expect(Dot("f32", 3), {{3e38, 3e38, -3e38}, {1, 1, 1}});
  EXPECT_TRUE(expected.Accepts(0, INFINITY) && expected.Accepts(0, NAN));
  EXPECT_TRUE(Judge(expected, Tensor(ElementType::kF32, {1, 1})).inconclusive());
}

TEST(Reference, TheBiasJoinsTheSumInAnyOrder) {
  // Started from the bias, both products are lost.
  const std::string body = Dot("f32", 2) + "b = f32[1,1] parameter(2) r = add(y, b)";
  EXPECT_TRUE(Expect(body, {{1, 1}, {1, 1}, {0x1p24}}).Accepts(0, 0x1p24));
  EXPECT_EQ(Allowed(body, {{1, 1}, {1, 1}, {5}}), "exactly 7");
}

TEST(Reference, IntermediateRoundingsAreOptional) {
  const Values values = {{256, 1}, {1, 1}, {-256}};
  EXPECT_EQ(Allowed(Dot("bf16", 2) + "b = bf16[1,1] parameter(2) r = add(y, b)", values),
            "in [0, 1]");
  EXPECT_EQ(Allowed(Dot("bf16", 2) + "r = f32[1,1] convert(y)", {{256, 1}, {1, 1}}),
            "in [256, 257]");
}

TEST(Reference, SixteenBitAddendsMayBeRoundedInEitherOrder) {
  const std::string body =
      Dot("bf16", 1) +
      "b = bf16[1,1] parameter(2) z = bf16[1,1] parameter(3) r = add(add(y, b), z)";
  const Expected expected = Expect(body, {{256}, {1}, {-256}, {1}});
  EXPECT_TRUE(expected.Accepts(0, 1) && expected.Accepts(0, 0));
  EXPECT_EQ(Allowed(body, {{20}, {1}, {-20}, {1}}), "exactly 1");
}

TEST(Reference, SixteenBitFactorsMayBeFoldedIntoOne) {
  const std::string body = Dot("f16", 1) +
                           "a = f16[1,1] parameter(2) b = f16[1,1] parameter(3) "
                           "ya = multiply(y, a) yab = multiply(ya, b)";
  const Expected expected = Expect(body, {{0.52734375}, {-0.03955078}, {0.33325195}, {0.1}});
  const auto half = [](double value) { return ConvertTo(ElementType::kF16, value); };
  EXPECT_TRUE(expected.Accepts(0, half(-0.00069475174)));
  EXPECT_TRUE(expected.Accepts(0, half(-0.0006952286)));  // What jaxlib 0.10.2 gives.
  EXPECT_FALSE(expected.Accepts(0, half(-0.0006957054)));
  EXPECT_EQ(Allowed(body, {{31}, {33}, {2}, {0.25}}), "exactly 511.5");
}

TEST(Reference, AWindowIsReducedInAnyOrder) {
  const Module module =
      ValueOrDie(ParseModule("sum { a = f16[] parameter(0) b = f16[] parameter(1) c = add(a, b) }"
                             "main { x = f16[3] parameter(0) y = reduce-window(x, f16[] "
                             "constant(0)), window={size=3}, to_apply=sum }"));
  const std::vector<Tensor> inputs = InputsOf(module, {{-4096, 4096, 1}});
  const Expected expected = Reference(module, inputs).Under({});
  EXPECT_TRUE(expected.Accepts(0, 1) && expected.Accepts(0, 0));
}

TEST(Reference, WhatIsMerelyExcusedIsNotAPass) {
  const Expected spread = Expect(
      "x = f32[3,1] parameter(0) w = f32[1,1] parameter(1) y = convolution(x, w), "
      "dim_labels=bf_oi->bf",
      {{NAN, 1, 2}, {1}}, {.may_spread_nan = true});
  EXPECT_TRUE(Judge(spread, Tensor(ElementType::kF32, {3, 1}, {NAN, 1, 2})).passed());
  EXPECT_TRUE(Judge(spread, Tensor(ElementType::kF32, {3, 1}, {NAN, NAN, NAN})).inconclusive());
  const std::string compared =
      Dot("f32", 5000) + "r = compare(y, f32[1,1] constant({{450}})), direction=GT";
  EXPECT_TRUE(Expect(compared, Values(2, std::vector(5000, 0.3))).elements[0].weak);
}

TEST(Reference, ANarrowerResultMayRoundTheOperands) {
  const Expected expected = Expect(Dot("f32", 2, "bf16"), {{257, -128}, {1, 2}});
  EXPECT_TRUE(expected.Accepts(0, 0) && expected.Accepts(0, 1));
  EXPECT_EQ(Allowed(Dot("f32", 2, "bf16"), {{255, -128}, {1, 2}}), "exactly -1");
}

TEST(Reference, ActivationsMapTheEndsAndOnlyApproximatedOnesAreWidened) {
  EXPECT_EQ(Allowed(Dot("f32", 1) + "r = maximum(y, f32[1,1] constant({{0}}))", {{0.1}, {-0.3}}),
            "exactly 0");
  EXPECT_EQ(Allowed(Dot("f32", 1) + "r = maximum(y, f32[1,1] constant({{0}}))", {{NAN}, {1}}),
            "NaN");
  EXPECT_TRUE(Expect(Dot("f32", 1), {{NAN}, {1}}, {.may_lose_nan = true}).Accepts(0, 0));
  const Expected tanh = Expect(Dot("f32", 1) + "r = tanh(y)", {{1}, {1}});
  EXPECT_TRUE(tanh.Accepts(0, std::tanh(1) + 7 * 0x1p-24));
  EXPECT_FALSE(tanh.Accepts(0, std::tanh(1) + 10 * 0x1p-24));
  // XLA composes this one of f16 steps, and gets the neighbour of the nearest value.
  const Expected half = Expect(Dot("f16", 1) + "r = exponential-minus-one(y)", {{1}, {-1}});
  EXPECT_TRUE(half.Accepts(0, -0.6318359375));
  EXPECT_FALSE(half.Accepts(0, -0.625));
}

TEST(Reference, AQuotientMayUseAReciprocalAndIsUnknownNearZero) {
  const std::string quotient = "a = f32[1] parameter(0) b = f32[1] parameter(1) y = divide(a, b)";
  const Expected third = Expect(quotient, {{1}, {-3}});
  EXPECT_TRUE(third.Accepts(0, std::nextafter(-1.0F / 3, 0.0F)));
  EXPECT_FALSE(third.Accepts(0, -0.333334));
  EXPECT_TRUE(Expect(quotient, {{1}, {0}}).elements[0].weak);
  const Expected e = Expect("a = f32[1] parameter(0) y = exponential(a)", {{1}});
  EXPECT_TRUE(e.Accepts(0, std::exp(1.0F)));
  EXPECT_FALSE(e.Accepts(0, 2.7183));
}

TEST(Reference, ALooseReluIsExcusedAtTheInfinitiesOnly) {
  const std::string relu = Dot("f32", 1) + "z = f32[1,1] constant({{0}}) r = maximum(y, z)";
  const Contract loose = {.loose_relu = true};
  const double largest = std::numeric_limits<float>::max();
  EXPECT_FALSE(Expect(relu, {{INFINITY}, {1}}).Accepts(0, largest));
  EXPECT_TRUE(Expect(relu, {{INFINITY}, {1}}, loose).Accepts(0, largest));
  EXPECT_FALSE(Expect(relu, {{INFINITY}, {1}}, loose).Accepts(0, largest / 2));
  EXPECT_EQ(Allowed(relu, {{INFINITY}, {-1}}), "exactly 0");
  EXPECT_EQ(Allowed(relu, {{INFINITY}, {-1}}, loose), "exactly 0 or NaN");
  EXPECT_EQ(Allowed(relu, {{5}, {-1}}, loose), "exactly 0");
  EXPECT_EQ(Allowed(relu, {{NAN}, {1}}, loose), "NaN");
}

TEST(Reference, OnlyAPreluMayKeepTheZeroThatItDidNotSelect) {
  const std::string body =
      "x = f32[1,1] parameter(0) w = f32[1,1] parameter(1) n = f32[1,1] parameter(2) "
      "c = convolution(x, w), dim_labels=bf_io->bf p = compare(c, w), direction=GT "
      "y = select(p, c, n)";
  EXPECT_EQ(Allowed(body, {{0}, {1}, {NAN}}), "NaN");
}

TEST(Reference, PaddingTimesInfinityIsNanOrNothingInThatFeatureOnly) {
  const std::string body =
      "x = f32[1,1,1] parameter(0) w = f32[2,1,2] parameter(1) y = convolution(x, w), "
      "dim_labels=bf0_oi0->bf0, window={size=2 pad=1_0}";
  const Values values = {{3}, {INFINITY, 2, 1, 5}};
  EXPECT_EQ(Expect(body, values).Describe(0), "exactly 6 or NaN");
  EXPECT_EQ(Expect(body, values).Describe(1), "exactly 15");
  EXPECT_EQ(Expect(body, values, {.may_spread_nan = true}).Describe(1), "exactly 15 or NaN");
}

TEST(Reference, LimitsOnIntegersHoldWhereTheyAreConvertedToFloatsInFront) {
  const std::string body =
      "a = s8[1,1] parameter(0) b = s8[1,1] parameter(1) x = f32[1,1] convert(a) "
      "w = f32[1,1] convert(b) y = convolution(x, w), dim_labels=bf_oi->bf";
  const Contract halving = {.exact_on_even_kernel_only = true};
  EXPECT_TRUE(Expect(body, {{6}, {-9}}, halving).elements[0].weak);
  EXPECT_EQ(Allowed(body, {{6}, {-8}}, halving), "exactly -48");
  EXPECT_EQ(Allowed(Dot("f32", 1), {{6}, {-9}}, halving), "exactly -54");
}

TEST(Reference, IntegerRules) {
  const Values values = {{100, 101}, {1, 2}};
  EXPECT_EQ(Allowed(Dot("s8", 2), values), "exactly 46 or exactly 127");
  EXPECT_EQ(Allowed(Dot("s8", 2), values, {.integer_overflow = Overflow::kWrap}), "exactly 46");
  EXPECT_EQ(Allowed(Dot("s8", 2), values, {.integer_overflow = Overflow::kSaturate}),
            "exactly 127");
  EXPECT_EQ(Allowed(Dot("s32", 1), {{2147483647}, {2147483647}}),
            "exactly 1 or exactly 2147483647");
  EXPECT_EQ(Allowed(Dot("s32", 1), {{16777217}, {1}}, {.integers_through_f32 = true}),
            "in [16777216, 16777217]");
  EXPECT_TRUE(
      Expect(Dot("s8", 2, "s32"), values, {.exact_on_even_kernel_only = true}).elements[0].weak);
  EXPECT_EQ(Allowed(Dot("s8", 1, "s32"), {{3}, {62}},
                    {.exact_on_even_kernel_only = true, .max_exact_kernel = 63}),
            "exactly 186");
  EXPECT_TRUE(Expect(Dot("s8", 1, "s32"), {{3}, {64}}, {.max_exact_kernel = 63}).elements[0].weak);
  EXPECT_EQ(Allowed(Dot("f32", 1) + "r = s8[1,1] convert(y)", {{1.75}, {1}}), "exactly 1");
  EXPECT_EQ(Allowed(Dot("f32", 1) + "r = s8[1,1] convert(y)", {{1.75}, {1}},
                    {.may_round_to_integer = true}),
            "in [1, 2]");
}

TEST(Reference, TransformsAreNeverExactAndTakeFiniteDataOnly) {
  const Contract winograd = {.transform_gain = 7};
  const double radius = 5 * 0x1p-24 * (7 * 2 * 3 * 7);
  EXPECT_NEAR(Expect(Dot("f32", 2), {{3, -2}, {5, 7}}, winograd).elements[0].values.high - 1,
              radius, radius / 100);
  EXPECT_TRUE(Expect(Dot("f32", 2), {{3, INFINITY}, {5, 7}}, winograd).elements[0].weak);
}

TEST(Reference, AnElementIsWeakWhenADroppedProductWouldPass) {
  const auto weak = [](size_t size) {
    return Expect(Dot("f32", size), Values(2, std::vector(size, 0.3))).elements[0].weak;
  };
  EXPECT_FALSE(weak(4000));
  EXPECT_TRUE(weak(4200));  // K^2 u passes 1 at 4096.
}

TEST(Reference, ASecondConvolutionInheritsTheFirstOnesUncertainty) {
  const std::string body =
      Dot("bf16", 2) +
      "v = bf16[1,1] parameter(2) r = f32[1,1] convolution(y, v), dim_labels=bf_oi->bf";
  const Expected expected = Expect(body, {{256, 1}, {1, 1}, {2}});
  EXPECT_TRUE(expected.Accepts(0, 512) && expected.Accepts(0, 514));
  EXPECT_FALSE(expected.Accepts(0, 516));
}

// Against GMP's exact rationals: the interval holds the true value with the documented radius to
// spare, and is no wider than that.
TEST(Reference, ArithmeticAgreesWithExactRationals) {
  Draw draw(rc::Random({2, 0, 0, 0}));
  for (int trial = 0; trial < 3000; ++trial) {
    const ElementType type = draw.OneOf({ElementType::kF32, ElementType::kF64});
    const int64_t size = draw.Between(1, 60);
    const std::string scalar = absl::StrCat(kTypeNames[type], "[1,1]");
    const Module module = ModuleOf(absl::StrCat(Dot(kTypeNames[type], size), "s = ", scalar,
                                                " parameter(2) b = ", scalar,
                                                " parameter(3) r = add(multiply(y, s), b)"));
    const Pattern pattern = draw.OneOf(
        {Pattern::kSignificands, Pattern::kUniform, Pattern::kCancelling, Pattern::kIntegers});
    std::vector<Tensor> inputs;
    for (const Id id : module.entry.Parameters()) {
      inputs.push_back(MakeTensor({pattern, draw.Bits(), draw.Between(1, 25)}, type,
                                  module.entry[id].shape.dims));
    }
    mpq_class centre = inputs[3].Get(0);
    mpq_class magnitude = abs(centre);
    for (int64_t i = 0; i < size; ++i) {
      const mpq_class term = mpq_class(inputs[0].Get(i)) * inputs[1].Get(i) * inputs[2].Get(0);
      centre += term;
      magnitude += abs(term);
    }
    const Bounds bounds = Reference(module, inputs).Under({}).elements[0];
    const mpq_class unit = std::ldexp(1, -FormatOf(type).significand_bits) * magnitude;
    if (bounds.exact) {
      ASSERT_TRUE(bounds.values.is_point() && centre == bounds.values.low) << trial;
      continue;
    }
    // Each end is rounded to the type, after each of three steps.
    for (const mpq_class& reach :
         {mpq_class(bounds.values.high - centre), mpq_class(centre - bounds.values.low)}) {
      ASSERT_TRUE(reach >= (size + 2) * unit && reach <= (size + 18) * unit) << trial;
    }
  }
}

TEST(FloatFormat, RoundsOnceToNearestEven) {
  EXPECT_EQ(kF16Format.Round(1 + 0x1p-11 + 0x1p-40),
            1 + 0x1p-10);  // Through f32 it would tie, and go down.
  EXPECT_EQ(kF16Format.Round(65519.9), 65504);
  EXPECT_EQ(kF16Format.Round(-65520), -INFINITY);
  EXPECT_EQ(kF16Format.Round(0x1p-25), 0);
  EXPECT_EQ(kF16Format.Round(0x1.8p-24), 0x1p-23);
  Draw draw(rc::Random({3, 0, 0, 0}));
  for (int i = 0; i < 100000; ++i) {
    const double value = std::ldexp(static_cast<double>(draw.Bits() >> draw.Between(11, 40)),
                                    static_cast<int>(draw.Between(-220, 110)));
    ASSERT_EQ(kF32Format.Round(value), static_cast<float>(value)) << value;
  }
}

}  // namespace
}  // namespace convcheck

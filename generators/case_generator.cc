#include "generators/case_generator.h"

#include "base/hash.h"
#include "cases/reproducer.h"
#include "conv/gradients.h"
#include "generators/arbitrary_case.h"
#include "generators/common_draws.h"
#include "generators/conv_shrinks.h"
#include "generators/data.h"
#include "generators/geometry.h"
#include "generators/large_cases.h"
#include "generators/post_op_draws.h"
#include "generators/reported_shapes.h"
#include "generators/shrinker.h"
#include "hlo/printer.h"
#include "rapidcheck/seq/Create.h"
#include "rapidcheck/seq/Transform.h"
#include "rapidcheck/shrinkable/Create.h"

namespace convcheck {

namespace {

using enum ElementType;

enum class Sizes : uint8_t { kSmall, kLongSums, kReported };

// Returns whether the conv is to be a quantized layer.
bool DrawTypes(Draw& draw, Conv& conv) {
  struct Choice {
    Types types;
    bool quantized = false;
  };
  const Choice choice = draw.For(MainChoice::kTypes)
                            .Weighted<Choice>({{28, {{kF32, kF32, kF32}}},
                                               {14, {{kF16, kF16, kF16}}},
                                               {12, {{kBF16, kBF16, kBF16}}},
                                               {10, {{kF64, kF64, kF64}}},
                                               {12, {{kS8, kS8, kS32}}},
                                               {3, {{kBF16, kBF16, kF32}}},
                                               {3, {{kF16, kF16, kF32}}},
                                               {3, {{kS32, kS32, kS32}}},
                                               {2, {{kU8, kS8, kS32}}},
                                               {2, {{kS8, kS8, kS8}}},
                                               {2, {{kS8, kS8, kF32}}},
                                               {1, {{kU8, kU8, kU8}}},
                                               {1, {{kF32, kF32, kBF16}}},
                                               {1, {{kF32, kF32, kF16}}},
                                               {1, {{kF32, kF32, kF64}}},
                                               {1, {{kF64, kF64, kF32}}},
                                               {1, {{kPred, kPred, kPred}}},
                                               {6, {{kS8, kS8, kS32}, true}},
                                               {5, {{kU8, kS8, kS32}, true}},
                                               {3, {{kU8, kU8, kS32}, true}},
                                               {1, {{kS8, kU8, kS32}, true}},
                                               {1, {{kS8, kS4, kS32}, true}},
                                               {1, {{kU8, kS4, kS32}, true}},
                                               {1, {{kF32, kS4, kF32}, true}},
                                               {3, {{kF8E4M3, kF8E4M3, kF32}, true}},
                                               {1, {{kF8E4M3, kF8E5M2, kF32}, true}},
                                               {1, {{kF8E5M2, kF8E4M3, kF32}, true}},
                                               {1, {{kF8E5M2, kF8E5M2, kF32}, true}}});
  conv.set_types(choice.types);
  if (draw.Percent(14)) {
    const auto precision = [&] {
      return draw.OneOf({Precision::kDefault, Precision::kHigh, Precision::kHighest});
    };
    conv.precision = draw.Percent(70) ? std::array{Precision::kHighest, Precision::kHighest}
                                      : std::array{precision(), precision()};
  }
  return choice.quantized;
}

Case DrawCase(Draw draw, const Profile& profile, Sizes sizes = Sizes::kSmall) {
  if (profile.scale == Scale::kLayers) return DrawLayerCase(draw);
  if (profile.scale == Scale::kHuge) return DrawHugeCase(draw, profile.max_bytes);
  const bool long_sums = sizes == Sizes::kLongSums;
  Conv conv = long_sums                   ? DrawLongSums(draw, profile.max_long_elements)
              : sizes == Sizes::kReported ? DrawReportedShape(draw, profile.max_long_elements)
                                          : DrawGeometry(draw, profile);
  // A requantization that is slightly off changes a few results in a thousand, of full-range data.
  const bool many_results =
      sizes == Sizes::kReported && Product(conv.OutputDims()) >= 1024 && draw.Percent(25);
  if (many_results)
    conv.set_types(draw.OneOf<Types>({{kS8, kS8, kS32}, {kU8, kS8, kS32}, {kU8, kU8, kS32}}));
  const bool quantized = many_results || DrawTypes(draw, conv);
  // What goes wrong in a long sum is mostly its precision, which only probes show there.
  const DataKind data = many_results                    ? DataKind::kReal
                        : long_sums && draw.Percent(60) ? DataKind::kProbe
                                                        : DrawDataKind(draw.For(MainChoice::kData));
  Case test_case;
  if (quantized) {
    DrawQuantizedLayer(draw, data, conv);
    if (many_results) {
      conv.post_ops = {
          {PostOpKind::kIntegerBias}, {PostOpKind::kChannelScale}, RoundTo(conv.input.type)};
    }
    test_case = QuantizedCase(conv, data, draw.Bits());
  } else {
    if (conv.output.type != kPred &&
        draw.For(MainChoice::kFused).Percent(IsInteger(conv.output.type) ? 45 : 38)) {
      conv.post_ops = DrawPostOps(draw, conv, data);
    }
    test_case.program = conv;
    test_case.data = ChooseData(test_case.program, data, draw.Bits());
  }
  // No pattern has zeros. An input after a ReLU has many, and a kernel may skip them.
  if (Recipe* input =
          std::get_if<Recipe>(&test_case.data[test_case.program.ParameterOf(Role::kInput)]);
      input != nullptr && data == DataKind::kExact && input->seed % 8 == 0) {
    input->thinning = 2;
  }
  test_case.conditions = DrawConditions(draw, conv.post_ops.Has(Slot::kSide), data);
  // These scatter into their result, where a gap after each row shows a sum that lands beside it.
  if (const Form form = FormOf(conv);
      (form == Form::kInputGradient || form == Form::kTransposed) && draw.Percent(10)) {
    test_case.conditions.view = View::kCrop;
  }
  return test_case;
}

rc::Seq<Case> ShrinkLazily(const Case& test_case) {
  return rc::seq::mapMaybe(rc::seq::fromContainer(Shrinks(test_case)), [](const Shrink& shrink) {
    std::optional<Case> smaller = shrink.make();
    return smaller ? rc::Maybe<Case>(*std::move(smaller)) : rc::Nothing;
  });
}

}  // namespace

rc::Gen<Case> ArbitraryCase(const Profile& profile) {
  return [profile](const rc::Random& random, int /*size*/) {
    return rc::shrinkable::shrinkRecur(DrawCase(Draw(random), profile), &ShrinkLazily);
  };
}

rc::Gen<Conv> ArbitraryConv(const Profile& profile) {
  return [profile](const rc::Random& random, int /*size*/) {
    return rc::shrinkable::shrinkRecur(
        *DrawCase(Draw(random), profile).conv(), [](const Conv& conv) {
          return rc::seq::map(rc::seq::fromContainer(ShrinkConv(conv)),
                              [](const ConvShrink& s) { return s.conv; });
        });
  };
}

void showValue(const Conv& conv, std::ostream& out) { out << ToString(BuildModule(conv)); }

void showValue(const Case& test_case, std::ostream& out) { out << FormatReproducer(test_case); }

Case GenerateCase(uint64_t seed, uint64_t index, const Profile& profile, uint64_t attempt) {
  std::optional<Stratum> stratum;
  if (index < kStratifiedCases && attempt == 0) stratum = {seed, index};
  const uint64_t lot = Mix(seed + attempt, index) % 32;
  const Sizes sizes = profile.max_long_elements < kLeastLongElements || lot > 2 ? Sizes::kSmall
                      : lot == 0                                                ? Sizes::kLongSums
                                                                                : Sizes::kReported;
  return DrawCase(Draw(rc::Random({seed, index, 0, attempt}), stratum), profile, sizes);
}

}  // namespace convcheck

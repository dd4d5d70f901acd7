#include "generators/neighbours.h"

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cases/reproducer.h"
#include "generators/scaled_down.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"
#include "properties/check.h"
#include "rewrites/lowering.h"
#include "tests/support/in_process.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

constexpr const char* kResidual = R"(
  x = bf16[32,56,56,64] parameter(0)
  w = bf16[3,3,64,128] parameter(1)
  y = bf16[32,28,28,128] convolution(x, w), window={size=3x3 stride=2x2 pad=0_1x0_1},
      dim_labels=b01f_01io->b01f)";
// Too large to run.
constexpr const char* kDepthwiseFilterGradient = R"(
  x = f32[256,112,112,96] parameter(0)
  dy = f32[256,56,56,96] parameter(1)
  dw = f32[3,3,1,96] convolution(x, dy), window={size=56x56 pad=0_1x0_1 rhs_dilate=2x2},
      dim_labels=f01b_i01o->01bf, batch_group_count=96)";

Case CallOf(const std::string& result, const std::string& operands, const std::string& target,
            const std::string& config = "") {
  const std::map<std::string, std::string> shapes = {{"x", "f16[8,57,57,32]"},
                                                     {"w", "f16[64,3,3,16]"},
                                                     {"y", "f16[8,29,29,64]"},
                                                     {"b", "f16[64]"}};
  std::string text;
  int number = 0;
  for (const absl::string_view name : absl::StrSplit(operands, ',')) {
    absl::StrAppend(&text, name, " = ", shapes.at(std::string(name)), " parameter(", number++,
                    ")\n");
  }
  absl::StrAppend(&text, "c = (", shapes.at(result), ", u8[64]) custom-call(", operands,
                  "), window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=b01f_o01i->b01f, "
                  "feature_group_count=2, custom_call_target=\"__cudnn$conv",
                  target, "\"", config, "\nr = ", shapes.at(result),
                  " get-tuple-element(c), index=0");
  return {ModuleOf(text)};
}

std::vector<Case> Calls() {
  return {CallOf("y", "x,w", "Forward"), CallOf("x", "y,w", "BackwardInput"),
          CallOf("w", "x,y", "BackwardFilter"),
          CallOf("y", "x,w,b,y", "BiasActivationForward",
                 R"(, backend_config={"conv_result_scale":0.5,"side_input_scale":2})")};
}

void ExpectSound(const Case& start, uint64_t seed, int64_t index, const Profile& profile) {
  const Case near = Neighbour(start, seed, index, profile);
  const std::string text = FormatReproducer(near);
  ASSERT_TRUE(Verify(near.module()).ok() && VerifyRunnable(near.program).ok()) << text;
  EXPECT_EQ(FormatReproducer(ValueOrDie(ParseReproducer(text, "f")).test_case), text);
  EXPECT_EQ(Neighbour(start, seed, index, profile), near);
}

TEST(Neighbour, OfAnyGeneratedCaseIsValidUnderAnyProfile) {
  for (int i = 0; i < 400; ++i) {
    const Case start = GenerateCase(5, i);
    EXPECT_EQ(Neighbour(start, i, 0, {}), start);
    for (const Profile& profile : {Profile(), Profile{1, 1}, Profile{40, 100}}) {
      ExpectSound(start, i, 1 + i % 7, profile);
    }
  }
}

TEST(Neighbour, OfAnExtremeLayerIsValid) {
  for (const char* body :
       {kDepthwiseFilterGradient,
        "x = f32[1,1,3] parameter(0)\nw = f32[1,1,2] parameter(1)\ny = convolution(x, w), "
        "window={size=2 pad=40000000000_0}, dim_labels=bf0_oi0->bf0",
        "x = f32[1,1,3] parameter(0)\nw = f32[1,1,2] parameter(1)\ny = convolution(x, w), "
        "window={size=2 lhs_dilate=9000000000}, dim_labels=bf0_oi0->bf0",
        "x = f32[0,7000000000] parameter(0)\nw = f32[1,7000000000] parameter(1)\n"
        "y = convolution(x, w), dim_labels=bf_oi->bf"}) {
    const Case start = {ModuleOf(body)};
    ASSERT_TRUE(VerifyRunnable(start.program).ok());
    for (int i = 0; i < 60; ++i) {
      ExpectSound(start, 1, i, i % 2 == 0 ? Profile() : Profile{INT64_MAX, INT64_MAX});
    }
  }
}

TEST(Neighbour, TheFirstIsTheStartWithData) {
  const Case start = {ModuleOf(kResidual)};
  const Case first = Neighbour(start, 1, 0, {});
  EXPECT_EQ(first.module(), start.module());
  EXPECT_EQ(first.data.size(), 2);
}

TEST(Neighbour, MostAreSmallAndKeepWhatKernelsDispatchOn) {
  const Case start = {ModuleOf(kResidual)};
  const Conv original = *start.conv();
  const Profile profile;
  std::map<std::string, int> seen;
  std::set<std::string> modules;
  constexpr int kCount = 3000;
  for (int i = 1; i <= kCount; ++i) {
    const Module module = Neighbour(start, 1, i, profile).module();
    const Conv conv = *Program(module).conv();
    modules.insert(ToString(module));
    seen["in profile"] += conv.MultiplyAdds() <= profile.max_work;
    seen["full size"] += conv.MultiplyAdds() > 256.0 * profile.max_work;
    seen["channels"] += conv.input_features == 64 && conv.output_features == 128;
    seen["divisible"] += conv.input_features % 8 == 0 && conv.output_features % 8 == 0;
    seen["window"] += conv.window == original.window;
    seen["even image"] += conv.input_sizes[0] % 2 == 0;
    seen["type"] += conv.input.type != original.input.type;
    seen["labels"] += conv.labels != original.labels;
    seen["layout"] += conv.has_layouts();
  }
  const auto percent = [](int low, int high) {
    return testing::AllOf(testing::Gt(kCount * low / 100), testing::Lt(kCount * high / 100));
  };
  EXPECT_THAT(seen["in profile"], percent(28, 42));
  EXPECT_THAT(seen["full size"], percent(0, 1));
  EXPECT_THAT(seen["channels"], percent(40, 60));
  EXPECT_THAT(seen["divisible"], percent(70, 95));
  EXPECT_THAT(seen["window"], percent(80, 95));
  EXPECT_THAT(seen["even image"], percent(80, 97));
  EXPECT_THAT(seen["type"], percent(10, 30));
  EXPECT_THAT(seen["labels"], percent(5, 25));
  EXPECT_THAT(seen["layout"], percent(1, 10));
  EXPECT_GT(modules.size(), 500);
}

TEST(Neighbour, AFilterGradientShrinksItsImageAndKeepsItsFilter) {
  const Case start = {ModuleOf(kDepthwiseFilterGradient)};
  int kept = 0;
  for (int i = 1; i <= 100; ++i) {
    const Module module = Neighbour(start, 1, i, {}).module();
    const absl::StatusOr<Lowered> lowered = Lower(module, CudnnCapabilities());
    kept += module.entry.result_shape().dims == Dims{3, 3, 1, 32} &&
            Program(module).conv()->MultiplyAdds() <= 256 * Profile().max_work && lowered.ok() &&
            absl::StrContains(ToString(lowered->module), "convBackwardFilter");
  }
  EXPECT_GE(kept, 10);
}

TEST(Neighbour, OfACallIsACallThatCudnnTakes) {
  const auto naive = OpenOrDie("naive");
  for (const Case& start : Calls()) {
    std::set<ElementType> types;
    int passes = 0;
    for (int i = 1; i <= 80; ++i) {
      const Profile profile = {256, 256};
      ExpectSound(start, 2, i, profile);
      const Case near = Neighbour(start, 2, i, profile);
      const Conv& call = *near.program.whole_conv();
      EXPECT_EQ(call.call, start.program.whole_conv()->call);
      EXPECT_EQ(ErrorOf(Lower(near.program, CudnnCapabilities())), "") << ToString(near.module());
      types.insert(call.input.type);
      if (call.MultiplyAdds() > 256) continue;
      const Outcome outcome = Checker(near).Check(*naive)[0].outcome;
      EXPECT_FALSE(IsFailure(outcome)) << FormatReproducer(near);
      passes += outcome == Outcome::kPass;
    }
    EXPECT_GE(types.size(), 3);
    EXPECT_GE(passes, 15);
  }
}

TEST(Neighbour, AnyOtherModuleOnlyGetsOtherData) {
  const std::string body =
      "x = f32[2,2] parameter(0)\ny = convolution(x, x), dim_labels=bf_oi->bf\n"
      "z = convolution(y, x), dim_labels=bf_oi->bf";
  const Case start = {ModuleOf(body)};
  std::set<std::string> data;
  for (int i = 0; i < 20; ++i) {
    const Case near = Neighbour(start, 1, i, {});
    EXPECT_EQ(near.module(), start.module());
    data.insert(ToString(std::get<Recipe>(near.data.at(0))));
  }
  EXPECT_EQ(data.size(), 20);
}

}  // namespace
}  // namespace convcheck

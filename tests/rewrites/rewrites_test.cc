#include <fstream>

#include "absl/strings/str_join.h"
#include "backends/naive_backend.h"
#include "backends/rewrite_backend.h"
#include "conv/conv.h"
#include "generators/case_generator.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"
#include "properties/check.h"
#include "rewrites/group_converter.h"
#include "rewrites/lowering.h"
#include "tests/support/test_data.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

// "convolution(copy(parameter), ...)", down to `depth`.
std::string Tree(const Computation& computation, Id id, int depth) {
  std::vector<std::string> operands;
  for (const Id operand : depth > 0 ? computation[id].operands : std::vector<Id>()) {
    operands.push_back(Tree(computation, operand, depth - 1));
  }
  return absl::StrCat(kOpcodeNames[computation[id].opcode],
                      operands.empty() ? "" : "(" + absl::StrJoin(operands, ", ") + ")");
}
std::string Tree(const Module& module, int depth) {
  return Tree(module.entry, module.entry.root, depth);
}

Module Fixture(const std::string& name) {
  std::ifstream file(TestData(name));
  return ValueOrDie(ParseModule(std::string(std::istreambuf_iterator<char>(file), {})));
}

bool HasGroups(const Module& module) {
  return std::ranges::any_of(module.entry.instructions,
                             [](const Instruction& i) { return i.conv.groups() > 1; });
}

TEST(GroupConverter, ExpandsADepthwiseFilter) {
  Module module = Fixture("depthwise.hlo");
  EXPECT_TRUE(ValueOrDie(ConvertGroups(module)).changed);
  EXPECT_EQ(Tree(module, 9),
            "convolution(copy(parameter), select(compare(broadcast(constant), "
            "broadcast(constant)), broadcast(reshape(parameter)), broadcast(constant)))");
  EXPECT_THAT(ToString(module), HasSubstr("direction=EQ"));
  EXPECT_FALSE(HasGroups(module));
  EXPECT_EQ(ToString(module.entry.result_shape()), "f32[1,2,2]{2,0,1}");
}

TEST(GroupConverter, ConcatenatesOneConvolutionPerGroup) {
  Module module = Fixture("two_groups.hlo");
  EXPECT_TRUE(ValueOrDie(ConvertGroups(module)).changed);
  EXPECT_EQ(Tree(module, 1), "concatenate(convolution, convolution)");
  EXPECT_FALSE(HasGroups(module));
}

TEST(GroupConverter, ReducesBatchGroupsWhenTheCostModelSaysNo) {
  Module module = Fixture("batch_groups.hlo");
  EXPECT_FALSE(ValueOrDie(ConvertGroups(module)).changed);
  EXPECT_TRUE(
      ValueOrDie(ConvertGroups(module, {.batch_groups_only = true,
                                        .cost_model = [](const Instruction&) { return false; }}))
          .changed);
  EXPECT_EQ(Tree(module, 2), "convert(reduce-window(select, constant))");
  EXPECT_FALSE(HasGroups(module));
  EXPECT_TRUE(Verify(module).ok());
}

TEST(GroupConverter, OptionsChooseTheStrategy) {
  const auto chosen = [](int64_t inputs, int64_t outputs, bool batches,
                         GroupConverterOptions options) -> std::string {
    Conv conv = {.input_features = inputs, .output_features = outputs};
    conv.labels = ChannelsFirstLabels(0);
    (batches ? conv.batch_group_count : conv.feature_group_count) = 3;
    options.batch_groups_only = batches;
    Module module = BuildModule(conv);
    if (!ValueOrDie(ConvertGroups(module, options)).changed) {
      return module == BuildModule(conv) ? "unchanged" : "changed in secret";
    }
    for (const Strategy strategy : kStrategyNames.Values()) {
      if (Module forced = BuildModule(conv);
          ValueOrDie(ConvertAllGroups(forced, strategy)).changed && forced == module) {
        return kStrategyNames[strategy];
      }
    }
    return "unknown";
  };
  const auto yes = [](const Instruction&) { return true; };
  const auto no = [](const Instruction&) { return false; };
  EXPECT_EQ(chosen(1, 1, false, {.filter_expansion = false}), "unchanged");
  EXPECT_EQ(chosen(1, 1, false, {.filter_expansion = false, .cost_model = no}), "F1");
  EXPECT_EQ(chosen(1, 2, false, {.filter_expansion = false, .cost_model = yes}), "F2");
  EXPECT_EQ(chosen(2, 1, false, {}), "F3");
  EXPECT_EQ(chosen(2, 1, false, {.filter_expansion = false}), "F4");
  EXPECT_EQ(chosen(2, 2, false, {.strategy = Strategy::kF5}), "F5");
  EXPECT_EQ(chosen(2, 2, false, {.should_expand = no}), "unchanged");
  EXPECT_EQ(chosen(2, 1, true, {}), "B1");
  EXPECT_EQ(chosen(2, 1, true, {.filter_expansion = false, .cost_model = yes}), "unchanged");
  EXPECT_EQ(chosen(2, 2, true, {.filter_expansion = false}), "B2");
}

TEST(GroupConverter, RefusesSizesThatItCouldNotWriteOut) {
  Module module = ModuleOf(
      "x = f32[1,1000000000] parameter(0) w = f32[1000000000,1] parameter(1) y = convolution(x, "
      "w), dim_labels=bf_oi->bf, feature_group_count=1000000000");
  EXPECT_THAT(ErrorOf(ConvertAllGroups(module)), HasSubstr("too large to convert"));
}

Conv Nhwc() {
  Conv conv = {.batch = 2, .input_features = 2, .output_features = 3, .input_sizes = {5, 5}};
  conv.window = {{.size = 3}, {.size = 3}};
  conv.labels = ChannelsLastLabels(2);
  return conv;
}

const Instruction& CallOf(const Lowered& lowered) {
  return *std::ranges::find(lowered.module.entry.instructions, Opcode::kCustomCall,
                            &Instruction::opcode);
}

TEST(Lowering, GroupsNhwcAndPostOpsStayNative) {
  Conv conv = Nhwc();
  conv.feature_group_count = 2;
  using enum PostOpKind;
  conv.post_ops = {{kScale, 0.5}, {kSide, 3}, {kBias}, {kElu}};
  const Lowered lowered = ValueOrDie(Lower(conv, CudnnCapabilities()));
  EXPECT_EQ(Tree(lowered.module, 9),
            "get-tuple-element(custom-call(parameter, parameter, parameter, parameter))");
  EXPECT_EQ(ValueOrDie(ParseCudnnConfig(CallOf(lowered).backend_config)),
            (CudnnConfig{0.5, 3, "kElu"}));
  conv.call = Pass::kFused;
  EXPECT_THAT(lowered.calls, ElementsAre(conv));
  EXPECT_EQ(lowered.steps, Steps());
}

TEST(Lowering, NearMissesStayUnfused) {
  const auto root = [](const PostOps& post_ops) {
    Conv conv = Nhwc();
    conv.post_ops = post_ops;
    return Tree(ValueOrDie(Lower(conv, CudnnCapabilities())).module, 0);
  };
  using enum PostOpKind;
  EXPECT_EQ(root({{kChannelScale}}), "multiply");
  EXPECT_EQ(root({{.kind = kBias, .axis = kSpatial}}), "add");
  EXPECT_EQ(root({{kBias}, {kRelu, 1}}), "maximum");
  EXPECT_EQ(root({{kRelu6, 5}}), "clamp");
  EXPECT_EQ(root({{kSide, 0}}), "add");
  EXPECT_EQ(root({{kRelu6, 6}}), "get-tuple-element");
}

TEST(Lowering, AValueThatIsUsedElsewhereIsNotFusedAway) {
  const Module module = ModuleOf(
      "x = f32[1,1,1] parameter(0) y = convolution(x, x), dim_labels=bf0_oi0->bf0, window={size=1} "
      "t = tanh(y) r = subtract(t, y)");
  EXPECT_EQ(Tree(ValueOrDie(Lower(module, CudnnCapabilities())).module, 2),
            "subtract(tanh(get-tuple-element), get-tuple-element(custom-call))");
}

TEST(Lowering, BatchGroupsBecomeFeatureGroups) {
  Conv conv = Nhwc();
  conv.batch_group_count = 4;
  const Lowered lowered = ValueOrDie(Lower(conv, CudnnCapabilities()));
  EXPECT_EQ(lowered.calls[0].feature_group_count, 4);
  EXPECT_EQ(ToString(lowered.steps), "turned batch groups into feature groups");
}

TEST(Lowering, GradientsAsJaxWritesThemBecomeBackwardCallsWithNoTranspose) {
  const std::string shapes =
      "x = f16[2,9,4] parameter(0) w = f16[6,3,4] parameter(1) dy = f16[2,5,6] parameter(2) ";
  const std::string forward =
      "window={size=3 stride=2 pad=1_1}, dim_labels=b0f_o0i->b0f, "
      "custom_call_target=\"__cudnn$conv";
  for (const auto& [body, pass] :
       {std::pair("r = reverse(w), dimensions={1} dx = convolution(dy, r), window={size=3 pad=1_1 "
                  "lhs_dilate=2}, dim_labels=b0f_i0o->b0f",
                  "BackwardInput"),
        {"dw = convolution(x, dy), window={size=5 pad=1_1 rhs_dilate=2}, dim_labels=f0b_i0o->f0b",
         "BackwardFilter"}}) {
    const Lowered lowered = ValueOrDie(Lower(ModuleOf(shapes + body), CudnnCapabilities()));
    EXPECT_EQ(Tree(lowered.module, 9), "get-tuple-element(custom-call(parameter, parameter))");
    EXPECT_THAT(ToString(lowered.module), HasSubstr(forward + pass));
    EXPECT_EQ(CallOf(ValueOrDie(Lower(ModuleOf(shapes + body), CudnnCapabilities(),
                                      /*backward_passes=*/false)))
                  .target,
              "__cudnn$convForward");
  }
}

TEST(Lowering, AGradientKeepsItsValuesWhenDimensionsAreAdded) {
  Capabilities capabilities = CudnnCapabilities();
  capabilities.min_spatial_rank = 3;
  int gradients = 0;
  for (int64_t index = 0; index < 1000; ++index) {
    const Case test_case = GenerateCase(/*seed=*/1, index, {256, 1024});
    const absl::StatusOr<Lowered> lowered = Lower(test_case.program, capabilities);
    if (!lowered.ok() || !lowered->steps.Has(Step::kBackwardPass) ||
        !lowered->steps.Has(Step::kRank))
      continue;
    ++gradients;
    const auto lower = [&](const Module&, const std::string&) {
      return std::vector<Rewritten>{{"default", lowered->module, lowered->inserted_zeros}};
    };
    const CheckResult result =
        Checker(test_case)
            .Check(*MakeRewriteBackend({"lowering", lower}, MakeNaiveBackend()))
            .at(0);
    ASSERT_FALSE(IsFailure(result.outcome)) << ToString(test_case.module());
  }
  EXPECT_GT(gradients, 30);
}

TEST(Lowering, SaysWhatTheBackendLacks) {
  Capabilities capabilities = CudnnCapabilities();
  capabilities.feature_groups = false;
  Conv conv = Nhwc();
  conv.feature_group_count = 2;
  EXPECT_EQ(ErrorOf(Lower(conv, capabilities)), "the backend lacks feature groups");
  conv.input.type = conv.kernel.type = conv.output.type = ElementType::kS32;
  EXPECT_EQ(ErrorOf(Lower(conv, capabilities)), "the backend lacks the types s32 x s32 -> s32");
}

}  // namespace
}  // namespace convcheck

#include "backends/plugin.h"

#include <cstddef>

#include "backends/plugin.h"
#include "backends/registry.h"
#include "generators/case_generator.h"
#include "generators/data.h"
#include "generators/features.h"
#include "properties/check.h"
#include "tests/faults/zoo.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

// Structs only grow at the end, so these offsets never change.
TEST(PluginHeader, LayoutIsPinned) {
  EXPECT_EQ(sizeof(convcheck_types), 16);
  EXPECT_EQ(offsetof(convcheck_capabilities, alignment), 44);
  EXPECT_EQ(offsetof(convcheck_contract, max_exact_kernel), 40);
  EXPECT_EQ(offsetof(convcheck_contract, rounding), 48);
  EXPECT_EQ(offsetof(convcheck_problem, channel_scale), 160);
  EXPECT_EQ(offsetof(convcheck_buffers, channel_scale), 64);
  EXPECT_EQ(offsetof(convcheck_tensor, strides), 24);
  EXPECT_EQ(offsetof(convcheck_problem, alignment), 156);
  EXPECT_EQ(offsetof(convcheck_variant, feature_block), 32);
  EXPECT_EQ(offsetof(convcheck_buffers, workspace_bytes), 56);
  EXPECT_EQ(offsetof(convcheck_host, add_variant), 40);
  EXPECT_EQ(offsetof(convcheck_plugin, close), 112);
  EXPECT_EQ(offsetof(convcheck_plugin, share), 120);
  EXPECT_EQ(offsetof(convcheck_plugin, engine_count), 128);
  EXPECT_EQ(offsetof(convcheck_plugin, allocate_fenced), 136);
  EXPECT_EQ(offsetof(convcheck_capabilities, partial_activations), 48);
  EXPECT_EQ(offsetof(convcheck_variant, engine), 48);
}

// The zoo's correct kernel, after `edit_declaration` has changed what it says of itself.
void (*edit_declaration)(convcheck_plugin&, convcheck_capabilities&) = nullptr;
convcheck_status (*zoo_run)(void*, const convcheck_problem*, const char*,
                            const convcheck_buffers*) = nullptr;

absl::StatusOr<std::unique_ptr<Plugin>> OpenEdited(void (*edit)(convcheck_plugin&,
                                                                convcheck_capabilities&)) {
  edit_declaration = edit;
  BackendOptions options;
  return Plugin::Open({[](const convcheck_host* host, const convcheck_plugin** out) {
                        static convcheck_plugin plugin;
                        static convcheck_capabilities capabilities;
                        const convcheck_status status = zoo::OpenZoo(host, out);
                        plugin = **out;
                        capabilities = *plugin.capabilities;
                        plugin.capabilities = &capabilities;
                        zoo_run = plugin.run;
                        edit_declaration(plugin, capabilities);
                        *out = &plugin;
                        return status;
                      }},
                      options);
}

TEST(Plugin, ABadDeclarationIsNamed) {
  using P = convcheck_plugin;
  using C = convcheck_capabilities;
  const auto of_another_abi = [](P& p, C&) {
    p.abi_version = 9;
    p.close(p.context);  // convcheck calls nothing of such a plugin.
  };
  EXPECT_THAT(ErrorOf(OpenEdited(of_another_abi)), HasSubstr("ABI version 9"));
  EXPECT_THAT(ErrorOf(OpenEdited([](P& p, C&) { p.run = nullptr; })), HasSubstr("no run function"));
  EXPECT_THAT(ErrorOf(OpenEdited([](P& p, C&) { p.release = [](void*, void*) {}; })),
              HasSubstr("some of the four memory hooks"));
  EXPECT_THAT(ErrorOf(OpenEdited([](P&, C& c) { c.layouts = 0; })), HasSubstr("no layout"));
  EXPECT_THAT(ErrorOf(OpenEdited([](P&, C& c) { c.alignment = 24; })), HasSubstr("power of two"));
  EXPECT_THAT(ErrorOf(OpenEdited([](P& p, C&) { p.capabilities = nullptr; })),
              HasSubstr("no types"));
}

TEST(Plugin, GetsOnlyWhatItDeclaresAndStillPasses) {
  static bool has_guard_page = false;
  const std::unique_ptr<Backend> backend =
      MakeKernelBackend(ValueOrDie(OpenEdited([](convcheck_plugin& p, convcheck_capabilities& c) {
        c.min_spatial_rank = c.max_spatial_rank = 2;
        c.layouts = CONVCHECK_CHANNELS_LAST;
        c.features = CONVCHECK_FEATURE_GROUPS;
        c.activations = 0;
        c.alignment = 32;
        p.run = [](void* context, const convcheck_problem* problem, const char* variant,
                   const convcheck_buffers* buffers) {
          const zoo::Job job(*problem, /*readable_margin=*/0);
          EXPECT_TRUE(job.axes.size() == 2 && problem->x->strides[1] == 1 &&
                      problem->w->strides[1] == 1 && problem->batch_groups == 1);
          EXPECT_TRUE(problem->scale == 1 && problem->side == nullptr && problem->activation == 0);
          EXPECT_EQ(reinterpret_cast<uintptr_t>(buffers->y) % problem->alignment, 0);
          // Only a buffer that touches a guard page is better aligned than it has to be.
          EXPECT_TRUE(has_guard_page ||
                      reinterpret_cast<uintptr_t>(buffers->y) % 256 == problem->alignment % 256);
          for (const zoo::Axis& a : job.axes) {
            EXPECT_TRUE(a.stride * a.input_dilation * a.kernel_dilation == 1 && a.low == 0 &&
                        a.high == 0 && !a.reversed);
          }
          return zoo_run(context, problem, variant, buffers);
        };
      })));
  int passed = 0;
  for (int index = 0; index < 1500; ++index) {
    const Case test_case = GenerateCase(4, index, {512, 2048});
    has_guard_page = test_case.conditions.guard_page != GuardPage::kNone;
    const CheckResult result = Checker(test_case).Check(*backend).at(0);
    ASSERT_FALSE(IsFailure(result.outcome)) << index << ": " << result.message;
    passed += result.outcome == Outcome::kPass ? 1 : 0;
  }
  EXPECT_GT(passed, 1100);
}

TEST(Plugin, AnActivationThatNoVariantFusesRunsOutsideTheCall) {
  const std::unique_ptr<Backend> backend =
      MakeKernelBackend(ValueOrDie(OpenEdited([](convcheck_plugin& p, convcheck_capabilities& c) {
        static decltype(p.list_variants) zoo_list;
        zoo_list = p.list_variants;
        c.partial_activations = CONVCHECK_LEAKY_RELU;
        p.list_variants = [](void* context, const convcheck_problem* problem, const char* only) {
          return problem->activation == CONVCHECK_LEAKY_RELU ? CONVCHECK_UNSUPPORTED
                                                             : zoo_list(context, problem, only);
        };
      })));
  for (const auto& [activation, variant] : {std::pair(PostOpKind::kLeakyRelu, "unfused:default"),
                                            std::pair(PostOpKind::kRelu, "default")}) {
    Conv conv = {.output_features = 8, .post_ops = {Usual(activation)}};
    conv.labels = ChannelsFirstLabels(0);
    Case test_case = {conv};
    test_case.data = ChooseData(test_case.program, DataKind::kExact, 1);
    const std::vector<CheckResult> results = Checker(test_case).Check(*backend);
    ASSERT_EQ(results.size(), 1);
    EXPECT_EQ(results[0].variant, variant);
    EXPECT_EQ(results[0].outcome, Outcome::kPass);
  }
}

TEST(Plugin, AScaleThatIsAPartialProductAlsoRunsOutsideTheCall) {
  const std::unique_ptr<Backend> backend =
      MakeKernelBackend(ValueOrDie(OpenEdited([](convcheck_plugin&, convcheck_capabilities& c) {
        c.features |= CONVCHECK_CHANNEL_SCALE;
        c.activations |= CONVCHECK_MULTIPLY;
        c.partial_activations = CONVCHECK_MULTIPLY;
      })));
  using enum PostOpKind;
  for (const auto& [ops, outside] : {std::pair(PostOps{Usual(kScale), Usual(kRelu)}, false),
                                     {PostOps{Usual(kRelu), Usual(kScale)}, true},
                                     {PostOps{Usual(kChannelScale)}, true}}) {
    Conv conv = {.output_features = 8, .post_ops = ops};
    conv.labels = ChannelsFirstLabels(0);
    const std::vector<Variant> variants = ValueOrDie(backend->ListVariants(conv, {}, /*only=*/""));
    EXPECT_EQ(variants.back().name.starts_with("unfused:"), outside);
  }
}

TEST(Registry, OnlySpecsThatRunNothingOfTheirOwnAreBuiltIn) {
  for (const char* spec : {"naive", "cudnn-plan", "group-converter:F3+cudnn", "lowering"}) {
    EXPECT_TRUE(IsBuiltIn(spec)) << spec;
  }
  for (const char* spec : {"exec:x", "plugin:x", "rewrite:x", "rewrite:x+naive",
                           "group-converter+exec:x", "lowering+group-converter+plugin:x", ""}) {
    EXPECT_FALSE(IsBuiltIn(spec)) << spec;
  }
}

#ifdef CUDNN_PLUGIN
TEST(CudnnPlan, TheLoweringsTargetIsWhatThePluginDeclares) {
  BackendOptions options = {.values = {{"plan-only", "1"}}};
  Capabilities expected = CudnnCapabilities();
  expected.post_ops.erase(PostOpKind::kLeakyRelu);
  const Capabilities declared =
      ValueOrDie(Plugin::Open(ValueOrDie(LoadPluginLibrary(CUDNN_PLUGIN)), options))
          ->info()
          .capabilities[0];
  // The lowering knows nothing of how tensors are handed over.
  for (const auto flag :
       {&Capabilities::channels_first, &Capabilities::channels_last, &Capabilities::any_layout,
        &Capabilities::side_in_place, &Capabilities::views}) {
    expected.*flag = declared.*flag;
  }
  expected.alignment = declared.alignment;
  expected.partial_activations = declared.partial_activations;
  EXPECT_TRUE(declared == expected);
}

TEST(CudnnPlan, NearlyEveryFloatCaseReachesAPlan) {
  BackendOptions options = {.values = {{"plan-only", "1"}}};
  const std::unique_ptr<Backend> backend = MakeKernelBackend(
      ValueOrDie(Plugin::Open(ValueOrDie(LoadPluginLibrary(CUDNN_PLUGIN)), options)));
  int cases = 0;
  int planned = 0;
  for (int index = 0; cases < 3000; ++index) {
    const Case test_case = GenerateCase(1, index);
    if (!IsFloat(test_case.module().entry[0].shape.type) || test_case.conv()->IsEmpty()) {
      continue;
    }
    const std::vector<CheckResult> results =
        Checker(test_case).Check(*backend, {.variant = "eng0"});
    ++cases;
    planned += !results.empty() && results[0].outcome == Outcome::kPlanned ? 1 : 0;
  }
  std::cout << planned << " of " << cases << " planned\n";
  EXPECT_GE(planned, 0.95 * cases);
}
#endif

}  // namespace
}  // namespace convcheck

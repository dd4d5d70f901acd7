// tests/cli/test_export.py and test_cudnn_export.py run what is exported.
#include "formats/export/export.h"

#include "absl/strings/str_join.h"
#include "backends/plugin.h"
#include "backends/python_libraries.h"
#include "formats/export/cudnn_call.h"
#include "formats/export/onednn_call.h"
#include "formats/export/subject.h"
#include "generators/case_generator.h"
#include "generators/data.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"
#include "oracle/evaluator.h"
#include "rewrites/lowering.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

TEST(Export, ARaisedCallComputesWhatTheCallDoes) {
  int raised = 0;
  for (int i = 0; i < 600; ++i) {
    Conv conv = *GenerateCase(3, i, {256, 1024}).conv();
    conv.input.type = conv.kernel.type = conv.output.type = ElementType::kF32;
    conv.input_padding.clear();
    conv.post_ops = {};
    conv.quantization = {};
    conv.call = kPassNames.Values()[i % 4];
    if (conv.call == Pass::kFused) conv.post_ops = {Usual(PostOpKind::kScale), {PostOpKind::kBias}};
    if (!IsValid(conv)) continue;
    const Module module = BuildModule(conv);
    const std::vector<Tensor> inputs =
        MakeInputs({module, ChooseData(module, DataKind::kExact, i)});
    Subject subject = {.module = module};
    if (absl::IsUnimplemented(RaiseCalls(subject))) continue;
    ++raised;
    ASSERT_TRUE(Verify(subject.module).ok()) << ToString(module);
    EXPECT_THAT(ToString(subject.module), Not(HasSubstr("custom-call")));
    EXPECT_EQ(Evaluate(subject.module, inputs).ToDoubles(), Evaluate(module, inputs).ToDoubles())
        << ToString(module);
  }
  EXPECT_GT(raised, 450);
}

std::string AsText(const Acceptable& acceptable) {
  std::string text;
  for (const auto& [name, tensor] : acceptable.Named()) {
    absl::StrAppend(&text, name, ": ", absl::StrJoin(tensor->ToDoubles(), " "), "\n");
  }
  return text;
}

TEST(Export, AGradientCallIsHeldToTheValuesOfItsConvolution) {
  int compared = 0;
  for (int i = 0; i < 4000; ++i) {
    Conv conv = *GenerateCase(6, i, {256, 1024}).conv();
    conv.post_ops = {};
    if (!IsFloat(conv.input.type) || !IsValid(conv)) continue;
    const Case source = {conv, ChooseData(conv, DataKind::kSpecial, i), {.backward_passes = true}};
    Subject whole = {
        .module = source.module(), .inputs = MakeInputs(source), .conditions = source.conditions};
    Subject subject = whole;
    subject.source = &source;
    const absl::StatusOr<Conv> call =
        IsolateCall(subject, ValueOrDie(CudnnCapabilitiesFor(subject, "eng0")));
    if (!call.ok() || call->ResultRole() == Role::kOutput || !subject.same_result) continue;
    ++compared;
    const std::string verdicts = AsText(AcceptableValues(whole));
    ASSERT_EQ(AsText(AcceptableValuesOfCall(subject, *call, /*both_gradients=*/false)), verdicts)
        << ToString(source.module());
    // If post-ops follow, the call is judged by itself. Only a filter gradient gets stored padding.
    if (call->call == Pass::kBackwardFilter || !conv.input_padding.empty()) continue;
    subject.same_result = false;
    ASSERT_EQ(AsText(AcceptableValuesOfCall(subject, *call, /*both_gradients=*/false)), verdicts)
        << ToString(source.module());
  }
  EXPECT_GT(compared, 200);
}

TEST(Export, EveryCaseIsWrittenOrDeclined) {
  std::array<int, 6> written = {};
  for (int i = 0; i < 300; ++i) {
    for (const ExportFormat format : kExportFormatNames.Values()) {
      if (IsPythonLibrary(kExportFormatNames[format])) continue;  // Python writes those.
      const absl::StatusOr<Exported> exported =
          Export(format, {.reproducer = {GenerateCase(4, i, {256, 1024})},
                          .variant = format == ExportFormat::kCudnn && i % 2 == 0 ? "eng0" : "",
                          .file_name = "a"});
      ASSERT_TRUE(exported.ok() || absl::IsUnimplemented(exported.status())) << exported.status();
      if (!exported.ok()) continue;
      ++written[static_cast<int>(format)];
      if (format == ExportFormat::kCudnn || format == ExportFormat::kOnednn) {
        EXPECT_THAT(exported->text, Not(HasSubstr("$")));
      }
    }
  }
  using testing::Gt;
  EXPECT_THAT(written, ElementsAre(Gt(280), Gt(280), Gt(200), Gt(200), Gt(200), 300));
}

#ifdef ONEDNN_PLUGIN
// The plugin asks the library what it takes, and the exporter goes by the version and the device.
TEST(OnednnExport, HoldsTheCallThatThePluginGets) {
  const char* named = std::getenv("CONVCHECK_ONEDNN_PLUGIN");
  BackendOptions options;
  const BackendInfo info =
      ValueOrDie(
          Plugin::Open(ValueOrDie(LoadPluginLibrary(named != nullptr ? named : ONEDNN_PLUGIN)),
                       options))
          ->info();
  int compared = 0;
  for (int i = 0; i < 1000; ++i) {
    const Case test_case = GenerateCase(5, i, {256, 1024});
    Subject subject = {.module = test_case.module(),
                       .has_values = false,
                       .conditions = test_case.conditions,
                       .notes = {{"version", info.version}, {"device", info.device}},
                       .library = "onednn"};
    const absl::StatusOr<Lowered> lowered =
        LowerToBest(subject.module, info.capabilities, subject.conditions.backward_passes);
    const absl::StatusOr<OnednnCall> call = IsolateOnednnCall(subject);
    ASSERT_EQ(call.ok(), lowered.ok()) << ToString(test_case.module());
    if (!call.ok()) continue;
    ++compared;
    ASSERT_TRUE(call->conv == lowered->calls.back()) << ToString(test_case.module());
    const Problem exported(call->capabilities, call->conv, test_case.conditions);
    const Problem given(info.capabilities[lowered->choice], call->conv, test_case.conditions);
    ASSERT_TRUE(exported.conditions() == given.conditions()) << i;
    ASSERT_EQ(exported.described().layout, given.described().layout) << i;
    ASSERT_EQ(exported.described().alignment, given.described().alignment) << i;
  }
  EXPECT_GT(compared, 400);
}
#endif

}  // namespace
}  // namespace convcheck

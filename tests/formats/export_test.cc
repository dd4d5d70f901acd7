// tests/cli/test_export.py and test_cudnn_export.py run what is exported.
#include "formats/export/export.h"

#include "backends/python_libraries.h"
#include "formats/export/subject.h"
#include "generators/case_generator.h"
#include "generators/data.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"
#include "oracle/evaluator.h"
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

}  // namespace
}  // namespace convcheck

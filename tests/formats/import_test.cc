#include "formats/import/import.h"

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "conv/conv.h"
#include "formats/import/kept.h"
#include "formats/import/layer_gradients.h"
#include "generators/case_generator.h"
#include "hlo/printer.h"
#include "tests/support/test_data.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

using ::testing::UnorderedElementsAre;

Import ImportOf(const std::string& text) {
  Import import;
  ImportText(text, "f", import);
  return import;
}

std::string Dump(const std::string& name) {
  return ValueOrDie(ReadTextFile(TestData("dumps/" + name)));
}

std::vector<std::string> Modules(const std::string& text) {
  std::vector<std::string> modules;
  for (const auto& [name, imported] : ImportOf(text).cases) modules.push_back(imported.module);
  return modules;
}

// The one case of a text that has no problem. Otherwise its summary says what there is instead.
ImportedCase Only(const std::string& text) {
  const Import import = ImportOf(text);
  if (!import.problems.empty()) return {.summary = import.problems[0]};
  if (import.cases.size() != 1) return {.summary = absl::StrCat(import.cases.size(), " cases")};
  return import.cases.begin()->second;
}

Conv ConvOf(const std::string& module) { return *Program(ValueOrDie(ParseModule(module))).conv(); }

TEST(Import, EveryFormOfAProgramGivesTheSameCases) {
  for (const auto& [stem, count] :
       std::vector<std::pair<std::string, size_t>>{{"residual_block", 2},
                                                   {"mobile_block_grad", 9},
                                                   {"grouped_bf16_grad", 3},
                                                   {"scan_causal", 1},
                                                   {"int8", 1}}) {
    EXPECT_EQ(Modules(Dump(stem + ".mlir")).size(), count) << stem;
    EXPECT_EQ(Modules(Dump(stem + ".mlir")), Modules(Dump(stem + ".before_optimizations.txt")));
  }
  EXPECT_EQ(Modules(Dump("residual_block.mlir")),
            Modules(Dump("residual_block.cpu_after_optimizations.txt")));
  EXPECT_EQ(Modules(Dump("control_flow.txt")).size(), 2);
  EXPECT_EQ(Modules(Dump("control_flow.txt")), Modules(Dump("control_flow.mlir")));
  EXPECT_EQ(Modules(Dump("control_flow.txt")), Modules(Dump("control_flow.generic.mlir")));
}

TEST(Import, FollowsPostOpsThroughFusions) {
  std::vector<bool> sides;
  for (const std::string& module : Modules(Dump("residual_block.cpu_after_optimizations.txt"))) {
    const PostOps post_ops = ConvOf(module).post_ops;
    EXPECT_TRUE(post_ops.Has(PostOpKind::kBias) && post_ops.Has(PostOpKind::kRelu));
    sides.push_back(post_ops.Has(Slot::kSide));
  }
  EXPECT_THAT(sides, UnorderedElementsAre(false, true));
}

TEST(Import, KeepsGeneratedCasesWhole) {
  for (int index = 0; index < 400; ++index) {
    Conv conv = *GenerateCase(1, index, {}).conv();
    const Module module = BuildModule(conv);
    const auto is_point = [&](int64_t d) { return conv.window[d].size == 1; };
    if (std::ranges::all_of(conv.reversed_kernel, is_point)) conv.reversed_kernel.clear();
    EXPECT_EQ(Only(ToString(module)).module, ToString(BuildModule(conv)));
  }
}

// Under another name a module is taken apart like any other. Its stages may then be merged.
TEST(Import, KeepsGeneratedCasesWholeInAForeignModule) {
  for (int index = 0; index < 400; ++index) {
    const Conv conv = *GenerateCase(2, index, {}).conv();
    if (conv.post_ops.Has(Slot::kBiasGradient)) continue;
    Module module = BuildModule(conv);
    module.name = "foreign";
    const ImportedCase imported = Only(ToString(module));
    EXPECT_THAT(imported.cuts, IsEmpty()) << ToString(module);
    EXPECT_EQ(imported.conv.ResultType(), conv.ResultType()) << ToString(module);
    EXPECT_EQ(imported.conv.input.type, conv.input.type) << ToString(module);
    EXPECT_EQ(imported.conv.Roles().size(), conv.Roles().size()) << ToString(module);
  }
}

TEST(Import, ARunnableModuleKeepsTheReversalOfAnInputGradient) {
  const std::string text = ValueOrDie(ReadTextFile(TestData("reports/dgrad-fusion.hlo")));
  const std::string body =
      text.substr(text.find("fused {"), text.find("ENTRY") - text.find("fused {"));
  for (const WindowDimension& window : ConvOf(body).window) EXPECT_TRUE(window.reversal);
}

TEST(Import, TakesQuantizedTypesWithTheirBiasAndRequantization) {
  const std::string text =
      absl::StrReplaceAll(R"(
      %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f]
          : (tensor<1x4x2x!quant.uniform<u8:f32, 0.5:9>>,
             tensor<2x2x2x!quant.uniform<i8<-127:127>:f32:2, {0.5:1, 0.25}>>) -> tensor<1x3x2xSUMS>
      %1 = stablehlo.broadcast_in_dim %b, dims = [2] : (tensor<2xSUMS>) -> tensor<1x3x2xSUMS>
      %2 = stablehlo.add %0, %1 : tensor<1x3x2xSUMS>
      %3 = stablehlo.uniform_quantize %2
          : (tensor<1x3x2xSUMS>) -> tensor<1x3x2x!quant.uniform<i8:f32, 2.0:-3>>)",
                          {{"SUMS", "!quant.uniform<i32:f32:2, {0.25, 0.125}>"}});
  EXPECT_THAT(DescribeSurroundings(Only(text).conv),
              ElementsAre("input zero point 9", "kernel zero points", "integer-bias",
                          "channel-scale", "quantize to s8 with zero point -3"))
      << Only(text).summary;
  EXPECT_THAT(Only(absl::StrReplaceAll(text, {{"f32:2, {0.5", "f32:1, {0.5"}})).summary,
              HasSubstr("only the kernel a scale for each output feature"));
}

constexpr const char* kHead = R"(ENTRY e {
  x = f32[1,4,2] parameter(0)
  w = f32[2,2,2] parameter(1)
  z = f32[1,3,2] parameter(2)
  y = f32[1,3,2] convolution(x, w), window={size=2}, dim_labels=b0f_0io->b0f
)";

TEST(Import, PostOpsEndWhereTheyCouldNotBeKeptExactly) {
  const auto post_ops = [](const std::string& tail) {
    return ConvOf(Only(kHead + tail + "\n}").module).post_ops;
  };
  EXPECT_EQ(post_ops("t = tanh(y)"), PostOps{{PostOpKind::kTanh}});
  EXPECT_TRUE(post_ops("t = tanh(y)\n u = f32[] unknown(y, t)").empty());
  EXPECT_TRUE(post_ops("ROOT s = f32[] unknown(y)\n t = tanh(y)").empty());
  EXPECT_TRUE(post_ops("a = add(y, f32[1,3,2] broadcast(f32[] constant(1)))").empty());
  EXPECT_TRUE(post_ops("m = f32[] parameter(3)\n b = f32[1,3,2] broadcast(m)\n a = add(y, b)")
                  .Has(PostOpKind::kAdd));
  EXPECT_EQ(post_ops("a = add(y, z)\n c = bf16[1,3,2] convert(a)"), PostOps{{PostOpKind::kSide}});
}

TEST(Import, KeepsTheWideningOfOneOperandAndNamesItsDequantization) {
  const auto with_kernel = [](const std::string& kernel) {
    const std::string stored = "q = s8[2,2,2] parameter(1)\n v = f32[2,2,2] convert(q)\n" + kernel;
    return Only(absl::StrReplaceAll(kHead, {{"w = f32[2,2,2] parameter(1)", stored}}) + "}");
  };
  EXPECT_EQ(with_kernel("w = f32[2,2,2] convert(q)").conv.kernel.type, ElementType::kS8);
  EXPECT_THAT(with_kernel("w = multiply(v, f32[2,2,2] broadcast(f32[] constant(2)))").cuts,
              ElementsAre("the kernel's dequantization from s8"));
}

TEST(Import, ATransposedLayersGradientsAreOfTheConvolutionThatItUndoes) {
  for (const auto& [transposed, forward] :
       {std::pair("ic4oc2iw4kw2sw2", "ic2oc4iw8kw2sw2"),
        {"ic4oc2iw4ow8kw3sw2pw1", "ic2oc4iw8kw3sw2pw1"},
        {"g2ic4oc6iw5kw3sw3dw1pw2", "g2ic6oc4iw13kw3sw3dw1pw2"}}) {
    const Conv due = Only(absl::StrCat("--conv ", forward)).conv;
    const auto gradients = GradientsOf(Only(absl::StrCat("--deconv ", transposed)).conv);
    ASSERT_TRUE(gradients.has_value());
    for (const Conv& gradient : *gradients) {
      EXPECT_EQ(gradient.InputDims(), due.InputDims()) << transposed;
      EXPECT_EQ(gradient.OutputDims(), due.OutputDims()) << transposed;
      EXPECT_EQ(gradient.window, due.window) << transposed;
    }
  }
}

TEST(Import, SaysWhichConstantsItLeavesOut) {
  const std::string text = absl::StrReplaceAll(kHead, {{"parameter(1)", "constant({...})"}}) + "}";
  EXPECT_THAT(Only(text).notes,
              ElementsAre("the values of the constant %w (f:3) are not kept: they were elided when "
                          "it was printed"));
  const ImportedCase relu = Only(absl::StrCat(kHead, R"(c = f32[1,3,2] constant({...})
      r = f32[1,3,2] maximum(y, c) })"));
  EXPECT_THAT(relu.notes, ElementsAre(HasSubstr("%c (f:6) are not kept: they were elided")));
  EXPECT_THAT(Only(absl::StrCat(kHead, "}")).notes, IsEmpty());
}

constexpr const char* kLine =
    "f32[1,3,2] convolution(f32[1,4,2] %x, f32[2,2,2] %w), window={size=2}, "
    "dim_labels=b0f_0io->b0f";

TEST(Import, FindsAnInstructionAmongOtherText) {
  const std::string expected = Only(absl::StrCat(kHead, "}")).module;
  for (const std::string& text : std::vector<std::string>{
           kLine, absl::StrCat("ROOT %y = ", kLine), absl::StrCat("It fails in `", kLine, "`."),
           absl::StrCat("E0102 http://a/b.cc:3] level=2 for conv %y = ", kLine, " is slow"),
           absl::StrCat("x = lax.convolution(a, b)\nif (x) {\n", kLine, "\n"),
           absl::StrReplaceAll(kLine, {{" ", "\n"}}),
           absl::StrReplaceAll(kLine, {{" %x", ""}, {" %w", ""}}),
           absl::StrReplaceAll(kHead, {{"  z =", "W0102 another thread (says\n  z ="}}) + "}",
           absl::StrReplaceAll(kHead, {{"\n", " "}}) + "}"}) {
    EXPECT_EQ(Only(text).module, expected) << text << "\n" << Only(text).summary;
  }
}

TEST(Import, TakesCudnnCallsOfEveryAge) {
  const std::vector<std::string> modules = Modules(Dump("gpu_custom_calls.txt"));
  EXPECT_THAT(modules,
              UnorderedElementsAre(HasSubstr("convForward"), HasSubstr("convBackwardInput"),
                                   HasSubstr("convBackwardFilter"),
                                   HasSubstr(R"("conv_result_scale":0.5,"activation_mode":"kRelu",)"
                                             R"("side_input_scale":2)")));
  const Import log = ImportOf(Dump("autotuner.log"));
  EXPECT_THAT(log.problems, IsEmpty());
  EXPECT_EQ(log.places, 4);
  EXPECT_THAT(Modules(Dump("autotuner.log")),
              UnorderedElementsAre(HasSubstr("kernel = f32[3,3,4,8]{1,0,2,3}"), HasSubstr("kRelu"),
                                   HasSubstr("rhs_reversal=1x1")));
}

constexpr const char* kTypes =
    " : (tensor<1x4x5x2xf32>, tensor<2x2x1x2xf32>) -> tensor<1x3x3x2xf32>";
constexpr const char* kPretty =
    "%0 = stablehlo.convolution(%a, %b) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],\n"
    "window = {stride = [2, 2], pad = [[1, 1], [1, 1]], reverse = [0, 1]}\n"
    "{feature_group_count = 2 : i64, precision_config = [#stablehlo<precision HIGH>, "
    "#stablehlo<precision DEFAULT>]}";

TEST(Import, TakesEachSpellingOfStableHlo) {
  const std::string raw =
      "input_batch_dimension = 0, input_feature_dimension = 3, input_spatial_dimensions = [1, 2], "
      "kernel_input_feature_dimension = 2, kernel_output_feature_dimension = 3, "
      "kernel_spatial_dimensions = [0, 1], output_feature_dimension = 3, "
      "output_spatial_dimensions = [1, 2]";
  const std::string rest =
      ", feature_group_count = 2 : i64, mhlo.sharding = \"{a, b}\", padding = dense<1> : "
      "tensor<2x2xi64>, precision_config = [\"HIGH\", \"DEFAULT\"], window_reversal = "
      "dense<[false, true]> : tensor<2xi1>, window_strides = ";
  for (const std::string& text : std::vector<std::string>{
           kPretty, absl::StrCat("error: see current operation: ", kPretty),
           absl::StrCat(
               "\"stablehlo.convolution\"(%a, %b) <{dimension_numbers = #stablehlo.conv<raw ", raw,
               ">", rest, "array<i64: 2, 2>}>"),
           absl::StrCat("%0 = \"mhlo.convolution\"(%a, %b#1) {dimension_numbers = {", raw, "}",
                        rest, "dense<2> : tensor<2xi64>}")}) {
    EXPECT_EQ(Only(text + kTypes).summary,
              "f32[1,3,3,2] convolution(f32[1,4,5,2], f32[2,2,1,2]), window={size=2x2 stride=2x2 "
              "pad=1_1x1_1 rhs_reversal=0x1}, dim_labels=b01f_01io->b01f, feature_group_count=2, "
              "operand_precision={high,default}")
        << text;
  }
  const std::string scaled = absl::StrCat(kPretty, kTypes, R"(
      %c = stablehlo.constant dense<0x3F000000> : tensor<1x3x3x2xf32>
      %1 = stablehlo.multiply %c, %0 : tensor<1x3x3x2xf32>)");
  EXPECT_EQ(ConvOf(Only(scaled).module).post_ops.ConstantOr(Slot::kScale, 1), 0.5);
}

TEST(Import, NamesWhatItCannotTakeAndTakesTheRest) {
  const std::string mlir = absl::StrCat(kPretty, kTypes);
  const std::string call =
      "(f32[1,1], u8[0]) custom-call(f32[1,1], f32[1,1], f32[1]), dim_labels=bf_oi->bf, "
      "custom_call_target=";
  const auto with = [](absl::string_view text, const char* from, const char* to) {
    return absl::StrReplaceAll(text, {{from, to}});
  };
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {with(kLine, "[1,", "[<=1,"), "f:1:4: dynamic sizes"},
           {with(kLine, "f32[2", "f8e3m4[2"), "found 'f8e3m4"},
           {with(with(kLine, "f32[2,2,2] ", ""), "f32[1,4,2] ", ""), "add --size input_features=N"},
           {with(kLine, "size=2", "size=3"), "differs from the kernel's size"},
           {with(kLine, "window", "widow"), "no attribute 'widow'"},
           {with(kLine, "f32[1,3,2] convolution", "conv"), "these are a convolution's labels"},
           {absl::StrCat(kLine, " operand_precision={high,high}"), "expected ','"},
           {std::string(kLine, 40), "never closed"},
           {call + "\"__cudnn$convForwardGraph\"", "convForwardGraph, whose meaning is unknown"},
           {call + "\"__cudnn$convBiasActivationForward\"", "lacks the backend_config"},
           {call + "\\\"__cudnn$convForward\\\"", "inside a quoted string"},
           {"instructions { opcode: \"convolution\" }", "HLO proto"},
           {with(mlir, "<1x", "<?x"), "dynamic sizes"},
           {with(mlir, "xf32", "xcomplex<f32>"), "found 'complex<f32>"},
           {with(mlir, "stride", "strides"), "f:2:11: the attribute 'strides' is unknown"},
           {with(mlir, "[2, 2]", "[2]"), "expected 2 numbers, found 1"},
           {with(mlir, "1, f]x", "0, f]x"), "each once"},
           {with(mlir, "HIGH", "PACKED_NIBBLE"), "two of DEFAULT"},
           {with(mlir, "convolution", "dynamic_conv"), "stablehlo.dynamic_conv is not supported"},
           {kPretty, "ends before the ':'"},
           {"\"" + with(mlir, "\n", "\\n") + "\"", "inside a quoted string"}}) {
    const Import import = ImportOf(absl::StrCat(text, "\n%good = ", kLine));
    EXPECT_THAT(import.problems, ElementsAre(HasSubstr(cause))) << text;
    EXPECT_EQ(import.cases.size(), 1) << text;
  }
}

TEST(Import, ACallStaysWithinItsOwnModule) {
  const auto module = [](const char* activation) {
    return absl::StrCat("f { p = f32[1,3,2] parameter(0) r = ", activation, "(p) }\n", kHead,
                        "c = f32[1,3,2] call(y), to_apply=f }\n");
  };
  EXPECT_THAT(Modules(module("tanh") + module("logistic")),
              UnorderedElementsAre(HasSubstr("tanh("), HasSubstr("logistic(")));
}

TEST(Import, SaysWhenADumpIsCutOff) {
  const std::string dump = Dump("scan_causal.before_optimizations.txt");
  for (const char* at : {"  ROOT %tanh", "%region_0.3 ("}) {
    const Import import = ImportOf(dump.substr(0, dump.find(at)));
    EXPECT_THAT(import.problems, ElementsAre(HasSubstr("cut off")));
    EXPECT_EQ(import.cases.size(), 1);
  }
}

TEST(Import, RecursiveAndExplodingCallsLoseNoConvolution) {
  std::string text = absl::StrReplaceAll(kHead, {{"ENTRY e", "f0"}}) + "}\n";
  for (int i = 1; i < 100; ++i) {
    absl::StrAppend(&text, "f", i, " {\n a = f32[] call(), to_apply=f", i - 1,
                    "\n b = f32[] call(), to_apply=f", i, "\n}\n");
  }
  const Import import = ImportOf(text);
  EXPECT_THAT(import.problems, ElementsAre(HasSubstr("calls nest or repeat past the limit")));
  EXPECT_EQ(import.places, 1);
}

}  // namespace
}  // namespace convcheck

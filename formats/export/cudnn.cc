// A C++ program that describes one call to cuDNN as gpu/ does. With a variant it forces that engine
// or legacy algorithm and checks the result; without one it plans every engine.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/export/cpp_values.h"
#include "formats/export/cudnn_parts.h"
#include "formats/export/subject.h"
#include "formats/export/text.h"
#include "hlo/strided_copy.h"

namespace convcheck {

namespace {

namespace parts = cudnn_parts;
using enum ElementType;
using W = WindowDimension;

// Of the types that cuDNN has.
struct TypeSpelling {
  const char* cpp;
  const char* cudnn;
};
TypeSpelling Spell(ElementType type) {
  switch (type) {
    case kS8:
      return {"int8_t", "CUDNN_DATA_INT8"};
    case kS32:
      return {"int32_t", "CUDNN_DATA_INT32"};
    case kF16:
      return {"__half", "CUDNN_DATA_HALF"};
    case kBF16:
      return {"__nv_bfloat16", "CUDNN_DATA_BFLOAT16"};
    case kF32:
      return {"float", "CUDNN_DATA_FLOAT"};
    case kF64:
      return {"double", "CUDNN_DATA_DOUBLE"};
    default:
      return {"", ""};
  }
}

// A variant's name, as docs/cudnn.md has it.
struct Choice {
  int64_t lanes = 1;
  std::string engine;
  std::vector<std::string> knobs;  // Each as "type, value".
  std::string algorithm;           // These two for the legacy API, as C++.
  std::string math;
};

std::optional<std::string> Integer(absl::string_view text, absl::string_view prefix) {
  int32_t value = 0;
  if (!absl::ConsumePrefix(&text, prefix) || !absl::SimpleAtoi(text, &value)) return std::nullopt;
  return absl::StrCat(value);
}

std::optional<Choice> ParseChoice(absl::string_view name, Pass pass) {
  Choice choice;
  const bool legacy = absl::ConsumePrefix(&name, "legacy:");
  if (absl::ConsumePrefix(&name, "x4:")) choice.lanes = 4;
  const std::pair<std::string, std::string> words = absl::StrSplit(name, absl::MaxSplits(':', 1));
  if (!legacy) {
    choice.engine = Integer(words.first, "eng").value_or("");
    for (const absl::string_view knob : absl::StrSplit(words.second, ',', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> sides =
          absl::StrSplit(knob, absl::MaxSplits('=', 1));
      const auto type = Integer(sides.first, "k");
      const auto value = Integer(sides.second, "");
      if (!type || !value) return std::nullopt;
      choice.knobs.push_back(absl::StrCat(*type, ", ", *value));
    }
    return choice.engine.empty() ? std::nullopt : std::optional(choice);
  }
  constexpr Names<Pass, 4> kAlgorithms = {
      {" implicit_gemm precomp_gemm gemm fft fft_tiling winograd winograd_nonfused ",
       " algo0 algo1 fft fft_tiling winograd winograd_nonfused ",
       " algo0 algo1 algo3 fft fft_tiling winograd_nonfused ",
       " implicit_gemm precomp_gemm gemm fft fft_tiling winograd winograd_nonfused "}};
  constexpr Names<Pass, 4> kFamilies = {{"FWD", "BWD_DATA", "BWD_FILTER", "FWD"}};
  const std::map<std::string, std::string> maths = {
      {"fma", "CUDNN_FMA_MATH"},
      {"default", "CUDNN_DEFAULT_MATH"},
      {"tensor_op", "CUDNN_TENSOR_OP_MATH"},
      {"convert", "CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION"}};
  if (absl::StrContains(words.first, ' ') || !maths.contains(words.second) ||
      !absl::StrContains(kAlgorithms[pass], " " + words.first + " ")) {
    return std::nullopt;
  }
  choice.algorithm =
      absl::StrCat("CUDNN_CONVOLUTION_", kFamilies[pass], "_ALGO_",
                   absl::AsciiStrToUpper(absl::StrReplaceAll(
                       words.first, {{"algo", ""}, {"precomp", "implicit_precomp"}})));
  choice.math = maths.at(words.second);
  return choice;
}

// One of x, w, y, bias and side.
struct Buffer {
  std::string name;
  Shape shape;
  Dims labels;
  const Tensor* values = nullptr;  // Null for the result, and for a side input of zeros.

  Dims dims() const { return Gather(shape.dims, labels); }
};

class ProgramWriter {
 public:
  ProgramWriter(Subject& subject, const Conv& call)
      : subject_(subject),
        conv_(call),
        activation_(call.post_ops.Find(Slot::kActivation)),
        channels_last_(PrefersChannelsLast(call)),
        result_(static_cast<int>(call.ResultRole())),
        first_(result_ == 0 ? 2 : 0),
        second_(result_ == 1 ? 2 : 1),
        operands_{{"x", call.ShapeOf(Role::kInput), conv_.labels.input},
                  {"w", call.ShapeOf(Role::kKernel), conv_.labels.kernel},
                  {"y", call.ShapeOf(Role::kOutput), conv_.labels.output}} {
    operands_[first_].values = subject.inputs.data();
    operands_[second_].values = &subject.inputs[1];
    if (*conv_.call != Pass::kFused) return;
    Shape bias = subject.inputs[2].shape();
    bias.dims.insert(bias.dims.begin(), 1);
    bias.dims.resize(call.spatial_rank() + kSpatial, 1);
    operands_.push_back({"bias", bias, Iota(bias.rank()), &subject.inputs[2]});
    // A scale needs a side input, even if the problem has none.
    if (subject.inputs.size() > 3) AddSide(&subject.inputs[3]);
    if (conv_.post_ops.ConstantOr(Slot::kScale, 1) != 1) AddSide(nullptr);
  }

  std::string PlanAll() {
    Describe();
    text_["$all_lanes"] = TakesLanes() ? "1, 4" : "1";
    return Fill(parts::kStart) + Graph() + Fill(parts::kPlanAll);
  }

  absl::StatusOr<std::string> Force(const std::string& variant) {
    const std::optional<Choice> choice = ParseChoice(variant, *conv_.call);
    if (!choice || (choice->lanes > 1 && !TakesLanes())) {
      return Invalid("'", variant, "' is not a cuDNN variant of this call; 'convcheck backends ",
                     "FILE --backend cudnn' lists them");
    }
    lanes_ = choice->lanes;
    std::string tools;
    if (choice->algorithm.empty()) {
      Describe();
      tools = Graph() + ForceEngine(*choice);
    } else {
      RETURN_IF_ERROR(AdaptToLegacy(*choice));
      Describe();
      tools = ForceAlgorithm(*choice);
    }
    ASSIGN_OR_RETURN(const std::string data, Data());
    return absl::StrCat(Fill(parts::kStart), tools, Fill(parts::kBuffers), ValuesReader(subject_),
                        data, Fill(parts::kRunMain));
  }

 private:
  std::string Fill(absl::string_view part) const { return absl::StrReplaceAll(part, text_); }

  void AddSide(const Tensor* values) {
    if (operands_.size() == 4)
      operands_.push_back({"side", operands_[2].shape, conv_.labels.output, values});
  }

  bool TakesLanes() const {
    return conv_.input.type == kS8 &&
           std::all_of(operands_.begin(), operands_.begin() + 3,
                       [](const Buffer& operand) { return operand.dims()[1] % 4 == 0; });
  }

  // The legacy calls start at 2-D, and the fused one always reads a side input.
  absl::Status AdaptToLegacy(const Choice& choice) {
    if (std::ranges::any_of(conv_.window,
                            [](const W& d) { return d.padding_low != d.padding_high; })) {
      return Unsupported("asymmetric padding in the legacy API");
    }
    if (activation_ != nullptr && activation_->kind != PostOpKind::kRelu) {
      return Unsupported(Info(activation_->kind).name, " in the legacy API");
    }
    if (*conv_.call == Pass::kFused && activation_ == nullptr &&
        !absl::EndsWith(choice.algorithm, "PRECOMP_GEMM")) {
      return Unsupported(
          "with no activation, every legacy algorithm but precomp_gemm applies ReLU");
    }
    if (subject_.conditions.least_alignment) {
      return Unsupported("alignment below 16 bytes in the legacy API");
    }
    const bool dilated =
        std::ranges::any_of(conv_.window, [](const W& d) { return d.rhs_dilation > 1; });
    if (conv_.input.type == kS8 &&
        (conv_.output.type == kS32 || conv_.spatial_rank() > 2 ||
         (lanes_ == 1 ? !channels_last_ : conv_.output.type != kS8 || dilated))) {
      return Unsupported("this form of int8 in the legacy API");
    }
    AddSide(nullptr);
    if (conv_.spatial_rank() > 1) return absl::OkStatus();
    conv_.window.insert(conv_.window.begin(), {.reversal = conv_.window[0].reversal});
    for (Buffer& operand : operands_) {
      operand.labels.insert(operand.labels.begin() + kSpatial, operand.shape.rank());
      operand.shape.dims.push_back(1);
    }
    return absl::OkStatus();
  }

  void Describe() {
    const auto each = [&](int64_t W::* field) {
      return absl::StrJoin(conv_.window, ", ",
                           [&](std::string* out, const W& d) { absl::StrAppend(out, d.*field); });
    };
    const ElementType type = conv_.input.type;
    const int alignment = std::max(4, ByteWidth(conv_.output.type));
    const bool least = subject_.conditions.least_alignment;
    text_ = {{"$half_header", type == kF16    ? "#include <cuda_fp16.h>\n"
                              : type == kBF16 ? "#include <cuda_bf16.h>\n"
                                              : ""},
             {"$channels_last", channels_last_ ? "lanes == 1" : "false"},
             {"$alignment", absl::StrCat(least ? alignment : 256)},
             {"$offset", absl::StrCat(least ? alignment : 0)},
             {"$scalar", type == kF64 ? "double" : "float"},
             {"$SCALAR", type == kF64 ? "DOUBLE" : "FLOAT"},
             {"$accumulator", Spell(AccumulatorType(type)).cudnn},
             {"$mode", conv_.window[0].reversal ? "CUDNN_CONVOLUTION" : "CUDNN_CROSS_CORRELATION"},
             {"$groups", absl::StrCat(conv_.feature_group_count)},
             {"$rank", absl::StrCat(conv_.spatial_rank())},
             {"$padding_low", each(&W::padding_low)},
             {"$padding_high", each(&W::padding_high)},
             {"$dilations", each(&W::rhs_dilation)},
             {"$strides", each(&W::stride)},
             {"$alpha", CppNumber(conv_.post_ops.ConstantOr(Slot::kScale, 1))},
             {"$beta", CppNumber(conv_.post_ops.SideScale())},
             {"$first", operands_[first_].name},
             {"$second", operands_[second_].name},
             {"$result", operands_[result_].name}};
  }

  std::string Activate() const {
    const auto with = [](const char* mode, const char* attribute, double value) {
      return absl::StrCat(mode, "_FWD)\n      .Set(CUDNN_ATTR_POINTWISE_", attribute,
                          ", CUDNN_TYPE_DOUBLE, double{", CppNumber(value), "}");
    };
    using enum PostOpKind;
    const std::map<PostOpKind, std::string> modes = {
        {kRelu, "RELU_FWD"},
        {kRelu6, with("RELU", "RELU_UPPER_CLIP", 6)},
        {kElu, with("ELU", "ELU_ALPHA", 1)},
        {kLeakyRelu, with("RELU", "RELU_LOWER_CLIP_SLOPE", activation_->constant.value_or(0))},
        {kTanh, "TANH_FWD"},
        {kSigmoid, "SIGMOID_FWD"}};
    return absl::StrCat("  Desc activation = Pointwise(CUDNN_POINTWISE_",
                        modes.at(activation_->kind), ");", parts::kActivation);
  }

  std::string Graph() {
    std::string tensors;
    int uid = 0;
    const auto declare = [&](const std::string& name, const std::string& type, const Dims& dims,
                             bool is_virtual) {
      absl::StrAppend(&tensors, "  const Desc ", name, " = Tensor(", ++uid, ", ", type, ", {",
                      absl::StrJoin(dims, ", "), "}, lanes",
                      is_virtual ? ", /*is_virtual=*/true);\n" : ");\n");
    };
    for (const Buffer& o : operands_)
      declare(o.name, Spell(o.shape.type).cudnn, o.dims(), /*is_virtual=*/false);
    std::string post_ops;
    const bool fused = *conv_.call == Pass::kFused;
    if (fused) {
      const Dims dims = operands_[2].dims();
      const bool side = operands_.size() > 4;
      const bool activates = activation_ != nullptr;
      declare("sums", text_["$accumulator"], dims, /*is_virtual=*/true);
      if (side) declare("with_side", Fill("CUDNN_DATA_$SCALAR"), dims, /*is_virtual=*/true);
      if (activates) declare("biased", Fill("CUDNN_DATA_$SCALAR"), dims, /*is_virtual=*/true);
      post_ops = absl::StrCat(
          side ? Fill("  operations.push_back(Add($alpha, sums, $beta, side, with_side));\n") : "",
          "  operations.push_back(Add(1, ", side ? "with_side" : "sums", ", 1, bias, ",
          activates ? "biased" : "y", "));\n", activates ? Activate() : "");
    }
    text_.insert(
        {{"$tensors", tensors},
         {"$post_ops", post_ops},
         {"$sums", fused ? "sums" : "y"},
         {"$OPERATION", std::array{"BACKWARD_DATA", "BACKWARD_FILTER", "FORWARD"}[result_]},
         {"$PASS", std::array{"BWD_DATA", "BWD_FILTER", "FORWARD"}[result_]},
         {"$X", result_ == 0 ? "DX" : "X"},
         {"$W", result_ == 1 ? "DW" : "W"},
         {"$Y", result_ == 2 ? "Y" : "DY"}});
    return Fill(absl::StrCat(parts::kGraphTools, fused ? parts::kPointwise : "", parts::kGraph));
  }

  std::string ForceEngine(const Choice& choice) {
    std::vector<std::string> pointers;
    std::vector<size_t> uids;
    for (const Buffer& operand : operands_) {
      pointers.push_back(operand.name + ".data()");
      uids.push_back(pointers.size());
    }
    const std::string knobs =
        absl::StrCat("  config.Link(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, {Knob(",
                     absl::StrJoin(choice.knobs, "), Knob("), ")});");
    text_.insert({{"$lanes", absl::StrCat(choice.lanes)},
                  {"$engine", choice.engine},
                  {"$knobs", choice.knobs.empty() ? "" : Wrapped(knobs, "      ") + "\n"},
                  {"$pointers", absl::StrJoin(pointers, ", ")},
                  {"$uids", absl::StrJoin(uids, ", ")}});
    text_.insert({{"$prepare", Fill(parts::kForceEngine)}, {"$launch", Fill(parts::kExecutePlan)}});
    return choice.knobs.empty() ? "" : parts::kKnob;
  }

  std::string ForceAlgorithm(const Choice& choice) {
    const auto format = [&](bool blocked) {
      return blocked                         ? "CUDNN_TENSOR_NCHW_VECT_C"
             : channels_last_ && lanes_ == 1 ? "CUDNN_TENSOR_NHWC"
                                             : "CUDNN_TENSOR_NCHW";
    };
    const auto type = [&](const Buffer& operand, bool blocked) {
      return blocked ? "CUDNN_DATA_INT8x4" : Spell(operand.shape.type).cudnn;
    };
    std::string descriptors;
    for (const Buffer& operand : operands_) {
      if (operand.name == "w" || operand.name == "side") continue;
      const bool blocked = lanes_ > 1 && operand.name != "bias";
      absl::StrAppend(&descriptors, "  const auto ", operand.name, "_desc = Tensor(",
                      format(blocked), ", ", type(operand, blocked), ", {",
                      absl::StrJoin(operand.dims(), ", "), "});\n");
    }
    const bool fused = *conv_.call == Pass::kFused;
    const std::string activation = absl::StrCat(
        "  cudnnActivationDescriptor_t activation;\n"
        "  CHECK(cudnnCreateActivationDescriptor(&activation));\n"
        "  CHECK(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_",
        activation_ != nullptr ? "RELU" : "IDENTITY", ", CUDNN_NOT_PROPAGATE_NAN, 0));\n");
    if (result_ == 0) std::swap(text_["$first"], text_["$second"]);  // That call takes w first.
    const char* name = std::array{"BackwardData", "BackwardFilter", "Forward"}[result_];
    text_.insert(
        {{"$descriptors", descriptors},
         {"$w_dims", absl::StrJoin(operands_[1].dims(), ", ")},
         {"$w_type", type(operands_[1], lanes_ > 1)},
         {"$format", format(lanes_ > 1)},
         {"$math", choice.math},
         {"$algorithm", choice.algorithm},
         {"$activation", fused ? activation : ""},
         {"$Call", name},
         {"$Function", fused ? "BiasActivationForward" : name},
         {"$fused_arguments",
          fused ? "y_desc, side.data(), bias_desc, bias.data(),\n        activation, " : ""}});
    text_.insert(
        {{"$prepare", Fill(parts::kForceAlgorithm)}, {"$launch", Fill(parts::kCallAlgorithm)}});
    return parts::kLegacyTools;
  }

  std::vector<double> InMemoryOrder(const Buffer& operand, const Tensor& tensor) const {
    StridedCopy copy = {operand.dims(),
                        Gather(RowMajorStrides(operand.shape.dims), operand.labels)};
    // A block of all the features, or of four, is the innermost dimension.
    const int64_t block = lanes_ > 1 ? lanes_ : channels_last_ ? copy.counts[1] : 1;
    copy = InFeatureBlocks(copy, block);
    std::vector<double> values(tensor.size());
    copy.ForEach([&](int64_t from, int64_t to) { values[to] = tensor.Get(from); });
    return values;
  }

  absl::StatusOr<std::string> Data() {
    std::string data = absl::StrCat("\n// In the order of memory: ",
                                    lanes_ > 1       ? "NC/4HW4"
                                    : channels_last_ ? "NHWC"
                                                     : "NCHW",
                                    ".\n");
    const Buffer& result = operands_[result_];
    for (const Buffer& operand : operands_) {
      const std::string type = Spell(operand.shape.type).cpp;
      const std::string count = absl::StrCat(operand.shape.size());
      if (&operand == &result) {
        absl::StrAppend(&text_["$uploads"], "    Buffer ", operand.name, "(", count, " * sizeof(",
                        type, "));\n");
        text_.insert({{"$type", type}, {"$count", count}});
        continue;
      }
      std::string values = "Values(" + count + ")";
      if (operand.values != nullptr) {
        values = operand.name + "_values";
        ASSIGN_OR_RETURN(const std::string line,
                         DeclareValues(subject_, values, InMemoryOrder(operand, *operand.values),
                                       operand.shape.type));
        data += line;
      }
      absl::StrAppend(&text_["$uploads"], "    Buffer ", operand.name, " = Upload<", type, ">(",
                      values, ");\n");
      absl::StrAppend(&text_["$downloads"], "    ", operand.name, ".Finish(\"", operand.name,
                      "\", true);\n");
    }
    const Acceptable acceptable = AcceptableValues(subject_);
    for (const auto& [name, tensor] : acceptable.Named()) {
      ASSIGN_OR_RETURN(const std::string line,
                       DeclareValues(subject_, name, InMemoryOrder(result, *tensor), kF64));
      data += line;
    }
    text_.merge(CheckWords(subject_, acceptable));
    text_["$wide"] = ByteWidth(result.shape.type) == 2 ? "float" : "double";
    return data;
  }

  Subject& subject_;
  Conv conv_;
  const PostOp* activation_;  // May be null.
  const bool channels_last_;
  const int result_;  // These three are positions in `operands_`.
  const int first_;
  const int second_;
  std::vector<Buffer> operands_;
  int64_t lanes_ = 1;
  std::map<std::string, std::string> text_;  // For each $name.
};

}  // namespace

absl::StatusOr<std::string> WriteCudnn(Subject& subject) {
  Capabilities capabilities = CudnnCapabilities();
  if (subject.library == "cudnn-plan") capabilities.post_ops.erase(PostOpKind::kLeakyRelu);
  RETURN_IF_ERROR(KeepConditions(subject, {}));
  ASSIGN_OR_RETURN(const Conv call, IsolateCall(subject, capabilities));
  const std::string variant = subject.VariantOf("cudnn");
  ProgramWriter writer(subject, call);
  ASSIGN_OR_RETURN(const std::string program,
                   variant.empty() ? writer.PlanAll() : writer.Force(variant));
  if (variant.empty()) {
    subject.out.remarks.emplace_back(
        "No engine is recorded, so this plans every engine and checks no value. To run one, export "
        "with --variant.");
  }
  return Preamble(subject, "//",
                  absl::StrCat(variant.empty() ? "It plans one convolution" : "It runs " + variant,
                               " with cuDNN 9, and exits with 0 if all is well and with 77 if "
                               "nothing could be checked. Build it with:\n"
                               "nvcc -std=c++17 THIS_FILE.cc -lcudnn")) +
         program;
}

}  // namespace convcheck

// A C++ program that describes one call to cuDNN as gpu/ does. With a variant it forces that engine
// or legacy algorithm and checks the result; without one it plans every engine.
#include <algorithm>
#include <deque>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "formats/export/cpp_values.h"
#include "formats/export/cudnn_parts.h"
#include "formats/export/cudnn_pointwise.h"
#include "formats/export/cudnn_variant.h"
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
    case kF8E4M3:
      return {"Fp8<__NV_E4M3>", "CUDNN_DATA_FP8_E4M3"};
    case kF8E5M2:
      return {"Fp8<__NV_E5M2>", "CUDNN_DATA_FP8_E5M2"};
    case kF32:
      return {"float", "CUDNN_DATA_FLOAT"};
    case kF64:
      return {"double", "CUDNN_DATA_DOUBLE"};
    default:
      return {"", ""};
  }
}

// One of x, w, y and the tensors of the post-ops.
struct Buffer {
  std::string name;
  Shape shape;
  Dims labels;
  const Tensor* values = nullptr;  // Null for the result, and for a bias or side input of zeros.

  Dims dims() const { return Gather(shape.dims, labels); }
};

class ProgramWriter {
 public:
  ProgramWriter(Subject& subject, const Conv& call, bool channels_last, CudnnChoice choice)
      : subject_(subject),
        conv_(call),
        choice_(std::move(choice)),
        activation_(call.post_ops.Find(Slot::kActivation)),
        channels_last_(channels_last),
        result_(static_cast<int>(call.ResultRole())),
        first_(result_ == 0 ? 2 : 0),
        second_(result_ == 1 ? 2 : 1),
        operands_{{"x", call.ShapeOf(Role::kInput), conv_.labels.input},
                  {"w", call.ShapeOf(Role::kKernel), conv_.labels.kernel},
                  {"y", call.ShapeOf(Role::kOutput), conv_.labels.output}} {
    operands_[first_].values = subject.inputs.data();
    operands_[second_].values = &subject.inputs[1];
    if (choice_.generic) {
      AddGenericOperands();
    } else if (*conv_.call == Pass::kFused) {
      AddOperand(Role::kBias);
      // A scale needs a side input, even if the problem has none.
      if (conv_.post_ops.Has(Slot::kSide) || conv_.post_ops.ConstantOr(Slot::kScale, 1) != 1) {
        AddOperand(Role::kSide);
      }
    }
  }

  std::string PlanAll() {
    Describe();
    text_["$all_lanes"] = TakesLanes() ? "1, 4" : "1";
    return Fill(parts::kStart) + Graph() + Fill(parts::kPlanAll);
  }

  absl::StatusOr<std::string> Force() {
    std::string tools;
    if (choice_.algorithm.empty()) {
      Describe();
      tools = Graph() + ForceEngine();
    } else {
      RETURN_IF_ERROR(AdaptToLegacy());
      Describe();
      tools = ForceAlgorithm();
    }
    ASSIGN_OR_RETURN(const std::string data, Data());
    return absl::StrCat(Fill(parts::kStart), IsFloat8(conv_.input.type) ? parts::kFloat8 : "",
                        tools, Fill(parts::kBuffers), ValuesReader(subject_), data,
                        Fill(parts::kRunMain));
  }

  bool TakesLanes() const {
    return conv_.input.type == kS8 &&
           std::all_of(operands_.begin(), operands_.begin() + 3,
                       [](const Buffer& operand) { return operand.dims()[1] % 4 == 0; });
  }

 private:
  std::string Fill(absl::string_view part) const { return absl::StrReplaceAll(part, text_); }

  // Zeros, if the call has no such tensor.
  void AddOperand(Role role) {
    const std::vector<Role> roles = conv_.Roles();
    const auto found = std::ranges::find(roles, role);
    const bool given = found != roles.end();
    Conv conv = conv_;
    if (!given && role == Role::kBias) conv.post_ops.Set({PostOpKind::kBias});
    Buffer operand = {std::string(kRoleNames[role]), conv.ShapeOf(role), conv.Labels(role),
                      given ? &subject_.inputs[found - roles.begin()] : nullptr};
    if (operand.shape.rank() == 1) {
      operand.shape.dims.insert(operand.shape.dims.begin(), 1);
      operand.shape.dims.resize(conv_.spatial_rank() + kSpatial, 1);
      operand.labels = Iota(operand.shape.rank());
    }
    operands_.push_back(std::move(operand));
  }

  void AddGenericOperands() {
    for (const PostOp& op : conv_.post_ops.list) {
      if (const std::optional<Role> role = Info(op.kind).operand) AddOperand(*role);
    }
    CudnnGenericNodes generic(conv_.post_ops);
    const Dims ones(conv_.spatial_rank() + kSpatial, 1);
    for (const auto& [name, number] : generic.scalars) {
      const Tensor& scalar = scalars_.emplace_back(kF32, ones, std::vector<double>{number});
      operands_.push_back({name, scalar.shape(), Iota(scalar.shape().rank()), &scalar});
    }
    nodes_ = std::move(generic.nodes);
  }

  // The legacy calls start at 2-D, and the fused one always reads a side input.
  absl::Status AdaptToLegacy() {
    if (std::ranges::any_of(conv_.window,
                            [](const W& d) { return d.padding_low != d.padding_high; })) {
      return Unsupported("asymmetric padding in the legacy API");
    }
    if (activation_ != nullptr && activation_->kind != PostOpKind::kRelu) {
      return Unsupported(Info(activation_->kind).name, " in the legacy API");
    }
    if (*conv_.call == Pass::kFused && activation_ == nullptr &&
        !absl::EndsWith(choice_.algorithm, "PRECOMP_GEMM")) {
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
    if (operands_.size() == 4) AddOperand(Role::kSide);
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
    const auto uses = [&](ElementType half) { return type == half || conv_.output.type == half; };
    const int alignment = std::max(4, ByteWidth(conv_.output.type));
    const bool least = subject_.conditions.least_alignment;
    text_ = {{"$type_headers", absl::StrCat(uses(kBF16) ? "#include <cuda_bf16.h>\n" : "",
                                            uses(kF16) ? "#include <cuda_fp16.h>\n" : "",
                                            IsFloat8(type) ? "#include <cuda_fp8.h>\n" : "")},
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
    const bool fused = choice_.generic ? !nodes_.empty() : *conv_.call == Pass::kFused;
    const Dims dims = operands_[result_].dims();
    if (fused) declare("sums", text_["$accumulator"], dims, /*is_virtual=*/true);
    for (const CudnnNode& node : nodes_) {
      const bool last = &node == &nodes_.back();
      const char* type = node.is_boolean ? "CUDNN_DATA_BOOLEAN" : "CUDNN_DATA_FLOAT";
      if (!last) declare(node.result, type, dims, /*is_virtual=*/true);
      absl::StrAppend(&post_ops, "  operations.push_back(Node(", node.function, ", {",
                      absl::StrJoin(node.operands, ", "), "}, ",
                      last ? operands_[result_].name : node.result, "));\n");
    }
    if (fused && !choice_.generic) {
      const bool side = operands_.size() > 4;
      const bool activates = activation_ != nullptr;
      if (side) declare("with_side", Fill("CUDNN_DATA_$SCALAR"), dims, /*is_virtual=*/true);
      if (activates) declare("biased", Fill("CUDNN_DATA_$SCALAR"), dims, /*is_virtual=*/true);
      post_ops = absl::StrCat(
          side ? Fill("  operations.push_back(Add($alpha, sums, $beta, side, with_side));\n") : "",
          "  operations.push_back(Add(1, ", side ? "with_side" : "sums", ", 1, bias, ",
          activates ? "biased" : "y", "));\n",
          activates ? absl::StrCat("  operations.push_back(Node(", CudnnActivation(*activation_),
                                   ", {biased}, y));\n")
                    : "");
    }
    text_.insert(
        {{"$tensors", tensors},
         {"$post_ops", post_ops},
         {"$x_value", fused && result_ == 0 ? "sums" : "x"},
         {"$y_value", fused && result_ == 2 ? "sums" : "y"},
         {"$OPERATION", std::array{"BACKWARD_DATA", "BACKWARD_FILTER", "FORWARD"}[result_]},
         {"$PASS", std::array{"BWD_DATA", "BWD_FILTER", "FORWARD"}[result_]},
         {"$X", result_ == 0 ? "DX" : "X"},
         {"$W", result_ == 1 ? "DW" : "W"},
         {"$Y", result_ == 2 ? "Y" : "DY"}});
    return Fill(absl::StrCat(parts::kGraphTools, fused ? parts::kPointwise : "",
                             fused && !choice_.generic ? parts::kScaledAdd : "", parts::kGraph));
  }

  std::string ForceEngine() {
    std::vector<std::string> pointers;
    std::vector<size_t> uids;
    for (const Buffer& operand : operands_) {
      pointers.push_back(operand.name + ".data()");
      uids.push_back(pointers.size());
    }
    const std::string knobs =
        absl::StrCat("  config.Link(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, {Knob(",
                     absl::StrJoin(choice_.knobs, "), Knob("), ")});");
    text_.insert({{"$lanes", absl::StrCat(choice_.lanes)},
                  {"$engine", choice_.engine},
                  {"$knobs", choice_.knobs.empty() ? "" : Wrapped(knobs, "      ") + "\n"},
                  {"$pointers", absl::StrJoin(pointers, ", ")},
                  {"$uids", absl::StrJoin(uids, ", ")}});
    text_.insert({{"$prepare", Fill(parts::kForceEngine)}, {"$launch", Fill(parts::kExecutePlan)}});
    return choice_.knobs.empty() ? "" : parts::kKnob;
  }

  std::string ForceAlgorithm() {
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
         {"$math", choice_.math},
         {"$algorithm", choice_.algorithm},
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
    const Acceptable acceptable =
        choice_.generic ? AcceptableValuesOfCall(subject_, conv_) : AcceptableValues(subject_);
    for (const auto& [name, tensor] : acceptable.Named()) {
      ASSIGN_OR_RETURN(const std::string line,
                       DeclareValues(subject_, name, InMemoryOrder(result, *tensor), kF64));
      data += line;
    }
    text_.merge(CheckWords(subject_, acceptable));
    text_["$wide"] =
        IsFloat(result.shape.type) && ByteWidth(result.shape.type) <= 2 ? "float" : "double";
    return data;
  }

  Subject& subject_;
  Conv conv_;
  const CudnnChoice choice_;
  const PostOp* activation_;  // May be null.
  const bool channels_last_;
  const int result_;  // These three are positions in `operands_`.
  const int first_;
  const int second_;
  std::vector<Buffer> operands_;
  const int64_t lanes_ = choice_.lanes;
  std::vector<CudnnNode> nodes_;  // Of a generic graph.
  std::deque<Tensor> scalars_;
  std::map<std::string, std::string> text_;  // For each $name.
};

// A module may come with a call that no lowering to these capabilities would have made.
absl::Status VerifyWritable(const Conv& call, bool generic) {
  if (call.quantization.has_zero_points()) return Unsupported("zero points, which cuDNN lacks");
  if (call.ResultRole() == Role::kBias) {
    return Unsupported("the bias gradient, which is a call of cudnnConvolutionBackwardBias");
  }
  if (generic) return absl::OkStatus();
  if (call.call != Pass::kFused && !call.post_ops.empty()) {
    return Unsupported("the bias of a transposed convolution, except with a 'generic:' variant");
  }
  if (IsFloat8(call.input.type)) return Unsupported("FP8, except with a 'generic:' variant");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> WriteCudnn(Subject& subject) {
  const std::string variant = subject.VariantOf("cudnn");
  RETURN_IF_ERROR(KeepConditions(subject, {}));
  ASSIGN_OR_RETURN(const Capabilities capabilities, CudnnCapabilitiesFor(subject, variant));
  ASSIGN_OR_RETURN(const Conv call, IsolateCall(subject, capabilities));
  const std::optional<CudnnChoice> choice =
      variant.empty() ? CudnnChoice() : ParseCudnnChoice(variant, *call.call);
  const auto no_such_variant = [&] {
    return Invalid("'", variant, "' is not a cuDNN variant of this call; 'convcheck backends ",
                   "FILE --backend cudnn' lists them");
  };
  if (!choice || (choice->generic && call.input.type == kF64)) return no_such_variant();
  RETURN_IF_ERROR(VerifyWritable(call, choice->generic));
  ProgramWriter writer(subject, call, !capabilities.channels_first || PrefersChannelsLast(call),
                       *choice);
  if (choice->lanes > 1 && !writer.TakesLanes()) return no_such_variant();
  ASSIGN_OR_RETURN(const std::string program, variant.empty() ? writer.PlanAll() : writer.Force());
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

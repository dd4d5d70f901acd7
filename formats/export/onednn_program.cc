// A C++ program that makes one call of oneDNN 2.6 or 3, with the data, and checks the result.
#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "formats/export/cpp_values.h"
#include "formats/export/onednn_call.h"
#include "formats/export/onednn_parts.h"
#include "formats/export/text.h"

namespace convcheck {

namespace {

using enum ElementType;
using Kind = OnednnPostOp::Kind;

absl::StatusOr<const char*> CppType(ElementType type) {
  static const std::map<ElementType, const char*> kTypes = {
      {kS8, "int8_t"}, {kU8, "uint8_t"}, {kS32, "int32_t"},   {kF16, "_Float16"},
      {kBF16, "Bf16"}, {kF32, "float"},  {kF8E4M3, "Fp8<3>"}, {kF8E5M2, "Fp8<2>"}};
  if (!kTypes.contains(type)) return Unsupported("the type ", kTypeNames[type]);
  return kTypes.at(type);
}

std::string List(const Dims& dims) { return absl::StrCat("{", absl::StrJoin(dims, ", "), "}"); }

std::string ByVersion(const std::string& current, const std::string& old) {
  if (current == old) return current;
  return absl::StrCat("#if DNNL_VERSION_MAJOR >= 3\n", current, "#else\n", old, "#endif\n");
}

std::string ZeroPoint(const char* tensor, const char* argument, int64_t value, int version) {
  if (value == 0) return "";
  return absl::StrReplaceAll(
      absl::StrCat("  const Tensor<int32_t> $t_zero = {\"a zero point\", dt::s32, {1}, {1}};\n",
                   "  $t_zero.Fill({", value, "});\n",
                   version < 3 ? "  attr.set_zero_points($ARG, 0, {DNNL_RUNTIME_S32_VAL});\n"
                               : "  attr.set_zero_points_mask($ARG, 0);\n",
                   "  args[DNNL_ARG_ATTR_ZERO_POINTS | $ARG] = $t_zero.given;\n"),
      {{"$t", tensor}, {"$ARG", argument}});
}

class OnednnWriter {
 public:
  OnednnWriter(Subject& subject, OnednnCall call)
      : subject_(subject),
        call_(std::move(call)),
        conv_(call_.conv),
        result_(call_.HasBiasGradient() ? Role::kKernel : conv_.ResultRole()),
        problem_(call_.capabilities, conv_, subject.conditions) {}

  absl::StatusOr<std::string> Write() {
    text_ = {{"$helpers", ValuesReader(subject_)}};
    RETURN_IF_ERROR(DeclareTensors());
    DescribePlacement();
    DescribeProblem();
    ASSIGN_OR_RETURN(const AttributeText current, Attributes(3));
    ASSIGN_OR_RETURN(const AttributeText old, Attributes(2));
    const bool strict = std::ranges::count(conv_.precision, Precision::kHighest) > 0;
    text_["$attributes"] = (strict ? "  attr.set_fpmath_mode(fpmath_mode::strict);\n" : "") +
                           ByVersion(current.setting, old.setting);
    text_["$arguments"] += ByVersion(current.arguments, old.arguments);
    DescribeRun();
    return absl::StrReplaceAll(onednn_parts::kProgram, text_);
  }

 private:
  struct AttributeText {
    std::string setting;
    std::string arguments;  // Those whose layout the implementation chooses.
  };

  // From canonical order to oneDNN's, where groups are a dimension of the kernel.
  std::pair<Dims, Dims> Logical(Role role, Dims dims, Dims strides) const {
    if (role != Role::kKernel) return {dims, strides};
    dims[0] /= conv_.groups();
    const int64_t group_stride = strides[0] * dims[0];
    if (call_.IsDeconvolution()) {
      std::swap(dims[0], dims[1]);
      std::swap(strides[0], strides[1]);
    }
    if (conv_.groups() > 1) {
      dims.insert(dims.begin(), conv_.groups());
      strides.insert(strides.begin(), group_stride);
    }
    return {dims, strides};
  }

  std::vector<double> Logical(Role role, const Tensor& tensor) const {
    const Dims labels = conv_.Labels(role);
    const auto [dims, strides] = Logical(role, Gather(tensor.dims(), labels),
                                         Gather(RowMajorStrides(tensor.dims()), labels));
    std::vector<double> values(tensor.size());
    StridedCopy{dims, strides, RowMajorStrides(dims)}.ForEach(
        [&](int64_t from, int64_t to) { values[to] = tensor.Get(from); });
    return values;
  }

  // A sum post-op reads its tensor from the result's buffer.
  bool IsSummand(Role role) const {
    return role == Role::kSide && conv_.post_ops.Has(PostOpKind::kSide) &&
           (!problem_.IsListed(role) || conv_.post_ops.SideScale() != 1);
  }

  absl::Status DeclareTensor(Role role) {
    const Shape shape = conv_.ShapeOf(role);
    const auto [dims, strides] = Logical(role, problem_.dims(role), problem_.strides(role));
    ASSIGN_OR_RETURN(const char* type, CppType(shape.type));
    const char* helper = shape.type == kBF16    ? onednn_parts::kBf16
                         : IsFloat8(shape.type) ? onednn_parts::kFp8
                                                : "";
    if (!absl::StrContains(text_["$helpers"], helper)) text_["$helpers"] += helper;
    const char* name = kTensorNames[role];
    absl::StrAppend(&text_["$tensors"], "  const Tensor<", type, "> ", name, " = {\"", name,
                    "\", dt::", OnednnName(shape.type), ", ", List(dims), ", /*strides=*/",
                    List(strides), "};\n");
    return absl::OkStatus();
  }

  absl::Status DeclareTensors() {
    const std::vector<Role> roles = conv_.Roles();
    RETURN_IF_ERROR(DeclareTensor(result_));
    if (call_.HasBiasGradient()) RETURN_IF_ERROR(DeclareTensor(Role::kBias));
    for (size_t i = 0; i < roles.size(); ++i) {
      const bool side = IsSummand(roles[i]);
      if (!side) RETURN_IF_ERROR(DeclareTensor(roles[i]));
      const std::string name = absl::StrCat(kTensorNames[roles[i]], "_values");
      const Tensor& input = subject_.inputs[i];
      ASSIGN_OR_RETURN(const std::string line,
                       DeclareValues(subject_, name, Logical(roles[i], input),
                                     IsFloat(input.type()) ? kF32 : input.type()));
      text_["$data"] += line;
      const char* target = side ? "y" : kTensorNames[roles[i]];
      const bool kept = subject_.conditions.constant_kernel && roles[i] != Role::kInput &&
                        roles[i] != Role::kOutput && roles[i] != Role::kSide;
      absl::StrAppend(&other_fills_, "  ", target, ".Fill(",
                      kept ? name : "backwards(" + name + ")", ");\n");
      absl::StrAppend(&text_["$fills"], "  ", target, ".Fill(", name, ");",
                      side ? "  // The sum post-op reads the result's buffer.\n" : "\n");
    }
    const Acceptable acceptable = AcceptableValuesOfCall(subject_, conv_, /*both_gradients=*/true);
    for (const auto& [name, tensor] : acceptable.Named()) {
      const std::vector<double> values =
          call_.HasBiasGradient() ? tensor->ToDoubles() : Logical(result_, *tensor);
      ASSIGN_OR_RETURN(const std::string line, DeclareValues(subject_, name, values, kF64));
      text_["$data"] += line;
    }
    text_.merge(CheckWords(subject_, acceptable));
    return absl::OkStatus();
  }

  // Where the caller's tensors lie. A guard page decides their alignment too.
  void DescribePlacement() {
    const bool fenced = subject_.conditions.guard_page != GuardPage::kNone;
    const bool before = subject_.conditions.guard_page == GuardPage::kBefore;
    const bool unaligned = subject_.conditions.least_alignment && !fenced;
    const std::string helper = absl::StrReplaceAll(
        onednn_parts::kFenced, {{"$side", before ? "before" : "after"},
                                {"$offset", before ? "" : ", kGuard - desc.get_size() % kGuard"},
                                {"$distance", before ? "- kGuard" : "+ desc.get_size()"}});
    text_.insert({{"$include_mman", fenced ? "#include <sys/mman.h>\n" : ""},
                  {"$fenced", fenced ? helper : ""},
                  {"$Allocate", fenced ? "Fenced" : "Allocate"},
                  {"$open_fences", fenced ? onednn_parts::kOpenFences : ""},
                  {"$misalignment", unaligned ? ", /*misalignment=*/sizeof(T)" : ""}});
  }

  bool LeavesLayoutOpen(Role role) const {
    const bool is_image = role == Role::kInput || role == Role::kOutput;
    return call_.layout == "any" || (call_.layout != "given" && !is_image);
  }

  // The descriptor that oneDNN is asked for.
  std::string Desc(Role role) const {
    const std::string name = kTensorNames[role];
    if (call_.layout == "given") return name + ".given.get_desc()";
    const int rank = conv_.spatial_rank();
    const std::string image = std::string("dhw").substr(3 - rank);
    const std::string tag = LeavesLayoutOpen(role)   ? "any"
                            : call_.layout == "nchw" ? "nc" + image
                                                     : "n" + image + "c";
    return absl::StrCat("{", name, ".dims, ", name, ".type, tag::", tag, "}");
  }

  void DescribeProblem() {
    using W = WindowDimension;
    const auto each = [&](int64_t W::* field, int64_t less = 0) {
      return absl::StrJoin(conv_.window, ", ", [&](std::string* out, const W& d) {
        absl::StrAppend(out, d.*field - less);
      });
    };
    const bool transposed = call_.IsDeconvolution();
    const bool forward = result_ == Role::kOutput || transposed;
    const Role source = transposed ? Role::kOutput : Role::kInput;
    const Role destination = transposed ? Role::kInput : Role::kOutput;
    const std::string primitive = transposed ? "deconvolution" : "convolution";
    for (const auto& [role, argument] :
         {std::pair(source, "SRC"), {Role::kKernel, "WEIGHTS"}, {destination, "DST"}}) {
      const bool gradient = !forward && (role == result_ || role == Role::kOutput);
      const std::string number = absl::StrCat("DNNL_ARG_", gradient ? "DIFF_" : "", argument);
      const bool unread = role == result_ && !IsSummand(Role::kSide);
      absl::StrAppend(&text_["$descs"], "  const memory::desc ", kTensorNames[role],
                      "_desc = ", Desc(role), ";\n");
      const std::string layout = LeavesLayoutOpen(role) ? absl::StrCat("wanted(", number, ")")
                                                        : absl::StrCat(kTensorNames[role], "_desc");
      absl::StrAppend(&text_["$arguments"], "  args[", number, "] = ", kTensorNames[role], ".As(",
                      layout, ", queue", unread ? ", /*with_values=*/false" : "", ");\n");
      if (role == result_) text_["$RESULT"] = number;
    }
    if (forward || call_.HasBiasGradient()) text_["$descs"] += "  memory::desc bias_desc;\n";
    const char* pass = result_ == Role::kInput ? "backward_data" : "backward_weights";
    text_.insert({{"$strides", each(&W::stride)},
                  {"$dilates", each(&W::rhs_dilation, 1)},
                  {"$padding_low", each(&W::padding_low)},
                  {"$padding_high", each(&W::padding_high)},
                  {"$method", primitive + (call_.winograd ? "_winograd" : "_direct")},
                  {"$bias_gradient", call_.HasBiasGradient() ? onednn_parts::kBiasGradient : ""},
                  {"$result", kTensorNames[result_]},
                  {"$count", absl::StrCat(conv_.ShapeOf(result_).size())},
                  {"$describe",
                   absl::StrReplaceAll(forward ? onednn_parts::kForward : onednn_parts::kBackward,
                                       {{"$pass", pass},
                                        {"$primitive", primitive + "_forward"},
                                        {"$src", kTensorNames[source]},
                                        {"$dst", kTensorNames[destination]},
                                        {"$bias_and", call_.HasBiasGradient() ? " bias_desc," : ""},
                                        {"$propagation", call_.inference ? "forward_inference"
                                                                         : "forward_training"}})}});
  }

  std::string Scales(const PostOp& op, int version) const {
    const bool each = op.kind == PostOpKind::kChannelScale;
    const std::string value = CppNumber(ConvertTo(kF32, op.constant.value_or(1)));
    if (version < 3) {
      return absl::StrCat("  attr.set_output_scales(",
                          each
                              ? "1 << 1, {channel_scale_values.begin(), channel_scale_values.end()}"
                              : absl::StrCat("0, {float(", value, ")}"),
                          ");\n");
    }
    return absl::StrCat(
        each ? ""
             : absl::StrCat("  const Tensor<float> scale = {\"scale\", dt::f32, {1}, {1}};\n",
                            "  scale.Fill({", value, "});\n"),
        "  attr.set_scales_mask(DNNL_ARG_WEIGHTS, ",
        !each                ? 0
        : conv_.groups() > 1 ? 0b11
                             : 0b1,
        ");\n  args[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = ", each ? "channel_scale" : "scale",
        ".given;\n");
  }

  // What the post-op adds to AttributeText::setting.
  std::string Append(const OnednnPostOp& op, size_t position, int version,
                     std::string& arguments) const {
    std::vector<double> constants = op.constants;
    if (op.kind == Kind::kEltwise) constants.resize(2);
    const std::string numbers = absl::StrJoin(
        constants, ", ", [](std::string* out, double v) { *out += CppNumber(ConvertTo(kF32, v)); });
    if (op.kind == Kind::kSum) return absl::StrCat("  ops.append_sum(", numbers, ");\n");
    if (op.kind == Kind::kEltwise) {
      return absl::StrCat("  ops.append_eltwise(", version < 3 ? "/*scale=*/1, " : "",
                          "algorithm::eltwise_", op.algorithm, ", ", numbers, ");\n");
    }
    const char* name = kTensorNames[op.operand];
    const std::string argument =
        absl::StrCat("  args[DNNL_ARG_ATTR_MULTIPLE_POST_OP(", position, ") | ");
    if (op.kind == Kind::kPrelu) {
      return absl::StrCat("  ops.append_prelu(1 << 1);\n", argument, "DNNL_ARG_WEIGHTS] = ", name,
                          ".given;\n");
    }
    const std::string append =
        absl::StrCat("  ops.append_binary(algorithm::binary_", op.algorithm, ", ");
    Dims dims = problem_.dims(op.operand);
    if (!IsVector(dims)) {
      absl::StrAppend(&arguments, argument, "DNNL_ARG_SRC_1] = ", name,
                      ".As(wanted(DNNL_ARG_ATTR_MULTIPLE_POST_OP(", position,
                      ") | DNNL_ARG_SRC_1), queue);\n");
      return absl::StrCat(append, Desc(op.operand), ");\n");
    }
    if (dims.size() == 1) dims.insert(dims.begin(), 1);
    dims.resize(conv_.spatial_rank() + kSpatial, 1);
    const std::string memory = absl::StrCat(name, "_vector");
    return absl::StrCat("  const memory ", memory, "({", List(dims), ", ", name,
                        ".type, tag::", std::string("abcde").substr(0, dims.size()), "}, Cpu(), ",
                        name, ".given.get_data_handle());\n", append, memory, ".get_desc());\n",
                        argument, "DNNL_ARG_SRC_1] = ", memory, ";\n");
  }

  absl::StatusOr<AttributeText> Attributes(int version) const {
    ASSIGN_OR_RETURN(const OnednnAttributes attributes, AttributesOf(conv_, version));
    std::string text = attributes.scales ? Scales(*attributes.scales, version) : "";
    if (attributes.bias) {
      const char* name = kTensorNames[*attributes.bias];
      absl::StrAppend(&text, "  bias_desc = ", name, ".given.get_desc();\n  args[DNNL_ARG_",
                      call_.HasBiasGradient() ? "DIFF_" : "", "BIAS] = ", name, ".given;\n");
    }
    text += ZeroPoint("x", "DNNL_ARG_SRC", conv_.quantization.input_zero_point, version);
    text += ZeroPoint("y", "DNNL_ARG_DST", conv_.ResultZeroPoint(), version);
    if (attributes.post_ops.empty()) return AttributeText{text};
    std::string arguments;
    text += "  post_ops ops;\n";
    for (size_t i = 0; i < attributes.post_ops.size(); ++i) {
      text += Append(attributes.post_ops[i], i, version, arguments);
    }
    return AttributeText{text + "  attr.set_post_ops(ops);\n", arguments};
  }

  void DescribeRun() {
    std::string setting;
    for (const auto& [name, value] : call_.environment) {
      absl::StrAppend(&setting, "  setenv(\"", name, "\", \"", value, "\", /*overwrite=*/0);\n");
    }
    const std::string& set = call_.instruction_set;
    if (call_.IsCapped()) absl::StrAppend(&setting, "  set_max_cpu_isa(cpu_isa::", set, ");\n");
    if (call_.threads) absl::StrAppend(&setting, "  omp_set_num_threads(", *call_.threads, ");\n");
    text_["$gaps"] =
        problem_.HasGaps(result_) ? absl::StrReplaceAll(onednn_parts::kGaps, text_) : "";
    std::map<std::string, std::string> other = text_;
    other["$fills"] = other_fills_;
    text_["$warm_up"] = subject_.conditions.warm_up == WarmUp::kOtherData
                            ? absl::StrReplaceAll(onednn_parts::kWarmUp, other)
                            : "";
    const bool compares = subject_.Runs() > 1 && !subject_.contract.nondeterministic;
    text_.insert(
        {{"$setting", setting},
         {"$implementation", absl::StrCat("\"", absl::CEscape(call_.implementation), "\"")},
         {"$occurrence", absl::StrCat(call_.occurrence)},
         {"$first_run", compares ? "  Values first;\n" : ""},
         {"$compare_runs", compares ? onednn_parts::kCompareRuns : ""},
         {"$same_cpu",
          set.empty() ? "" : absl::StrReplaceAll(onednn_parts::kSameCpu, {{"$isa", set}})}});
  }

  Subject& subject_;
  const OnednnCall call_;
  const Conv& conv_;
  const Role result_;
  const Problem problem_;
  std::string other_fills_;
  std::map<std::string, std::string> text_;  // For each $name.
};

}  // namespace

absl::StatusOr<std::string> WriteOnednn(Subject& subject) {
  if (ChangesSizes(subject.conditions.warm_up)) {
    subject.conditions.warm_up = WarmUp::kOtherData;
    subject.out.remarks.emplace_back(
        "A primitive's sizes are fixed, so the run before has the same.");
  }
  ASSIGN_OR_RETURN(OnednnCall call, IsolateOnednnCall(subject));
  if (IsFloat8(call.conv.input.type)) subject.out.remarks.emplace_back("FP8 needs oneDNN 3.");
  ASSIGN_OR_RETURN(const std::string program, OnednnWriter(subject, std::move(call)).Write());
  return Preamble(
             subject, "//",
             "It runs one convolution with oneDNN 2.6 or 3, and exits with 0 if all is well and "
             "with 77 if it could check nothing. An argument names another implementation, and "
             "'' oneDNN's own choice.\n"
             "g++ -std=c++17 -fopenmp THIS_FILE.cc -ldnnl && ./a.out") +
         program;
}

}  // namespace convcheck

#include "formats/export/cudnn_graph.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "formats/export/cpp_values.h"
#include "formats/export/cudnn_graph_parts.h"
#include "formats/export/text.h"

namespace convcheck {

namespace {

namespace parts = cudnn_parts;
using enum PostOpKind;

std::string Function(const char* mode) {
  return absl::StrCat("Pointwise(CUDNN_POINTWISE_", mode, ")");
}

std::string Function(const char* mode, const char* attribute, double value) {
  return absl::StrCat(Function(mode), "\n      .Set(CUDNN_ATTR_POINTWISE_", attribute,
                      ", CUDNN_TYPE_DOUBLE, double{", CppNumber(value), "})");
}

std::string Activation(const PostOp& op) {
  const std::map<PostOpKind, std::string> functions = {
      {kRelu, Function("RELU_FWD")},
      {kRelu6, Function("RELU_FWD", "RELU_UPPER_CLIP", 6)},
      {kElu, Function("ELU_FWD", "ELU_ALPHA", 1)},
      {kLeakyRelu, Function("RELU_FWD", "RELU_LOWER_CLIP_SLOPE", op.constant.value_or(0))},
      {kTanh, Function("TANH_FWD")},
      {kSigmoid, Function("SIGMOID_FWD")},
      {kSilu, Function("SWISH_FWD", "SWISH_BETA", 1)},
      {kGelu, Function("GELU_FWD")},
      {kGeluTanh, Function("GELU_APPROX_TANH_FWD")}};
  return functions.at(op.kind);
}

// Writes the statements that define `graph`, which they leave to be finalized. Tensors are passed
// around by the names of their variables.
class GraphWriter {
 public:
  GraphWriter(const Problem& problem, CudnnForm form)
      : problem_(problem), form_(form), words_(CudnnWords(problem.call())) {
    const Pass pass = *problem.call().call;
    const int result = pass == Pass::kBackwardInput ? 0 : pass == Pass::kBackwardFilter ? 1 : 2;
    const std::array names = {Given(Role::kInput), Given(Role::kKernel), Given(Role::kOutput)};
    dims_ = problem.dims(result == 0 ? Role::kInput : Role::kOutput);
    const std::vector<PostOp> ops = form.generic ? GenericPostOps() : std::vector<PostOp>();
    const bool fuses = form.generic ? !ops.empty() : pass == Pass::kFused;
    if (fuses) Virtual("sums", words_["$accumulator"]);
    words_.insert(
        {{"$x_value", fuses && result == 0 ? "sums" : "x"},
         {"$y_value", fuses && result == 2 ? "sums" : "y"},
         {"$OPERATION", std::array{"BACKWARD_DATA", "BACKWARD_FILTER", "FORWARD"}[result]},
         {"$PASS", std::array{"BWD_DATA", "BWD_FILTER", "FORWARD"}[result]},
         {"$X", result == 0 ? "DX" : "X"},
         {"$W", result == 1 ? "DW" : "W"},
         {"$Y", result == 2 ? "Y" : "DY"}});
    code_.prepare += Fill(parts::kConvolution);
    if (fuses) {
      code_.tools.push_back(parts::kPointwise);
      Finish(form.generic ? GenericNodes(ops) : PrecompiledNodes(), names[result]);
    }
    absl::StrAppend(&code_.prepare, parts::kGraph,
                    SharesKernels(problem, form) ? parts::kDynamicShapes : "");
    // An engine is right to call a vector that straddles two groups a bad parameter.
    if (problem.dims(Role::kOutput)[1] / problem.call().feature_group_count % form.lanes != 0) {
      code_.prepare += "  bad_param_declines = true;  // A vector straddles two groups.\n";
    }
  }

  CudnnCode code() const { return code_; }
  // The addresses of the tensors that are not virtual, by unique id.
  const std::map<int64_t, std::string>& stored() const { return stored_; }

 private:
  // A call of Node or Add that still lacks its last argument, the result.
  struct Node {
    std::string start;
    bool is_boolean = false;
  };

  std::string Fill(absl::string_view text) const { return absl::StrReplaceAll(text, words_); }

  Node PrecompiledNodes() {
    const convcheck_problem& described = problem_.described();
    std::string value = "sums";
    if (described.side != nullptr || described.scale != 1) {
      code_.tools.push_back(parts::kScaledAdd);
      value = Finish({Fill("Add($alpha, sums, $beta, " + Given(Role::kSide))});
    }
    const Node biased = Binary("ADD", value, Given(Role::kBias));
    const PostOp* activation = problem_.call().post_ops.Find(Slot::kActivation);
    return activation == nullptr ? biased : Apply(*activation, Finish(biased), "");
  }

  std::vector<PostOp> GenericPostOps() const {
    const PostOps& all = problem_.call().post_ops;
    std::vector<PostOp> ops = all.Fixed().list;
    std::erase_if(ops, [](const PostOp& op) { return op.kind == kScale && op.constant == 1; });
    ops.insert(ops.end(), all.Listed().begin(), all.Listed().end());
    return ops;
  }

  Node GenericNodes(const std::vector<PostOp>& ops) {
    Node last;
    for (const PostOp& op : ops) {
      const std::optional<Role> role = Info(op.kind).operand;
      const std::string tensor = role ? Given(*role) : "";
      last = Apply(op, last.start.empty() ? "sums" : Finish(last), tensor);
    }
    return last;
  }

  Node Apply(const PostOp& op, const std::string& value, const std::string& tensor) {
    const double constant = op.constant.value_or(1);
    switch (op.kind) {
      case kScale:
      case kChannelScale:
      case kMultiply:
        return Binary("MUL", value, tensor.empty() ? Scalar(constant) : tensor);
      case kSide:
      case kBias:
      case kAdd:
        return Binary("ADD", value,
                      constant == 1 ? tensor : Finish(Binary("MUL", tensor, Scalar(constant))));
      case kClip: {
        const std::string raised = Finish(Binary("MAX", value, Scalar(constant)));
        return Binary("MIN", raised, Scalar(*op.ceiling));
      }
      case kHardSigmoid: {
        const std::string sixth = Finish(Binary("MUL", value, Scalar(1.0 / 6)));
        const std::string shifted = Finish(Binary("ADD", sixth, Scalar(0.5)));
        return Apply({.kind = kClip, .constant = 0, .ceiling = 1}, shifted, "");
      }
      case kHardSwish:
        return Binary("MUL", value, Finish(Apply({kHardSigmoid}, value, "")));
      case kPrelu: {
        const std::string positive =
            Finish({Binary("CMP_GT", value, Scalar(0)).start, /*is_boolean=*/true});
        const std::string product = Finish(Binary("MUL", value, tensor));
        return Operation(Function("BINARY_SELECT"), {value, product, positive});
      }
      default:
        return Operation(Activation(op), {value});
    }
  }

  static Node Operation(const std::string& function, const std::vector<std::string>& operands) {
    return {absl::StrCat("Node(", function, ", {", absl::StrJoin(operands, ", "), "}")};
  }

  static Node Binary(const char* mode, const std::string& a, const std::string& b) {
    return Operation(Function(mode), {a, b});
  }

  std::string Finish(const Node& node) {
    std::string result = absl::StrCat("value", last_uid_ + 1);
    Virtual(result, node.is_boolean ? "CUDNN_DATA_BOOLEAN" : Fill("CUDNN_DATA_$SCALAR"));
    Finish(node, result);
    return result;
  }

  void Finish(const Node& node, const std::string& result) {
    absl::StrAppend(&code_.prepare, "  operations.push_back(", node.start, ", ", result, "));\n");
  }

  std::string Given(Role role) {
    const CudnnTensor tensor = TensorOf(problem_, role);
    const bool missing = !IsMain(role) && std::ranges::count(problem_.operands(), role) == 0;
    if (missing) code_.constants.push_back({tensor});
    const bool reordered = form_.reorders() && (role == Role::kKernel || role == Role::kBias);
    Stored(tensor, reordered);
    // The zeros that stand for a missing bias are the same in any order.
    if (reordered && !missing) stored_[last_uid_] = "reordered_" + tensor.name;
    return tensor.name;
  }

  std::string Scalar(double number) {
    const Dims ones(dims_.size(), 1);
    const CudnnTensor tensor = {absl::StrCat("scalar", last_uid_ + 1), ElementType::kF32, ones,
                                ones};
    code_.constants.push_back({tensor, number});
    return Stored(tensor);
  }

  std::string Stored(const CudnnTensor& tensor, bool reordered = false) {
    Declare("Tensor", tensor, CudnnDataType(tensor.type), reordered);
    stored_[last_uid_] = tensor.name + ".data()";
    return tensor.name;
  }

  void Virtual(const std::string& name, const std::string& type) {
    Declare("Virtual", {.name = name, .dims = dims_, .strides = DenseStrides(problem_, dims_)},
            type);
  }

  void Declare(const char* function, CudnnTensor tensor, const std::string& type,
               bool reordered = false) {
    if (form_.lanes > 1) tensor.strides = DenseStrides(problem_, tensor.dims, form_.lanes);
    tensor.dims[1] /= form_.lanes;
    absl::StrAppend(&code_.prepare, "  const Desc ", tensor.name, " = ", function, "(", ++last_uid_,
                    ", ", type, ", ", Braced(tensor.dims), ", /*strides=*/", Braced(tensor.strides),
                    form_.lanes > 1 ? absl::StrCat(", /*lanes=*/", form_.lanes) : "",
                    reordered ? ", /*is_reordered=*/true" : "", ");\n");
  }

  const Problem& problem_;
  const CudnnForm form_;
  std::map<std::string, std::string> words_;
  Dims dims_;  // Of the sums.
  CudnnCode code_ = {.tools = {parts::kGraphTools}};
  std::map<int64_t, std::string> stored_;
  int64_t last_uid_ = 0;
};

}  // namespace

CudnnCode ForceEngine(const Problem& problem, CudnnForm form, const gpu::EngineChoice& choice) {
  const GraphWriter writer(problem, form);
  CudnnCode code = writer.code();
  std::vector<std::string> knobs;
  knobs.reserve(choice.knobs.size());
  for (const auto& [type, value] : choice.knobs) knobs.push_back(Braced({type, value}));
  Dims uids;
  std::vector<std::string> pointers;
  for (const auto& [uid, address] : writer.stored()) {
    uids.push_back(uid);
    pointers.push_back(address);
  }
  const bool shares = SharesKernels(problem, form);
  const std::map<std::string, std::string> words = {
      {"$engine", absl::StrCat(choice.engine)},
      {"$knobs", absl::StrJoin(knobs, ", ")},
      {"$plan", shares ? "cached" : "plan"},
      {"$uids", Braced(uids)},
      {"$pointers", Wrapped(absl::StrJoin(pointers, ", "), "            ")}};
  code.tools.push_back(parts::kEngineTools);
  if (shares) code.tools.push_back(parts::kKernelCache);
  code.prepare += absl::StrReplaceAll(parts::kForceEngine, words);
  if (form.reorders()) {
    code.tools.push_back(parts::kReorder);
    code.launch =
        absl::StrCat("    ", ReordersOnce(problem, form) ? "if (!has_reordered) " : "", "Reorder(",
                     Braced(problem.dims(Role::kKernel)), ", w.data(), ",
                     problem.described().bias != nullptr ? "bias.data()" : "nullptr", ");\n");
  }
  code.launch += absl::StrReplaceAll(
      absl::StrCat(shares ? parts::kPlanWithCache : "", parts::kExecutePlan), words);
  return code;
}

CudnnCode PlanAllEngines(const Problem& problem, CudnnForm form) {
  CudnnCode code = GraphWriter(problem, form).code();
  code.tools.push_back(parts::kPlanAll);
  const std::string prefix = form.generic     ? "generic:"
                             : form.lanes > 1 ? absl::StrCat("x", form.lanes, ":")
                                              : "";
  absl::StrAppend(&code.prepare, "  plans += PlanAll(\"", prefix, "\", graph);\n");
  return code;
}

bool SharesKernels(const Problem& problem, CudnnForm form) {
  return problem.described().dynamic_shapes != 0 && form.generic;
}

bool ReordersOnce(const Problem& problem, CudnnForm form) {
  const Conditions& conditions = problem.conditions();
  return form.reorders() && conditions.constant_kernel && conditions.warm_up != WarmUp::kNone;
}

}  // namespace convcheck

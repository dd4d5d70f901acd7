#include "formats/export/cudnn_pointwise.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "formats/export/cpp_values.h"
#include "formats/export/text.h"

namespace convcheck {

namespace {

using enum PostOpKind;

std::string Function(const char* mode) {
  return absl::StrCat("Pointwise(CUDNN_POINTWISE_", mode, ")");
}

std::string Function(const char* mode, const char* attribute, double value) {
  return absl::StrCat(Function(mode), "\n      .Set(CUDNN_ATTR_POINTWISE_", attribute,
                      ", CUDNN_TYPE_DOUBLE, double{", CppNumber(value), "})");
}

// Returns the name of the result.
std::string Append(CudnnGenericNodes& graph, const PostOp& op, const std::string& value) {
  const auto node = [&](std::string function, std::vector<std::string> operands) {
    std::string result = absl::StrCat("value", graph.nodes.size() + 1);
    graph.nodes.push_back({std::move(function), std::move(operands), result});
    return result;
  };
  const auto scalar = [&](double number) {
    return graph.scalars.emplace_back(absl::StrCat("scalar", graph.scalars.size() + 1), number)
        .first;
  };
  const std::optional<Role> role = Info(op.kind).operand;
  std::string tensor = role ? kRoleNames[*role] : "";
  const double constant = op.constant.value_or(1);
  switch (op.kind) {
    case kScale:
    case kChannelScale:
    case kMultiply:
      return node(Function("MUL"), {value, role ? tensor : scalar(constant)});
    case kSide:
    case kBias:
    case kAdd:
      if (constant != 1) tensor = node(Function("MUL"), {tensor, scalar(constant)});
      return node(Function("ADD"), {value, tensor});
    case kClip: {
      const std::string raised = node(Function("MAX"), {value, scalar(constant)});
      return node(Function("MIN"), {raised, scalar(*op.ceiling)});
    }
    case kPrelu: {
      const std::string positive = node(Function("CMP_GT"), {value, scalar(0)});
      graph.nodes.back().is_boolean = true;
      const std::string product = node(Function("MUL"), {value, tensor});
      return node(Function("BINARY_SELECT"), {value, product, positive});
    }
    default:
      return node(CudnnActivation(op), {value});
  }
}

}  // namespace

std::string CudnnActivation(const PostOp& op) {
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

CudnnGenericNodes::CudnnGenericNodes(const PostOps& ops) {
  std::string value = "sums";
  const PostOps fixed = ops.Fixed();
  for (const PostOp& op : fixed.list) {
    if (op.kind != kScale || op.constant.value_or(1) != 1) value = Append(*this, op, value);
  }
  for (const PostOp& op : ops.Listed()) value = Append(*this, op, value);
}

}  // namespace convcheck

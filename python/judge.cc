// The oracle behind convcheck.assert_conv. It is a process that stays, since starting one for each
// call would take longer than judging. It is no Python extension, since its Abseil and Eigen would
// meet those of PyTorch and JAX.
//
// A request is a line of JSON, followed by the bytes of its tensors; convcheck/judge.py writes it.
// The reply is a line of JSON.
#include <algorithm>
#include <cmath>
#include <iostream>

#include "conv/post_ops.h"
#include "nlohmann/json.hpp"
#include "oracle/fast/evaluate.h"
#include "properties/given_result.h"

namespace convcheck {
namespace {

using Json = nlohmann::json;

constexpr Names<Answer, 5> kAnswerNames = {
    {"within-rounding", "inconclusive", "coarser-rounding", "rounding-or-bug", "bug"}};

Dims DimsOf(const Json& list) {
  const auto values = list.get<std::vector<int64_t>>();
  return {values.begin(), values.end()};
}

ElementType TypeOf(const Json& name) { return kTypeNames.Find(name.get<std::string>()).value(); }

Tensor ReadTensor(const Json& json) {
  Tensor tensor(TypeOf(json.at("type")), DimsOf(json.at("shape")));
  std::cin.read(reinterpret_cast<char*>(tensor.bytes().data()), std::ssize(tensor.bytes()));
  return tensor;
}

ConvAttributes AttributesOf(const Json& request, const Tensor& kernel) {
  ConvAttributes conv = {.feature_group_count = request.at("feature_groups"),
                         .batch_group_count = request.at("batch_groups")};
  for (const Json& d : request.at("window")) {
    conv.window.push_back({.size = kernel.dims()[kSpatial + conv.window.size()],
                           .stride = d.at("stride"),
                           .padding_low = d.at("padding_low"),
                           .padding_high = d.at("padding_high"),
                           .lhs_dilation = d.at("input_dilation"),
                           .rhs_dilation = d.at("kernel_dilation"),
                           .reversal = d.at("reversed")});
  }
  conv.labels = ChannelsFirstLabels(conv.spatial_rank());
  conv.labels.output = DimsOf(request.at("result_axes"));
  return conv;
}

PostOp ActivationOf(const Json& json) {
  const auto row = std::ranges::find(Activations(), json.at("name").get<std::string>(),
                                     [](const PostOpInfo& info) { return std::string(info.name); });
  CONVCHECK_CHECK(row != Activations().end());
  PostOp op = Usual(row->kind);
  const auto constants = json.at("constants").get<std::vector<double>>();
  if (!constants.empty()) op.constant = constants[0];
  if (constants.size() > 1) op.ceiling = constants[1];
  return op;
}

// `inputs` are the input, the kernel, and perhaps the bias and PReLU's slopes.
absl::StatusOr<Module> ModuleOf(const Json& request, const std::vector<Tensor>& inputs,
                                ElementType result) {
  const ConvAttributes conv = AttributesOf(request, inputs[1]);
  const ElementType sums = TypeOf(request.at("sum_type"));
  RETURN_IF_ERROR(InferConvolutionDims(inputs[0].dims(), inputs[1].dims(), conv).status());
  RETURN_IF_ERROR(VerifyConvolutionTypes(inputs[0].type(), inputs[1].type(), sums));

  Builder b;
  const Id input = b.Parameter(inputs[0].shape(), "input");
  const Id kernel = b.Parameter(inputs[1].shape(), "kernel");
  ByRole<Id> operands;
  const bool bias = request.at("bias");
  if (bias) operands[Role::kBias] = b.Parameter(inputs[2].shape(), "bias");
  if (inputs.size() > (bias ? 3 : 2))
    operands[Role::kSlope] = b.Parameter(inputs.back().shape(), "slope");
  Id value = b.Convolution(sums, input, kernel, conv);
  const auto apply = [&](const PostOps& some) {
    value = b.Convert(value, TypeOf(request.at("post_op_type")));
    value = b.Convert(BuildPostOps(b, value, conv.labels.output, some, operands).back().root, sums);
  };
  // One at a time, since a framework may round between them.
  if (bias) apply({{PostOpKind::kBias}});
  if (!request.at("activation").is_null()) apply({ActivationOf(request.at("activation"))});
  if (result != sums)
    value = BuildPostOps(b, value, conv.labels.output, {RoundTo(result)}, {}).back().root;
  Module module = {.name = "layer", .entry = std::move(b).Finish("main", value)};
  RETURN_IF_ERROR(VerifyEvaluable(module));
  return module;
}

// An integer result that came as f64, of a type that holds [low, high]. Where it has the exact
// value wrapped or saturated, as the oracle allows its own integer types, it gets that value.
void UndoOverflow(const Tensor& exact, double low, double high, Tensor& result) {
  for (int64_t i = 0; i < result.size(); ++i) {
    const double value = exact.Get(i);
    if (result.Get(i) == std::clamp(value, low, high) ||
        std::fmod(value - result.Get(i), high - low + 1) == 0) {
      result.Set(i, value);
    }
  }
}

absl::StatusOr<Json> Reply(const Json& request) {
  std::vector<Tensor> inputs;
  for (const Json& tensor : request.at("tensors")) inputs.push_back(ReadTensor(tensor));
  Tensor result = std::move(inputs.back());
  inputs.pop_back();
  if (!std::cin) return Invalid("the request is cut off");
  ASSIGN_OR_RETURN(const Contract contract,
                   ParseContract(request.at("contract").get<std::string>()));
  ASSIGN_OR_RETURN(const Module module, ModuleOf(request, inputs, result.type()));
  CONVCHECK_CHECK(Compatible(module.entry.result_shape(), result.shape()));
  if (const Json& range = request.at("integer_range"); !range.is_null()) {
    UndoOverflow(fast::EvaluateQuickly(module, inputs), range.at(0), range.at(1), result);
  }

  const Assessment assessment = Assess(module, inputs, result, contract);
  const Dims largest_at = IndexAt(result.dims(), assessment.errors.largest_at);
  return Json{{"answer", kAnswerNames[assessment.answer]},
              {"wrong", assessment.verdict.wrong.size()},
              {"diagnosis", assessment.diagnosis},
              {"arithmetic", assessment.arithmetic},
              {"contracts", assessment.contracts},
              {"largest_error", assessment.errors.largest},
              {"largest_at", std::vector<int64_t>(largest_at.begin(), largest_at.end())}};
}

}  // namespace
}  // namespace convcheck

int main() {
  using convcheck::Json;
  try {
    std::ios::sync_with_stdio(false);
    for (std::string line; std::getline(std::cin, line);) {
      const absl::StatusOr<Json> reply = convcheck::Reply(Json::parse(line));
      const Json json =
          reply.ok() ? *reply : Json{{"error", std::string(reply.status().message())}};
      std::cout << json.dump(-1, ' ', false, Json::error_handler_t::replace) << "\n" << std::flush;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "convcheck_judge: " << error.what() << "\n";
    return 2;
  }
}

#include "conv/calls.h"

#include <algorithm>

#include "conv/conv_hlo.h"

namespace convcheck {

namespace {

CudnnConfig ConfigOf(const PostOps& ops) {
  CudnnConfig config = {.conv_result_scale = ops.ConstantOr(Slot::kScale, 1),
                        .side_input_scale = ops.SideScale()};
  if (const PostOp* activation = ops.Find(Slot::kActivation)) {
    config.activation_mode = Info(activation->kind).xla_mode;
    if (activation->kind == PostOpKind::kLeakyRelu) config.leakyrelu_alpha = *activation->constant;
  }
  return config;
}

Id ExpandFusedCall(Builder& b, const Computation& computation, const Instruction& call,
                   const std::vector<Id>& new_ids) {
  Conv conv = MatchCall(computation, call);
  Instruction forward = call;
  forward.shape.elements[0].type =
      AccumulatorType(IsFloat(conv.input.type) ? conv.output.type : conv.input.type);
  forward.operands = {new_ids[call.operands[0]], new_ids[call.operands[1]]};
  forward.target = kPassTargets[Pass::kForward];
  forward.backend_config.clear();
  const Id tuple = b.Add(std::move(forward));

  ByRole<Id> operands;
  operands[Role::kBias] = new_ids[call.operands[2]];
  operands[Role::kSide] = new_ids[call.operands.back()];
  PostOps& ops = conv.post_ops;
  // cuDNN does not read a side input whose scale is 0.
  if (ops.ConstantOr(Slot::kSide, 0) == 0) ops.Remove(Slot::kSide);
  ops.Set({PostOpKind::kScale, ops.ConstantOr(Slot::kScale, 1)});
  ops.Set(RoundTo(conv.output.type));
  const Id value =
      BuildPostOps(b, b.GetTupleElement(tuple, 0), conv.labels.output, ops, operands).back().root;
  return b.Infer({.opcode = Opcode::kTuple, .operands = {value, b.GetTupleElement(tuple, 1)}});
}

}  // namespace

Id BuildCall(Builder& b, const Conv& call, std::vector<Id> operands, std::string name) {
  const Shape result = call.ShapeOf(call.ResultRole());
  const Id tuple = b.Add({.opcode = Opcode::kCustomCall,
                          .shape = TupleShape({result, ArrayShape(ElementType::kU8, {0})}),
                          .operands = std::move(operands),
                          .name = std::move(name),
                          .conv = call,
                          .target = kPassTargets[*call.call],
                          .backend_config = ToJson(ConfigOf(call.post_ops))});
  const Id value = b.GetTupleElement(tuple, 0);
  b.SetLayout(value, result.layout);
  return value;
}

Conv MatchCall(const Computation& computation, const Instruction& call) {
  Conv conv = BareConv(computation, call);
  if (conv.call != Pass::kFused) return conv;
  const CudnnConfig config = ValueOrDie(ParseCudnnConfig(call.backend_config));
  PostOps& ops = conv.post_ops;
  ops.Set({PostOpKind::kBias});
  if (config.conv_result_scale != 1) ops.Set({PostOpKind::kScale, config.conv_result_scale});
  if (call.operands.size() > 3) ops.Set({PostOpKind::kSide, config.side_input_scale});
  for (const PostOpInfo& info : Activations()) {
    if (config.activation_mode != info.xla_mode) continue;
    ops.Set(
        {info.kind, info.kind == PostOpKind::kLeakyRelu ? config.leakyrelu_alpha : info.constant});
  }
  return conv;
}

Conv Raised(Conv call) {
  const ElementType x = call.input.type;
  if (std::exchange(call.call, std::nullopt) == Pass::kFused && (IsInteger(x) || IsNarrow(x))) {
    PostOp convert = RoundTo(std::exchange(call.output.type, AccumulatorType(x)));
    convert.constant = call.post_ops.ConstantOr(Slot::kConvert, 0);
    if (convert.constant == 0) convert.constant.reset();
    call.post_ops.Set(convert);
  }
  return Normalized(std::move(call));
}

std::vector<Tensor> RaisedOperands(const Conv& call, absl::Span<const Tensor> operands) {
  const Conv raised = Raised(call);
  const std::vector<Role> roles = call.Roles();
  std::vector<Tensor> inputs;
  for (const Role role : raised.Roles()) {
    const Tensor& operand = operands[std::ranges::find(roles, role) - roles.begin()];
    inputs.emplace_back(raised.ShapeOf(role).type, operand.dims(), operand.ToDoubles());
  }
  return inputs;
}

bool HasFusedCall(const Computation& computation) {
  return std::ranges::any_of(computation.instructions, [](const Instruction& instruction) {
    return instruction.target == kPassTargets[Pass::kFused];
  });
}

Computation ExpandFusedCalls(const Computation& computation) {
  return Rebuild(computation,
                 [&](Builder& b, Id id, const std::vector<Id>& new_ids) -> std::optional<Id> {
                   if (computation[id].target != kPassTargets[Pass::kFused]) return std::nullopt;
                   return ExpandFusedCall(b, computation, computation[id], new_ids);
                 });
}

}  // namespace convcheck

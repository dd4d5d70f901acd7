#include "conv/quantization.h"

namespace convcheck {

namespace {

using enum Opcode;

// What the instruction widens from a narrow type, else itself.
Id Unwidened(const Computation& computation, Id id) {
  if (computation[id].opcode != kConvert) return id;
  const Id source = computation[id].operands[0];
  const ElementType type = computation[source].shape.type;
  return IsNarrow(type) && Holds(computation[id].shape.type, type) ? source : id;
}

struct Stored {
  Id tensor;
  int64_t zero_point = 0;
  Id zero_points = -1;
};

// `feature_axis` is where a vector of zero points may run, or -1.
Stored MatchOperand(const Computation& computation, Id id, int64_t feature_axis) {
  const Instruction& difference = computation[id];
  if (difference.opcode != kSubtract || difference.shape.type != ElementType::kS32)
    return {Unwidened(computation, id)};
  const Id tensor = Unwidened(computation, difference.operands[0]);
  const ElementType type = computation[tensor].shape.type;
  if (!IsNarrow(type)) return {id};
  if (const std::optional<double> scalar = ScalarOf(computation, difference.operands[1])) {
    return ConvertTo(type, *scalar) == scalar ? Stored{tensor, static_cast<int64_t>(*scalar)}
                                              : Stored{id};
  }
  const Instruction& spread = computation[difference.operands[1]];
  if (spread.opcode != kBroadcast || spread.dimensions != Dims{feature_axis}) return {id};
  const Id vector = Unwidened(computation, spread.operands[0]);
  return computation[vector].shape.type == type ? Stored{tensor, 0, vector} : Stored{id};
}

}  // namespace

std::array<Id, 2> BuildWidened(Builder& b, const Conv& conv, Id input, Id kernel,
                               Id kernel_zero_points) {
  const Quantization& quantization = conv.quantization;
  if (!quantization.widened) return {input, kernel};
  const auto widen = [&](Id operand, int64_t zero_point) {
    const Id wide = b.Convert(operand, conv.output.type);
    return zero_point == 0
               ? wide
               : b.Binary(kSubtract, wide, b.Splat(static_cast<double>(zero_point), wide));
  };
  input = widen(input, quantization.input_zero_point);
  kernel = widen(kernel, quantization.kernel_zero_point);
  if (!quantization.per_channel) return {input, kernel};
  const Id vector = widen(kernel_zero_points, 0);
  return {input,
          b.Binary(kSubtract, kernel,
                   b.Broadcast(vector, b.shape(kernel).dims, {conv.labels.kernel[kKernelOutput]}))};
}

StoredOperands MatchStoredOperands(const Computation& computation, const Instruction& conv) {
  const StoredOperands own = {conv.operands[0], conv.operands[1]};
  for (const Id id : {own.input, own.kernel}) {
    if (conv.opcode != kConvolution || computation[id].shape.type != conv.shape.type) return own;
  }
  const Stored x = MatchOperand(computation, own.input, -1);
  const Stored w = MatchOperand(computation, own.kernel, conv.conv.labels.kernel[kKernelOutput]);
  return {x.tensor,
          w.tensor,
          {.widened = x.tensor != own.input || w.tensor != own.kernel,
           .input_zero_point = x.zero_point,
           .kernel_zero_point = w.zero_point,
           .per_channel = w.zero_points >= 0},
          w.zero_points};
}

}  // namespace convcheck

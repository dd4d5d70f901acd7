#include "hlo/builder.h"

#include <algorithm>

#include "hlo/shape_inference.h"

namespace convcheck {

using enum Opcode;

Id Builder::Add(Instruction instruction) {
  if (instruction.name.empty() || used_.contains(instruction.name)) {
    const std::string stem =
        instruction.name.empty() ? kOpcodeNames[instruction.opcode] : instruction.name;
    int64_t suffix = computation_.size();
    do {
      instruction.name = absl::StrCat(stem, ".", suffix++);
    } while (used_.contains(instruction.name) || reserved_.contains(instruction.name));
  }
  used_.insert(instruction.name);
  if (computation_.instructions.empty()) computation_.instructions.reserve(16);
  computation_.instructions.push_back(std::move(instruction));
  return computation_.size() - 1;
}

Id Builder::Infer(Instruction instruction) {
  instruction.shape = ValueOrDie(InferShape(computation_, instruction));
  return Add(std::move(instruction));
}

Id Builder::Parameter(Shape shape, std::string name) {
  return Add({.opcode = kParameter,
              .shape = std::move(shape),
              .name = std::move(name),
              .index = parameter_count_++});
}

Id Builder::Constant(Tensor literal) {
  return Infer({.opcode = kConstant, .literal = std::move(literal)});
}

Id Builder::Scalar(ElementType type, double value) { return Constant(Tensor(type, {}, {value})); }

Id Builder::Splat(double value, Id like) {
  const Id scalar = Scalar(shape(like).type, value);
  return Broadcast(scalar, shape(like).dims, {});
}

Id Builder::Convolution(ElementType type, Id lhs, Id rhs, ConvAttributes conv) {
  return Infer({.opcode = kConvolution,
                .shape = {.type = type},
                .operands = {lhs, rhs},
                .conv = std::move(conv)});
}

Id Builder::Unary(Opcode opcode, Id operand) {
  return Infer({.opcode = opcode, .operands = {operand}});
}

Id Builder::Binary(Opcode opcode, Id lhs, Id rhs) {
  return Infer({.opcode = opcode, .operands = {lhs, rhs}});
}

Id Builder::Compare(Direction direction, Id lhs, Id rhs) {
  return Infer({.opcode = kCompare, .operands = {lhs, rhs}, .direction = direction});
}

Id Builder::Select(Id predicate, Id on_true, Id on_false) {
  return Infer({.opcode = kSelect, .operands = {predicate, on_true, on_false}});
}

Id Builder::Clamp(double low, Id operand, double high) {
  return Infer(
      {.opcode = kClamp, .operands = {Splat(low, operand), operand, Splat(high, operand)}});
}

Id Builder::Broadcast(Id operand, Dims dims, Dims dimensions) {
  return Infer({.opcode = kBroadcast,
                .shape = {.dims = std::move(dims)},
                .operands = {operand},
                .dimensions = std::move(dimensions)});
}

Id Builder::Concatenate(std::vector<Id> operands, int64_t dimension) {
  return Infer(
      {.opcode = kConcatenate, .operands = std::move(operands), .dimensions = {dimension}});
}

Id Builder::GetTupleElement(Id tuple, int64_t index) {
  return Infer({.opcode = kGetTupleElement, .operands = {tuple}, .index = index});
}

Id Builder::Convert(Id operand, ElementType type) {
  if (shape(operand).type == type) return operand;
  return Infer({.opcode = kConvert, .shape = {.type = type}, .operands = {operand}});
}

Id Builder::Reshape(Id operand, Dims dims) {
  if (shape(operand).dims == dims) return operand;
  return Infer({.opcode = kReshape, .shape = {.dims = std::move(dims)}, .operands = {operand}});
}

Id Builder::Transpose(Id operand, Dims permutation) {
  if (std::ranges::is_sorted(permutation)) return operand;
  return Infer({.opcode = kTranspose, .operands = {operand}, .dimensions = std::move(permutation)});
}

Id Builder::Reverse(Id operand, Dims dimensions) {
  if (dimensions.empty()) return operand;
  std::ranges::sort(dimensions);
  return Infer({.opcode = kReverse, .operands = {operand}, .dimensions = std::move(dimensions)});
}

Id Builder::Slice(Id operand, std::vector<SliceDimension> slice) {
  if (slice == FullSlice(shape(operand).dims)) return operand;
  return Infer({.opcode = kSlice, .operands = {operand}, .slice = std::move(slice)});
}

Id Builder::Pad(Id operand, std::vector<PadDimension> padding, double value) {
  if (std::ranges::count(padding, PadDimension()) == std::ssize(padding)) return operand;
  return Infer({.opcode = kPad,
                .operands = {operand, Scalar(shape(operand).type, value)},
                .padding = std::move(padding)});
}

Computation Builder::Finish(std::string name, Id root) && {
  computation_.name = std::move(name);
  computation_.root = root;
  return std::move(computation_);
}

std::vector<SliceDimension> FullSlice(const Dims& dims) {
  std::vector<SliceDimension> slice;
  for (const int64_t size : dims) slice.push_back({0, size, 1});
  return slice;
}

Computation Rebuild(
    const Computation& computation,
    absl::FunctionRef<std::optional<Id>(Builder&, Id, const std::vector<Id>&)> replace) {
  Builder builder;
  for (const Instruction& instruction : computation.instructions) builder.Reserve(instruction.name);
  std::vector<Id> new_ids;
  for (Id id = 0; id < computation.size(); ++id) {
    if (const std::optional<Id> replacement = replace(builder, id, new_ids)) {
      CONVCHECK_CHECK(Compatible(builder.shape(*replacement), computation[id].shape));
      if (builder[*replacement].opcode != kParameter) {
        builder.SetLayout(*replacement, computation[id].shape.layout);
      }
      new_ids.push_back(*replacement);
      continue;
    }
    Instruction copy = computation[id];
    for (Id& operand : copy.operands) operand = new_ids[operand];
    new_ids.push_back(builder.Add(std::move(copy)));
  }
  Computation rebuilt = std::move(builder).Finish(computation.name, new_ids[computation.root]);
  RemoveDeadInstructions(rebuilt);
  return rebuilt;
}

}  // namespace convcheck

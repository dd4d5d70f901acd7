// Appends instructions to a computation, inferring shapes and choosing unique names. Invalid
// operands are the caller's bug, and abort.
//
//   Builder b;
//   const Id x = b.Parameter(ArrayShape(ElementType::kF32, {4}), "x");
//   Computation relu = std::move(b).Finish("relu", b.Binary(Opcode::kMaximum, x, b.Splat(0, x)));
#ifndef CONVCHECK_HLO_BUILDER_H_
#define CONVCHECK_HLO_BUILDER_H_

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "hlo/module.h"

namespace convcheck {

class Builder {
 public:
  // Both are invalidated by the next instruction that is added.
  const Instruction& operator[](Id id) const { return computation_[id]; }
  const Shape& shape(Id id) const { return computation_[id].shape; }

  const Computation& computation() const { return computation_; }

  // Keeps the instruction's shape, and its name if that is free.
  Id Add(Instruction instruction);
  // Keeps a name from being given to any instruction that does not ask for it.
  void Reserve(const std::string& name) { reserved_.insert(name); }
  void SetLayout(Id id, const Dims& layout) { computation_.instructions[id].shape.layout = layout; }

  Id Parameter(Shape shape, std::string name);
  Id Constant(Tensor literal);
  Id Scalar(ElementType type, double value);
  // `value` everywhere, in the shape of `like`.
  Id Splat(double value, Id like);
  Id Convolution(ElementType type, Id lhs, Id rhs, ConvAttributes conv);
  Id Unary(Opcode opcode, Id operand);
  Id Binary(Opcode opcode, Id lhs, Id rhs);
  Id Compare(Direction direction, Id lhs, Id rhs);
  Id Select(Id predicate, Id on_true, Id on_false);
  Id Clamp(double low, Id operand, double high);
  Id Broadcast(Id operand, Dims dims, Dims dimensions);
  Id Concatenate(std::vector<Id> operands, int64_t dimension);
  Id GetTupleElement(Id tuple, int64_t index);

  // These return the operand itself where they would change nothing.
  Id Convert(Id operand, ElementType type);
  Id Reshape(Id operand, Dims dims);
  Id Transpose(Id operand, Dims permutation);
  Id Reverse(Id operand, Dims dimensions);
  Id Slice(Id operand, std::vector<SliceDimension> slice);
  Id Pad(Id operand, std::vector<PadDimension> padding, double value);

  // Adds the instruction with its inferred shape.
  Id Infer(Instruction instruction);

  Computation Finish(std::string name, Id root) &&;

 private:
  Computation computation_;
  std::unordered_set<std::string> used_;
  std::unordered_set<std::string> reserved_;
  int64_t parameter_count_ = 0;
};

// The slice that takes all of `dims`.
std::vector<SliceDimension> FullSlice(const Dims& dims);

// Rebuilds a computation, one instruction at a time and without dead code. `replace` is given each
// old id, and the new ids of all instructions before it. It returns what it built instead, or
// nothing to keep the instruction. A replacement has the old dimensions and type.
Computation Rebuild(
    const Computation& computation,
    absl::FunctionRef<std::optional<Id>(Builder&, Id, const std::vector<Id>&)> replace);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_BUILDER_H_

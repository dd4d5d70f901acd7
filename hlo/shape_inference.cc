#include "hlo/shape_inference.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "hlo/cudnn_call.h"

namespace convcheck {

namespace {

using enum Opcode;
using Operands = absl::InlinedVector<const Shape*, 4>;

absl::Status VerifyDimensionNumbers(const Dims& numbers, int rank) {
  for (const int64_t d : numbers) {
    if (d < 0 || d >= rank) return Invalid("dimension ", d, " is out of range for rank ", rank);
    if (std::ranges::count(numbers, d) > 1) return Invalid("dimension ", d, " is named twice");
  }
  return absl::OkStatus();
}

absl::Status VerifyEntries(const char* what, size_t count, const Shape& operand) {
  if (count == operand.dims.size()) return absl::OkStatus();
  return Invalid(what, " has ", count, " entries but the operand has rank ", operand.rank());
}

absl::Status VerifyScalarOf(const char* what, const Shape& value, const Shape& operand) {
  if (value.rank() == 0 && value.type == operand.type) return absl::OkStatus();
  return Invalid(what, " must be ", kTypeNames[operand.type], "[], not ", ToString(value));
}

absl::StatusOr<Shape> InferElementwise(const Instruction& instruction, const Operands& operands) {
  const Opcode opcode = instruction.opcode;
  const Shape& main = *operands[operands.size() == 3 ? 1 : 0];
  for (size_t i = 0; i < operands.size(); ++i) {
    const ElementType type = opcode == kSelect && i == 0 ? ElementType::kPred : main.type;
    const bool scalar_bound = opcode == kClamp && operands[i]->rank() == 0;
    if (operands[i]->type != type || (operands[i]->dims != main.dims && !scalar_bound)) {
      return Invalid("operand ", i, " must be ", ToString(ArrayShape(type, main.dims)), ", not ",
                     ToString(*operands[i]));
    }
  }
  if (Info(opcode).needs_float && !IsFloat(main.type)) {
    return Invalid("the operand must be of a floating-point type, not ", kTypeNames[main.type]);
  }
  if (main.type == ElementType::kPred &&
      (opcode == kNegate || opcode == kAbs || opcode == kSubtract)) {
    return Invalid("the operand must be a number, not pred");
  }
  if (opcode == kConvert) return ArrayShape(instruction.shape.type, main.dims);
  return ArrayShape(opcode == kCompare ? ElementType::kPred : main.type, main.dims);
}

absl::StatusOr<Shape> InferBroadcast(const Instruction& instruction, const Shape& operand) {
  RETURN_IF_ERROR(VerifyEntries("dimensions", instruction.dimensions.size(), operand));
  RETURN_IF_ERROR(VerifyDimensionNumbers(instruction.dimensions, instruction.shape.rank()));
  if (Gather(instruction.shape.dims, instruction.dimensions) != operand.dims) {
    return Invalid(ToString(operand), " does not match dimensions {",
                   absl::StrJoin(instruction.dimensions, ","), "} of ",
                   ToString(instruction.shape));
  }
  return ArrayShape(operand.type, instruction.shape.dims);
}

absl::StatusOr<Shape> InferSlice(const Instruction& instruction, const Shape& operand) {
  RETURN_IF_ERROR(VerifyEntries("slice", instruction.slice.size(), operand));
  Dims dims;
  for (const auto& [start, limit, stride] : instruction.slice) {
    const int64_t size = operand.dims[dims.size()];
    if (start < 0 || start > limit || limit > size || stride < 1) {
      return Invalid("[", start, ":", limit, ":", stride, "] is no slice of a dimension of size ",
                     size);
    }
    dims.push_back(limit == start ? 0 : (limit - start - 1) / stride + 1);
  }
  return ArrayShape(operand.type, dims);
}

absl::StatusOr<Shape> InferConcatenate(const Instruction& instruction, const Operands& operands) {
  if (operands.empty() || instruction.dimensions.size() != 1) {
    return Invalid("it needs at least one operand and exactly one dimension");
  }
  RETURN_IF_ERROR(VerifyDimensionNumbers(instruction.dimensions, operands[0]->rank()));
  const int64_t axis = instruction.dimensions[0];
  Shape result = ArrayShape(operands[0]->type, operands[0]->dims);
  int64_t total = 0;
  for (const Shape* operand : operands) {
    if (operand->rank() == result.rank()) result.dims[axis] = operand->dims[axis];
    if (!Compatible(*operand, result)) {
      return Invalid(ToString(*operands[0]), " and ", ToString(*operand),
                     " differ outside dimension ", axis);
    }
    total = std::min(total + operand->dims[axis], kMaxElements + 1);
  }
  result.dims[axis] = total;
  return result;
}

absl::StatusOr<Shape> InferPad(const Instruction& instruction, const Operands& operands) {
  RETURN_IF_ERROR(VerifyScalarOf("the padding value", *operands[1], *operands[0]));
  RETURN_IF_ERROR(VerifyEntries("padding", instruction.padding.size(), *operands[0]));
  Dims dims;
  for (const auto& [low, high, interior] : instruction.padding) {
    if (interior < 0) return Invalid("interior padding cannot be negative");
    const WindowDimension same = {.padding_low = low,
                                  .padding_high = high,
                                  .lhs_dilation = std::min(interior, kMaxElements) + 1};
    ASSIGN_OR_RETURN(const int64_t size, InferWindowedSize(same, operands[0]->dims[dims.size()]));
    dims.push_back(size);
  }
  return ArrayShape(operands[0]->type, dims);
}

absl::StatusOr<Shape> InferReduceWindow(const Instruction& instruction, const Operands& operands) {
  RETURN_IF_ERROR(VerifyScalarOf("the initial value", *operands[1], *operands[0]));
  RETURN_IF_ERROR(VerifyEntries("window", instruction.conv.window.size(), *operands[0]));
  Dims dims;
  for (const WindowDimension& window : instruction.conv.window) {
    ASSIGN_OR_RETURN(const int64_t size, InferWindowedSize(window, operands[0]->dims[dims.size()]));
    dims.push_back(size);
  }
  return ArrayShape(operands[0]->type, dims);
}

}  // namespace

bool NeedsDeclaredShape(Opcode opcode) {
  return IsLeaf(opcode) || opcode == kCustomCall || opcode == kReshape || opcode == kBroadcast ||
         opcode == kConvert;
}

absl::StatusOr<Shape> InferShape(const Computation& computation, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const Shape& declared = instruction.shape;
  if (Info(opcode).arity >= 0 && std::ssize(instruction.operands) != Info(opcode).arity) {
    return Invalid("it takes ", Info(opcode).arity, " operands, not ", instruction.operands.size());
  }
  Operands operands;
  for (const Id id : instruction.operands) {
    operands.push_back(&computation[id].shape);
    if (operands.back()->is_tuple && opcode != kTuple && opcode != kGetTupleElement) {
      return Invalid("operand ", computation[id].name, " must be an array, not a tuple");
    }
  }

  switch (opcode) {
    case kParameter:
      if (declared.is_tuple) return Invalid("tuple parameters are not supported");
      return declared;
    case kConstant:
      return instruction.literal.shape();
    case kIota:
      RETURN_IF_ERROR(VerifyDimensionNumbers({instruction.index}, declared.rank()));
      return declared;
    case kTuple: {
      std::vector<Shape> elements;
      for (const Shape* operand : operands) {
        if (operand->is_tuple) return Invalid("nested tuples are not supported");
        elements.push_back(*operand);
      }
      return TupleShape(std::move(elements));
    }
    case kGetTupleElement:
      if (instruction.index < 0 || instruction.index >= std::ssize(operands[0]->elements)) {
        return Invalid(ToString(*operands[0]), " has no tuple element ", instruction.index);
      }
      return operands[0]->elements[instruction.index];
    case kConvolution: {
      ASSIGN_OR_RETURN(
          Dims dims, InferConvolutionDims(operands[0]->dims, operands[1]->dims, instruction.conv));
      RETURN_IF_ERROR(VerifyConvolutionTypes(operands[0]->type, operands[1]->type, declared.type));
      return ArrayShape(declared.type, std::move(dims));
    }
    case kCustomCall:
      if (instruction.target.empty()) return Invalid("it needs a custom_call_target");
      if (const std::optional<Pass> pass = kPassTargets.Find(instruction.target)) {
        RETURN_IF_ERROR(VerifyCudnnCall(computation, instruction, *pass));
      }
      return declared;
    case kReduceWindow:
      return InferReduceWindow(instruction, operands);
    case kReverse:
      RETURN_IF_ERROR(VerifyDimensionNumbers(instruction.dimensions, operands[0]->rank()));
      [[fallthrough]];
    case kCopy:
      return ArrayShape(operands[0]->type, operands[0]->dims);
    case kReshape:
      if (declared.size() != operands[0]->size()) {
        return Invalid(ToString(*operands[0]), " and ", ToString(declared),
                       " differ in their number of elements");
      }
      return ArrayShape(operands[0]->type, declared.dims);
    case kTranspose:
      RETURN_IF_ERROR(VerifyEntries("dimensions", instruction.dimensions.size(), *operands[0]));
      RETURN_IF_ERROR(VerifyDimensionNumbers(instruction.dimensions, operands[0]->rank()));
      return ArrayShape(operands[0]->type, Gather(operands[0]->dims, instruction.dimensions));
    case kBroadcast:
      return InferBroadcast(instruction, *operands[0]);
    case kSlice:
      return InferSlice(instruction, *operands[0]);
    case kConcatenate:
      return InferConcatenate(instruction, operands);
    case kPad:
      return InferPad(instruction, operands);
    default:
      return InferElementwise(instruction, operands);
  }
}

}  // namespace convcheck

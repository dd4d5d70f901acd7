// The shape that an instruction's operands and attributes give it.
#ifndef CONVCHECK_HLO_SHAPE_INFERENCE_H_
#define CONVCHECK_HLO_SHAPE_INFERENCE_H_

#include "hlo/module.h"

namespace convcheck {

// Whether the shape is, in part or whole, a free choice of the instruction, so it must be declared.
bool NeedsDeclaredShape(Opcode opcode);

// Returns the shape, or the broken rule. What is a free choice (a convert's or convolution's type,
// a reshape's dimensions) is taken from instruction.shape. The result's layout is not meaningful.
absl::StatusOr<Shape> InferShape(const Computation& computation, const Instruction& instruction);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_SHAPE_INFERENCE_H_

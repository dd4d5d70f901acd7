// Where the instructions that only move elements put them, whatever an element is.
#ifndef CONVCHECK_ORACLE_MOVEMENT_H_
#define CONVCHECK_ORACLE_MOVEMENT_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "hlo/module.h"
#include "hlo/strided_copy.h"

namespace convcheck {

struct Move {
  int operand;
  StridedCopy copy;  // From that operand into the result. Later moves overwrite earlier ones.
};

// The instruction's opcode must satisfy IsMovement.
std::vector<Move> MovesOf(const Computation& computation, const Instruction& instruction);

// Calls visit(operand offset, result offset) for each element under each window of a reduce-window.
// Padding and holes hold the initial value, and have offset -1.
void ForEachWindowElement(const Shape& operand, const Instruction& reduce_window,
                          absl::FunctionRef<void(int64_t, int64_t)> visit);

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_MOVEMENT_H_

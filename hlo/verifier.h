// Validity of instructions and modules. Code that takes a Module may assume that it is valid.
#ifndef CONVCHECK_HLO_VERIFIER_H_
#define CONVCHECK_HLO_VERIFIER_H_

#include "hlo/module.h"

namespace convcheck {

// Checks an instruction against its operands in `computation`, which must be valid themselves.
absl::Status VerifyInstruction(const Module& module, const Computation& computation,
                               const Instruction& instruction);

// Checks that parameters are numbered from 0, each once.
absl::Status VerifyParameters(const Computation& computation);

absl::Status Verify(const Module& module);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_VERIFIER_H_

// The generic layer of the HLO parser: the structure of any module that XLA prints, whatever its
// opcodes, types and attributes. All text is a view into the source, so it also gives the location.
#ifndef CONVCHECK_HLO_SYNTAX_H_
#define CONVCHECK_HLO_SYNTAX_H_

#include <vector>

#include "hlo/scanner.h"

namespace convcheck {

struct AttributeSyntax {
  absl::string_view name;
  absl::string_view value;
};

struct OperandSyntax {
  absl::string_view shape;  // May be empty.
  absl::string_view name;
  int nested = -1;  // For an instruction written in place: its position in the computation.
};

struct InstructionSyntax {
  bool is_root = false;
  absl::string_view name;   // Empty for one written in place.
  absl::string_view shape;  // May be empty.
  absl::string_view opcode;
  absl::string_view arguments;          // What stands between the parentheses.
  std::vector<OperandSyntax> operands;  // None for parameter and constant.
  std::vector<AttributeSyntax> attributes;
};

struct ComputationSyntax {
  bool is_entry = false;
  absl::string_view name;
  std::vector<InstructionSyntax> instructions;
};

struct ModuleSyntax {
  absl::string_view name;
  std::vector<ComputationSyntax> computations;  // At least one.
};

absl::StatusOr<ModuleSyntax> ParseSyntax(const Source& source);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_SYNTAX_H_

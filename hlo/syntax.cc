#include "hlo/syntax.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace convcheck {

namespace {

class SyntaxParser {
 public:
  explicit SyntaxParser(const Source& source) : source_(source) {}

  absl::StatusOr<ModuleSyntax> Parse() {
    Scanner in(source_, source_.text);
    ModuleSyntax module;
    if (in.ConsumeKeyword("HloModule")) {
      module.name = in.Name();
      if (module.name.empty()) return in.Expected("the module's name");
      RETURN_IF_ERROR(Attributes(in).status());
    }
    RETURN_IF_ERROR(SkipStackFrameTables(in));
    do {
      ASSIGN_OR_RETURN(ComputationSyntax computation, ParseComputation(in));
      module.computations.push_back(std::move(computation));
    } while (!in.AtEnd());
    return module;
  }

 private:
  static absl::Status SkipStackFrameTables(Scanner& in) {
    for (const char* table : {"FileNames", "FunctionNames", "FileLocations", "StackFrames"}) {
      if (!in.ConsumeKeyword(table)) continue;
      while (absl::ascii_isdigit(in.Peek())) {
        RETURN_IF_ERROR(in.Integer().status());
        RETURN_IF_ERROR(in.Group().status());
      }
    }
    return absl::OkStatus();
  }

  static absl::StatusOr<std::vector<AttributeSyntax>> Attributes(Scanner& in) {
    std::vector<AttributeSyntax> attributes;
    while (in.Consume(",")) {
      const absl::string_view name = in.Name();
      if (name.empty()) return in.Expected("an attribute's name");
      RETURN_IF_ERROR(in.Expect("="));
      ASSIGN_OR_RETURN(const absl::string_view value, in.Value());
      attributes.push_back({name, value});
    }
    return attributes;
  }

  // Returns the shape's text, which is empty if no shape stands here.
  static absl::StatusOr<absl::string_view> OptionalShape(Scanner& in) {
    if (in.Peek() == '(') return in.Group();
    const absl::string_view start = in.Rest();
    Scanner ahead = in;
    if (ahead.Name().empty() || ahead.Peek() != '[') return start.substr(0, 0);
    ASSIGN_OR_RETURN(absl::string_view last, ahead.Group());
    // A brace opens a layout, or after a signature the computation's body.
    if (Scanner inside = ahead; inside.Consume("{") && (absl::ascii_isdigit(inside.Peek()) ||
                                                        absl::StrContains("-:}", inside.Peek()))) {
      ASSIGN_OR_RETURN(last, ahead.Group());
    }
    in = ahead;
    return start.substr(0, last.data() + last.size() - start.data());
  }

  absl::StatusOr<ComputationSyntax> ParseComputation(Scanner& in) {
    ComputationSyntax computation;
    computation.is_entry = in.ConsumeKeyword("ENTRY");
    Scanner at_name = in;
    computation.name = in.Name();
    if (computation.name.empty() || (in.Peek() != '(' && in.Peek() != '{')) {
      return at_name.Expected("a computation such as 'ENTRY main { ... }'");
    }
    if (in.Peek() == '(') {
      RETURN_IF_ERROR(in.Group().status());
      RETURN_IF_ERROR(in.Expect("->"));
      ASSIGN_OR_RETURN(const absl::string_view result, OptionalShape(in));
      if (result.empty()) return in.Expected("the result's shape");
    }
    RETURN_IF_ERROR(in.Expect("{"));
    do {
      InstructionSyntax instruction;
      instruction.is_root = in.ConsumeKeyword("ROOT");
      instruction.name = in.Name();
      if (instruction.name.empty()) {
        return in.Expected(computation.instructions.empty() ? "an instruction"
                                                            : "an instruction or '}'");
      }
      RETURN_IF_ERROR(in.Expect("="));
      ASSIGN_OR_RETURN(instruction.shape, OptionalShape(in));
      RETURN_IF_ERROR(ParseCall(in, instruction, computation));
      ASSIGN_OR_RETURN(instruction.attributes, Attributes(in));
      computation.instructions.push_back(std::move(instruction));
    } while (!in.Consume("}"));
    RETURN_IF_ERROR(Attributes(in).status());
    return computation;
  }

  // Reads "opcode(operands)". Operands written in place go into `computation` first.
  absl::Status ParseCall(Scanner& in, InstructionSyntax& instruction,
                         ComputationSyntax& computation) {
    instruction.opcode = in.Name();
    if (instruction.opcode.empty()) return in.Expected("an opcode");
    if (in.Peek() != '(') return in.Expected("'('");
    ASSIGN_OR_RETURN(const absl::string_view group, in.Group());  // Bounds the recursion too.
    instruction.arguments = group.substr(1, group.size() - 2);
    Scanner arguments(source_, instruction.arguments);
    if (instruction.opcode == "parameter" || instruction.opcode == "constant" ||
        arguments.AtEnd()) {
      return absl::OkStatus();
    }
    do {
      ASSIGN_OR_RETURN(const OperandSyntax operand, ParseOperand(arguments, computation));
      instruction.operands.push_back(operand);
    } while (arguments.Consume(","));
    return arguments.AtEnd() ? absl::OkStatus() : arguments.Expected("',' or ')'");
  }

  absl::StatusOr<OperandSyntax> ParseOperand(Scanner& in, ComputationSyntax& computation) {
    OperandSyntax operand;
    ASSIGN_OR_RETURN(operand.shape, OptionalShape(in));
    const Scanner at_name = in;
    operand.name = in.Name();
    if (operand.name.empty()) return in.Expected("an operand");
    if (in.Peek() != '(') return operand;
    in = at_name;
    InstructionSyntax nested = {.shape = operand.shape};
    RETURN_IF_ERROR(ParseCall(in, nested, computation));
    operand.nested = static_cast<int>(computation.instructions.size());
    computation.instructions.push_back(std::move(nested));
    return operand;
  }

  Source source_;
};

}  // namespace

absl::StatusOr<ModuleSyntax> ParseSyntax(const Source& source) {
  return SyntaxParser(source).Parse();
}

}  // namespace convcheck

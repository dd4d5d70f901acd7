#include "hlo/parser.h"

#include <algorithm>
#include <map>
#include <set>

#include "hlo/shape_inference.h"
#include "hlo/syntax.h"
#include "hlo/value_parser.h"
#include "hlo/verifier.h"

namespace convcheck {

namespace {

using enum Opcode;

constexpr std::array kIgnoredAttributes = {"metadata",
                                           "sharding",
                                           "frontend_attributes",
                                           "statistics",
                                           "origin",
                                           "backend_config",
                                           "parameter_replication",
                                           "control-predecessors",
                                           "api_version",
                                           "operand_layout_constraints",
                                           "custom_call_has_side_effect",
                                           "output_to_operand_aliasing",
                                           "schedule",
                                           "convolution_kind"};

// Runs `read` over `text`, which it must use up.
template <typename Read>
auto ReadAll(const Source& source, absl::string_view text, const Read& read) {
  Scanner in(source, text);
  auto value = read(in);
  if (value.ok() && !in.AtEnd()) value = in.ExpectEnd();
  return value;
}

absl::StatusOr<int64_t> ReadInteger(Scanner& in) { return in.Integer(); }

absl::StatusOr<Direction> ReadDirection(Scanner& in) {
  Scanner at_name = in;
  if (const std::optional<Direction> direction = kDirectionNames.Find(in.Name())) return *direction;
  return at_name.Expected(absl::StrCat("a direction (", kDirectionNames.List(), ")"));
}

absl::StatusOr<bool> ReadComparisonType(Scanner& in) {
  if (in.Consume("FLOAT") || in.Consume("SIGNED") || in.Consume("UNSIGNED")) return true;
  return in.Expected("FLOAT, SIGNED or UNSIGNED (TOTALORDER is not supported)");
}

// Hands out an instruction's attributes by name, and keeps the first error.
class AttributeReader {
 public:
  AttributeReader(const Source& source, const InstructionSyntax& syntax)
      : source_(source), syntax_(syntax) {}

  template <typename T, typename Read>
  void Optional(absl::string_view name, T& target, const Read& read) {
    known_.push_back(name);
    const auto found = std::ranges::find(syntax_.attributes, name, &AttributeSyntax::name);
    if (found == syntax_.attributes.end()) return;
    absl::StatusOr<T> value = ReadAll(source_, found->value, read);
    status_.Update(value.status());
    if (value.ok()) target = *std::move(value);
  }

  template <typename T, typename Read>
  void Required(absl::string_view name, T& target, const Read& read) {
    Optional(name, target, read);
    if (std::ranges::count(syntax_.attributes, name, &AttributeSyntax::name) == 0) {
      status_.Update(source_.ErrorAt(syntax_.opcode,
                                     absl::StrCat(syntax_.opcode, " needs the attribute ", name)));
    }
  }

  // Unknown and repeated attributes come first: a misspelt name explains a missing one.
  absl::Status Finish() const {
    std::set<absl::string_view> seen;
    for (const auto& [name, value] : syntax_.attributes) {
      if (std::ranges::count(known_, name) == 0 &&
          std::ranges::count(kIgnoredAttributes, name) == 0) {
        return source_.ErrorAt(name,
                               absl::StrCat(syntax_.opcode, " has no attribute '", name, "'"));
      }
      if (!seen.insert(name).second) {
        return source_.ErrorAt(name, absl::StrCat(name, " is given twice"));
      }
    }
    return status_;
  }

 private:
  const Source& source_;
  const InstructionSyntax& syntax_;
  std::vector<absl::string_view> known_;
  absl::Status status_;
};

class ModuleParser {
 public:
  explicit ModuleParser(const Source& source) : source_(source) {}

  absl::StatusOr<Module> Parse(const ModuleSyntax& syntax) {
    module_.name = syntax.name.empty() ? "module" : std::string(syntax.name);
    const ComputationSyntax* entry = nullptr;
    std::set<absl::string_view> names;
    for (const ComputationSyntax& computation : syntax.computations) {
      if (!names.insert(computation.name).second) return Redefined(computation.name);
      if (!computation.is_entry) continue;
      if (entry != nullptr) {
        return source_.ErrorAt(computation.name, "the module has two ENTRY computations");
      }
      entry = &computation;
    }
    if (entry == nullptr) entry = &syntax.computations.back();
    for (const ComputationSyntax& computation_syntax : syntax.computations) {
      ASSIGN_OR_RETURN(Computation computation, ParseComputation(computation_syntax));
      if (&computation_syntax == entry) {
        module_.entry = std::move(computation);
      } else {
        called_[computation_syntax.name] = static_cast<int>(module_.called.size());
        module_.called.push_back(std::move(computation));
      }
    }
    return std::move(module_);
  }

 private:
  absl::Status Redefined(absl::string_view name) const {
    return source_.ErrorAt(name, absl::StrCat("'", name, "' is defined twice"));
  }

  absl::StatusOr<Computation> ParseComputation(const ComputationSyntax& syntax) {
    Computation computation = {.name = std::string(syntax.name), .root = -1};
    computation.instructions.reserve(syntax.instructions.size());
    ids_.clear();
    for (const InstructionSyntax& instruction : syntax.instructions) {
      const auto id = static_cast<Id>(&instruction - syntax.instructions.data());
      if (!instruction.name.empty() && !ids_.emplace(instruction.name, id).second) {
        return Redefined(instruction.name);
      }
    }
    for (const InstructionSyntax& instruction_syntax : syntax.instructions) {
      ASSIGN_OR_RETURN(Instruction instruction, ParseInstruction(instruction_syntax, computation));
      if (instruction_syntax.is_root) {
        if (computation.root >= 0) {
          return source_.ErrorAt(instruction_syntax.name, "the computation has two ROOTs");
        }
        computation.root = computation.size();
      }
      computation.instructions.push_back(std::move(instruction));
    }
    if (computation.root < 0) computation.root = computation.size() - 1;
    if (const absl::Status status = VerifyParameters(computation); !status.ok()) {
      return source_.ErrorAt(syntax.name, status.message());
    }
    return computation;
  }

  absl::StatusOr<Id> ResolveOperand(const OperandSyntax& operand,
                                    const Computation& computation) const {
    if (operand.nested >= 0) return operand.nested;
    const auto found = ids_.find(operand.name);
    if (found == ids_.end() || found->second >= computation.size()) {
      return source_.ErrorAt(operand.name,
                             absl::StrCat("'", operand.name, "' is not defined before this use"));
    }
    if (!operand.shape.empty()) {
      ASSIGN_OR_RETURN(const Shape shape, ReadAll(source_, operand.shape, ReadShape));
      if (const Shape& actual = computation[found->second].shape; !Compatible(shape, actual)) {
        return source_.ErrorAt(
            operand.shape,
            absl::StrCat("'", operand.name, "' is ", ToString(actual), ", not ", ToString(shape)));
      }
    }
    return found->second;
  }

  absl::StatusOr<Instruction> ParseInstruction(const InstructionSyntax& syntax,
                                               const Computation& computation) const {
    const std::optional<Opcode> opcode = kOpcodeNames.Find(syntax.opcode);
    if (!opcode) {
      return Unsupported(source_
                             .ErrorAt(syntax.opcode, absl::StrCat("the opcode '", syntax.opcode,
                                                                  "' is not supported"))
                             .message());
    }
    Instruction instruction = {.opcode = *opcode, .name = std::string(syntax.name)};
    if (instruction.name.empty()) {
      instruction.name = absl::StrCat(syntax.opcode, ".", computation.size());
      while (ids_.contains(instruction.name)) instruction.name += "_";
    }
    for (const OperandSyntax& operand : syntax.operands) {
      ASSIGN_OR_RETURN(const Id id, ResolveOperand(operand, computation));
      instruction.operands.push_back(id);
    }
    if (!syntax.shape.empty()) {
      ASSIGN_OR_RETURN(instruction.shape, ReadAll(source_, syntax.shape, ReadShape));
    } else if (NeedsDeclaredShape(*opcode)) {
      return source_.ErrorAt(syntax.opcode, absl::StrCat(syntax.opcode, " needs a declared shape"));
    }
    if (opcode == kParameter) {
      ASSIGN_OR_RETURN(instruction.index, ReadAll(source_, syntax.arguments, ReadInteger));
    } else if (opcode == kConstant) {
      const auto read = [&](Scanner& in) { return ReadLiteral(in, instruction.shape); };
      ASSIGN_OR_RETURN(instruction.literal, ReadAll(source_, syntax.arguments, read));
    }
    RETURN_IF_ERROR(ReadAttributes(syntax, instruction));

    if (syntax.shape.empty()) {
      if (opcode == kConvolution && instruction.operands.size() == 2) {
        instruction.shape.type = DefaultResultType(computation[instruction.operands[0]].shape.type,
                                                   computation[instruction.operands[1]].shape.type);
      }
      // If inference fails, verification says why.
      instruction.shape = InferShape(computation, instruction).value_or(instruction.shape);
    }
    if (const absl::Status status = VerifyInstruction(module_, computation, instruction);
        !status.ok()) {
      return source_.ErrorAt(syntax.opcode, status.message());
    }
    return instruction;
  }

  absl::StatusOr<int> ReadCalled(Scanner& in) const {
    Scanner at_name = in;
    const auto found = called_.find(in.Name());
    if (found == called_.end()) return at_name.Expected("the name of an earlier computation");
    return found->second;
  }

  absl::Status ReadAttributes(const InstructionSyntax& syntax, Instruction& instruction) const {
    AttributeReader attributes(source_, syntax);
    ConvAttributes& conv = instruction.conv;
    switch (instruction.opcode) {
      case kCustomCall:
        attributes.Required("custom_call_target", instruction.target, ReadString);
        attributes.Optional("backend_config", instruction.backend_config, ReadString);
        [[fallthrough]];
      case kConvolution:
        attributes.Optional("window", conv.window, ReadWindow);
        attributes.Optional("dim_labels", conv.labels, ReadLabels);
        attributes.Optional("feature_group_count", conv.feature_group_count, ReadInteger);
        attributes.Optional("batch_group_count", conv.batch_group_count, ReadInteger);
        attributes.Optional("operand_precision", conv.precision, ReadPrecision);
        break;
      case kReduceWindow:
        attributes.Optional("window", conv.window, ReadWindow);
        attributes.Required("to_apply", instruction.to_apply,
                            [this](Scanner& in) { return ReadCalled(in); });
        break;
      case kIota:
        attributes.Required("iota_dimension", instruction.index, ReadInteger);
        break;
      case kGetTupleElement:
        attributes.Required("index", instruction.index, ReadInteger);
        break;
      case kTranspose:
      case kBroadcast:
      case kConcatenate:
      case kReverse:
        attributes.Required("dimensions", instruction.dimensions, ReadDimensions);
        break;
      case kSlice:
        attributes.Required("slice", instruction.slice, ReadSlice);
        break;
      case kPad:
        attributes.Required("padding", instruction.padding, ReadPadding);
        break;
      case kCompare: {
        bool ordinary = true;
        attributes.Required("direction", instruction.direction, ReadDirection);
        attributes.Optional("type", ordinary, ReadComparisonType);
        break;
      }
      default:
        break;
    }
    return attributes.Finish();
  }

  Source source_;
  Module module_;
  std::map<absl::string_view, int> called_;
  std::map<absl::string_view, Id> ids_;  // Of the computation being read.
};

}  // namespace

absl::StatusOr<Module> ParseModule(absl::string_view text, absl::string_view file_name) {
  const Source source = {file_name, text};
  ASSIGN_OR_RETURN(const ModuleSyntax syntax, ParseSyntax(source));
  return ModuleParser(source).Parse(syntax);
}

}  // namespace convcheck

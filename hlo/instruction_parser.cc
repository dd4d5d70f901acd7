#include "hlo/instruction_parser.h"

#include <algorithm>
#include <set>

#include "hlo/shape_inference.h"
#include "hlo/value_parser.h"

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
                                           "schedule"};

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

// XLA drops the reverse before the kernel of an input gradient, and marks the convolution instead.
absl::StatusOr<bool> ReadKindReverses(Scanner& in) {
  if (in.ConsumeKeyword("dgrad")) return true;
  if (in.ConsumeKeyword("fprop") || in.ConsumeKeyword("wgrad")) return false;
  return in.Expected("fprop, dgrad or wgrad");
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

absl::Status ReadAttributes(const Source& source, const InstructionSyntax& syntax,
                            const std::map<absl::string_view, int>& called,
                            Instruction& instruction) {
  const auto read_called = [&](Scanner& in) -> absl::StatusOr<int> {
    Scanner at_name = in;
    const auto found = called.find(in.Name());
    if (found == called.end()) return at_name.Expected("the name of an earlier computation");
    return found->second;
  };
  AttributeReader attributes(source, syntax);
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
      if (instruction.opcode == kConvolution) {
        bool reverses = false;
        attributes.Optional("convolution_kind", reverses, ReadKindReverses);
        for (WindowDimension& window : conv.window) window.reversal ^= reverses;
      }
      break;
    case kReduceWindow:
      attributes.Optional("window", conv.window, ReadWindow);
      attributes.Required("to_apply", instruction.to_apply, read_called);
      break;
    case kIota:
      attributes.Required("iota_dimension", instruction.index, ReadInteger);
      break;
    case kGetTupleElement:
      attributes.Required("index", instruction.index, ReadInteger);
      break;
    case kBroadcast:
      // A scalar needs none. For any other operand, verification misses them.
      attributes.Optional("dimensions", instruction.dimensions, ReadDimensions);
      break;
    case kTranspose:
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

}  // namespace

absl::StatusOr<Instruction> ReadInstruction(const Source& source, const InstructionSyntax& syntax,
                                            const std::map<absl::string_view, int>& called) {
  const std::optional<Opcode> opcode = kOpcodeNames.Find(syntax.opcode);
  if (!opcode) {
    return Unsupported(source
                           .ErrorAt(syntax.opcode, absl::StrCat("the opcode '", syntax.opcode,
                                                                "' is not supported"))
                           .message());
  }
  Instruction instruction = {.opcode = *opcode, .name = std::string(syntax.name)};
  if (!syntax.shape.empty()) {
    ASSIGN_OR_RETURN(instruction.shape, ReadAll(source, syntax.shape, ReadShape));
  } else if (NeedsDeclaredShape(*opcode)) {
    return source.ErrorAt(syntax.opcode, absl::StrCat(syntax.opcode, " needs a declared shape"));
  }
  if (opcode == kParameter) {
    ASSIGN_OR_RETURN(instruction.index, ReadAll(source, syntax.arguments, ReadInteger));
  } else if (opcode == kConstant) {
    const auto read = [&](Scanner& in) { return ReadLiteral(in, instruction.shape); };
    ASSIGN_OR_RETURN(instruction.literal, ReadAll(source, syntax.arguments, read));
  }
  RETURN_IF_ERROR(ReadAttributes(source, syntax, called, instruction));
  return instruction;
}

absl::StatusOr<Shape> ReadWholeShape(const Source& source, absl::string_view text) {
  return ReadAll(source, text, ReadShape);
}

void InferOmittedShape(const Computation& computation, Instruction& instruction) {
  if (instruction.opcode == kConvolution && instruction.operands.size() == 2) {
    instruction.shape.type = DefaultResultType(computation[instruction.operands[0]].shape.type,
                                               computation[instruction.operands[1]].shape.type);
  }
  instruction.shape = InferShape(computation, instruction).value_or(instruction.shape);
}

}  // namespace convcheck

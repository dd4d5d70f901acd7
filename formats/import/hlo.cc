// kHloDialect of readers.h. It gives hlo/syntax.h one instruction at a time, so that a line
// that is damaged or foreign costs only itself.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "formats/import/readers.h"
#include "hlo/instruction_parser.h"
#include "hlo/syntax.h"

namespace convcheck {

namespace {

constexpr size_t kNotFound = absl::string_view::npos;
// These keep the cost of a failed attempt, and so of the whole text, linear.
constexpr int kMaxLinesPerInstruction = 32;
constexpr size_t kMaxLookBack = 1024;
constexpr size_t kMaxScalarText = 256;

constexpr std::array kConvolutionAttributes = {"window",
                                               "dim_labels",
                                               "feature_group_count",
                                               "batch_group_count",
                                               "operand_precision",
                                               "backend_config",
                                               "custom_call_target"};

bool IsConvolution(const InstructionSyntax& syntax) {
  // Code in a bug report may call a function of that name.
  if (syntax.opcode == "convolution") return !syntax.shape.empty() || !syntax.attributes.empty();
  if (syntax.opcode != "custom-call") return false;
  const std::string target =
      absl::AsciiStrToLower(syntax.Attribute("custom_call_target").substr(0, 256));
  return !syntax.Attribute("dim_labels").empty() ||
         (target.empty() && !syntax.Attribute("window").empty()) ||
         (absl::StrContains(target, "conv") && !absl::StrContains(target, "conver") &&
          !absl::StrContains(target, "reorder"));
}

absl::string_view OpName(const InstructionSyntax& syntax) {
  absl::string_view metadata = syntax.Attribute("metadata");
  const size_t start = metadata.find("op_name=\"");
  if (start == kNotFound) return {};
  metadata.remove_prefix(metadata.find('"', start) + 1);
  return metadata.substr(0, metadata.find('"'));
}

// All but the operands.
Node NodeOf(const Source& source, const InstructionSyntax& syntax) {
  Node node = {.operation = syntax.opcode,
               .name = syntax.name,
               .shape = syntax.shape,
               .text = syntax.Definition()};
  if (IsConvolution(syntax)) {
    node.kind = NodeKind::kConvolution;
    node.label = OpName(syntax);
    node.reverses_kernel = syntax.Attribute("convolution_kind") == "dgrad";
  } else if (syntax.opcode == "call" || syntax.opcode == "fusion") {
    node.kind = NodeKind::kCall;
    node.label =
        absl::StripPrefix(syntax.Attribute(syntax.opcode == "call" ? "to_apply" : "calls"), "%");
  } else if (syntax.opcode == "parameter") {
    node.kind = NodeKind::kParameter;
    node.parameter = Scanner(source, syntax.arguments).Integer().value_or(-1);
  } else if (syntax.opcode == "bitcast" || syntax.opcode == "copy") {
    node.kind = NodeKind::kKnown;
    node.opcode = Opcode::kReshape;  // So they are, for a scalar or a vector.
  } else if (const std::optional<Opcode> opcode = kOpcodeNames.Find(syntax.opcode)) {
    node.kind = NodeKind::kKnown;
    node.opcode = *opcode;
    node.elided = opcode == Opcode::kConstant && absl::StrContains(syntax.arguments, "...");
  }
  return node;
}

class HloReader {
 public:
  HloReader(const Source& source, ProgramBuilder& builder)
      : source_(source), text_(source.text), builder_(builder) {}

  void Read() {
    while (at_ < text_.size() && !builder_.full()) {
      if (at_ >= line_end_) StartLine();
      if (searching_ || !ReadItem()) Search();
    }
    if (!builder_.full()) EndModule();
  }

 private:
  size_t Offset(absl::string_view where) const { return where.data() - text_.data(); }
  size_t LineEnd(size_t at) const { return std::min(text_.find('\n', at), text_.size() - 1) + 1; }
  Scanner Between(size_t begin, size_t end) const {
    return {source_, text_.substr(begin, end - begin)};
  }

  void StartLine() {
    line_end_ = LineEnd(at_);
    reach_ = 0;
    searching_ = false;
  }

  // The end of the lines that may continue this one.
  size_t Reach() {
    if (reach_ != 0) return reach_;
    reach_ = line_end_;
    bool after_comma =
        absl::EndsWith(absl::StripTrailingAsciiWhitespace(text_.substr(at_, line_end_ - at_)), ",");
    for (int i = 1; i < kMaxLinesPerInstruction && reach_ < text_.size(); ++i) {
      const absl::string_view line = text_.substr(reach_, LineEnd(reach_) - reach_);
      // A wrapped line may start with an attribute, which has no space before its '='.
      if (!after_comma && StartsInstruction(Scanner(source_, line)) &&
          absl::ascii_isspace(line[line.find('=') - 1])) {
        break;
      }
      after_comma = absl::EndsWith(absl::StripTrailingAsciiWhitespace(line), ",");
      reach_ += line.size();
    }
    return reach_;
  }

  void Advance(Scanner& in) { read_up_to_ = at_ = Offset(in.Rest()); }

  void EndComputation() {
    if (!unclosed_.empty() && !builder_.function().nodes.empty()) {
      builder_.Report(source_.ErrorAt(
          unclosed_, "this computation is cut off, so convolutions may be missing"));
      awaits_entry_ = {};
    }
    unclosed_ = {};
    builder_.StartFunction();
  }

  void EndModule() {
    EndComputation();
    if (!awaits_entry_.empty()) {
      builder_.Report(source_.ErrorAt(
          awaits_entry_, "the module is cut off before its ENTRY, so convolutions may be missing"));
    }
    awaits_entry_ = {};
    builder_.EndProgram();
  }

  // Reads what a module may have here. False if that is not what stands here.
  bool ReadItem() {
    Scanner line = Between(at_, line_end_);
    const absl::string_view rest = line.Rest();
    at_ = Offset(rest);
    if (rest.empty()) return true;
    if (line.Consume("}")) {
      Function& function = builder_.function();
      if (function.root < 0) function.root = static_cast<int>(function.nodes.size()) - 1;
      unclosed_ = {};
      EndComputation();
      Advance(line);
      return true;
    }
    if (line.ConsumeKeyword("HloModule")) {
      EndModule();
      in_module_ = true;
      line.Name();
      if (absl::StrContains(rest.substr(0, kMaxLookBack), "entry_computation_layout")) {
        awaits_entry_ = rest;
      }
      Advance(line);
      return true;
    }
    if (StartsInstruction(line)) return ReadInstruction(at_).ok() || KeepShape(line);
    if (absl::ascii_isdigit(rest[0])) return false;  // A row of a table, such as "1 {line=7}".
    const bool is_entry = line.ConsumeKeyword("ENTRY");
    if (line.Name().empty() || !(is_entry || line.Peek() == '(' || line.Peek() == '{'))
      return false;
    Scanner in = Between(at_, Reach());
    const absl::StatusOr<ComputationSyntax> header = ReadComputationHeader(in);
    if (!header.ok()) return false;
    EndComputation();
    builder_.NameFunction(header->name);
    if (is_entry || in_module_) unclosed_ = header->name;
    if (is_entry) awaits_entry_ = {};
    in_module_ = in_module_ && !is_entry;
    Advance(in);
    return true;
  }

  // An instruction that cannot be read still gives its users a shape. Returns false.
  bool KeepShape(Scanner line) {
    line.ConsumeKeyword("ROOT");
    const absl::string_view name = line.Name();
    line.Consume("=");
    builder_.Add({.name = name, .shape = ReadShapeSyntax(line).value_or(""), .text = name});
    return false;
  }

  // A node for "name#0", which has only the element's shape.
  int TupleElement(const OperandSyntax& operand) {
    const int tuple = builder_.Find(operand.name);
    absl::string_view shape = operand.shape;
    if (tuple >= 0 && absl::StartsWith(builder_.function().nodes[tuple].shape, "(")) {
      Scanner in(source_, builder_.function().nodes[tuple].shape.substr(1));
      for (int64_t i = 0; i <= operand.element; ++i) {
        shape = i == 0 || in.Consume(",") ? ReadShapeSyntax(in).value_or("") : "";
        if (shape.empty()) break;
      }
    }
    Node node = {.shape = shape, .text = operand.name};
    if (tuple >= 0) node.operands = {tuple};
    return builder_.Add(std::move(node));
  }

  absl::Status ReadInstruction(size_t start) {
    Scanner in = Between(start, Reach());
    ASSIGN_OR_RETURN(const std::vector<InstructionSyntax> instructions,
                     ReadInstructionSyntax(source_, in));
    if (absl::StartsWith(in.Rest(), "/*")) return in.Error("the comment is never closed");
    if (IsConvolution(instructions.back())) {
      if (absl::StartsWith(instructions.back().Attribute("custom_call_target"), "\\")) {
        return Between(start, Reach()).Error(kEscapedText);
      }
      if (Scanner ahead = in;
          std::ranges::count(kConvolutionAttributes, ahead.Name()) > 0 && ahead.Peek() == '=') {
        return in.Expected("','");
      }
    }
    std::vector<int> ids;
    for (const InstructionSyntax& syntax : instructions) {
      Node node = NodeOf(source_, syntax);
      for (const OperandSyntax& operand : syntax.operands) {
        node.operands.push_back(operand.nested >= 0 ? ids[operand.nested]
                                : operand.element >= 0
                                    ? TupleElement(operand)
                                    : builder_.Operand(operand.name, operand.shape));
      }
      ids.push_back(builder_.Add(std::move(node)));
    }
    if (instructions.back().is_root) builder_.function().root = ids.back();
    Advance(in);
    return absl::OkStatus();
  }

  // Where "name = shape" starts before an opcode. kNotFound if neither stands there.
  size_t DefinitionStart(size_t opcode) const {
    const size_t floor = std::max(read_up_to_, opcode - std::min(opcode, kMaxLookBack));
    const auto back_over = [&](size_t at, const auto& is) {
      while (at > floor && is(text_[at - 1])) --at;
      return at;
    };
    size_t start = kNotFound;
    size_t at = back_over(opcode, absl::ascii_isspace);
    if (at > floor && absl::StrContains("]})", text_[at - 1])) {
      for (int depth = 0; at > floor && start == kNotFound;) {
        const char c = text_[--at];
        depth += absl::StrContains("]})", c) ? 1 : absl::StrContains("[{(", c) ? -1 : 0;
        if (depth == 0 && c == '(') start = at;
        if (depth == 0 && c == '[') start = back_over(at, absl::ascii_isalnum);
      }
      if (start == kNotFound) return kNotFound;
      at = back_over(start, absl::ascii_isspace);
    }
    if (at <= floor || text_[at - 1] != '=') return start;
    const size_t name_end = back_over(at - 1, absl::ascii_isspace);
    const size_t name = back_over(name_end, IsNameCharacter);
    return name < name_end ? name : start;
  }

  // Looks for a convolution among the words of this line, as a log has it.
  void Search() {
    searching_ = true;
    for (; at_ < line_end_; ++at_) {
      const absl::string_view here = text_.substr(at_, line_end_ - at_);
      if (here[0] != 'c' && here[0] != 'd' && here[0] != 'o') continue;
      const bool is_call = absl::StartsWith(here, "custom-call(");
      if (is_call || absl::StartsWith(here, "convolution(")) {
        const size_t start = DefinitionStart(at_);
        if (start == kNotFound) continue;
        const absl::Status status = ReadInstruction(start);
        if (status.ok()) return;
        const absl::string_view damaged = text_.substr(at_, Reach() - at_);
        if (absl::StrContains(here, "custom_call_target=\\")) {
          return GiveUp(source_.ErrorAt(here, kEscapedText));
        }
        const bool matters = !is_call || absl::StrContains(damaged, "window=") ||
                             absl::StrContains(damaged, "dim_labels") ||
                             absl::StrContains(damaged, "$conv") ||
                             absl::StrContains(text_.substr(start, at_ - start), "u8[");
        if (matters) return GiveUp(Invalid(status.message(), " (the convolution is left out)"));
        break;
      }
      if (absl::StartsWith(here, "dim_labels=") && at_ >= reported_up_to_) {
        return GiveUp(source_.ErrorAt(
            here,
            "these are a convolution's labels, but its result and operands are not before them"));
      }
      if (absl::StartsWith(here, "opcode: \"convolution\"")) {
        return GiveUp(source_.ErrorAt(
            here, "this is an HLO proto: XLA writes text with --xla_dump_hlo_as_text"));
      }
    }
    at_ = line_end_;
  }

  void GiveUp(const absl::Status& problem) {
    builder_.Report(problem);
    // An instruction that is wrapped has its labels on one of the next lines.
    const bool labelled = absl::StrContains(text_.substr(at_, line_end_ - at_), "dim_labels=");
    const size_t labels = text_.substr(0, Reach()).find("dim_labels=", at_);
    if (!labelled && labels != kNotFound) reported_up_to_ = labels + 1;
    read_up_to_ = at_ = line_end_;
  }

  const Source& source_;
  const absl::string_view text_;
  ProgramBuilder& builder_;
  size_t at_ = 0;
  size_t line_end_ = 0;
  size_t reach_ = 0;
  size_t read_up_to_ = 0;
  size_t reported_up_to_ = 0;
  bool searching_ = false;  // The rest of this line is not a module's.
  bool in_module_ = false;
  absl::string_view unclosed_;      // The name of a computation that awaits its closing brace.
  absl::string_view awaits_entry_;  // A module's header that promises an ENTRY.
};

void ReadHlo(const Source& source, ProgramBuilder& builder) {
  for (const char* sign : {"dim_labels", "HloModule", "ENTRY ", "custom-call(", " convolution(",
                           "opcode: \"convolution\""}) {
    if (absl::StrContains(source.text, sign)) return HloReader(source, builder).Read();
  }
}

absl::StatusOr<Instruction> ReadHloNode(const Source& source, const Node& node) {
  Scanner in(source, node.text);
  ASSIGN_OR_RETURN(const std::vector<InstructionSyntax> syntax, ReadInstructionSyntax(source, in));
  if (syntax.back().opcode == "constant" && syntax.back().arguments.size() > kMaxScalarText) {
    return source.ErrorAt(node.text, "the constant is not a scalar");
  }
  return ReadInstruction(source, syntax.back());
}

}  // namespace

const Dialect kHloDialect = {ReadHlo, ReadWholeShape, ReadHloNode};

}  // namespace convcheck

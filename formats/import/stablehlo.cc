// kStableHloDialect of readers.h. Each MLIR operation has a syntax of its own, so this reads
// only those that it knows. Of the others it notes which values they define and use. Regions need
// no nesting here: a name means its latest definition.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "formats/import/foreign.h"
#include "formats/import/formula.h"
#include "formats/import/mlir_syntax.h"
#include "formats/import/readers.h"
#include "formats/import/stablehlo_ops.h"

namespace convcheck {

namespace {

// Such as stablehlo.dynamic_conv, tosa.conv2d or linalg.depthwise_conv_2d_nhwc_hwc.
bool IsForeignConvolution(absl::string_view operation) {
  const std::string name = absl::AsciiStrToLower(operation.substr(operation.find('.') + 1));
  return absl::StrContains(name, "conv") && !absl::StrContains(name, "conver");
}

bool IsElementwise(absl::string_view operation) {
  const std::string name = HloName(operation);
  return absl::StrContains(operation, "hlo.") &&
         (IsFormulaFunction(name) || name == "uniform-quantize" || name == "uniform-dequantize");
}

bool HasSlidingMap(absl::string_view text) {
  for (size_t at = 0; (at = text.find("affine_map<", at)) != absl::string_view::npos; ++at) {
    const absl::string_view map = text.substr(at, 256);
    if (absl::StrContains(map.substr(0, map.find(")>")), " + ")) return true;
  }
  return false;
}

// The name of "@name" or "@\"name\"".
absl::string_view TakeSymbol(absl::string_view& rest) {
  if (PeekMlir(rest) != '@') return {};
  rest.remove_prefix(1);
  return absl::StartsWith(rest, "\"") ? TakeMlirString(rest) : TakeMlirWord(rest);
}

class StableHloReader {
 public:
  StableHloReader(const Source& source, ProgramBuilder& builder)
      : source_(source),
        rest_(source.text),
        builder_(builder),
        has_sliding_map_(HasSlidingMap(rest_)) {}

  void Read() {
    while (PeekMlir(rest_) != 0 && !builder_.full()) {
      const char c = rest_[0];
      if (c == '%') {
        ReadValue();
      } else if (c == '"' || absl::ascii_isalpha(c)) {
        ReadWord();
      } else if (!absl::ConsumePrefix(&rest_, "://") && !absl::ConsumePrefix(&rest_, "\\\"")) {
        rest_.remove_prefix(1);
        if (c == '#' || c == '@' || c == '!') TakeMlirWord(rest_);
      }
    }
  }

 private:
  void ReadWord() {
    const absl::string_view start = rest_;
    const bool quoted = rest_[0] == '"';
    const absl::string_view word = quoted ? TakeMlirString(rest_) : TakeMlirWord(rest_);
    const char next = PeekMlir(rest_);
    if (word == "builtin.module" || (word == "module" && (next == '@' || next == '{'))) {
      builder_.EndProgram();
      in_signature_ = false;
    } else if (word == "func.func" || (word == "func" && !quoted && next == '@')) {
      builder_.StartFunction();
      in_signature_ = true;
      TakeMlirWord(rest_);  // Its visibility.
      builder_.NameFunction(TakeSymbol(rest_));
    } else if (word == "sym_name" && absl::ConsumePrefix(&rest_, "=") && PeekMlir(rest_) == '"') {
      builder_.NameFunction(TakeMlirString(rest_));
    } else if (word == "return" || word == "func.return") {
      ReadReturn();
    } else if (next == '(' && StableHloOpcode(word) == Opcode::kConvolution) {
      rest_ = start;
      ReadOperation({});
    } else if (quoted) {
      const absl::string_view text = start.substr(0, start.size() - rest_.size());
      if (absl::StrContains(text, "hlo.convolution(%") ||
          absl::StrContains(text, "hlo.convolution\\\"(%") ||
          absl::StrContains(text, "hlo.convolution\"(%")) {
        builder_.Report(source_.ErrorAt(start, kEscapedText));
      }
    } else if (absl::EndsWith(word, "hlo.convolution") && absl::StartsWith(rest_, "\"(%")) {
      builder_.Report(source_.ErrorAt(start, kEscapedText));
    }
  }

  void ReadReturn() {
    in_signature_ = false;
    absl::string_view ahead = absl::StripPrefix(rest_, "(");
    if (!absl::ConsumePrefix(&ahead, "%")) return;
    const absl::string_view name = TakeMlirWord(ahead);
    if (PeekMlir(ahead) != ':' && PeekMlir(ahead) != ')') {
      builder_.Add({.text = name});  // It becomes the user of each result.
      return;
    }
    builder_.function().root = builder_.Find(name);
    rest_ = ahead;
  }

  void ReadValue() {
    const bool is_result = StartsMlirResult(rest_);
    rest_.remove_prefix(1);
    const absl::string_view name = TakeMlirWord(rest_);
    if (name.empty()) return;
    if (is_result) {
      in_signature_ = false;
      const bool several = absl::StartsWith(rest_, ":");
      rest_.remove_prefix(rest_.find('=') + 1);
      PeekMlir(rest_);
      ReadOperation(several ? absl::string_view() : name);
      if (several) AddOther(name);
    } else if (absl::StartsWith(rest_, ":") || (in_signature_ && PeekMlir(rest_) == ':')) {
      rest_.remove_prefix(1);
      builder_.Add({.kind = in_signature_ ? NodeKind::kParameter : NodeKind::kOther,
                    .parameter = std::ssize(builder_.function().nodes),
                    .name = name,
                    .shape = TakeMlirType(rest_),
                    .text = name});
    } else if (const int used = builder_.Find(name); used >= 0) {
      // Any later node will do to show that the value has a user which is not understood.
      const std::vector<Node>& nodes = builder_.function().nodes;
      if (used + 1 == std::ssize(nodes) || nodes.back().kind != NodeKind::kOther) {
        builder_.Add({.text = name});
      }
      builder_.function().nodes.back().operands.push_back(used);
    }
  }

  void AddOther(absl::string_view name) {
    if (!name.empty()) builder_.Add({.operation = operation_, .name = name, .text = name});
  }

  // Empty unless the operation is a convolution of some other kind. `rest` follows its name.
  std::string WhyNotRead(absl::string_view name, absl::string_view rest) const {
    rest = rest.substr(0, 512);
    rest = rest.substr(0, rest.find('\n'));
    if (absl::EndsWith(name, "hlo.custom_call")) {
      rest.remove_prefix(std::min(rest.find("__cudnn$conv"), rest.size()));
      if (rest.empty()) return "";
      return absl::StrCat("the window and dim_labels of the cuDNN call ",
                          Abbreviate(TakeMlirWord(rest), 60),
                          " were lost in its translation to StableHLO: import the HLO dump");
    }
    // A window is a sum in an indexing map, and a convolution reduces it and the features.
    const bool generic = name == "linalg.generic" && has_sliding_map_ &&
                         absl::StrContains(rest, R"("reduction", "reduction")");
    if (!generic && !(absl::StrContains(name, '.') && IsForeignConvolution(name))) return "";
    return absl::StrCat(Printable(Abbreviate(name, 60)),
                        " is not supported: of MLIR, only stablehlo.convolution and "
                        "mhlo.convolution are, with static sizes. ",
                        kFormatsRead);
  }

  // `rest_` is at the operation's name, and `result` may be empty.
  void ReadOperation(absl::string_view result) {
    const absl::string_view start = rest_;
    absl::string_view ahead = rest_;
    const absl::string_view name =
        absl::StartsWith(ahead, "\"") ? TakeMlirString(ahead) : TakeMlirWord(ahead);
    const std::optional<Opcode> opcode = StableHloOpcode(name);
    const bool is_call = name == "call" || name == "func.call";
    operation_ = name;
    if (!opcode && !is_call && !IsElementwise(name)) {
      if (const std::string why = WhyNotRead(name, ahead); !why.empty()) {
        builder_.Report(source_.ErrorAt(name, why));
      }
      return AddOther(result);
    }
    const absl::StatusOr<MlirOperation> operation = TakeMlirOperation(source_, rest_);
    const absl::string_view text = start.substr(0, start.size() - rest_.size());
    if (!operation.ok()) {
      if (absl::StrContains(text, "hlo.convolution")) {
        builder_.Report(Invalid(operation.status().message(), " (the convolution is left out)"));
      }
      return AddOther(result);
    }
    Node node = {.kind = is_call                          ? NodeKind::kCall
                         : opcode == Opcode::kConvolution ? NodeKind::kConvolution
                         : opcode                         ? NodeKind::kKnown
                                                          : NodeKind::kElementwise,
                 .opcode = opcode.value_or(Opcode::kParameter),
                 .operation = name,
                 .name = result,
                 .shape = operation->result_type,
                 .text = text};
    absl::string_view body = operation->body;
    if (is_call) {
      body.remove_prefix(std::min(body.find('@'), body.size()));
      node.label = TakeSymbol(body);
    } else if (opcode == Opcode::kConstant) {
      node.elided = absl::StrContains(body.substr(0, 256), "dense_resource") ||
                    absl::StrContains(body.substr(0, 256), "elided");
    }
    for (size_t i = 0; i < operation->operands.size(); ++i) {
      node.operands.push_back(
          builder_.Operand(operation->operands[i], operation->operand_types[i]));
    }
    builder_.Add(std::move(node));
  }

  const Source& source_;
  absl::string_view rest_;
  ProgramBuilder& builder_;
  const bool has_sliding_map_;
  absl::string_view operation_;  // The name of the last one.
  bool in_signature_ = false;    // Before a function's first operation.
};

void ReadStableHlo(const Source& source, ProgramBuilder& builder) {
  if (absl::StrContains(source.text, "tensor<") || absl::StrContains(source.text, "hlo.conv")) {
    StableHloReader(source, builder).Read();
  }
}

}  // namespace

const Dialect kStableHloDialect = {ReadStableHlo, ReadTensorType, ReadStableHloNode};

}  // namespace convcheck

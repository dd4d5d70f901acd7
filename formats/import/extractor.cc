#include "formats/import/extractor.h"

#include <algorithm>

#include "base/text.h"
#include "conv/calls.h"
#include "conv/conv_hlo.h"
#include "formats/import/stablehlo_ops.h"
#include "hlo/cudnn_call.h"
#include "hlo/instruction_parser.h"
#include "hlo/verifier.h"

namespace convcheck {

namespace {

constexpr size_t kLongText = 2048;
constexpr size_t kMaxOperands = 1024;
constexpr int kMaxInferenceDepth = 64;

absl::Status VerifyTarget(const Instruction& call) {
  const std::optional<Pass> pass = kPassTargets.Find(call.target);
  if (!pass) {
    return Invalid("the convolution calls ", Abbreviate(call.target, 80),
                   ", whose meaning is unknown: import the dump from before optimization");
  }
  if (pass == Pass::kFused && call.backend_config.empty()) {
    return Invalid("the fused call lacks the backend_config that gives its scales and activation");
  }
  return absl::OkStatus();
}

}  // namespace

void Extractor::Visit(const Graph& graph,
                      absl::FunctionRef<void(const Value&, const absl::StatusOr<Layer>&)> visit) {
  graph_ = &graph;
  inferred_.clear();
  for (int id = 0; id < std::ssize(graph); ++id) {
    if (graph[id].node->kind == NodeKind::kConvolution) visit(graph[id], Extract(id));
  }
}

absl::StatusOr<Shape> Extractor::ShapeOf(int id, int depth) {
  const Node& node = *(*this)[id].node;
  // Of a quantized type, only the start is read here.
  if (node.shape.size() > kLongText && !IsQuantizedType(node.shape)) {
    return source_.ErrorAt(node.shape, "expected an array");
  }
  if (!node.shape.empty()) return dialect_.read_shape(source_, node.shape);
  if (!HasShapeRule(node.kind) || depth == kMaxInferenceDepth) {
    return source_.ErrorAt(
        node.text,
        absl::StrCat("the text does not give the shape of '", Printable(Abbreviate(node.text, 40)),
                     "', which a convolution needs: add the line that defines it, or import the "
                     "dump that XLA_FLAGS=--xla_dump_to=DIR writes"));
  }
  if (const auto found = inferred_.find(id); found != inferred_.end()) return found->second;
  const absl::StatusOr<Computation> alone = Isolate(id, depth + 1);
  return inferred_[id] = alone.ok() ? absl::StatusOr<Shape>(alone->result_shape()) : alone.status();
}

absl::StatusOr<Instruction> Extractor::Read(int id) {
  const Node& node = *(*this)[id].node;
  if (node.text.size() <= kLongText) return dialect_.read_node(source_, node);
  const auto [entry, added] = long_ones_.try_emplace(&node);
  if (added) entry->second = dialect_.read_node(source_, node);
  return entry->second;
}

absl::StatusOr<Computation> Extractor::Isolate(int id, int depth) {
  const Value& value = (*this)[id];
  const Node& node = *value.node;
  if (value.operands.size() > kMaxOperands) return source_.ErrorAt(node.text, "too many operands");
  ASSIGN_OR_RETURN(Instruction instruction, Read(id));
  instruction.name = node.name.empty() ? "unnamed" : Abbreviate(node.name, 80);
  if (instruction.opcode == Opcode::kCustomCall) {
    if (const absl::Status status = VerifyTarget(instruction); !status.ok()) {
      return source_.ErrorAt(node.text, status.message());
    }
  }
  std::vector<std::optional<Shape>> shapes;
  for (const int operand : value.operands) {
    const Node& given = *(*this)[operand].node;
    std::optional<Shape>& shape = shapes.emplace_back();
    if (depth == 0 && !node.shape.empty() && given.shape.empty() &&
        given.kind == NodeKind::kOther) {
      continue;
    }
    ASSIGN_OR_RETURN(shape, ShapeOf(operand, depth));
    if (shape->is_tuple) return source_.ErrorAt(node.text, "an operand is a tuple");
  }
  if (std::ranges::any_of(shapes, [](const auto& shape) { return !shape; })) {
    if (const absl::Status status = InferOperands(instruction, shapes, sizes_, notes_);
        !status.ok()) {
      return source_.ErrorAt(node.text, status.message());
    }
  }
  Computation alone;
  for (std::optional<Shape>& shape : shapes) {
    instruction.operands.push_back(alone.size());
    alone.instructions.push_back({.shape = *std::move(shape), .index = alone.size()});
  }
  if (node.shape.empty()) InferOmittedShape(alone, instruction);
  if (const absl::Status status = VerifyInstruction({}, alone, instruction); !status.ok()) {
    return source_.ErrorAt(node.text, status.message());
  }
  alone.root = alone.size();
  alone.instructions.push_back(std::move(instruction));
  return alone;
}

absl::StatusOr<Layer> Extractor::Extract(int id) {
  notes_.clear();
  const absl::StatusOr<Computation> alone = Isolate(id, 0);
  if (!alone.ok()) {
    // The cause may lie far away, in an operand's definition.
    const int64_t line = source_.PositionOf((*this)[id].node->text).line;
    return Invalid(Abbreviate(alone.status().message(), 1500), " (the convolution of line ", line,
                   " is left out)");
  }
  const Instruction& instruction = alone->instructions.back();
  const bool is_call = instruction.opcode == Opcode::kCustomCall;
  Layer layer = {.conv = is_call ? MatchCall(*alone, instruction) : BareConv(*alone, instruction),
                 .notes = std::move(notes_)};
  if (!is_call) RETURN_IF_ERROR(AddPrologue(*this, id, layer));
  RETURN_IF_ERROR(AddEpilogue(*this, id, layer));
  return layer;
}

}  // namespace convcheck

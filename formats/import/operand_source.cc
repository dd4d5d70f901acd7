#include "formats/import/operand_source.h"

#include <algorithm>

#include "base/text.h"
#include "formats/import/formula.h"
#include "formats/import/stablehlo_ops.h"

namespace convcheck {

namespace {

constexpr size_t kMaxChain = 8;
constexpr int kMaxConstantDepth = 3;

// A value and those that it was broadcast, reshaped or converted from, the source last.
struct Link {
  int id;
  Shape shape;
};
using Chain = std::vector<Link>;

bool Is(const Value& value, Opcode opcode, size_t operands) {
  return value.node->kind == NodeKind::kKnown && value.node->opcode == opcode &&
         value.operands.size() == operands;
}

Chain Trace(Extractor& values, int id) {
  Chain chain;
  while (chain.size() < kMaxChain) {
    absl::StatusOr<Shape> shape = values.ShapeOf(id);
    if (!shape.ok() || shape->is_tuple) break;
    chain.push_back({id, *std::move(shape)});
    const Value& value = values[id];
    if (!Is(value, Opcode::kBroadcast, 1) && !Is(value, Opcode::kReshape, 1) &&
        !Is(value, Opcode::kConvert, 1)) {
      break;
    }
    id = value.operands[0];
  }
  return chain;
}

// Exporters leave such arithmetic as rsqrt(2) to the compiler.
std::optional<double> ValueOf(Extractor& values, const Chain& chain, int depth) {
  if (chain.empty()) return std::nullopt;
  const Value& source = values[chain.back().id];
  std::optional<double> value;
  if (Is(source, Opcode::kConstant, 0)) {
    const absl::StatusOr<Instruction> constant = values.Read(chain.back().id);
    if (constant.ok() && constant->literal.size() == 1) value = constant->literal.Get(0);
  } else if (const std::string name = HloName(source.node->operation);
             depth < kMaxConstantDepth && IsFloat(chain.back().shape.type) &&
             source.operands.size() <= 2 && IsFormulaFunction(name)) {
    std::vector<double> arguments;
    for (const int operand : source.operands) {
      const std::optional<double> argument = ValueOf(values, Trace(values, operand), depth + 1);
      if (!argument) return std::nullopt;
      arguments.push_back(*argument);
    }
    value = Calculate(name, arguments);
  }
  for (size_t i = chain.size(); value && i-- > 0;) value = ConvertTo(chain[i].shape.type, *value);
  return value;
}

// The positions of the sizes that are not 1.
Dims LongAxes(const Dims& dims) {
  Dims axes;
  for (size_t d = 0; d < dims.size(); ++d) {
    if (dims[d] != 1) axes.push_back(d);
  }
  return axes;
}

Axes Bits(const Dims& positions) {
  Axes axes = 0;
  for (const int64_t position : positions) axes |= Axes{1} << position;
  return axes;
}

Axes AxesOf(Extractor& values, const Chain& chain) {
  const Dims& source = chain.back().shape.dims;
  if (source == chain[0].shape.dims) return kAllAxes;
  Axes axes = source.size() == 1 ? 1 : Bits(LongAxes(source));
  for (size_t i = chain.size() - 1; i-- > 0;) {
    const Dims& from = chain[i + 1].shape.dims;
    const Dims& to = chain[i].shape.dims;
    Dims before = LongAxes(from);
    Dims after = LongAxes(to);
    if (Is(values[chain[i].id], Opcode::kBroadcast, 1)) {
      const absl::StatusOr<Instruction> broadcast = values.Read(chain[i].id);
      if (!broadcast.ok() || broadcast->dimensions.size() != from.size()) return kAllAxes;
      before = Iota(std::ssize(from));
      after = broadcast->dimensions;
    } else if (from == to) {
      continue;
    } else if (Gather(from, before) != Gather(to, after)) {
      axes = axes == 0 ? 0 : Bits(after);
      continue;
    }
    Axes moved = 0;
    for (size_t k = 0; k < before.size(); ++k) {
      if (after[k] < 0 || after[k] >= std::ssize(to)) return kAllAxes;
      if ((axes >> before[k] & 1) != 0 && from[before[k]] == to[after[k]])
        moved |= Axes{1} << after[k];
    }
    axes = moved;
  }
  return axes;
}

}  // namespace

bool Is(const Value& value, absl::string_view operation, size_t operands) {
  return value.operands.size() == operands && HloName(value.node->operation) == operation;
}

std::optional<OperandSource> SourceOf(Extractor& values, int id) {
  const Chain chain = Trace(values, id);
  if (chain.empty()) return std::nullopt;
  OperandSource source = {ValueOf(values, chain, 0), chain[0].shape.dims, AxesOf(values, chain),
                          chain[0].shape.type};
  if (source.axes == kAllAxes && chain.size() > 1 && Is(values[id], Opcode::kConvert, 1)) {
    source.type = chain[1].shape.type;
  }
  if (const Value& last = values[chain.back().id]; Is(last, Opcode::kConstant, 0)) {
    const Source& text = values.source();
    source.note =
        absl::StrCat("the values of the constant %", Abbreviate(last.node->name, 80), " (",
                     text.name, ":", text.PositionOf(last.node->text).line, ") are not kept",
                     last.node->elided ? ": they were elided when it was printed" : "");
  }
  return source;
}

std::optional<double> ConstantOf(Extractor& values, int id) {
  return ValueOf(values, Trace(values, id), 0);
}

}  // namespace convcheck

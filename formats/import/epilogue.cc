// AddEpilogue of extractor.h. It lists the instructions that follow a convolution, as far as they
// are elementwise, and one further.
#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "formats/import/formula.h"
#include "formats/import/operand_source.h"
#include "formats/import/stablehlo_ops.h"

namespace convcheck {

namespace {

class Epilogue {
 public:
  Epilogue(Extractor& values, int conv, Layer& layer)
      : values_(values),
        conv_(conv),
        layer_(layer),
        result_(layer.conv.ShapeOf(layer.conv.ResultRole())) {}

  absl::Status Add() {
    // Unless its type gives the sums their scale, the prologue has done so.
    if (IsQuantized(conv_) && layer_.epilogue.size() > 1) RETURN_IF_ERROR(QuantizeAs(conv_));
    Define(conv_);
    while (!waiting_.empty()) {
      const int id = waiting_.extract(waiting_.begin()).value();
      const size_t before = layer_.epilogue.size();
      if (!last_.contains(id) && before < kMaxOperations && Follow(id)) {
        Define(id);
      } else {
        layer_.epilogue.resize(before);
        AddLast(id);
      }
    }
    return absl::OkStatus();
  }

 private:
  bool IsQuantized(int id) const { return IsQuantizedType(values_[id].node->shape); }

  std::string NameOf(int id) const { return HloName(values_[id].node->operation); }

  bool MayFollow(int id) const {
    constexpr auto kOthers = std::to_array<absl::string_view>(
        {"convert", "round-nearest-even", "compare", "broadcast", "reshape", "copy", "bitcast",
         "uniform-quantize", "uniform-dequantize"});
    const std::string name = NameOf(id);
    return IsFormulaFunction(name) || std::ranges::count(kOthers, name) > 0;
  }

  // The last operation gives this value.
  void Define(int id) {
    const Value& value = values_[id];
    positions_[id] = static_cast<int>(layer_.epilogue.size()) - 1;
    layer_.epilogue.back().escapes = value.escapes;
    const bool is_tuple = id == conv_ && layer_.conv.call;
    const bool open =
        is_tuple || (!value.escapes &&
                     std::ranges::all_of(value.users, [&](int user) { return MayFollow(user); }));
    waiting_.insert(value.users.begin(), value.users.end());
    if (!open) last_.insert(value.users.begin(), value.users.end());
  }

  void AddLast(int id) {
    const Value& value = values_[id];
    Operation operation = {.label = NameOf(id)};
    if (value.node->kind == NodeKind::kConvolution || operation.label == "tuple" ||
        operation.label == "get-tuple-element") {
      operation.label.clear();
    }
    for (const int operand : absl::MakeConstSpan(value.operands).subspan(0, 1024)) {
      if (positions_.contains(operand)) operation.arguments.push_back(ValueOf(positions_[operand]));
    }
    // Among so many operands, some that matter may have been missed.
    if (value.operands.size() > 1024) {
      for (const auto& [used, position] : positions_) {
        if (std::ranges::count(values_[used].users, id) > 0)
          layer_.epilogue[position].escapes = true;
      }
    }
    layer_.epilogue.push_back(std::move(operation));
  }

  std::optional<Argument> TensorOf(int id) {
    const std::optional<OperandSource> source = SourceOf(values_, id);
    if (source && source->constant) return Constant(*source->constant);
    if (!source || source->dims != result_.dims) return std::nullopt;
    Argument tensor = Along(0, source->type);
    const Dims labels = layer_.conv.Labels(layer_.conv.ResultRole());
    for (size_t d = 0; d < labels.size(); ++d) tensor.axes |= (source->axes >> labels[d] & 1) << d;
    tensor.note = source->note;
    return tensor;
  }

  std::optional<Argument> ArgumentOf(int id, bool is_added) {
    if (positions_.contains(id)) return ValueOf(positions_[id]);
    std::optional<Argument> argument = TensorOf(id);
    const Value& value = values_[id];
    if (!argument || argument->kind != Argument::kTensor || !is_added ||
        !Is(value, "multiply", 2)) {
      return argument;
    }
    for (int i = 0; i < 2; ++i) {
      const std::optional<double> factor = ConstantOf(values_, value.operands[i]);
      std::optional<Argument> side = factor ? TensorOf(value.operands[1 - i]) : std::nullopt;
      if (!side || side->axes != argument->axes) continue;
      side->factor = factor;
      return side;
    }
    return argument;
  }

  // Whether an instruction that moves elements leaves each where it is.
  bool IsIdentity(int id, const std::string& name, const Shape& shape) {
    if (name == "bitcast")
      return values_.ShapeOf(values_[id].operands[0]).value_or(Shape()) == shape;
    if (name != "broadcast") return true;
    const absl::StatusOr<Instruction> broadcast = values_.Read(id);
    return broadcast.ok() && broadcast->dimensions == Iota(shape.rank());
  }

  absl::Status QuantizeAs(int id) {
    const absl::string_view text = values_[id].node->shape;
    ASSIGN_OR_RETURN(const QuantizedType type, ReadQuantizedType(values_.source(), text));
    ASSIGN_OR_RETURN(const Shape shape, values_.ShapeOf(id));
    if (type.zero_points_differ ||
        (type.axis && type.axis != layer_.conv.labels.output[kFeature])) {
      return values_.source().ErrorAt(
          text, "a quantized result must have one zero point, and its scales along the features");
    }
    const size_t first = layer_.epilogue.size();
    if (type.axis) layer_.Then("multiply", {AlongFeatures(ElementType::kF32)});
    const double scale = type.axis ? 1 : type.scale;
    if (type.range) {
      layer_.Then("maximum", {Constant((type.range->first - type.zero_point) * scale)});
      layer_.Then("minimum", {Constant((type.range->second - type.zero_point) * scale)});
    }
    layer_.Then("quantize", {Constant(scale), Constant(type.zero_point)}).type = shape.type;
    for (size_t i = first; i < layer_.epilogue.size(); ++i)
      layer_.epilogue[i].label = "uniform-quantize";
    return absl::OkStatus();
  }

  // Only s32 sums with no zero point are followed as quantized values: they may get a bias of
  // their own type, and then become floats or a narrower type.
  bool FollowQuantized(int id, const std::string& name) {
    const Value& value = values_[id];
    const absl::string_view sums = values_[conv_].node->shape;
    if (name == "add")
      return value.node->shape == sums && value.operands.size() == 2 && FollowPlain(id, name);
    if (!absl::StartsWith(name, "uniform-") || value.operands.size() != 1 ||
        positions_[value.operands[0]] + 1 != std::ssize(layer_.epilogue)) {
      return false;
    }
    if (IsQuantized(value.operands[0])) {
      const absl::StatusOr<QuantizedType> type =
          ReadQuantizedType(values_.source(), values_[value.operands[0]].node->shape);
      if (!type.ok() || type->zero_point != 0) return false;
      layer_.Then("convert").label = name;
      layer_
          .Then("multiply", {type->axis ? AlongFeatures(ElementType::kF32) : Constant(type->scale)})
          .label = name;
    }
    return !IsQuantized(id) || QuantizeAs(id).ok();
  }

  bool FollowPlain(int id, const std::string& name) {
    const Value& value = values_[id];
    const Shape shape = *values_.ShapeOf(id);
    Operation operation = {.name = name, .type = shape.type, .label = name};
    if (name == "compare") {
      const absl::StatusOr<Instruction> compare = values_.Read(id);
      if (!compare.ok()) return false;
      absl::StrAppend(&operation.name, "-", kDirectionNames[compare->direction]);
    } else if (name == "broadcast" || name == "reshape" || name == "copy" || name == "bitcast") {
      if (!IsIdentity(id, name, shape)) return false;
      operation.name = "identity";
      operation.label.clear();
    }
    for (const int operand : value.operands) {
      const std::optional<Argument> argument = ArgumentOf(operand, name == "add");
      if (!argument) return false;
      if (name == "add" && IsQuantized(id) && values_[operand].node->shape != value.node->shape)
        return false;
      operation.arguments.push_back(*argument);
    }
    layer_.epilogue.push_back(std::move(operation));
    return true;
  }

  // Appends the operations that the instruction is. False if it is none that may be kept.
  bool Follow(int id) {
    const Value& value = values_[id];
    const absl::StatusOr<Shape> shape = values_.ShapeOf(id);
    const std::string name = NameOf(id);
    if (!shape.ok() || shape->is_tuple || shape->dims != result_.dims ||
        value.operands.size() > 3) {
      return false;
    }
    if (layer_.conv.call && value.operands[0] == conv_) {
      if (!name.empty() && name != "get-tuple-element") return false;
      layer_.epilogue.push_back({.name = "identity", .arguments = {ValueOf(0)}});
      return shape->type == result_.type;
    }
    const bool quantized = IsQuantized(id) || std::ranges::any_of(value.operands, [&](int operand) {
                             return IsQuantized(operand);
                           });
    return MayFollow(id) && (quantized ? FollowQuantized(id, name) : FollowPlain(id, name));
  }

  Extractor& values_;
  const int conv_;
  Layer& layer_;
  const Shape result_;
  std::map<int, int> positions_;  // In the epilogue, of the values that were followed.
  std::set<int> waiting_;
  std::set<int> last_;  // They use a value that has other uses, so nothing after them is kept.
};

}  // namespace

absl::Status AddEpilogue(Extractor& values, int id, Layer& layer) {
  return Epilogue(values, id, layer).Add();
}

}  // namespace convcheck

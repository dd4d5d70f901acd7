#include "generators/post_op_draws.h"

#include <cmath>

#include "conv/gradients.h"

namespace convcheck {

namespace {

using enum ElementType;
using enum PostOpKind;

// On exact data a factor keeps sums exact. Otherwise it fills the type's significand.
double Factor(Draw& draw, DataKind data, ElementType type) {
  const bool exact = data == DataKind::kExact || data == DataKind::kSpecial || draw.Percent(25);
  return ConvertTo(type, exact ? draw.OneOf({2.0, 0.5, -1.0, 3.0, 0.25, -2.0})
                               : draw.OneOf({0.1, -0.7, 1.3, 1.0 / 3, 0.017}));
}

PostOp WithConstants(Draw& draw, PostOpKind kind, ElementType type) {
  PostOp op = Usual(kind);
  if (kind == kLeakyRelu) op.constant = ConvertTo(type, draw.OneOf({0.25, 0.125, 0.1, 0.01}));
  if (kind == kClip) {
    op.constant = draw.OneOf({-1.0, -2.0, -20.0, 1.0, -0.5});
    op.ceiling = *op.constant + draw.OneOf({2.0, 7.0, 40.0, 0.25});
  }
  return op;
}

std::optional<PostOp> DrawActivation(Draw& draw, ElementType type) {
  std::vector<std::pair<int, std::optional<PostOpKind>>> choices = {{28, std::nullopt}};
  for (const PostOpInfo& info : Activations()) choices.emplace_back(info.frequency, info.kind);
  const auto kind = draw.Weighted<std::optional<PostOpKind>>(choices);
  return kind ? std::optional(WithConstants(draw, *kind, type)) : std::nullopt;
}

// Adds post-ops beyond one of each slot, and may put them in any order.
void Lengthen(Draw& draw, DataKind data, Conv conv, PostOps& ops) {
  const ElementType type = PostOpType(conv.output.type);
  for (int64_t count = draw.Size({1, 1, 2, 2, 3}); count > 0; --count) {
    const PostOpKind activation =
        Activations()[draw.Between(0, std::ssize(Activations()) - 1)].kind;
    PostOp op = WithConstants(
        draw,
        draw.Weighted<PostOpKind>({{45, activation}, {22, kAdd}, {25, kMultiply}, {8, kScale}}),
        type);
    if (op.kind == kScale) op.constant = Factor(draw, data, type);
    if (Info(op.kind).slot == Slot::kBinary)
      op.extent = {draw.Percent(50), draw.Percent(60), draw.Percent(50)};
    conv.post_ops = ops;
    std::vector<PostOp>& list = conv.post_ops.list;
    const int64_t first = ops.Has(Slot::kIntegerBias) ? 1 : 0;
    const int64_t last = std::ssize(list) - (ops.Has(Slot::kConvert) ? 1 : 0);
    list.insert(list.begin() + last, op);
    if (draw.Percent(40)) std::swap(list[last], list[draw.Between(first, last)]);
    if (IsValid(conv)) ops = conv.post_ops;
  }
}

int64_t DrawZeroPoint(Draw& draw, ElementType type) {
  if (!IsInteger(type)) return 0;
  const auto lowest = static_cast<int64_t>(Lowest(type));
  const auto highest = static_cast<int64_t>(Highest(type));
  return draw.Size({1, 2, 3, lowest == 0 ? 128 : lowest, lowest == 0 ? 128 : -3, highest,
                    draw.Between(lowest, highest), draw.Between(lowest, highest)});
}

}  // namespace

PostOps DrawPostOps(Draw& draw, const Conv& conv, DataKind data) {
  const ElementType type = PostOpType(conv.output.type);
  if (FormOf(conv) == Form::kFilterGradient && conv.types() == Types{type, type, type} &&
      draw.Percent(50))
    return {{kBiasGradient}};
  if (std::ranges::any_of(conv.window,
                          [](const WindowDimension& d) { return d.lhs_dilation > 1; }) &&
      draw.Percent(15))
    return {{kBias}};
  PostOps ops;
  if (draw.Percent(40)) ops.Set({kScale, Factor(draw, data, type)});
  if (draw.Percent(40))
    ops.Set({kSide, draw.Percent(60) ? std::optional(Factor(draw, data, type)) : std::nullopt});
  if (draw.Percent(80)) ops.Set({kBias});
  ops.set_bias_first(ops.Has(kSide) && ops.Has(kBias) && draw.Percent(40));
  if (const std::optional<PostOp> activation = DrawActivation(draw, type)) ops.Set(*activation);
  if (IsInteger(conv.input.type) && draw.Percent(55)) {
    ops.Set(RoundTo(conv.input.type == kU8 ? kU8 : kS8));
    if (data != DataKind::kExact && draw.Percent(70)) {
      ops.Set({kScale, ConvertTo(type, draw.OneOf({0x1p-8, 0x1p-7, 0.003}))});
    }
  } else if (IsFloat(conv.input.type) && !Holds(conv.input.type, type) && draw.Percent(50)) {
    ops.Set(RoundTo(conv.input.type));
  }
  if (draw.Percent(15)) {
    Lengthen(draw, data, conv, ops);
    return ops;
  }
  if (!draw.Percent(14)) return ops;

  // Near misses, which a fusion must leave alone.
  const int64_t miss = draw.Between(0, 2);
  PostOp* activation = ops.Find(Slot::kActivation);
  if (miss == 0) {
    ops.Set({kChannelScale});
  } else if (miss == 1) {
    ops.Set({.kind = kBias, .axis = draw.Percent(50) ? kBatch : conv.spatial_rank() + 1});
  } else if (activation != nullptr && Info(activation->kind).fixed_constant) {
    *activation->constant += draw.OneOf({-1.0, 1.0});
  }
  return ops;
}

void DrawQuantizedLayer(Draw& draw, DataKind data, Conv& conv) {
  const bool integers = IsInteger(conv.input.type);
  Quantization& q = conv.quantization;
  q.widened = conv.kernel.type == kS4 || draw.Percent(60);
  // LiteRT and oneDNN have symmetric kernels, and ONNX any.
  if (draw.Percent(60)) q.input_zero_point = DrawZeroPoint(draw, conv.input.type);
  if (draw.Percent(conv.kernel.type == kU8 ? 75 : 15)) {
    q.kernel_zero_point = DrawZeroPoint(draw, conv.kernel.type);
    q.per_channel = draw.Percent(45);
  }
  if (draw.For(MainChoice::kFused).Percent(16)) return;
  PostOps& ops = conv.post_ops;
  const int bias = draw.Weighted<int>({{20, 0}, {integers ? 55 : 0, 1}, {25, 2}});
  if (bias != 0) ops.Set({bias == 1 ? kIntegerBias : kBias});
  const bool ties = data == DataKind::kExact || draw.Percent(40);
  const auto significand = ties ? static_cast<double>(draw.Between(4, 11)) / 8
                                : static_cast<double>(draw.Between(500, 1500)) / 1000;
  ops.Set(draw.Percent(45) ? PostOp{kChannelScale} : PostOp{kScale, significand});
  if (draw.Percent(12)) ops.Set({kSide, Factor(draw, data, kF32)});
  if (draw.Percent(35)) {
    ops.Set(Usual(draw.OneOf({kRelu, kRelu, kRelu6, kClip})));
  } else if (const std::optional<PostOp> activation = DrawActivation(draw, kF32);
             activation && draw.Percent(45)) {
    ops.Set(*activation);
  }
  if (draw.Percent(85) && conv.input.type != kF32) {
    PostOp convert = RoundTo(draw.Percent(85) ? conv.input.type
                             : integers       ? draw.OneOf({kS8, kU8})
                                              : draw.OneOf({kBF16, kF16}));
    if (integers && draw.Percent(60)) convert.constant = DrawZeroPoint(draw, convert.type);
    ops.Set(convert);
  }
  if (draw.Percent(10)) Lengthen(draw, data, conv, ops);
}

Case QuantizedCase(Conv conv, DataKind data, uint64_t seed) {
  Case made = {.program = conv};
  made.data = ChooseData(made.program, data, seed);
  conv = *made.conv();
  if (PostOp* scale = conv.post_ops.Find(Slot::kScale); scale != nullptr && scale->constant) {
    const int shift =
        RequantizationShift(conv, std::get<Recipe>(made.data[0]), std::get<Recipe>(made.data[1]));
    scale->constant = std::ldexp(*scale->constant, -shift);
    made.program = conv;
  }
  return made;
}

}  // namespace convcheck

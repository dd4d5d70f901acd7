// The rows for post-ops.
#include <algorithm>

#include "generators/attributes/rows.h"

namespace convcheck::attributes {

namespace {

using enum Attribute::Kind;
using Value = int64_t;

// Setting it leaves a side input as it is, with its factor.
Attribute InSlot(const char* name, PostOpKind kind) {
  const Slot slot = Info(kind).slot;
  return Flag(
      name, kPostOp, [=](const Call& c) { return c.conv.post_ops.Has(slot); },
      [=](bool on, Call& c) {
        PostOps& ops = c.conv.post_ops;
        if (!on) ops.Remove(slot);
        if (on && (slot != Slot::kSide || !ops.Has(slot))) ops.Set(Usual(kind));
        c.conditions.side_in_place &= ops.Has(Slot::kSide);
      });
}

Attribute Activation() {
  std::vector<const char*> words = {"none"};
  for (const PostOpInfo& info : Activations()) words.push_back(info.name);
  Attribute attribute = Named("activation", kPostOp, words, nullptr, [](Value v, Draw&, Call& c) {
    c.conv.post_ops.Remove(Slot::kActivation);
    if (v != 0) c.conv.post_ops.Set(Usual(Activations()[v - 1].kind));
  });
  attribute.get = [](const Call& c) {
    Dims found;
    for (size_t i = 0; i < Activations().size(); ++i) {
      if (c.conv.post_ops.Has(Activations()[i].kind)) found.push_back(static_cast<Value>(i) + 1);
    }
    return found.empty() ? Dims{0} : found;
  };
  for (const PostOpInfo& info : Activations()) {
    attribute.features.push_back(
        {.name = info.name,
         .topic = "activation",
         .value = std::ssize(attribute.features) + 1,
         .test = [kind = info.kind](const Call& c) { return c.conv.post_ops.Has(kind); },
         .replaced_by = {Step::kPostOps}});
  }
  return attribute;
}

void SetFused(Value fused, Draw& draw, Call& c) {
  using enum PostOpKind;
  PostOps& ops = c.conv.post_ops;
  if (fused == 0) {
    ops = {};
    c.conditions.side_in_place = false;
  } else if (ops.empty()) {
    ops = {Usual(draw.OneOf({kBias, kScale, kSide, kRelu}))};
  }
}

Attribute Listed(const char* name, PostOpKind kind) {
  return Flag(
      name, kPostOp, [=](const Call& c) { return c.conv.post_ops.Has(kind); },
      [=](bool on, Call& c) {
        std::vector<PostOp>& list = c.conv.post_ops.list;
        if (on == c.conv.post_ops.Has(kind)) return;
        std::erase_if(list, [&](const PostOp& op) { return op.kind == kind; });
        if (on)
          list.insert(list.end() - (c.conv.post_ops.Has(Slot::kConvert) ? 1 : 0), Usual(kind));
      });
}

// One of each slot in their order, though the bias may precede the side input.
PostOps InUsualOrder(const PostOps& ops) {
  PostOps sorted = ops;
  const auto slot = [](const PostOp& op) { return Info(op.kind).slot; };
  std::ranges::stable_sort(sorted.list, {}, slot);
  const auto repeats = [&](const PostOp& a, const PostOp& b) {
    return slot(a) == slot(b) && slot(a) != Slot::kBinary;
  };
  sorted.list.erase(std::ranges::unique(sorted.list, repeats).begin(), sorted.list.end());
  sorted.set_bias_first(ops.bias_first());
  return sorted;
}

void SetReordered(bool on, Call& c) {
  PostOps& ops = c.conv.post_ops;
  ops = InUsualOrder(ops);
  if (!on) return;
  if (!ops.Has(Slot::kActivation)) ops.Set(Usual(PostOpKind::kRelu));
  ops.list.insert(ops.list.end() - (ops.Has(Slot::kConvert) ? 1 : 0), Usual(PostOpKind::kScale));
}

}  // namespace

Rows Fused() {
  const FeatureInfo post_op = {.topic = "post-op", .replaced_by = {Step::kPostOps}};
  const FeatureInfo quantized = {
      .topic = "quantization", .excludes = "probe-data real-data", .replaced_by = {Step::kPostOps}};
  return {
      With(ShownAs("post-ops",
                   Number(
                       "fused", kOptional, {0, 1},
                       [](const Call& c) -> Value { return c.conv.post_ops.empty() ? 0 : 1; },
                       SetFused)),
           {{.topic = "post-op", .replaced_by = {Step::kPostOps}, .incidental = true}}),
      With(InSlot("scale", PostOpKind::kScale), {post_op}),
      With(ShownAs("residual add", InSlot("side_input", PostOpKind::kSide)), {post_op}),
      ShownAs("residual add in place",
              Flag(
                  "in_place", kOptional, [](const Call& c) { return c.conditions.side_in_place; },
                  [](bool on, Call& c) {
                    c.conditions.side_in_place = on;
                    if (on && !c.conv.post_ops.Has(Slot::kSide))
                      c.conv.post_ops.Set({PostOpKind::kSide});
                  })),
      With(InSlot("bias", PostOpKind::kBias), {post_op}),
      Activation(),
      With(InSlot("integer_bias", PostOpKind::kIntegerBias), {quantized}),
      With(Flag(
               "result_zero_point", kPostOp,
               [](const Call& c) { return c.conv.ResultZeroPoint() != 0; },
               [](bool on, Call& c) {
                 if (!c.conv.post_ops.Has(PostOpKind::kQuantize)) return;
                 c.conv.post_ops.list.back().constant = on ? std::optional(3.0) : std::nullopt;
               }),
           {quantized}),
      With(Listed("add", PostOpKind::kAdd), {post_op}),
      With(Listed("multiply", PostOpKind::kMultiply), {post_op}),
      Flag(
          "reordered", kPostOp,
          [](const Call& c) { return InUsualOrder(c.conv.post_ops) != c.conv.post_ops; },
          SetReordered),
      With(InSlot("bias_gradient", PostOpKind::kBiasGradient),
           {{.topic = "post-op",
             .excludes =
                 "activation scale side-input bias add multiply quantization convert-in-front s4 "
                 "mixed-types 0d forward input-gradient transposed feature-grouped depthwise "
                 "depthwise-multiplier channels-first channels-last lhs-dilation reversal",
             .replaced_by = {Step::kBiasGradient}}})};
}

}  // namespace convcheck::attributes

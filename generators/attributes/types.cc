// The rows for element types and quantization.
#include <algorithm>

#include "generators/attributes/rows.h"

namespace convcheck::attributes {

namespace {

using enum Attribute::Kind;
using enum ElementType;
using Value = int64_t;

// Takes types that the generators pair, in which the operand or else the result is `type`.
void SetTypes(bool of_result, ElementType type, Draw& draw, Conv& conv) {
  std::vector<std::pair<ElementType, ElementType>> pairs = {
      {kPred, kPred},  {kS8, kS32},     {kS8, kS8},         {kS8, kF32},       {kU8, kS32},
      {kU8, kU8},      {kU8, kF32},     {kS32, kS32},       {kS32, kS8},       {kS32, kF32},
      {kF16, kF16},    {kF16, kF32},    {kBF16, kBF16},     {kBF16, kF32},     {kF32, kF32},
      {kF32, kF16},    {kF32, kBF16},   {kF32, kF64},       {kF64, kF64},      {kF64, kF32},
      {kF8E4M3, kF32}, {kF8E5M2, kF32}, {kF8E4M3, kF8E4M3}, {kF8E5M2, kF8E5M2}};
  std::erase_if(pairs, [&](const auto& p) { return (of_result ? p.second : p.first) != type; });
  if (pairs.empty()) return;
  const auto [operand, result] = pairs[draw.Between(0, std::ssize(pairs) - 1)];
  PostOps& ops = conv.post_ops;
  const bool fused = !ops.empty();
  conv.input.type = operand;
  conv.output.type =
      (IsInteger(operand) || IsNarrow(operand)) && fused ? AccumulatorType(operand) : result;
  conv.kernel.type = UsualKernelType(conv);
  if (fused && IsNarrow(result)) {
    PostOp convert = RoundTo(result);
    if (conv.ResultZeroPoint() != 0) convert.constant = conv.ResultZeroPoint();
    ops.Set(convert);
  } else {
    ops.Remove(Slot::kConvert);
  }
}

const char* ExcludedBy(ElementType input) {
  switch (input) {
    case ElementType::kPred:
      return "type probe-data real-data activation post-op mixed-types s4 quantization "
             "convert-in-front";
    case ElementType::kS32:
      return "type probe-data real-data mixed-types s4 quantization convert-in-front bias-gradient";
    case ElementType::kS8:
    case ElementType::kU8:
      return "type probe-data real-data bias-gradient";
    case ElementType::kF32:
      return "type quantization";
    default:
      return IsNarrow(input) ? "type s4 quantization bias-gradient"
                             : "type s4 quantization convert-in-front";
  }
}

FeatureInfos InputTypes() {
  FeatureInfos features;
  for (const ElementType type : kTypeNames.Values()) {
    if (type == kS4) continue;
    features.push_back({.name = kTypeNames[type],
                        .topic = "type",
                        .value = static_cast<Value>(type),
                        .excludes = ExcludedBy(type),
                        .replaced_by = {Step::kWidenToF32, Step::kWidenToF64},
                        .incidental = type == kF32});
  }
  return features;
}

bool HasMixedTypes(const Call& c) {
  return c.conv.input.type != c.conv.kernel.type || c.conv.input.type != c.conv.output.type;
}

// The values of `kernel_type` after "usual".
constexpr std::array kKernelTypes = {kU8, kS4, kF8E4M3, kF8E5M2};

std::vector<const char*> KernelTypeWords() {
  std::vector<const char*> words = {"usual"};
  for (const ElementType type : kKernelTypes) words.push_back(kTypeNames[type]);
  return words;
}

Value KernelTypeValue(ElementType type) {
  const auto* found = std::ranges::find(kKernelTypes, type);
  return found == kKernelTypes.end() ? 0 : 1 + (found - kKernelTypes.begin());
}

Value KernelType(const Call& c) {
  return c.conv.kernel.type == UsualKernelType(c.conv) ? 0 : KernelTypeValue(c.conv.kernel.type);
}

void SetKernelType(Value v, Draw& /*draw*/, Call& c) {
  const ElementType type = v == 0 ? UsualKernelType(c.conv) : kKernelTypes[v - 1];
  if (v == 0 || (IsNarrow(c.conv.input.type) && IsFloat(type) == IsFloat(c.conv.input.type))) {
    c.conv.kernel.type = type;
  }
}

Value KernelZeroPoint(const Call& c) {
  const Quantization& q = c.conv.quantization;
  return q.per_channel ? 2 : q.kernel_zero_point != 0 ? 1 : 0;
}

void SetKernelZeroPoint(Value v, Draw& /*draw*/, Call& c) {
  c.conv.quantization.kernel_zero_point = v == 1 ? 2 : 0;
  c.conv.quantization.per_channel = v == 2;
}

}  // namespace

Rows Types() {
  return {With(Named(
                   "type", kChoice, kTypeNames.spellings,
                   [](const Call& c) { return static_cast<Value>(c.conv.input.type); },
                   [](Value v, Draw& d, Call& c) {
                     SetTypes(false, static_cast<ElementType>(v), d, c.conv);
                   }),
               InputTypes()),
          With(ShownAs("result type",
                       Named(
                           "result", kChoice, kTypeNames.spellings,
                           [](const Call& c) { return static_cast<Value>(c.conv.ResultType()); },
                           [](Value v, Draw& d, Call& c) {
                             SetTypes(true, static_cast<ElementType>(v), d, c.conv);
                           })),
               {{.name = "mixed-types",
                 .test = HasMixedTypes,
                 .replaced_by = {Step::kWidenToF32, Step::kWidenToF64},
                 .incidental = true}})};
}

Rows Quantized() {
  return {
      With(Named("kernel_type", kOptional, KernelTypeWords(), KernelType, SetKernelType),
           {{.name = "s4",
             .value = KernelTypeValue(kS4),
             .test = [](const Call& c) { return c.conv.kernel.type == kS4; },
             .excludes = "probe-data real-data",
             .replaced_by = {Step::kWidenToF32, Step::kWidenToF64}}}),
      With(Flag(
               "convert_in_front", kOptional,
               [](const Call& c) { return c.conv.quantization.widened; },
               [](bool on, Call& c) { c.conv.quantization.widened = on; }),
           {{.topic = ""}}),
      With(Flag(
               "input_zero_point", kOptional,
               [](const Call& c) { return c.conv.quantization.input_zero_point != 0; },
               [](bool on, Call& c) { c.conv.quantization.input_zero_point = on ? 3 : 0; }),
           {{.topic = "quantization", .excludes = "probe-data real-data"}}),
      With(Named("kernel_zero_point", kOptional, std::array{"none", "per-tensor", "per-channel"},
                 KernelZeroPoint, SetKernelZeroPoint),
           {{.topic = "quantization",
             .value = 1,
             .excludes = "probe-data real-data channel-zero-points"},
            {.name = "channel-zero-points",
             .topic = "quantization",
             .value = 2,
             .excludes = "probe-data real-data"}})};
}

}  // namespace convcheck::attributes

namespace convcheck {

ElementType UsualKernelType(const Conv& conv) {
  return conv.input.type == ElementType::kU8 && conv.output.type != ElementType::kU8
             ? ElementType::kS8
             : conv.input.type;
}

}  // namespace convcheck

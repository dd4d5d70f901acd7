#include "formats/export/onednn_call.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace convcheck {

namespace {

using enum ElementType;
using Kind = OnednnPostOp::Kind;

// The plugin asks its CPU. Where that lacked a type, convcheck widened the operands or converted
// the result, and the export must make the same call.
bool HadType(const Subject& subject, ElementType type) {
  const std::string device = FindNote(subject.notes, "device");
  if (subject.library != "onednn" || !device.starts_with("cpu (")) return true;
  const auto has = [&](const char* part) { return absl::StrContains(device, part); };
  const bool both = has("fp16") || has("amx") || has("avx10") || has("vnni_2") || has("native");
  if (type == kF16) return both && !FindNote(subject.notes, "version").starts_with("2.");
  return type != kBF16 || both || has("avx512");
}

Capabilities OnednnCapabilities(const Subject& subject) {
  Capabilities capabilities = CudnnCapabilities();
  capabilities.full_reversal = false;
  capabilities.post_ops.insert(PostOpKind::kChannelScale);
  capabilities.types.clear();
  const auto add = [&](ElementType first, ElementType second, ElementType result) {
    if (!HadType(subject, first) || !HadType(subject, result)) return;
    capabilities.types.insert(
        {{first, second, result, Pass::kForward}, {first, second, result, Pass::kFused}});
    if (!IsFloat(first)) return;  // The manual lists no int8 gradient.
    capabilities.types.insert({{result, second, first, Pass::kBackwardInput},
                               {first, result, second, Pass::kBackwardFilter}});
  };
  for (const ElementType type : {kF16, kBF16, kF32}) {
    add(type, type, type);
    add(type, type, kF32);
  }
  for (const ElementType result : {kS8, kU8, kS32, kF16, kBF16, kF32}) {
    add(kS8, kS8, result);
    add(kU8, kS8, result);
  }
  return capabilities;
}

bool IsWord(absl::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

absl::Status ParseVariant(const std::string& variant, OnednnCall& call) {
  if (variant == "default") call.layout = "any";
  if (variant.empty() || variant == "default") return absl::OkStatus();
  const std::vector<std::string> parts = absl::StrSplit(variant, absl::MaxSplits('/', 2));
  const std::pair<std::string, std::string> numbered =
      absl::StrSplit(parts.back(), absl::MaxSplits('#', 1));
  if (parts.size() != 3 || !IsWord(parts[0]) ||
      !std::set<std::string>{"given", "nchw", "nhwc", "any"}.contains(parts[1]) ||
      (!numbered.second.empty() && !absl::SimpleAtoi(numbered.second, &call.occurrence))) {
    return Invalid("'", variant, "' is not a oneDNN variant; 'convcheck backends FILE --backend ",
                   "onednn' lists them");
  }
  absl::string_view name = numbered.first;
  call.inference = absl::ConsumeSuffix(&name, "+inference");
  call.winograd = absl::StrContains(name, "wino");
  call.implementation = std::string(name);
  call.instruction_set = parts[0] == "native" ? "" : parts[0];
  call.layout = parts[1];
  return absl::OkStatus();
}

void ReadSetting(const Notes& notes, OnednnCall& call) {
  call.threads = 1;
  for (const auto& [key, value] : notes) {
    absl::string_view count = value;
    if (int threads = 0; key == "option" && absl::ConsumePrefix(&count, "threads=") &&
                         absl::SimpleAtoi(count, &threads)) {
      call.threads = threads;
    }
  }
  const std::string flags = FindNote(notes, "flags");
  for (const absl::string_view flag : absl::StrSplit(flags, ' ')) {
    std::pair<std::string, std::string> sides = absl::StrSplit(flag, absl::MaxSplits('=', 1));
    // The variant has the instruction set.
    if ((sides.first.starts_with("ONEDNN_") || sides.first.starts_with("DNNL_")) &&
        IsWord(sides.first) && IsWord(sides.second) && !sides.first.ends_with("MAX_CPU_ISA")) {
      call.environment.push_back(std::move(sides));
    }
  }
}

absl::StatusOr<OnednnPostOp> Eltwise(const PostOp& op) {
  switch (op.kind) {
    case PostOpKind::kRelu:
      return OnednnPostOp{Kind::kEltwise, "relu"};
    case PostOpKind::kRelu6:
      return OnednnPostOp{Kind::kEltwise, "clip", {0, 6}};
    case PostOpKind::kElu:
      return OnednnPostOp{Kind::kEltwise, "elu", {1}};
    case PostOpKind::kLeakyRelu:
      return OnednnPostOp{Kind::kEltwise, "relu", {*op.constant}};
    case PostOpKind::kTanh:
      return OnednnPostOp{Kind::kEltwise, "tanh"};
    case PostOpKind::kSigmoid:
      return OnednnPostOp{Kind::kEltwise, "logistic"};
    default:
      return Unsupported("the post-op ", Info(op.kind).name);
  }
}

}  // namespace

absl::StatusOr<OnednnCall> IsolateOnednnCall(Subject& subject) {
  OnednnCall call;
  ASSIGN_OR_RETURN(call.conv, IsolateCall(subject, OnednnCapabilities(subject)));
  RETURN_IF_ERROR(ParseVariant(subject.VariantOf("onednn"), call));
  call.inference |= call.conv.call == Pass::kFused && !call.winograd;
  if (subject.library == "onednn") ReadSetting(subject.notes, call);
  return call;
}

absl::StatusOr<OnednnAttributes> AttributesOf(const Conv& call, int major_version) {
  OnednnAttributes attributes;
  if (call.call != Pass::kFused) return attributes;
  const PostOps& given = call.post_ops;
  std::vector<OnednnPostOp>& ops = attributes.post_ops;
  const double scale = given.ConstantOr(Slot::kScale, 1);
  const bool per_feature = given.Has(PostOpKind::kChannelScale);
  attributes.own_bias = !per_feature && scale == 1;
  if (!attributes.own_bias && IsInteger(call.input.type)) {
    attributes.scales = *given.Find(Slot::kScale);
    attributes.own_bias = major_version >= 3;
  } else if (per_feature) {
    ops.push_back({Kind::kBinary, "mul", {}, Role::kChannelScale});
  } else if (!attributes.own_bias) {
    ops.push_back({Kind::kEltwise, "linear", {scale, 0}});
  }
  if (given.Has(Slot::kSide)) ops.push_back({Kind::kSum, "sum", {given.SideScale()}});
  if (!attributes.own_bias) ops.push_back({Kind::kBinary, "add", {}, Role::kBias});
  if (const PostOp* activation = given.Find(Slot::kActivation)) {
    ASSIGN_OR_RETURN(ops.emplace_back(), Eltwise(*activation));
  }
  return attributes;
}

}  // namespace convcheck

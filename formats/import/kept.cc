#include "formats/import/kept.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_join.h"
#include "conv/calls.h"
#include "formats/import/stages.h"

namespace convcheck {

namespace {

using Kind = PostOpKind;

constexpr size_t kMaxNamedOperations = 6;

class PostOpChooser {
 public:
  PostOpChooser(const Layer& layer, Kept& kept)
      : layer_(layer), kept_(kept), conv_(kept.conv), stages_(StagesOf(layer)) {
    const Dims dims = conv_.OutputDims();
    all_ = (Axes{1} << dims.size()) - 1;
    for (size_t d = 0; d < dims.size(); ++d) trivial_ |= dims[d] == 1 ? Axes{1} << d : 0;
  }

  // Returns the last operation that is kept.
  int Choose() {
    int last = 0;
    for (; next_ < stages_.size() && !conv_.post_ops.Has(Slot::kConvert); ++next_) {
      if (!Take(stages_[next_])) break;
      last = stages_[next_].last;
    }
    // Any post-op on floats implies this convert of integer sums.
    if (floats_ && IsInteger(conv_.ResultType()) && !conv_.post_ops.Has(Slot::kConvert)) {
      Append(RoundTo(ElementType::kF32));
    }
    for (const auto& [role, tensor] : tensors_) Note(role, *tensor);
    return last;
  }

 private:
  void Note(Role role, const Argument& tensor) {
    if (!tensor.note.empty()) kept_.notes.push_back(tensor.note);
    if (const ElementType type = conv_.ShapeOf(role).type; type != tensor.type) {
      kept_.notes.push_back(absl::StrCat("the ", kRoleNames[role], " tensor is ", kTypeNames[type],
                                         " here, and ", kTypeNames[tensor.type], " in the source"));
    }
  }

  bool IsHeld(const std::optional<double>& constant) const {
    return std::isfinite(ConvertTo(PostOpType(conv_.output.type), constant.value_or(0)));
  }

  bool Append(const PostOp& op, const Argument* tensor = nullptr) {
    if (!IsHeld(op.constant) || !IsHeld(op.ceiling)) return false;
    if (tensor != nullptr && tensor->factor && op.kind != Kind::kSide) return false;
    conv_.post_ops.list.push_back(op);
    if (!IsValid(conv_)) {
      conv_.post_ops.list.pop_back();
      return false;
    }
    if (tensor != nullptr) tensors_.emplace_back(*Info(op.kind).operand, tensor);
    return true;
  }

  bool IsAlongFeatures(const Argument& tensor) const {
    const Axes axes = tensor.axes & all_;
    return axes == kFeatureAxis || (axes == 0 && (trivial_ & kFeatureAxis) != 0);
  }

  bool AppendBroadcast(Kind kind, const Argument& tensor) {
    const Axes spatial = all_ & ~Axes{3} & ~trivial_;
    const Axes varying = tensor.axes & spatial;
    PostOp op = {kind};
    op.extent = {(tensor.axes & 1) != 0, (tensor.axes & kFeatureAxis) != 0,
                 varying != 0 || (tensor.axes & all_) == all_};
    return (varying == 0 || varying == spatial) && Append(op, &tensor);
  }

  bool Add(const Argument& tensor) {
    const Axes axes = tensor.axes & all_;
    if (IsAlongFeatures(tensor) && Append({Kind::kBias}, &tensor)) return true;
    if (std::has_single_bit(axes) &&
        Append({.kind = Kind::kBias, .axis = std::countr_zero(axes)}, &tensor)) {
      return true;
    }
    return ((axes | trivial_) == all_ && Append({Kind::kSide, tensor.factor}, &tensor)) ||
           AppendBroadcast(Kind::kAdd, tensor);
  }

  bool Multiply(const Argument& tensor) {
    return (IsAlongFeatures(tensor) && Append({Kind::kChannelScale}, &tensor)) ||
           AppendBroadcast(Kind::kMultiply, tensor);
  }

  bool NextIs(Stage::Kind kind) const {
    return next_ + 1 < stages_.size() && stages_[next_ + 1].kind == kind;
  }

  // Moves a factor into the earlier scale. A tensor takes it up in its values.
  bool Fold(double factor) {
    std::vector<PostOp> list = conv_.post_ops.list;
    for (auto op = list.rbegin(); op != list.rend() && factor > 0; ++op) {
      const bool is_scale = Info(op->kind).slot == Slot::kScale;
      const bool bounds =
          op->kind == Kind::kRelu || op->kind == Kind::kRelu6 || op->kind == Kind::kClip;
      const bool commutes =
          op->kind == Kind::kBias || op->kind == Kind::kLeakyRelu || op->kind == Kind::kPrelu;
      if (!is_scale && !(layer_.folds_scales && (bounds || commutes))) return false;
      for (std::optional<double>* constant : {&op->constant, &op->ceiling}) {
        if (*constant && !commutes) **constant *= factor;
        if (!IsHeld(*constant)) return false;
      }
      if (!is_scale) continue;
      conv_.post_ops.list = list;
      return true;
    }
    return false;
  }

  // Libraries requantize with one multiplier: the operands' scales over the result's.
  bool Scale(double factor) {
    return (NextIs(Stage::kQuantize) && Fold(factor)) || Append({Kind::kScale, factor});
  }

  bool Clip(double low, double high) {
    if (std::isinf(high)) return Append({Kind::kRelu, low + 0.0});
    return Append(low == 0 ? PostOp{Kind::kRelu6, high}
                           : PostOp{.kind = Kind::kClip, .constant = low, .ceiling = high});
  }

  bool TakeFunction(const Recognized& f) {
    if (!f.kind) return true;
    switch (*f.kind) {
      case Kind::kMultiply:
        return f.tensor != nullptr ? Multiply(*f.tensor) : Scale(f.a);
      case Kind::kAdd:
        return f.tensor != nullptr && Add(*f.tensor);
      case Kind::kClip:
        return Clip(f.a, f.b);
      case Kind::kLeakyRelu:
        if (f.tensor == nullptr) return Append({Kind::kLeakyRelu, f.a});
        return (f.tensor->axes & all_ & ~kFeatureAxis) == 0 && Append({Kind::kPrelu}, f.tensor);
      default:
        return Append({*f.kind});
    }
  }

  // Of arithmetic on integers, only what gives the same on their floats.
  bool TakeOnIntegers(const Recognized& f) {
    if (f.kind == Kind::kAdd && f.tensor != nullptr) {
      return conv_.output.type == ElementType::kS32 && IsAlongFeatures(*f.tensor) &&
             Append({Kind::kIntegerBias}, f.tensor);
    }
    return !f.kind || (f.kind == Kind::kClip && NextIs(Stage::kQuantize) && Clip(f.a, f.b));
  }

  bool TakeBatchNorm() {
    const std::vector<PostOp>& list = conv_.post_ops.list;
    if (IsInteger(conv_.output.type) || list.size() > 1 ||
        (!list.empty() && list[0] != PostOp{Kind::kBias})) {
      return false;
    }
    conv_.post_ops = {{Kind::kBias}};
    kept_.notes.emplace_back("a batch normalization is folded into the kernel and the bias");
    return true;
  }

  bool TakeConvert(ElementType type) {
    const bool integers = IsInteger(conv_.output.type) && !floats_;
    if (integers && type == ElementType::kF32) return floats_ = true;
    // A side input has the result's type.
    const bool misfits = std::ranges::any_of(tensors_, [&](const auto& entry) {
      return entry.first == Role::kSide && entry.second->type != type;
    });
    return !misfits && (IsFloat(type) || (IsInteger(type) && !integers)) &&
           Append({.kind = Kind::kConvert, .type = type});
  }

  bool Take(const Stage& stage) {
    if (stage.kind == Stage::kFunction) {
      return IsFloat(stage.type) ? TakeFunction(stage.function) : TakeOnIntegers(stage.function);
    }
    if (stage.kind == Stage::kBatchNorm) return TakeBatchNorm();
    if (stage.kind == Stage::kConvert) return TakeConvert(stage.type);
    PostOp quantize = RoundTo(stage.type);
    if (stage.zero_point != 0) quantize.constant = stage.zero_point;
    return stage.kind == Stage::kQuantize && quantize.kind == Kind::kQuantize &&
           (stage.zero_point == 0 ||
            (IsInteger(stage.type) &&
             ConvertTo(stage.type, stage.zero_point) == stage.zero_point)) &&
           Append(quantize);
  }

  const Layer& layer_;
  Kept& kept_;
  Conv& conv_;
  const std::vector<Stage> stages_;
  size_t next_ = 0;
  Axes all_ = 0;
  Axes trivial_ = 0;     // The result's dimensions of size 1.
  bool floats_ = false;  // Integer sums have been converted.
  std::vector<std::pair<Role, const Argument*>> tensors_;
};

// The operations after `last`, each name once.
std::string NamesAfter(const std::vector<Operation>& epilogue, int last) {
  std::vector<std::string> names;
  for (size_t i = last + 1; i < epilogue.size() && names.size() <= kMaxNamedOperations; ++i) {
    const std::string& label = epilogue[i].label;
    if (!label.empty() && std::ranges::count(names, label) == 0) names.push_back(label);
  }
  if (names.size() > kMaxNamedOperations) names.back() = "and more";
  return absl::StrJoin(names, ", ");
}

}  // namespace

Kept Keep(const Layer& layer) {
  // XLA fuses a forward call's post-ops in a later pass.
  if (layer.conv.call == Pass::kForward) {
    Layer raised = layer;
    raised.conv = Raised(layer.conv);
    if (Kept kept = Keep(raised); !kept.conv.post_ops.empty()) return kept;
  }
  Kept kept = {layer.conv, layer.notes, layer.cuts};
  const int last = layer.conv.call ? 0 : PostOpChooser(layer, kept).Choose();
  if (std::string names = NamesAfter(layer.epilogue, last); !names.empty()) {
    kept.cuts.push_back(std::move(names));
  }
  // Often the epilogue ends only because a constant was printed without its values.
  if (last + 1 < std::ssize(layer.epilogue)) {
    for (const Argument& argument : layer.epilogue[last + 1].arguments) {
      if (!argument.note.empty()) kept.notes.push_back(argument.note);
    }
  }
  Conv& conv = kept.conv;
  // JAX reverses a 1x1 kernel and XLA drops that. Both forms should give one case.
  const auto is_point = [&](int64_t d) { return conv.window[d].size == 1; };
  if (std::ranges::all_of(conv.reversed_kernel, is_point)) conv.reversed_kernel.clear();
  conv = Normalized(std::move(conv));
  const Quantization& given = layer.conv.quantization;
  if (conv.quantization.input_zero_point != given.input_zero_point ||
      conv.quantization.kernel_zero_point != given.kernel_zero_point ||
      conv.quantization.per_channel != given.per_channel) {
    kept.cuts.emplace_back("a zero point that its tensor's type cannot hold");
  }
  return kept;
}

std::vector<std::string> DescribeSurroundings(const Conv& conv) {
  std::vector<std::string> parts;
  const Quantization& quantization = conv.quantization;
  if (!conv.input_padding.empty()) parts.emplace_back("pad");
  if (!conv.reversed_kernel.empty()) parts.emplace_back("reversed kernel");
  if (quantization.widened && !quantization.has_zero_points())
    parts.emplace_back("widened operands");
  for (const auto& [name, zero_point] : {std::pair("input", quantization.input_zero_point),
                                         {"kernel", quantization.kernel_zero_point}}) {
    if (zero_point != 0) parts.push_back(absl::StrCat(name, " zero point ", zero_point));
  }
  if (quantization.per_channel) parts.emplace_back("kernel zero points");
  for (const PostOp& op : conv.post_ops.list) {
    const PostOpInfo& info = Info(op.kind);
    std::string& part = parts.emplace_back(info.name);
    if (info.slot == Slot::kConvert) absl::StrAppend(&part, " to ", kTypeNames[op.type]);
    if (op.kind == Kind::kQuantize && op.constant) part += " with zero point";
    if (op.constant && !(info.fixed_constant && op.constant == info.constant)) {
      absl::StrAppend(&part, " ", *op.constant);
    }
    if (op.ceiling) absl::StrAppend(&part, " to ", *op.ceiling);
  }
  return parts;
}

}  // namespace convcheck

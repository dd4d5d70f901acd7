// MatchPostOps of post_ops.h.
#include <algorithm>
#include <cmath>
#include <map>

#include "conv/post_ops.h"

namespace convcheck {

namespace {

using enum Opcode;

// In a pattern, these stand for the post-op's own constants.
constexpr double kAnyConstant = 12345;
constexpr double kAnyCeiling = 23456;
constexpr size_t kMaxPostOps = 12;

// The HLO that the table builds for a post-op, on one parameter and perhaps a second.
Computation PatternOf(PostOpKind kind) {
  Builder b;
  const Id value = b.Parameter(ArrayShape(ElementType::kF64, {1}), "value");
  const Id operand = b.Parameter(ArrayShape(ElementType::kF64, {1}), "operand");
  const Id root = Info(kind).build(
      b, {.kind = kind, .constant = kAnyConstant, .ceiling = kAnyCeiling}, value, operand);
  return std::move(b).Finish("pattern", root);
}

// Walks from the convolution through its users, one post-op at a time.
class Matcher {
 public:
  Matcher(const Computation& computation, Id conv)
      : computation_(computation),
        users_(computation.Users()),
        labels_(computation[conv].conv.labels.output),
        current_{.root = conv},
        matches_{current_} {}

  std::vector<PostOpPrefix> Match() && {
    if (!IsFloat(computation_[value()].shape.type)) {
      MatchIntegerBias();
      const Id convert = OnlyUser(value(), kConvert);
      if (convert < 0 || computation_[convert].shape.type != ElementType::kF32) return matches_;
      Accept(RoundTo(ElementType::kF32), convert);
      current_.ops.list.pop_back();  // Any other post-op implies this convert.
    } else if (MatchBiasGradient()) {
      return matches_;
    }
    while (!MatchConvert() && current_.ops.list.size() < kMaxPostOps &&
           (MatchPatterns() || MatchFactor() || MatchAddend())) {
    }
    return matches_;
  }

 private:
  // What a pattern has matched so far.
  struct Binding {
    std::vector<Id> instructions;
    std::optional<double> constant;
    std::optional<double> ceiling;
    Id operand = -1;
  };

  Id value() const { return current_.root; }

  bool IsFree(Role role) const { return current_.ops.Find(role) == nullptr; }

  bool Accept(const PostOp& op, Id root, Id operand = -1) {
    current_.ops.list.push_back(op);
    current_.root = root;
    if (operand >= 0) current_.operands[*Info(op.kind).operand] = operand;
    matches_.push_back(current_);
    return true;
  }

  // The one user of `id` if it has that opcode, else -1.
  Id OnlyUser(Id id, Opcode opcode) const {
    if (id < 0 || id == computation_.root || users_[id].size() != 1) return -1;
    return computation_[users_[id][0]].opcode == opcode ? users_[id][0] : -1;
  }

  // The operand of a binary instruction that is not `known`, else -1.
  Id Other(Id binary, Id known) const {
    if (binary < 0) return -1;
    const std::vector<Id>& operands = computation_[binary].operands;
    return operands[0] == operands[1] ? -1 : operands[operands[0] == known ? 1 : 0];
  }

  // For the broadcast of a vector, the position in canonical order that it runs along.
  std::optional<int> VectorAxis(Id id) const {
    if (id < 0 || computation_[id].opcode != kBroadcast ||
        computation_[id].dimensions.size() != 1) {
      return std::nullopt;
    }
    return std::ranges::find(labels_, computation_[id].dimensions[0]) - labels_.begin();
  }

  // Whether instruction `id` computes what `wanted` does in the pattern.
  bool Unify(const Computation& pattern, Id wanted, Id id, Binding& binding) const {
    if (pattern[wanted].opcode == kParameter) {
      if (pattern[wanted].index == 0) return id == value();
      if (VectorAxis(id) != kFeature) return false;
      binding.operand = computation_[id].operands[0];
      return true;
    }
    if (const std::optional<double> scalar = ScalarOf(pattern, wanted)) {
      const std::optional<double> found = ScalarOf(computation_, id);
      if (scalar != kAnyConstant && scalar != kAnyCeiling)
        return found == ConvertTo(computation_[id].shape.type, *scalar);
      (scalar == kAnyConstant ? binding.constant : binding.ceiling) = found;
      return found.has_value();
    }
    const Instruction& model = pattern[wanted];
    const Instruction& actual = computation_[id];
    if (model.opcode != actual.opcode || model.direction != actual.direction) return false;
    const bool commutes = model.opcode == kAdd || model.opcode == kMultiply ||
                          model.opcode == kMaximum || model.opcode == kMinimum;
    for (size_t swap = 0; swap <= (commutes ? 1 : 0); ++swap) {
      Binding tried = binding;
      bool same = true;
      for (size_t i = 0; same && i < model.operands.size(); ++i) {
        same = Unify(pattern, model.operands[i], actual.operands[i ^ swap], tried);
      }
      if (!same) continue;
      binding = std::move(tried);
      binding.instructions.push_back(id);
      return true;
    }
    return false;
  }

  bool IsUsedOnlyBy(Id id, const std::vector<Id>& allowed) const {
    return id != computation_.root && std::ranges::all_of(users_[id], [&](Id user) {
             return std::ranges::count(allowed, user) > 0;
           });
  }

  bool MatchPattern(const Computation& pattern, PostOp op) {
    // Every chain of users leads through the pattern's root, so any one will do.
    Id root = value();
    for (Id steps = 0; steps < pattern.size() && !users_[root].empty(); ++steps) {
      root = users_[root].back();
      Binding binding = {{value()}};
      if (Unify(pattern, pattern.root, root, binding) &&
          std::ranges::all_of(binding.instructions, [&](Id id) {
            return id == root || IsUsedOnlyBy(id, binding.instructions);
          })) {
        op.constant = binding.constant;
        op.ceiling = binding.ceiling;
        return Accept(op, root, binding.operand);
      }
    }
    return false;
  }

  bool MatchPatterns() {
    static const std::map<PostOpKind, Computation> kPatterns = [] {
      std::map<PostOpKind, Computation> patterns;
      for (const PostOpInfo& info : PostOpTable()) {
        if (info.kind == PostOpKind::kScale || info.slot == Slot::kActivation)
          patterns[info.kind] = PatternOf(info.kind);
      }
      return patterns;
    }();
    return std::ranges::any_of(kPatterns, [&](const auto& entry) {
      const std::optional<Role> role = Info(entry.first).operand;
      return (!role || IsFree(*role)) && MatchPattern(entry.second, {entry.first});
    });
  }

  void MatchIntegerBias() {
    const Id sum = OnlyUser(value(), kAdd);
    if (const Id bias = Other(sum, value());
        VectorAxis(bias) == kFeature && computation_[sum].shape.type == ElementType::kS32) {
      Accept({PostOpKind::kIntegerBias}, sum, computation_[bias].operands[0]);
    }
  }

  bool MatchBiasGradient() {
    const Id sum = OnlyUser(value(), kAdd);
    const Id addend = Other(sum, value());
    if (VectorAxis(addend) != kFeature) return false;
    const Instruction& vector = computation_[computation_[addend].operands[0]];
    if (vector.opcode != kReshape || !IsKernelSum(computation_, vector.operands[0])) return false;
    const Instruction& main = computation_[value()];
    const Instruction& ones = computation_[vector.operands[0]];
    // The lowering builds the sum's call from the main one's operands, so those must come first.
    if (vector.operands[0] < value() || ones.operands[1] != main.operands[1] ||
        ones.conv.labels.kernel != main.conv.labels.kernel ||
        ones.conv.precision != main.conv.precision) {
      return false;
    }
    current_.kernel_sum = vector.operands[0];
    return Accept({PostOpKind::kBiasGradient}, sum);
  }

  // For a broadcast, the tensor of full rank that it spreads, if it was reshaped from one.
  Id FullRankSource(Id id) const {
    const Instruction& broadcast = computation_[id];
    if (broadcast.opcode != kBroadcast) return -1;
    const Instruction& reshape = computation_[broadcast.operands[0]];
    Dims dims(labels_.size(), 1);
    for (const int64_t d : broadcast.dimensions) dims[d] = broadcast.shape.dims[d];
    return reshape.opcode == kReshape && computation_[reshape.operands[0]].shape.dims == dims
               ? reshape.operands[0]
               : -1;
  }

  bool MatchBinary(PostOpKind kind, Id root, Id tensor) {
    if (!IsFree(*Info(kind).operand) || ScalarOf(computation_, tensor)) return false;
    const Instruction& broadcast = computation_[tensor];
    const Dims axes =
        broadcast.opcode == kBroadcast ? broadcast.dimensions : Iota(std::ssize(labels_));
    const auto has = [&](size_t d) {
      return d < labels_.size() && std::ranges::count(axes, labels_[d]) > 0;
    };
    const Extent extent = {has(kBatch), has(kFeature), has(kSpatial)};
    for (size_t d = kSpatial; d < labels_.size(); ++d) {
      if (has(d) != extent.spatial) return false;
    }
    if (!std::ranges::is_sorted(axes)) return false;
    if (broadcast.opcode == kBroadcast) {
      const Id source = FullRankSource(tensor);
      tensor = source >= 0 ? source : broadcast.operands[0];
    }
    return Accept({.kind = kind, .extent = extent}, root, tensor);
  }

  bool MatchFactor() {
    const Id product = OnlyUser(value(), kMultiply);
    const Id factor = Other(product, value());
    if (factor < 0) return false;
    return VectorAxis(factor) == kFeature && IsFree(Role::kChannelScale)
               ? Accept({PostOpKind::kChannelScale}, product, computation_[factor].operands[0])
               : MatchBinary(PostOpKind::kMultiply, product, factor);
  }

  bool MatchAddend() {
    const Id sum = OnlyUser(value(), kAdd);
    Id addend = Other(sum, value());
    if (addend < 0) return false;
    const std::optional<int> axis = IsFree(Role::kBias) ? VectorAxis(addend) : std::nullopt;
    if (axis != kFeature && FullRankSource(addend) >= 0 &&
        MatchBinary(PostOpKind::kAdd, sum, addend))
      return true;
    if (axis) {
      return Accept({.kind = PostOpKind::kBias, .axis = *axis}, sum,
                    computation_[addend].operands[0]);
    }
    if (!IsFree(Role::kSide)) return MatchBinary(PostOpKind::kAdd, sum, addend);
    PostOp side = {PostOpKind::kSide};
    if (const Instruction& product = computation_[addend]; product.opcode == kMultiply) {
      const int constant = ScalarOf(computation_, product.operands[1]) ? 1 : 0;
      side.constant = ScalarOf(computation_, product.operands[constant]);
      if (side.constant) addend = product.operands[1 - constant];
    }
    return Accept(side, sum, addend);
  }

  bool MatchConvert() {
    if (const Id convert = OnlyUser(value(), kConvert); convert >= 0) {
      return Accept({.kind = PostOpKind::kConvert, .type = computation_[convert].shape.type},
                    convert);
    }
    const Id round = OnlyUser(value(), kRoundNearestEven);
    const Id shift = OnlyUser(round, kAdd);
    const Id clamped = shift >= 0 ? shift : round >= 0 ? round : value();
    const Id clamp = OnlyUser(clamped, kClamp);
    const Id convert = OnlyUser(clamp, kConvert);
    if (convert < 0) return false;
    const ElementType type = computation_[convert].shape.type;
    PostOp op = RoundTo(type);
    if (shift >= 0) op.constant = ScalarOf(computation_, Other(shift, round));
    const std::vector<Id>& operands = computation_[clamp].operands;
    return (round >= 0 ? IsInteger(type) : IsFloat8(type)) &&
           (shift < 0 || (op.constant && ConvertTo(type, *op.constant) == op.constant)) &&
           operands[1] == clamped && ScalarOf(computation_, operands[0]) == Lowest(type) &&
           ScalarOf(computation_, operands[2]) == Highest(type) && Accept(op, convert);
  }

  const Computation& computation_;
  const std::vector<std::vector<Id>> users_;
  const Dims& labels_;
  PostOpPrefix current_;
  std::vector<PostOpPrefix> matches_;
};

}  // namespace

std::vector<PostOpPrefix> MatchPostOps(const Computation& computation, Id conv) {
  return Matcher(computation, conv).Match();
}

}  // namespace convcheck

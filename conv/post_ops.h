// Post-ops: the elementwise operations that follow a convolution, and that libraries fuse into it.
// Their arithmetic is in the convolution's type, or in f32 if that is an integer.
//
//   PostOps ops = {{PostOpKind::kBias}, Usual(PostOpKind::kRelu)};
//   ops.Set({PostOpKind::kScale, 0.5});  // Now relu(0.5 * conv + bias).
#ifndef CONVCHECK_CONV_POST_OPS_H_
#define CONVCHECK_CONV_POST_OPS_H_

#include <array>
#include <optional>
#include <vector>

#include "hlo/builder.h"

namespace convcheck {

// The tensors of a convolution. kOutput is an operand only of a gradient call.
enum class Role : uint8_t {
  kInput,
  kKernel,
  kOutput,
  kChannelScale,
  kSide,
  kBias,
  kIntegerBias,
  kSlope,
  kAddend,
  kFactor,
  kKernelZeroPoints,
};
// One of the three tensors that every convolution has.
constexpr bool IsMain(Role role) {
  return role == Role::kInput || role == Role::kKernel || role == Role::kOutput;
}
inline constexpr Names<Role, 11> kRoleNames = {{"input", "kernel", "gradient", "scale", "side",
                                                "bias", "integer_bias", "slope", "addend", "factor",
                                                "zero_points"}};

// One value for each Role.
template <typename Value>
struct ByRole {
  std::array<Value, kRoleNames.spellings.size()> values = {};
  Value& operator[](Role role) { return values[static_cast<size_t>(role)]; }
  const Value& operator[](Role role) const { return values[static_cast<size_t>(role)]; }
  bool operator==(const ByRole&) const = default;
};

enum class PostOpKind : uint8_t {
  kIntegerBias,  // Joins s32 sums before they become floats. It can only come first.
  kScale,
  kChannelScale,
  kSide,
  kBias,
  kRelu,
  kRelu6,
  kElu,
  kLeakyRelu,
  kTanh,
  kSigmoid,
  kSilu,
  kGelu,
  kGeluTanh,
  kHardSwish,
  kHardSigmoid,
  kPrelu,
  kClip,
  kAdd,  // These two take a tensor that is broadcast.
  kMultiply,
  // Adds the sum of each output feature's kernel. In a filter gradient, whose kernel is the
  // output's gradient, that is the bias gradient: one result then checks both. It has no other
  // post-op.
  kBiasGradient,
  kConvert,   // Truncates towards an integer type.
  kQuantize,  // Rounds to the nearest value, adds the zero point, and saturates.
};

// The kinds that do one job. A list may have them in any order, with a convert last; but each
// tensor's role at most once. Most lists have one of each slot at most, in this order.
enum class Slot : uint8_t {
  kIntegerBias,
  kScale,
  kSide,
  kBias,
  kActivation,
  kBinary,
  kBiasGradient,
  kConvert
};

// The dimensions of the result along which a tensor varies. It has size 1 in the others.
struct Extent {
  bool batch = false;
  bool feature = true;
  bool spatial = false;

  // Of a dimension in canonical order.
  bool Has(size_t d) const { return d == kBatch ? batch : d == kFeature ? feature : spatial; }
  bool operator==(const Extent&) const = default;
};

struct PostOp {
  PostOpKind kind = PostOpKind::kBias;
  // The factor of a scale or side input, leaky ReLU's slope, the floor of ReLU or a clip, ReLU6's
  // ceiling, or the zero point of kQuantize.
  std::optional<double> constant;
  int axis = kFeature;                   // Along which a bias runs, in canonical order.
  ElementType type = ElementType::kF32;  // What kConvert and kQuantize give.
  std::optional<double> ceiling;         // Of a clip.
  Extent extent;                         // Of the tensor of kAdd or kMultiply.
  bool operator==(const PostOp&) const = default;
};

struct PostOpInfo {
  PostOpKind kind;
  const char* name;          // In waivers, the suite's names and the worker protocol.
  const char* shown = name;  // In reports.
  Slot slot;
  // `operand` is the post-op's tensor in the shape and type of `value`, if it has one.
  Id (*build)(Builder& b, const PostOp& op, Id value, Id operand);
  std::optional<Role> operand;
  std::optional<double> constant;  // The usual one.
  bool fixed_constant = false;     // Libraries have it with the usual constant only.
  uint32_t abi = 0;                // Its bit in convcheck/plugin.h: of `activations` or `features`.
  // Of an activation.
  const char* xla_mode = "";  // In a cuDNN call's backend_config.
  bool approximate = false;   // It needs a transcendental function.
  int frequency = 0;          // Its weight in generated cases.
  bool listed_only = false;   // A call has it only in its list: see PostOps::fixed_count.
};

// A row for each PostOpKind, in its order.
absl::Span<const PostOpInfo> PostOpTable();
const std::vector<PostOpInfo>& Activations();
inline const PostOpInfo& Info(PostOpKind kind) { return PostOpTable()[static_cast<size_t>(kind)]; }
PostOp Usual(PostOpKind kind);

// A convert to `type` as a layer has it: towards an integer or FP8, it rounds and saturates.
inline PostOp RoundTo(ElementType type) {
  return {.kind = IsInteger(type) || IsFloat8(type) ? PostOpKind::kQuantize : PostOpKind::kConvert,
          .type = type};
}

struct PostOps {
  std::vector<PostOp> list;

  PostOps() = default;
  PostOps(std::initializer_list<PostOp> ops) : list(ops) {}

  bool empty() const { return list.empty(); }
  // The first of the slot. Null if there is none.
  const PostOp* Find(Slot slot) const;
  PostOp* Find(Slot slot);
  const PostOp* Find(Role role) const;
  bool Has(Slot slot) const { return Find(slot) != nullptr; }
  bool Has(PostOpKind kind) const;
  // The constant of the slot's post-op, or else `otherwise`.
  double ConstantOr(Slot slot, double otherwise) const;
  // Zero if there is no side input.
  double SideScale() const { return Has(Slot::kSide) ? ConstantOr(Slot::kSide, 1) : 0; }

  // Replaces the first of its slot, or inserts it in the slots' order.
  void Set(const PostOp& op);
  void Remove(Slot slot);
  // Whether the bias is added just before the side input. Setting it needs them side by side.
  bool bias_first() const;
  void set_bias_first(bool first);

  // A library call has fields for `activation(scale * (sums + integer bias) + side + bias)`, and a
  // list for what follows. These are the number of post-ops that the fields hold, and the two parts
  // without a last convert.
  size_t fixed_count() const;
  PostOps Fixed() const;
  absl::Span<const PostOp> Listed() const;

  bool operator==(const PostOps&) const = default;
};

inline ElementType PostOpType(ElementType sum_type) {
  return IsFloat(sum_type) ? sum_type : ElementType::kF32;
}

// The first few post-ops of a convolution, and their instructions.
struct PostOpPrefix {
  PostOps ops;
  ByRole<Id> operands;  // Of the roles that `ops` have.
  Id root = -1;         // Holds their result.
  Id kernel_sum = -1;   // Of a kBiasGradient.

  bool operator==(const PostOpPrefix&) const = default;
};

// Returns what MatchPostOps would find. `output_labels` are those of `conv`. The operands are
// converted as needed.
std::vector<PostOpPrefix> BuildPostOps(Builder& b, Id conv, const Dims& output_labels,
                                       const PostOps& ops, const ByRole<Id>& operands);

// Whether the instruction is the sum of a kBiasGradient: a convolution of ones with the kernel.
bool IsKernelSum(const Computation& computation, Id id);

// Every prefix of the post-ops that follow the convolution, shortest first. The first is empty,
// with the convolution as its root. No value inside a prefix is used outside it.
std::vector<PostOpPrefix> MatchPostOps(const Computation& computation, Id conv);

}  // namespace convcheck

#endif  // CONVCHECK_CONV_POST_OPS_H_

#include "conv/post_ops.h"

#include <algorithm>
#include <numbers>

namespace convcheck {

namespace {

using enum Opcode;
using Kind = PostOpKind;

Id Scaled(Builder& b, const PostOp& op, Id value) {
  return op.constant ? b.Binary(kMultiply, value, b.Splat(*op.constant, value)) : value;
}

// value > 0 ? value : otherwise()
Id WherePositive(Builder& b, Id value, absl::FunctionRef<Id()> otherwise) {
  const Id positive = b.Compare(Direction::kGt, value, b.Splat(0, value));
  return b.Select(positive, value, otherwise());
}

Id Times(Builder& b, Id value, double factor) {
  return b.Binary(kMultiply, value, b.Splat(factor, value));
}
Id Plus(Builder& b, Id value, double addend) {
  return b.Binary(kAdd, value, b.Splat(addend, value));
}

// value / 2 * (1 + odd), where `odd` goes from -1 to 1.
Id Gelu(Builder& b, Id value, Id odd) {
  const Id half = Times(b, value, 0.5);
  return b.Binary(kMultiply, half, Plus(b, odd, 1));
}

Id GeluByTanh(Builder& b, Id value) {
  const Id cube = b.Binary(kMultiply, b.Binary(kMultiply, value, value), value);
  const Id polynomial = b.Binary(kAdd, value, Times(b, cube, 0.044715));
  return Gelu(b, value,
              b.Unary(kTanh, Times(b, polynomial, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)));
}

// Libraries compute either this or relu6(value + 3) / 6. Only this form's bounds hold both, since
// the other is exact near -3.
Id HardSigmoid(Builder& b, Id value) {
  return b.Clamp(0, Plus(b, b.Binary(kDivide, value, b.Splat(6, value)), 0.5), 1);
}

Id Added(Builder& b, const PostOp& /*op*/, Id value, Id operand) {
  return b.Binary(kAdd, value, operand);
}
Id Multiplied(Builder& b, const PostOp& /*op*/, Id value, Id operand) {
  return b.Binary(kMultiply, value, operand);
}

Id Quantize(Builder& b, const PostOp& op, Id value, Id /*operand*/) {
  if (IsInteger(op.type)) value = b.Unary(kRoundNearestEven, value);
  if (op.constant) value = Plus(b, value, *op.constant);
  return b.Convert(b.Clamp(Lowest(op.type), value, Highest(op.type)), op.type);
}

// Each row's HLO is also the pattern by which MatchPostOps recognizes a scale or an activation.
constexpr auto kTable = std::to_array<PostOpInfo>({
    {.kind = Kind::kIntegerBias,
     .name = "integer-bias",
     .shown = "s32 bias",
     .slot = Slot::kIntegerBias,
     .build = Added,
     .operand = Role::kIntegerBias,
     .abi = 1 << 18},
    {.kind = Kind::kScale,
     .name = "scale",
     .slot = Slot::kScale,
     .build = [](Builder& b, const PostOp& op, Id v, Id) { return Scaled(b, op, v); },
     .constant = 2,
     .abi = 1 << 10},
    {.kind = Kind::kChannelScale,
     .name = "channel-scale",
     .shown = "per-channel scale",
     .slot = Slot::kScale,
     .build = Multiplied,
     .operand = Role::kChannelScale,
     .abi = 1 << 13},
    {.kind = Kind::kSide,
     .name = "side-input",
     .shown = "residual add",
     .slot = Slot::kSide,
     .build = [](Builder& b, const PostOp& op, Id v,
                 Id side) { return b.Binary(kAdd, v, Scaled(b, op, side)); },
     .operand = Role::kSide,
     .abi = 1 << 11},
    {.kind = Kind::kBias,
     .name = "bias",
     .slot = Slot::kBias,
     .build = Added,
     .operand = Role::kBias},
    {.kind = Kind::kRelu,
     .name = "relu",
     .shown = "ReLU",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp& op, Id v,
                 Id) { return b.Binary(kMaximum, v, b.Splat(*op.constant, v)); },
     .constant = 0,
     .fixed_constant = true,
     .abi = 1 << 0,
     .xla_mode = "kRelu",
     .frequency = 34},
    {.kind = Kind::kRelu6,
     .name = "relu6",
     .shown = "ReLU6",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp& op, Id v, Id) { return b.Clamp(0, v, *op.constant); },
     .constant = 6,
     .fixed_constant = true,
     .abi = 1 << 1,
     .xla_mode = "kRelu6",
     .frequency = 10},
    {.kind = Kind::kElu,
     .name = "elu",
     .shown = "ELU",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v,
                 Id) { return WherePositive(b, v, [&] { return b.Unary(kExpm1, v); }); },
     .abi = 1 << 2,
     .xla_mode = "kElu",
     .approximate = true,
     .frequency = 9},
    {.kind = Kind::kLeakyRelu,
     .name = "leaky-relu",
     .shown = "leaky ReLU",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp& op, Id v,
                 Id) { return WherePositive(b, v, [&] { return Scaled(b, op, v); }); },
     .constant = 0.25,
     .abi = 1 << 3,
     .xla_mode = "kLeakyRelu",
     .frequency = 11},
    {.kind = Kind::kTanh,
     .name = "tanh",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v, Id) { return b.Unary(kTanh, v); },
     .abi = 1 << 4,
     .xla_mode = "kTanh",
     .approximate = true,
     .frequency = 4},
    {.kind = Kind::kSigmoid,
     .name = "sigmoid",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v, Id) { return b.Unary(kLogistic, v); },
     .abi = 1 << 5,
     .xla_mode = "kSigmoid",
     .approximate = true,
     .frequency = 4},
    {.kind = Kind::kSilu,
     .name = "silu",
     .shown = "SiLU",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v,
                 Id) { return b.Binary(kMultiply, v, b.Unary(kLogistic, v)); },
     .abi = 1 << 6,
     .approximate = true,
     .frequency = 6},
    {.kind = Kind::kGelu,
     .name = "gelu",
     .shown = "GELU",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v,
                 Id) { return Gelu(b, v, b.Unary(kErf, Times(b, v, std::numbers::sqrt2 / 2))); },
     .abi = 1 << 7,
     .approximate = true,
     .frequency = 4},
    {.kind = Kind::kGeluTanh,
     .name = "gelu-tanh",
     .shown = "GELU by tanh",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v, Id) { return GeluByTanh(b, v); },
     .abi = 1 << 8,
     .approximate = true,
     .frequency = 4},
    {.kind = Kind::kHardSwish,
     .name = "hard-swish",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v,
                 Id) { return b.Binary(kMultiply, v, HardSigmoid(b, v)); },
     .abi = 1 << 9,
     .frequency = 5},
    {.kind = Kind::kHardSigmoid,
     .name = "hard-sigmoid",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp&, Id v, Id) { return HardSigmoid(b, v); },
     .abi = 1 << 10,
     .frequency = 4},
    {.kind = Kind::kPrelu,
     .name = "prelu",
     .shown = "PReLU",
     .slot = Slot::kActivation,
     .build =
         [](Builder& b, const PostOp&, Id v, Id slope) {
           return WherePositive(b, v, [&] { return b.Binary(kMultiply, v, slope); });
         },
     .operand = Role::kSlope,
     .abi = 1 << 11,
     .frequency = 5,
     .listed_only = true},
    {.kind = Kind::kClip,
     .name = "clip",
     .slot = Slot::kActivation,
     .build = [](Builder& b, const PostOp& op, Id v,
                 Id) { return b.Clamp(*op.constant, v, *op.ceiling); },
     .constant = -2,
     .abi = 1 << 12,
     .frequency = 5,
     .listed_only = true},
    {.kind = Kind::kAdd,
     .name = "add",
     .shown = "broadcast add",
     .slot = Slot::kBinary,
     .build = Added,
     .operand = Role::kAddend,
     .abi = 1 << 13,
     .listed_only = true},
    {.kind = Kind::kMultiply,
     .name = "multiply",
     .shown = "broadcast multiply",
     .slot = Slot::kBinary,
     .build = Multiplied,
     .operand = Role::kFactor,
     .abi = 1 << 14,
     .listed_only = true},
    {.kind = Kind::kBiasGradient,
     .name = "bias-gradient",
     .shown = "bias gradient",
     .slot = Slot::kBiasGradient,
     .build = Added,
     .abi = 1 << 23},
    {.kind = Kind::kConvert,
     .name = "convert",
     .slot = Slot::kConvert,
     .build = [](Builder& b, const PostOp& op, Id v, Id) { return b.Convert(v, op.type); }},
    {.kind = Kind::kQuantize, .name = "quantize", .slot = Slot::kConvert, .build = Quantize},
});

Slot SlotOf(const PostOp& op) { return Info(op.kind).slot; }

Id BuildKernelSum(Builder& b, Id conv) {
  const Instruction main = b[conv];
  const Shape kernel = b.shape(main.operands[1]);
  ConvAttributes sum = {.labels = ChannelsFirstLabels(main.conv.spatial_rank()),
                        .precision = main.conv.precision};
  sum.labels.kernel = main.conv.labels.kernel;
  for (const WindowDimension& window : main.conv.window) sum.window.push_back({window.size});
  Dims dims = Gather(kernel.dims, sum.labels.kernel);
  dims[kBatch] = 1;
  const Id ones = b.Broadcast(b.Scalar(kernel.type, 1), dims, {});
  return b.Convolution(main.shape.type, ones, main.operands[1], sum);
}

// The post-op's tensor in the shape of the result.
Id Spread(Builder& b, const PostOp& op, Id tensor, const Dims& dims, const Dims& labels) {
  if (op.kind == Kind::kSide) return tensor;
  if (SlotOf(op) != Slot::kBinary) return b.Broadcast(tensor, dims, {labels[op.axis]});
  Dims axes;
  for (size_t d = 0; d < labels.size(); ++d) {
    if (op.extent.Has(d)) axes.push_back(labels[d]);
  }
  std::ranges::sort(axes);
  return axes.size() == dims.size()
             ? tensor
             : b.Broadcast(b.Reshape(tensor, Gather(dims, axes)), dims, axes);
}

}  // namespace

absl::Span<const PostOpInfo> PostOpTable() { return kTable; }

const std::vector<PostOpInfo>& Activations() {
  static const std::vector<PostOpInfo> kActivations = [] {
    std::vector<PostOpInfo> rows(kTable.begin(), kTable.end());
    std::erase_if(rows, [](const PostOpInfo& row) { return row.slot != Slot::kActivation; });
    return rows;
  }();
  return kActivations;
}

PostOp Usual(PostOpKind kind) {
  PostOp op = {kind, Info(kind).constant};
  if (kind == Kind::kClip) op.ceiling = 5;
  if (SlotOf(op) == Slot::kBinary) op.extent = {.batch = true, .feature = false};
  return op;
}

const PostOp* PostOps::Find(Role role) const {
  const auto found =
      std::ranges::find(list, role, [](const PostOp& op) { return Info(op.kind).operand; });
  return found == list.end() ? nullptr : &*found;
}

const PostOp* PostOps::Find(Slot slot) const {
  const auto found = std::ranges::find(list, slot, SlotOf);
  return found == list.end() ? nullptr : &*found;
}

PostOp* PostOps::Find(Slot slot) { return const_cast<PostOp*>(std::as_const(*this).Find(slot)); }

bool PostOps::Has(PostOpKind kind) const {
  return std::ranges::count(list, kind, &PostOp::kind) > 0;
}

double PostOps::ConstantOr(Slot slot, double otherwise) const {
  return Has(slot) ? Find(slot)->constant.value_or(otherwise) : otherwise;
}

void PostOps::Set(const PostOp& op) {
  if (PostOp* present = Find(SlotOf(op))) {
    *present = op;
  } else {
    list.insert(std::ranges::find_if(list, [&](const PostOp& p) { return SlotOf(p) > SlotOf(op); }),
                op);
  }
}

void PostOps::Remove(Slot slot) {
  std::erase_if(list, [&](const PostOp& op) { return SlotOf(op) == slot; });
}

bool PostOps::bias_first() const {
  return Has(Slot::kBias) && Find(Slot::kBias) + 1 == Find(Slot::kSide);
}

void PostOps::set_bias_first(bool first) {
  if (!Has(Slot::kSide) || !Has(Slot::kBias)) return;
  if (Find(Slot::kSide) - Find(Slot::kBias) == (first ? -1 : 1)) {
    std::swap(*Find(Slot::kSide), *Find(Slot::kBias));
  }
}

size_t PostOps::fixed_count() const {
  std::optional<Slot> last;
  for (size_t i = 0; i < list.size(); ++i) {
    const Slot slot = SlotOf(list[i]);
    const bool side_after_bias = last == Slot::kBias && slot == Slot::kSide;
    if ((slot <= last && !side_after_bias) || Info(list[i].kind).listed_only ||
        slot == Slot::kConvert)
      return i;
    if (!side_after_bias) last = slot;
  }
  return list.size();
}

PostOps PostOps::Fixed() const {
  PostOps fixed = *this;
  fixed.list.resize(fixed_count());
  return fixed;
}

absl::Span<const PostOp> PostOps::Listed() const {
  return absl::MakeSpan(list)
      .first(list.size() - (Has(Slot::kConvert) ? 1 : 0))
      .subspan(fixed_count());
}

bool IsKernelSum(const Computation& computation, Id id) {
  const Instruction& sum = computation[id];
  if (sum.opcode != kConvolution || sum.conv.groups() != 1) return false;
  const Instruction& ones = computation[sum.operands[0]];
  if (ones.opcode != kBroadcast || !ones.dimensions.empty()) return false;
  const Instruction& one = computation[ones.operands[0]];
  const Dims dims = Gather(ones.shape.dims, sum.conv.labels.input);
  for (int d = 0; d < sum.conv.spatial_rank(); ++d) {
    if (sum.conv.window[d] != WindowDimension{dims[kSpatial + d]}) return false;
  }
  return dims[kBatch] == 1 && one.opcode == kConstant && one.literal.Get(0) == 1;
}

std::vector<PostOpPrefix> BuildPostOps(Builder& b, Id conv, const Dims& output_labels,
                                       const PostOps& ops, const ByRole<Id>& operands) {
  const Dims dims = b.shape(conv).dims;
  const ElementType type = PostOpType(b.shape(conv).type);
  PostOpPrefix prefix = {.root = conv};
  std::vector<PostOpPrefix> prefixes = {prefix};
  for (const PostOp& op : ops.list) {
    const PostOpInfo& info = Info(op.kind);
    Id& value = prefix.root;
    // Integer sums become floats before any other post-op, and a library may stop there.
    if (op.kind != Kind::kIntegerBias && op != RoundTo(type) && b.shape(value).type != type) {
      value = b.Convert(value, type);
      prefixes.emplace_back(prefix).ops.list.push_back(RoundTo(type));
    }
    Id operand = -1;
    if (info.operand) {
      operand = prefix.operands[*info.operand] =
          b.Convert(operands[*info.operand], b.shape(value).type);
    } else if (op.kind == Kind::kBiasGradient) {
      prefix.kernel_sum = BuildKernelSum(b, conv);
      operand = b.Reshape(prefix.kernel_sum, {dims[output_labels[kFeature]]});
    }
    value =
        info.build(b, op, value, operand < 0 ? -1 : Spread(b, op, operand, dims, output_labels));
    prefix.ops.list.push_back(op);
    prefixes.push_back(prefix);
  }
  return prefixes;
}

}  // namespace convcheck

#include "backends/plugin_types.h"

#include <bit>
#include <cmath>

namespace convcheck {

namespace {

absl::StatusOr<ElementType> FromPluginType(convcheck_type type) {
  for (const ElementType known : kTypeNames.Values()) {
    if (Info(known).abi == type) return known;
  }
  return Invalid(type, " is not a convcheck_type");
}

absl::StatusOr<std::optional<FloatFormat>> NarrowFormat(const char* field, convcheck_type type) {
  if (type == 0) return std::nullopt;
  if (type == CONVCHECK_TF32) return kTF32Format;
  if (type != CONVCHECK_F16 && type != CONVCHECK_BF16 && type != CONVCHECK_F32) {
    return Invalid("the contract's ", field, " cannot be ", type);
  }
  return FormatOf(*FromPluginType(type));
}

}  // namespace

bool HasAny(const PostOps& ops, uint64_t activations) {
  return std::ranges::any_of(ops.list, [&](const PostOp& op) {
    return Info(op.kind).slot == Slot::kActivation && (Info(op.kind).abi & activations) != 0;
  });
}

absl::StatusOr<Capabilities> FromPlugin(const convcheck_capabilities& declared) {
  if (declared.types == nullptr || declared.type_count == 0) return Invalid("it declares no types");
  if (declared.min_spatial_rank < 0 ||
      declared.min_spatial_rank > std::min(declared.max_spatial_rank, kMaxSpatialRank)) {
    return Invalid("its spatial ranks, ", declared.min_spatial_rank, " to ",
                   declared.max_spatial_rank, ", are no range");
  }
  if ((declared.layouts &
       (CONVCHECK_CHANNELS_FIRST | CONVCHECK_CHANNELS_LAST | CONVCHECK_ANY_LAYOUT)) == 0) {
    return Invalid("it declares no layout");
  }
  if (declared.alignment > 256 || std::popcount(declared.alignment) > 1) {
    return Invalid("its alignment is not a power of two up to 256");
  }
  if (declared.x_min > declared.x_max || declared.w_min > declared.w_max)
    return Invalid("the least value of an operand is above its greatest");
  const auto has = [&](uint32_t feature) { return (declared.features & feature) != 0; };
  Capabilities capabilities = {
      .min_spatial_rank = declared.min_spatial_rank,
      .max_spatial_rank = declared.max_spatial_rank,
      .feature_groups = has(CONVCHECK_FEATURE_GROUPS),
      .batch_groups = has(CONVCHECK_BATCH_GROUPS),
      .stride = has(CONVCHECK_STRIDE),
      .padding = has(CONVCHECK_PADDING),
      .asymmetric_padding = has(CONVCHECK_ASYMMETRIC_PADDING),
      .negative_padding = has(CONVCHECK_NEGATIVE_PADDING),
      .lhs_dilation = has(CONVCHECK_INPUT_DILATION),
      .rhs_dilation = has(CONVCHECK_KERNEL_DILATION),
      .full_reversal = has(CONVCHECK_FULL_REVERSAL),
      .partial_reversal = has(CONVCHECK_PARTIAL_REVERSAL),
      .max_listed_post_ops =
          std::max(declared.max_post_ops, declared.activations >= CONVCHECK_PRELU ? 1 : 0),
      .optional_bias = has(CONVCHECK_OPTIONAL_BIAS),
      .no_float_bias = has(CONVCHECK_NO_FLOAT_BIAS),
      .transposed_bias = has(CONVCHECK_TRANSPOSED_BIAS),
      .input_zero_point = has(CONVCHECK_INPUT_ZERO_POINT),
      .kernel_zero_point = has(CONVCHECK_KERNEL_ZERO_POINT),
      .channel_zero_points = has(CONVCHECK_CHANNEL_ZERO_POINTS),
      .result_zero_point = has(CONVCHECK_RESULT_ZERO_POINT),
      .positive_scales_only = has(CONVCHECK_POSITIVE_SCALES_ONLY),
      .input_range = {declared.x_min, declared.x_max},
      .kernel_range = {declared.w_min, declared.w_max},
      .channels_first = (declared.layouts & CONVCHECK_CHANNELS_FIRST) != 0,
      .channels_last = (declared.layouts & CONVCHECK_CHANNELS_LAST) != 0,
      .any_layout = (declared.layouts & CONVCHECK_ANY_LAYOUT) != 0,
      .side_in_place = has(CONVCHECK_SIDE_IN_PLACE),
      .views = has(CONVCHECK_VIEWS),
      .constant_kernel = has(CONVCHECK_CONSTANT_KERNEL),
      .dynamic_shapes = has(CONVCHECK_DYNAMIC_SHAPES),
      .alignment = declared.alignment,
      .readable_margin = declared.readable_margin};
  for (const convcheck_types& types : absl::MakeSpan(declared.types, declared.type_count)) {
    if (types.passes == 0) return Invalid("one of its types has no passes");
    ASSIGN_OR_RETURN(const ElementType x, FromPluginType(types.x));
    ASSIGN_OR_RETURN(const ElementType w, FromPluginType(types.w));
    ASSIGN_OR_RETURN(const ElementType y, FromPluginType(types.y));
    for (const Pass pass : kPassNames.Values()) {
      if ((types.passes & kPluginPasses[static_cast<size_t>(pass)]) != 0)
        capabilities.types.insert({x, w, y, pass});
    }
  }
  for (const PostOpInfo& op : PostOpTable()) {
    const bool activation = op.slot == Slot::kActivation || op.slot == Slot::kBinary;
    if (((activation ? declared.activations : declared.features) & op.abi) != 0)
      capabilities.post_ops.insert(op.kind);
    if (activation && (declared.partial_activations & op.abi) != 0)
      capabilities.partial_activations.insert(op.kind);
  }
  return capabilities;
}

// Both enums have the header's numbers.
static_assert(Overflow{CONVCHECK_WRAP} == Overflow::kWrap &&
              Overflow{CONVCHECK_SATURATE} == Overflow::kSaturate);
static_assert(IntegerRounding{CONVCHECK_FIXED_POINT} == IntegerRounding::kFixedPoint);

absl::StatusOr<Contract> FromPlugin(const convcheck_contract& declared) {
  if (declared.integer_overflow < 0 || declared.integer_overflow > CONVCHECK_SATURATE) {
    return Invalid("the contract's integer_overflow cannot be ", declared.integer_overflow);
  }
  if (declared.rounding < 0 || declared.rounding > CONVCHECK_FIXED_POINT) {
    return Invalid("the contract's rounding cannot be ", declared.rounding);
  }
  if (!(declared.transform_gain >= 0 && declared.activation_error >= 0 &&
        declared.max_exact_kernel >= 0)) {
    return Invalid("the contract has a negative bound");
  }
  const auto has = [&](uint32_t flag) { return (declared.flags & flag) != 0; };
  Contract contract = {.truncating_sums = has(CONVCHECK_TRUNCATING_SUMS),
                       .keeps_subnormals = has(CONVCHECK_KEEPS_SUBNORMALS),
                       .nondeterministic = has(CONVCHECK_NONDETERMINISTIC),
                       .may_lose_nan = has(CONVCHECK_MAY_LOSE_NAN),
                       .may_spread_nan = has(CONVCHECK_MAY_SPREAD_NAN),
                       .loose_relu = has(CONVCHECK_LOOSE_RELU),
                       .divides_by_scales = has(CONVCHECK_DIVIDES_BY_SCALES),
                       .transform_gain = declared.transform_gain,
                       .integer_overflow = static_cast<Overflow>(declared.integer_overflow),
                       .integers_through_f32 = has(CONVCHECK_INTEGERS_THROUGH_F32),
                       .exact_on_even_kernel_only = has(CONVCHECK_EXACT_ON_EVEN_KERNEL_ONLY),
                       .saturating_pairs = has(CONVCHECK_SATURATING_PAIRS),
                       .max_exact_kernel = declared.max_exact_kernel,
                       .may_round_to_integer = has(CONVCHECK_MAY_ROUND_TO_INTEGER),
                       .rounding = static_cast<IntegerRounding>(declared.rounding)};
  if (declared.activation_error != 0) contract.activation_error = declared.activation_error;
  ASSIGN_OR_RETURN(contract.accumulator_format,
                   NarrowFormat("accumulator_type", declared.accumulator_type));
  if (declared.operand_type == CONVCHECK_BF16) {
    contract.operand_format = {kBF16Format.significand_bits, kF16Format.min_exponent,
                               kF16Format.max_exponent};
  } else {
    ASSIGN_OR_RETURN(contract.operand_format, NarrowFormat("operand_type", declared.operand_type));
  }
  return contract;
}

}  // namespace convcheck

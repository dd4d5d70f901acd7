#include "rewrites/capabilities.h"

#include <algorithm>
#include <cmath>

namespace convcheck {

using enum ElementType;

bool Capabilities::TakesPadding(int64_t low, int64_t high) const {
  if (low == 0 && high == 0) return true;
  if (std::min(low, high) < 0 && !negative_padding) return false;
  return asymmetric_padding || (low == high && padding);
}

bool Capabilities::TakesReversal(const Window& window) const {
  const int64_t reversed = std::ranges::count(window, true, &WindowDimension::reversal);
  return reversed == 0 || partial_reversal || (full_reversal && reversed == std::ssize(window));
}

bool Capabilities::TakesPostOps(const PostOps& ops) const {
  using enum PostOpKind;
  const size_t fixed = ops.fixed_count();
  const auto takes = [&](const PostOp& op) {
    const Slot slot = Info(op.kind).slot;
    if (slot == Slot::kConvert) return !op.constant || result_zero_point;
    if (op.kind == kScale && positive_scales_only && !(op.constant > 0)) return false;
    // In the list, a scale is a product like any other, and a bias a sum.
    if (&op >= ops.list.data() + fixed && slot != Slot::kActivation) {
      return post_ops.contains(slot == Slot::kScale || op.kind == kMultiply ? kMultiply : kAdd);
    }
    return op.kind == kBias ? !no_float_bias
                            : post_ops.contains(op.kind) || op == PostOp{kScale, 1};
  };
  return std::ssize(ops.Listed()) <= max_listed_post_ops && std::ranges::all_of(ops.list, takes);
}

bool Capabilities::TakesZeroPoints(const Quantization& quantization, const Window& window) const {
  // What fills the holes of a dilated kernel is one value.
  const bool dilates = !rhs_dilation && std::ranges::any_of(window, [](const WindowDimension& d) {
    return d.Extent() > d.size;
  });
  return (quantization.input_zero_point == 0 || input_zero_point) &&
         (quantization.kernel_zero_point == 0 || kernel_zero_point) &&
         (!quantization.per_channel || (channel_zero_points && !dilates));
}

bool Capabilities::LimitsValues(Role role) const {
  return (role == Role::kInput && input_range != ValueRange()) ||
         (role == Role::kKernel && kernel_range != ValueRange()) ||
         (role == Role::kChannelScale && positive_scales_only);
}

bool Capabilities::TakesValues(Role role, const Tensor& tensor) const {
  const bool scale = role == Role::kChannelScale;
  if (!LimitsValues(role) || (!scale && !IsInteger(tensor.type()))) return true;
  const ValueRange& range = role == Role::kInput ? input_range : kernel_range;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.Get(i);
    if (scale ? !(value > 0 && std::isnormal(static_cast<float>(value)))
              : value < range.lowest || value > range.highest)
      return false;
  }
  return true;
}

const char* Capabilities::Lacks(const ConvAttributes& conv) const {
  if (conv.spatial_rank() < min_spatial_rank || conv.spatial_rank() > max_spatial_rank) {
    return "this number of spatial dimensions";
  }
  if (conv.feature_group_count > 1 && !feature_groups) return "feature groups";
  if (conv.batch_group_count > 1 && !batch_groups) return "batch groups";
  for (const WindowDimension& window : conv.window) {
    if (window.stride > 1 && !stride) return "strides";
    if (window.lhs_dilation > 1 && !lhs_dilation) return "input dilation";
    if (window.rhs_dilation > 1 && !rhs_dilation) return "kernel dilation";
    if (!TakesPadding(window.padding_low, window.padding_high)) return "this padding";
  }
  return TakesReversal(conv.window) ? nullptr : "this reversal";
}

Capabilities CudnnCapabilities() {
  Capabilities capabilities = {.types = {{kS8, kS8, kS32, Pass::kForward},
                                         {kS8, kS8, kF32, Pass::kForward},
                                         {kS8, kS8, kS8, Pass::kFused},
                                         {kS8, kS8, kF32, Pass::kFused}},
                               .min_spatial_rank = 1,
                               .max_spatial_rank = 3,
                               .feature_groups = true,
                               .stride = true,
                               .padding = true,
                               .asymmetric_padding = true,
                               .rhs_dilation = true,
                               .full_reversal = true,
                               .post_ops = {PostOpKind::kScale, PostOpKind::kSide}};
  for (const PostOpInfo& activation : Activations()) {
    if (*activation.xla_mode != '\0') capabilities.post_ops.insert(activation.kind);
  }
  for (const ElementType type : {kF16, kBF16, kF32, kF64}) {
    for (const Pass pass : kPassNames.Values()) capabilities.types.insert({type, type, type, pass});
  }
  return capabilities;
}

Capabilities MinimalCapabilities() {
  return {.types = CudnnCapabilities().types,
          .min_spatial_rank = 2,
          .max_spatial_rank = 3,
          .feature_groups = true};
}

}  // namespace convcheck

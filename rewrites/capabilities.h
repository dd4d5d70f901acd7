// What a kernel library takes natively: the C++ form of convcheck_capabilities.
#ifndef CONVCHECK_REWRITES_CAPABILITIES_H_
#define CONVCHECK_REWRITES_CAPABILITIES_H_

#include <set>
#include <vector>

#include "conv/conv.h"

namespace convcheck {

struct TypeSupport {
  ElementType x;
  ElementType w;
  ElementType y;
  Pass pass;
  auto operator<=>(const TypeSupport&) const = default;
};

// The stored integers that an operand may hold.
struct ValueRange {
  int32_t lowest = 0;  // Both are 0 for the whole type.
  int32_t highest = 0;
  bool operator==(const ValueRange&) const = default;
};

struct Capabilities {
  std::set<TypeSupport> types;
  int min_spatial_rank = 0;
  int max_spatial_rank = 0;
  bool feature_groups = false;
  bool batch_groups = false;
  bool stride = false;
  bool padding = false;  // Equal on both sides, and not negative.
  bool asymmetric_padding = false;
  bool negative_padding = false;
  bool lhs_dilation = false;
  bool rhs_dilation = false;
  bool full_reversal = false;
  bool partial_reversal = false;

  std::set<PostOpKind> post_ops;
  std::set<PostOpKind> partial_activations;  // Many problems find no variant with these.
  int max_listed_post_ops = 0;
  bool optional_bias = false;  // Otherwise a fused call always has one.
  bool no_float_bias = false;
  bool transposed_bias = false;

  bool input_zero_point = false;
  bool kernel_zero_point = false;
  bool channel_zero_points = false;
  bool result_zero_point = false;
  bool positive_scales_only = false;
  ValueRange input_range;
  ValueRange kernel_range;

  // How tensors are handed over.
  bool channels_first = false;
  bool channels_last = false;
  bool any_layout = false;
  bool side_in_place = false;
  bool views = false;
  bool constant_kernel = false;
  bool dynamic_shapes = false;
  uint32_t alignment = 0;
  uint32_t readable_margin = 0;

  bool TakesPadding(int64_t low, int64_t high) const;
  bool TakesReversal(const Window& window) const;
  // Those of a call.
  bool TakesPostOps(const PostOps& ops) const;
  bool TakesZeroPoints(const Quantization& quantization, const Window& window) const;
  // Whether the tensor's values lie within what it declares for the role.
  bool TakesValues(Role role, const Tensor& tensor) const;
  bool LimitsValues(Role role) const;
  // What of the window and groups it lacks, such as "feature groups". Null if nothing.
  const char* Lacks(const ConvAttributes& conv) const;
  bool operator==(const Capabilities&) const = default;
};

// Targets for running the lowering without a backend. The first is what the cuDNN plugin declares;
// the second has only ranks, types and feature groups, so that every stand-in is exercised.
Capabilities CudnnCapabilities();
Capabilities MinimalCapabilities();

}  // namespace convcheck

#endif  // CONVCHECK_REWRITES_CAPABILITIES_H_

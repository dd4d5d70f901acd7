// CapabilitiesOf of zoo.h.
#include "tests/faults/zoo.h"

namespace convcheck::zoo {
namespace {

constexpr uint32_t kEveryPass =
    CONVCHECK_FORWARD | CONVCHECK_BACKWARD_INPUT | CONVCHECK_BACKWARD_FILTER | CONVCHECK_FUSED;

std::vector<convcheck_types> EveryType() {
  constexpr uint32_t kInference = CONVCHECK_FORWARD | CONVCHECK_FUSED;
  std::vector<convcheck_types> list;
  for (convcheck_type x = CONVCHECK_PRED; x <= CONVCHECK_F64; ++x) {
    if (x >= CONVCHECK_F16) list.push_back({x, x, x, kEveryPass});
    for (convcheck_type y = CONVCHECK_PRED; y <= CONVCHECK_F64; ++y) {
      list.push_back({x, x, y, CONVCHECK_FORWARD});
    }
  }
  for (const convcheck_type x : {CONVCHECK_S8, CONVCHECK_U8}) {
    for (const convcheck_type w : {CONVCHECK_S8, CONVCHECK_U8, CONVCHECK_S4}) {
      for (convcheck_type y = CONVCHECK_S8; y <= CONVCHECK_F32; ++y) {
        list.push_back({x, w, y, kInference});
      }
    }
  }
  for (const convcheck_type x : {CONVCHECK_F8E4M3FN, CONVCHECK_F8E5M2}) {
    for (const convcheck_type w : {CONVCHECK_F8E4M3FN, CONVCHECK_F8E5M2}) {
      for (const convcheck_type y :
           {CONVCHECK_F8E4M3FN, CONVCHECK_F8E5M2, CONVCHECK_F16, CONVCHECK_BF16, CONVCHECK_F32}) {
        list.push_back({x, w, y, kInference});
      }
    }
  }
  return list;
}

convcheck_capabilities EveryFeature(std::span<const convcheck_types> types) {
  constexpr uint32_t kRestrictions = CONVCHECK_NO_FLOAT_BIAS | CONVCHECK_POSITIVE_SCALES_ONLY;
  return {.struct_size = sizeof(convcheck_capabilities),
          .types = types.data(),
          .type_count = types.size(),
          .min_spatial_rank = 0,
          .max_spatial_rank = 5,
          .layouts = CONVCHECK_CHANNELS_FIRST | CONVCHECK_CHANNELS_LAST | CONVCHECK_ANY_LAYOUT,
          .features = (2 * CONVCHECK_DYNAMIC_SHAPES - 1) & ~kRestrictions,
          .activations = 2 * CONVCHECK_MULTIPLY - 1,
          .max_post_ops = 8};
}

constexpr convcheck_types kF32[] = {{CONVCHECK_F32, CONVCHECK_F32, CONVCHECK_F32, kEveryPass}};
constexpr convcheck_types kInt8[] = {{CONVCHECK_S8, CONVCHECK_S8, CONVCHECK_S8, CONVCHECK_FUSED}};

// LiteRT's CONV_2D, with the margin that XNNPACK asks for.
constexpr convcheck_capabilities kLikeLiteRt = {
    .struct_size = sizeof(convcheck_capabilities),
    .types = kInt8,
    .type_count = 1,
    .min_spatial_rank = 2,
    .max_spatial_rank = 2,
    .layouts = CONVCHECK_CHANNELS_LAST,
    .features = CONVCHECK_FEATURE_GROUPS | CONVCHECK_STRIDE | CONVCHECK_PADDING |
                CONVCHECK_ASYMMETRIC_PADDING | CONVCHECK_KERNEL_DILATION | CONVCHECK_SCALE |
                CONVCHECK_CHANNEL_SCALE | CONVCHECK_INPUT_ZERO_POINT | CONVCHECK_RESULT_ZERO_POINT |
                CONVCHECK_INTEGER_BIAS | CONVCHECK_NO_FLOAT_BIAS | CONVCHECK_POSITIVE_SCALES_ONLY |
                CONVCHECK_CONSTANT_KERNEL | CONVCHECK_DYNAMIC_SHAPES,
    .activations = CONVCHECK_RELU | CONVCHECK_RELU6 | CONVCHECK_CLIP,
    .max_post_ops = 1,
    .readable_margin = 16,
    .w_min = -127,
    .w_max = 127};

}  // namespace

const convcheck_capabilities* CapabilitiesOf(const std::string& takes) {
  static const std::vector<convcheck_types> types = EveryType();
  static const convcheck_capabilities everything = EveryFeature(types);
  static const convcheck_capabilities f32 = EveryFeature(kF32);
  if (takes == "f32") return &f32;
  if (takes == "int8") return &kLikeLiteRt;
  return takes.empty() ? &everything : nullptr;
}

}  // namespace convcheck::zoo

#include "conformance/suite_additions.h"

namespace convcheck {

namespace {

const std::vector<Crossing>& Version2() {
  constexpr const char* kLongTypes = "f32 f16 bf16 f64 s8 f16-to-f32";
  constexpr const char* kLongData = "max3 all-bits-x all-bits-w cancelling";
  static const std::vector<Crossing> kCrossings = {
      // Sums of 16,704 products.
      {Group::kNumerics,
       Level::kQuick,
       {"n4_c1856_o4.nhwc.2d.in3_k3 n464_c4_o4.nchw.2d.in6_k1.filter-gradient", kLongTypes,
        kLongData}},
      {Group::kNumerics,
       Level::kFull,
       {"n4_c16704_o4.nchw.1d.in1_k1 n4_c4_o16704.nhwc.2d.in1_k1.input-gradient "
        "n4_c512_o8.nchw.2d.in3_k3 n4_c128_o8.nhwc.2d.in4_k3 n2_c40_o8.nhwc.2d.in5_k3_pad1 "
        "n4_c1856_o4.nhwc.2d.in3_k3.bias",
        kLongTypes, kLongData}},
      {Group::kSpecialValues,
       Level::kQuick,
       {"subnormal-x subnormal-w", "f32 f16 bf16 f64",
        "nhwc.2d.c3_o4.in5_k3 nchw.2d.c2_o3.in4_k2 nchw.2d.c2_o3.in4_k2.filter-gradient"}},
      {Group::kTypes,
       Level::kQuick,
       {"even-w", "s8 s8-to-f32", "c3_o4 c16_o16 g4 g16 g2_c4_o4", "nchw nhwc", "1d 2d 3d",
        "in3_k1 in4_k3"}}};
  return kCrossings;
}

const std::vector<Crossing>& Version3() {
  using enum Group;
  using enum Level;
  constexpr const char* kChannels = "c1_o1 c3_o5 c4_o8 c17_o3 c16_o17 g2_c4_o2 g9 g3_o2";
  constexpr const char* kUngrouped = "c1_o1 c3_o5 c4_o8 c17_o3 c16_o17";
  constexpr const char* kTwoOrders = "nhwc.2d.n2 nchw.2d_last";
  constexpr const char* kRequantized =
      "multiplier3_quantized_max9 multiplier9_relu_quantized_max127";
  constexpr const char* kFewChannels = "c3_o5 c16_o17 g2_c4_o2 g9";
  constexpr const char* kWindows =
      "in4_k1 in5_k3 in5_k3_pad1 in7_k3_stride2_pad1 in6_k3_stride2_hi1 in5_k3_dil2_pad2 "
      "in6_k5_pad2";
  constexpr const char* kZeroPoints =
      "zx3_integer-bias_multiplier4_quantized_zy5_max9 "
      "zx100_integer-bias_multipliers9_relu_quantized_zy7_max9 "
      "zx127_zw2_integer-bias_multiplier12_quantized_zy100_max63 zx2_zw-channel_max9";
  constexpr const char* kActivations = "silu gelu gelu-tanh hard-swish hard-sigmoid prelu clip";
  constexpr const char* kLists =
      "bias_multiply-sample bias_relu_add-position scale_bias_relu_activation-first "
      "bias_tanh_multiply-whole_add-image "
      "side_bias_hard-swish_then-relu side_leaky-relu_activation-first_multiply-sample";
  constexpr const char* kLongLists =
      "bias_prelu_add-position bias_clip_multiply-sample_add-image_then-relu "
      "side-scaled_relu_activation-first";
  constexpr const char* kHardScales =
      "multipliers0_quantized multipliers3_fine_quantized_max7 "
      "integer-bias_multiplier24_quantized_special-addends";
  constexpr const char* kConditions =
      "channel-slice cropped-view every-other constant-kernel constant-kernel_after-other-data "
      "after-other-data after-smaller "
      "after-larger guard-page-after guard-page-before";
  constexpr const char* kFloat8 =
      "max7 widened_uniform scale_bias_relu_quantized_max7 multiplier0_quantized_max12 "
      "scale-tenth_quantized_all-bits "
      "scale_quantized_special-x";
  static const std::vector<Crossing> kCrossings = {
      // For a backend that is int8 in and out, whatever bias it has.
      {kPlain, kQuick, {"s8", kTwoOrders, kUngrouped, "in4_k1 in5_k3", kRequantized}},
      {kWindow,
       kQuick,
       {"s8", kTwoOrders, kUngrouped,
        "in5_k3_pad1 in7_k3_stride2_pad1 in6_k3_stride2_hi1 in5_k3_dil2_pad2 in6_k5_pad2",
        kRequantized}},
      {kGrouped, kQuick, {"s8", kTwoOrders, "g2_c4_o2", kWindows, kRequantized}},
      {kDepthwise, kQuick, {"s8", kTwoOrders, "g9 g3_o2", kWindows, kRequantized}},
      {kFused,
       kQuick,
       {"s8 u8s8 u8u8", "nhwc.2d", kFewChannels, "in4_k1 in5_k3_pad1 in6_k3_stride2_hi1",
        kZeroPoints}},
      {kFused,
       kFull,
       {"s8 u8s8 u8u8 s8u8", "nchw.1d.n2 nchw.2d nhwc.3d_last", kChannels, kWindows, kZeroPoints}},
      {kFused,
       kQuick,
       {"s8 u8s8", "nhwc.2d.c3_o5.in5_k3_pad1",
        "multipliers3 multiplier3_clip multiplier3_bias multiplier3_side",
        "quantized_to-u8_zy128_max9 quantized_to-s8_zy-128_max9"}},
      {kTypes,
       kQuick,
       {"s8s4 u8s4 f32s4", "nhwc.2d nchw.1d", "c3_o5 c4_o2 g3", "in4_k3_pad1.max8"}},
      {kTypes,
       kQuick,
       {"s8_widened u8s8_widened u8u8 s8u8", "nhwc.2d.c5_o3.in4_k3_pad1", "max9 full-range"}},
      {kTypes,
       kQuick,
       {"e4m3 e5m2 e5m2e4m3", "nhwc.2d", "c16_o16.in4_k3_pad1 c3_o2.in5_k2", kFloat8}},
      {kTypes,
       kFull,
       {"e4m3 e5m2 e5m2e4m3", "nchw.2d nhwc.3d_last", kFewChannels, "in4_k1 in7_k3_stride2_pad1",
        kFloat8}},
      {kFused,
       kQuick,
       {kActivations, "f32 f16 bf16",
        "nhwc.2d.c3_o17.in4_k2.bias_max2 nchw.2d.g4.in5_k3_pad1_uniform"}},
      {kFused,
       kFull,
       {kActivations, "f32 f16 bf16 f64", "nchw.1d nhwc.3d_last", kFewChannels, "in5_k3_pad1",
        "bias scale-tenth_bias_normal bias_special-x"}},
      {kFused,
       kQuick,
       {kLists, "f32 bf16", "nhwc.2d.n2.c3_o5.in4_k2 nchw.2d.n3.g2_c2_o2.in5_k3_pad1"}},
      {kFused, kFull, {kLists, "f32 f16 f64 s8", "nchw.1d.n2 nhwc.3d.n2", kFewChannels, "in3_k2"}},
      {kGradients,
       kQuick,
       {"input-gradient_bias filter-gradient_bias-gradient", "f32 bf16", "nchw.2d nhwc.2d",
        "n2.c3_o5 n3.g2_c2_o9", "in7_k3_stride2_pad1"}},
      {kMemory,
       kQuick,
       {kConditions, "f32 s8_multiplier3_quantized",
        "nhwc.2d.n2.c3_o5.in5_k3_pad1 nchw.2d.n2.g2_c4_o9.in7_k3_stride2 nhwc.2d.g9.in4_k3.bias"}},
      // Libraries pack int8 weights ahead of time only in whole vectors of channels.
      {kMemory,
       kQuick,
       {"constant-kernel_after-other-data after-other-data", "s8_multiplier6_quantized",
        "nhwc.2d.c32_o32.in4_k3_pad1.bias nchw.2d.n2.c64_o32.in3_k1.bias_relu"}},
      {kMemory,
       kFull,
       {kConditions, "f32 f16 bf16", "nchw.1d.n3 nhwc.2d.n2 nchw.3d_last", "c3_o5 c8_o16",
        "in6_k3_pad1", "input-gradient filter-gradient side_bias_relu"}},
      {kWindow,
       kQuick,
       {"f32 bf16 s8", "nchw.2d nhwc.2d",
        "c3_o8.in28_k14_stride14 c3_o8.in33_k16_stride16 c3_o4.in64_k32_stride32 "
        "c1_o3.in129_k1_stride128 c2_o2.in66_k2_stride64 "
        "c2_o3.in3_k3_dil128_pad128 c1_o2.in130_k2_dil127 g4.in3_k31_pad15 c24_o40.in14_k3_pad1"}},
      // Zero points of either sign and past 127, as converters choose them.
      {kFused,
       kFull,
       {"s8_zx-128 s8_zx-3_zw-2 u8s8_zx128 u8u8_zx200_zw131 s8s4_zx-5_zw-3", "nhwc.2d",
        "c3_o5 g9 c64_o2", "in5_k3_pad1 in5_k3_dil2_pad2 in3_k2_up2",
        "full-range integer-bias_multiplier6_relu6_quantized_zy3_max7"}},
      // Scales of about 1, scales with every bit, and the largest integer biases.
      {kFused, kFull, {"s8 u8s8 e4m3", "nhwc.2d", kFewChannels, "in4_k1 in5_k3_pad1", kHardScales}},
      {kNumerics,
       kFull,
       {"s8_multipliers10 u8u8_multipliers15",
        "nhwc.2d.c24_o40.in14_k3_pad1 nchw.2d.c128_o48.in16_k1", "fine_quantized_full-range"}},
      {kFused, kFull, {kLongLists, "f32 f16", "nhwc.2d.n2 nchw.1d.n3", kFewChannels, "in4_k2"}},
      {kGradients,
       kFull,
       {"filter-gradient_bias-gradient", "f32 f16 f64", "nchw.1d nhwc.2d", "n2.c3_o5.in7_k3",
        "max100 uniform"}},
      {kMemory,
       kFull,
       {kConditions,
        "s8_zx-128_integer-bias_multipliers9_quantized s8s4 f32_reversed f32_bias_prelu_add-image "
        "f32_input-gradient f32_filter-gradient",
        "nhwc.2d.n2.c3_o5 nchw.2d.g9", "in4_k1 in7_k3_stride2_pad1"}},
      {kWindow,
       kFull,
       {"f32 f32_bias f32_input-gradient bf16 s8", "nchw.2d nhwc.2d",
        "c3_o8.in32x50_k16_stride16 c2_o3.in3_k3_up17 g4.in5_k3x63_pad1x31 c72_o40.in5_k1 "
        "c8_o72.in5_k1 c4_o2.in33_k1 c8_o3.in19_k3_pad1"}}};
  return kCrossings;
}

}  // namespace

const std::vector<Crossing>& AddedBy(int version) { return version == 2 ? Version2() : Version3(); }

}  // namespace convcheck

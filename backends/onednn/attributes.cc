#include "backends/onednn/attributes.h"

#include <algorithm>
#include <bit>

namespace convcheck::onednn {
namespace {

using enum dnnl::algorithm;

struct Eltwise {
  dnnl::algorithm algorithm;
  float alpha = 0, beta = 0;
};

std::optional<Eltwise> EltwiseOf(const PostOp& op) {
  const auto alpha = static_cast<float>(op.alpha);
  switch (op.kind) {
    case CONVCHECK_RELU:
      return Eltwise{eltwise_relu};
    case CONVCHECK_RELU6:
      return Eltwise{eltwise_clip, 0, 6};
    case CONVCHECK_ELU:
      return Eltwise{eltwise_elu, 1};
    case CONVCHECK_LEAKY_RELU:
      return Eltwise{eltwise_relu, alpha};
    case CONVCHECK_TANH:
      return Eltwise{eltwise_tanh};
    case CONVCHECK_SIGMOID:
      return Eltwise{eltwise_logistic};
    case CONVCHECK_SILU:
      return Eltwise{eltwise_swish, 1};
    case CONVCHECK_GELU:
      return Eltwise{eltwise_gelu_erf};
    case CONVCHECK_GELU_TANH:
      return Eltwise{eltwise_gelu_tanh};
    case CONVCHECK_HARD_SWISH:  // Version 2 has these constants built in.
      return Eltwise{eltwise_hardswish, 1.0F / 6, 0.5};
#if CONVCHECK_ONEDNN_SINCE(2, 7)
    case CONVCHECK_HARD_SIGMOID:
      return Eltwise{eltwise_hardsigmoid, 1.0F / 6, 0.5};
#endif
    case CONVCHECK_CLIP:
      return Eltwise{eltwise_clip, alpha, static_cast<float>(op.beta)};
    case CONVCHECK_MULTIPLY:
      return Eltwise{eltwise_linear, alpha};
    default:
      return std::nullopt;
  }
}

// Version 2 scales the sum with its bias; version 3 adds the bias afterwards.
constexpr bool kScalesFollowBias = !CONVCHECK_ONEDNN_SINCE(3, 0);

class Describer {
 public:
  Describer(const Problem& problem, std::string_view layout)
      : problem_(problem), as_given_(layout == "given") {
    attributes_.attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    if (problem.highest_precision) attributes_.attr.set_fpmath_mode(dnnl::fpmath_mode::strict);
    SetZeroPoint(DNNL_ARG_SRC, problem.x_zero_point);
    SetZeroPoint(DNNL_ARG_DST, problem.y_zero_point);
  }

  std::optional<Attributes> Describe(const std::vector<float>& constant_scales) && {
    if (problem_.pass != CONVCHECK_FUSED) {
      if (problem_.bias_type != 0) SetOwnBias(kBias, problem_.bias_type);
      return std::move(attributes_);
    }
    AppendLinearPart(constant_scales);
    if (problem_.activation != CONVCHECK_NO_ACTIVATION &&
        !AppendEltwise({problem_.activation, problem_.leaky_relu_alpha})) {
      return std::nullopt;
    }
    for (int i = 0; i < problem_.post_op_count; ++i) {
      if (!AppendListed(problem_.post_ops[i], static_cast<Buffer>(kFirstPostOp + i))) {
        return std::nullopt;
      }
    }
    attributes_.attr.set_post_ops(ops_);
    return std::move(attributes_);
  }

 private:
  // scale * (sums + integer_bias) + side_scale * side + bias
  void AppendLinearPart(const std::vector<float>& constant_scales) {
    const bool scaled = problem_.has_channel_scale || problem_.scale != 1;
    const bool own_scales =
        scaled && IsQuantized(problem_) && (kScalesFollowBias || !problem_.has_integer_bias);
    if (problem_.has_integer_bias) SetOwnBias(kIntegerBias, CONVCHECK_S32);
    if (own_scales) {
      SetScales(constant_scales);
    } else if (problem_.has_channel_scale) {
      AppendBinary(binary_mul, PerFeature(), kChannelScale);
    } else if (scaled) {
      AppendEltwise({CONVCHECK_MULTIPLY, problem_.scale});
    }
    // Before the bias, since many implementations take a sum only as their first post-op.
    if (problem_.has_side) AppendSum(Shape(problem_.y), kSide, problem_.side_scale);
    if (problem_.bias_type == 0) return;
    if (!problem_.has_integer_bias && (!scaled || (own_scales && !kScalesFollowBias))) {
      SetOwnBias(kBias, problem_.bias_type);
    } else {
      AppendBinary(binary_add, PerFeature(), kBias);
    }
  }

  bool AppendListed(const PostOp& op, Buffer buffer) {
    if (op.tensor.type == 0) return AppendEltwise(op);
    const Shape shape(op.tensor);
    if (op.kind == CONVCHECK_PRELU) {
      // "Only f32 weights tensor data type is supported" ("Post-ops", Prelu).
      if (shape.type != CONVCHECK_F32 || shape.dims != PerFeature().dims) return false;
      AddDense("the slope", buffer, DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops_.len()) | DNNL_ARG_WEIGHTS,
               shape.In("nchw"));
      ops_.append_prelu(/*mask=*/0b10);
    } else if (op.kind == CONVCHECK_MULTIPLY || op.alpha == 1) {
      AppendBinary(op.kind == CONVCHECK_ADD ? binary_add : binary_mul, shape, buffer);
    } else {
      // Only a sum has a factor, and it reads the result's buffer.
      if (attributes_.summand || shape.type != problem_.y.type || op.tensor.dims != problem_.y.dims)
        return false;
      AppendSum(shape, buffer, op.alpha);
    }
    return true;
  }

  bool AppendEltwise(const PostOp& op) {
    const std::optional<Eltwise> eltwise = EltwiseOf(op);
    if (!eltwise) return false;
#if CONVCHECK_ONEDNN_SINCE(3, 0)
    ops_.append_eltwise(eltwise->algorithm, eltwise->alpha, eltwise->beta);
#else
    ops_.append_eltwise(/*scale=*/1, eltwise->algorithm, eltwise->alpha, eltwise->beta);
#endif
    return true;
  }

  void AppendBinary(dnnl::algorithm kind, const Shape& shape, Buffer buffer) {
    const int argument = DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops_.len()) | DNNL_ARG_SRC_1;
    // A vector lies the same in every layout.
    if (std::ranges::count(shape.dims, 1) + 1 >= std::ssize(shape.dims)) {
      AddDense("post-op's tensor", buffer, argument, shape.In("nchw"));
      ops_.append_binary(kind, shape.In("nchw"));
    } else {
      attributes_.operands.push_back(shape.As("post-op's tensor", buffer, argument));
      ops_.append_binary(kind, shape.In(as_given_ ? "given" : "any"));
    }
  }

  void AppendSum(const Shape& shape, Buffer buffer, double factor) {
    attributes_.summand = shape.As("side input", buffer, DNNL_ARG_DST);
    ops_.append_sum(static_cast<float>(factor));
  }

  void SetOwnBias(Buffer buffer, convcheck_type type) {
    const Tensor& biased = problem_.pass == CONVCHECK_BACKWARD_INPUT ? problem_.x : problem_.y;
    const bool gradient = problem_.pass == CONVCHECK_BACKWARD_FILTER;
    attributes_.bias = RowMajor({biased.dims[1]}, type);
    AddDense("bias", buffer, gradient ? DNNL_ARG_DIFF_BIAS : DNNL_ARG_BIAS, attributes_.bias);
    attributes_.operands.back().result = gradient;
  }

  void SetScales([[maybe_unused]] const std::vector<float>& constant_scales) {
    const auto scale = static_cast<float>(problem_.scale);
    const bool per_feature = problem_.has_channel_scale;
    const int64_t count = per_feature ? problem_.y.dims[1] : 1;
#if CONVCHECK_ONEDNN_SINCE(3, 0)
    const int feature_mask = problem_.feature_groups > 1 ? 0b11 : 0b1;
    attributes_.attr.set_scales_mask(DNNL_ARG_WEIGHTS, per_feature ? feature_mask : 0);
    const int argument = DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS;
    const Desc desc = RowMajor({count}, CONVCHECK_F32);
    if (per_feature) {
      AddDense("scales", kChannelScale, argument, desc);
    } else {
      attributes_.scalars.push_back({argument, desc, std::bit_cast<uint32_t>(scale)});
    }
#else
    // Most implementations of this version take scales only as constants.
    attributes_.attr.set_output_scales(
        per_feature ? 0b10 : 0,
        constant_scales.empty() ? std::vector<float>(count, scale) : constant_scales);
#endif
  }

  void SetZeroPoint(int tensor, int32_t value) {
    if (value == 0) return;
#if CONVCHECK_ONEDNN_SINCE(3, 0)
    attributes_.attr.set_zero_points_mask(tensor, 0);
#else
    attributes_.attr.set_zero_points(tensor, 0, {DNNL_RUNTIME_S32_VAL});
#endif
    attributes_.scalars.push_back({DNNL_ARG_ATTR_ZERO_POINTS | tensor, RowMajor({1}, CONVCHECK_S32),
                                   std::bit_cast<uint32_t>(value)});
  }

  // An operand that no implementation may want in another layout.
  void AddDense(const char* name, Buffer buffer, int argument, const Desc& desc) {
    attributes_.operands.push_back({name, buffer, argument, false, desc, desc, desc});
  }

  // Of the bias or the channel scale, in the rank of y.
  Shape PerFeature() const {
    Shape shape(problem_.y);
    shape.type = BiasType(problem_.x.type, problem_.y.type);
    std::ranges::fill(shape.dims, 1);
    shape.dims[1] = problem_.y.dims[1];
    return shape;
  }

  const Problem& problem_;
  bool as_given_;
  Attributes attributes_;
  dnnl::post_ops ops_;
};

}  // namespace

bool HasConstantScales(const Problem& problem) {
  return !CONVCHECK_ONEDNN_SINCE(3, 0) && problem.has_channel_scale && IsQuantized(problem);
}

std::optional<Attributes> DescribeAttributes(const Problem& problem, std::string_view layout,
                                             const std::vector<float>& constant_scales) {
  return Describer(problem, layout).Describe(constant_scales);
}

}  // namespace convcheck::onednn

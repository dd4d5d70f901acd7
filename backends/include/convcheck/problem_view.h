// For plugins in C++20: a convcheck_problem as a value. It holds no pointer, so it can be kept,
// compared and sent to another process.
//
//   const convcheck::plugin::Problem problem = convcheck::plugin::CopyProblem(*given);
//   for (const int64_t stride : problem.stride) ...
#ifndef CONVCHECK_PROBLEM_VIEW_H_
#define CONVCHECK_PROBLEM_VIEW_H_

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>

#include "convcheck/plugin.h"

namespace convcheck::plugin {

// A number for each dimension.
class Sizes {
 public:
  Sizes() = default;
  Sizes(const int64_t* values, size_t count) : size_(count) {
    std::copy_n(values, count, values_.begin());
  }
  Sizes(std::initializer_list<int64_t> values) : Sizes(values.begin(), values.size()) {}

  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  size_t size() const { return size_; }
  int64_t operator[](size_t d) const { return values_[d]; }
  int64_t& operator[](size_t d) { return values_[d]; }
  bool operator==(const Sizes&) const = default;

 private:
  std::array<int64_t, 12> values_ = {};  // HLO has up to ten spatial dimensions.
  size_t size_ = 0;
};

struct Tensor {
  convcheck_type type = 0;
  Sizes dims, strides;
  bool operator==(const Tensor&) const = default;
};

struct PostOp {
  uint32_t kind = 0;
  double alpha = 0, beta = 0;
  Tensor tensor;  // Its type is 0 if there is none.

  bool operator==(const PostOp&) const = default;
};

inline constexpr int kMaxPostOps = 4;  // A plugin that uses this view declares no more.

// The fields mean what they do in convcheck_problem.
struct Problem {
  uint32_t pass = CONVCHECK_FORWARD;
  uint32_t layout = CONVCHECK_CHANNELS_FIRST;
  Tensor x, w, y;
  convcheck_type bias_type = 0;  // 0 if there is none.
  bool has_side = false, has_channel_scale = false, highest_precision = false;
  Sizes stride, padding_low, padding_high, input_dilation, kernel_dilation, reversed;
  int64_t feature_groups = 1, batch_groups = 1;
  double scale = 1, side_scale = 0, leaky_relu_alpha = 0;
  uint32_t activation = CONVCHECK_NO_ACTIVATION;
  int64_t alignment = 0;
  int32_t x_zero_point = 0, w_zero_point = 0, y_zero_point = 0;
  bool has_w_zero_points = false, has_integer_bias = false;
  bool constant_kernel = false, dynamic_shapes = false;
  int post_op_count = 0;
  std::array<PostOp, kMaxPostOps> post_ops;

  int spatial_rank() const { return static_cast<int>(stride.size()); }
  // The type of what is multiplied by the kernel, or by the gradient.
  convcheck_type operand_type() const { return pass == CONVCHECK_BACKWARD_INPUT ? y.type : x.type; }
  bool operator==(const Problem&) const = default;
};

inline Problem CopyProblem(const convcheck_problem& given) {
  convcheck_problem p = {};  // An older convcheck has fewer fields.
  std::memcpy(&p, &given, std::min(given.struct_size, sizeof p));
  const auto tensor = [](const convcheck_tensor* t) {
    return Tensor{t->type, Sizes(t->dims, t->rank), Sizes(t->strides, t->rank)};
  };
  const auto window = [&](const int64_t* values) { return Sizes(values, p.spatial_rank); };
  Problem problem = {.pass = p.pass,
                     .layout = p.layout,
                     .x = tensor(p.x),
                     .w = tensor(p.w),
                     .y = tensor(p.y),
                     .highest_precision = p.highest_precision != 0,
                     .stride = window(p.stride),
                     .padding_low = window(p.padding_low),
                     .padding_high = window(p.padding_high),
                     .input_dilation = window(p.input_dilation),
                     .kernel_dilation = window(p.kernel_dilation),
                     .reversed = window(p.reversed),
                     .feature_groups = p.feature_groups,
                     .batch_groups = p.batch_groups,
                     .alignment = p.alignment,
                     .x_zero_point = p.x_zero_point,
                     .w_zero_point = p.w_zero_point,
                     .y_zero_point = p.y_zero_point,
                     .has_w_zero_points = p.w_zero_points != nullptr,
                     .has_integer_bias = p.integer_bias != nullptr,
                     .constant_kernel = p.constant_kernel != 0,
                     .dynamic_shapes = p.dynamic_shapes != 0};
  if (p.bias != nullptr) problem.bias_type = p.bias->type;
  if (p.pass != CONVCHECK_FUSED) return problem;
  problem.has_side = p.side != nullptr;
  problem.has_channel_scale = p.channel_scale != nullptr;
  problem.scale = p.scale;
  problem.side_scale = problem.has_side ? p.side_scale : 0;
  problem.leaky_relu_alpha = p.leaky_relu_alpha;
  problem.activation = p.activation;
  problem.post_op_count = p.post_op_count;
  for (int i = 0; i < p.post_op_count; ++i) {
    const convcheck_post_op& op = *p.post_ops[i];
    problem.post_ops.at(i) = {op.kind, op.alpha, op.beta,
                              op.tensor != nullptr ? tensor(op.tensor) : Tensor()};
  }
  return problem;
}

}  // namespace convcheck::plugin

#endif  // CONVCHECK_PROBLEM_VIEW_H_

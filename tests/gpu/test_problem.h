// Problems for the tests, with their data and expected results.
#ifndef CONVCHECK_TESTS_GPU_TEST_PROBLEM_H_
#define CONVCHECK_TESTS_GPU_TEST_PROBLEM_H_

#include <cstdint>
#include <deque>
#include <optional>

#include "gpu/problem.h"
#include "tests/gpu/elements.h"

namespace convcheck::gpu {

inline Dims StridesOf(const Dims& dims, uint32_t layout) {
  const Sizes strides = DenseStrides(Sizes(dims.data(), dims.size()), layout);
  return {strides.begin(), strides.end()};
}

struct Axis {
  int64_t size = 6;
  int64_t kernel = 3;
  int64_t stride = 1;
  int64_t low = 1;
  int64_t high = 1;
  int64_t dilation = 1;
};

// One of the list of post-ops. Its tensor has a value for each feature.
struct Step {
  uint32_t kind = 0;
  double alpha = 1;
  double beta = 0;
  bool tensor = false;
};

struct Spec {
  uint32_t pass = CONVCHECK_FORWARD;
  convcheck_type type = CONVCHECK_F32;
  convcheck_type result_type = 0;  // 0 is `type`.
  uint32_t layout = CONVCHECK_CHANNELS_LAST;
  int64_t batch = 2;
  int64_t groups = 1;
  int64_t inputs = 8;   // Per group.
  int64_t outputs = 8;  // Per group.
  std::vector<Axis> axes = {Axis{}, Axis{}};
  bool reversed = false;
  bool side = false;
  double scale = 1;
  double side_scale = 1;
  uint32_t activation = CONVCHECK_NO_ACTIVATION;
  bool highest_precision = false;
  uint32_t alignment = 256;
  std::optional<bool> bias;  // By default, the fused pass has one.
  bool channel_scale = false;
  std::vector<Step> post_ops;
  int64_t feature_gap = 0;  // x, y and side are slices of tensors with this many more features.
  bool constant_kernel = false;
};

// One that the int8x32 variants take, with more than one vector of inputs and of outputs.
inline Spec Int8x32Spec() {
  return {.pass = CONVCHECK_FUSED,
          .type = CONVCHECK_S8,
          .inputs = 64,
          .outputs = 96,
          .axes = {{.size = 2, .kernel = 2}, {.size = 3}}};
}

// A small valid problem that every feature of the precompiled engines has a chance to appear in.
Spec RandomSpec(uint32_t seed);

// Each thing that only generic fusion takes, in sizes that its engines take on an H100.
std::vector<Spec> GenericSpecs();

// A Spec in the form of the plugin interface, with data of 1, 0 and -1.
class TestProblem {
 public:
  struct Operand {
    Dims dims, strides;
    Values values;
    convcheck_tensor tensor{};
  };

  explicit TestProblem(const Spec& spec);
  TestProblem(const TestProblem&) = delete;
  TestProblem& operator=(const TestProblem&) = delete;

  const convcheck_problem& get() const { return problem_; }
  const Operand& result() const;

  // The result before its last rounding, by the formula of the plugin header.
  Values Expected() const;

  Operand x, w, y, bias, side, channel_scale;
  std::deque<Operand> listed;  // For each post-op, whether or not it takes a tensor.

 private:
  Values Epilogue(Values sums) const;

  Dims stride_, low_, high_, ones_, dilation_, reversed_;
  std::deque<convcheck_post_op> post_ops_;
  std::vector<const convcheck_post_op*> post_op_pointers_;
  convcheck_problem problem_{};
};

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_TEST_PROBLEM_H_

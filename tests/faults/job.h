// One problem as the zoo's kernel sees it. A fault or a style edits the job before it runs. The
// kernel is written against the plugin header alone, and shares no indexing with the oracle.
#ifndef CONVCHECK_TESTS_FAULTS_JOB_H_
#define CONVCHECK_TESTS_FAULTS_JOB_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "convcheck/plugin.h"
#include "hlo/element_type.h"
#include "tests/faults/tensor_core.h"

namespace convcheck::zoo {

struct Axis {
  int64_t input, kernel, output;  // Sizes.
  int64_t stride, low, high, input_dilation, kernel_dilation;
  bool reversed;

  int64_t extent() const { return (kernel - 1) * kernel_dilation + 1; }
};

// Along one axis, where an output position and a window position read. Out of range is no product.
struct Tap {
  int64_t x, w;
};

// Where an output's batch and feature, and an input feature of its group, read.
struct Channel {
  int64_t batch, feature, kernel_output, kernel_input;
};

enum class Order : uint8_t { kForward, kReversed, kPairwise, kSplit, kMatrixUnit };

struct Arithmetic {
  Order order = Order::kForward;
  bool fma = false;
  bool bias_first = false;          // The sum starts from the bias and side input.
  bool multiplies_padding = false;  // As im2col does.
  bool flushes = false;

  bool truncates_result = false;
  bool saturates = false;
  bool integers_through_f32 = false;
  bool scales_bias_apart = false;  // The integer bias becomes a float, and never joins the sum.
  bool winograd = false;
  std::optional<FloatFormat> accumulator;
  const TensorCore* tensor_core = nullptr;  // In place of `order`. It reads f32 as TF32.
};

// An entry of the problem's list of post-ops.
struct ListedOp {
  uint32_t kind;
  double alpha, beta;
  std::vector<int64_t> dims;   // Of its tensor. Empty if it has none.
  std::vector<double> values;  // Dense.
};

// What a plan can keep of a run.
struct RunState {
  int64_t batch;  // Of y.
  std::vector<Axis> axes;
  // Stored values, dense and in the header's dimension order. What the pass writes starts as zeros,
  // and so does a bias that the problem lacks.
  std::vector<double> x, w, y, bias, side;
  // One for each output feature, whether or not the problem has them.
  std::vector<double> channel_scale, integer_bias, w_zero_points;
  std::vector<ListedOp> post_ops;
};

using Terms = std::span<const Term>;

struct Job : RunState {
  // Describes the problem, and reads no data.
  Job(const convcheck_problem& problem, uint32_t readable_margin);

  const convcheck_problem& problem;
  uint32_t readable_margin;  // As the zoo declared it.
  uint32_t pass;
  ElementType x_type, w_type, y_type;
  int64_t groups;   // Of either kind.
  int64_t inputs;   // Features, per group.
  int64_t outputs;  // Features, per group.
  double scale, side_scale, leaky_alpha;
  uint32_t activation;
  double x_zero_point, y_zero_point;
  double padding_value;  // The stored x in padding and holes, if they are multiplied.

  const convcheck_buffers* buffers = nullptr;
  const RunState* first_run = nullptr;  // As it ended, if this is a later run of its plan.

  Arithmetic arithmetic;
  // All optional. Each gets the correct value to change.
  std::function<void(size_t axis, int64_t position, int64_t window_position, Tap&)> edit_tap;
  std::function<void(int64_t batch, int64_t output_feature, int64_t input_feature, Channel&)>
      edit_channel;
  std::function<void(double&)> edit_product;
  // Of an activation, in the fixed place or in the list.
  std::function<void(uint32_t kind, double argument, double& value)> edit_activation;
  // Replaces the sum of products of stored integers, less their zero points.
  std::function<int64_t(Terms, int64_t x_zero_point, int64_t w_zero_point)> integer_sum;
  // Of a fused job: replaces what lies between the sum at an offset of y and the listed post-ops.
  // The sum has its integer bias and channel scale.
  std::function<double(int64_t offset, double sum)> epilogue;
  // Replaces the product of an integer sum, which has its integer bias, with both scales.
  std::function<double(int64_t sum, double scale)> rescale;
  // Replaces rounding to an integer or FP8 result, adding the zero point, and saturating.
  std::function<double(double)> quantize;
  // Whether to leave an element of the result unwritten.
  std::function<bool(int64_t offset)> skip_store;
  std::function<void()> before_store, after_store;

  // What the run returns. Anything but CONVCHECK_OK ends it before it computes.
  convcheck_status status = CONVCHECK_OK;
  const char* message = "";

  // Of x, w and y, the one that the pass writes.
  std::vector<double>& result();
  const convcheck_tensor& result_tensor() const;
  void* result_buffer() const;
  bool writes_bias() const { return pass == CONVCHECK_BACKWARD_FILTER && problem.bias != nullptr; }
  // The index of the result's element at `offset`, along one dimension of the header's order.
  int64_t Coordinate(int64_t offset, int dimension) const;
  double Activate(double value) const { return Activate(activation, leaky_alpha, value); }
  double Activate(uint32_t kind, double slope, double value) const;
  // The element of the post-op's tensor that belongs to an offset of y.
  double OperandAt(const ListedOp& op, int64_t offset) const;
  Tap CorrectTap(const Axis& axis, int64_t position, int64_t window_position) const;

  void Load(const convcheck_buffers& given);
  void Compute();
  void Store();
};

ElementType TypeOf(const convcheck_tensor& tensor);
int64_t SizeOf(const convcheck_tensor& tensor);
// The bytes up to the end of the last element.
int64_t SpanOf(const convcheck_tensor& tensor);
// `index` counts elements, of which a byte holds two if they are s4.
double LoadAt(ElementType type, const void* buffer, int64_t index);
// Reads a buffer through `strides`.
std::vector<double> Read(const convcheck_tensor& tensor, const int64_t* strides,
                         const void* buffer);

// The sums of a forward job by Winograd's F(2, 3), along each axis whose kernel has size 3.
bool WinogradApplies(const Job& job);
std::vector<double> WinogradSums(const Job& job);

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_JOB_H_

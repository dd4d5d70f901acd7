#include "tests/faults/job.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace convcheck::zoo {
namespace {

// Calls visit(dense offset, offset by `strides`) for each element.
template <typename Visit>
void ForEachElement(const convcheck_tensor& tensor, const int64_t* strides, const Visit& visit) {
  std::vector<int64_t> index(tensor.rank);
  for (int64_t i = 0, at = 0, size = SizeOf(tensor); i < size; ++i) {
    visit(i, at);
    for (int d = tensor.rank - 1; d >= 0; --d) {
      at += strides[d];
      if (++index[d] < tensor.dims[d]) break;
      at -= strides[d] * std::exchange(index[d], 0);
    }
  }
}

// As the plugin header defines them. NaN passes through each.
template <typename T>
T Activation(uint32_t kind, T slope, T v) {
  using std::numbers::inv_sqrtpi_v, std::numbers::sqrt2_v;
  switch (kind) {
    case CONVCHECK_RELU:
      return v < 0 ? 0 : v;
    case CONVCHECK_RELU6:
      return std::clamp<T>(v, 0, 6);
    case CONVCHECK_ELU:
      return v > 0 ? v : std::exp(v) - 1;
    case CONVCHECK_LEAKY_RELU:
    case CONVCHECK_PRELU:
      return v > 0 ? v : v * slope;
    case CONVCHECK_TANH:
      return std::tanh(v);
    case CONVCHECK_SIGMOID:
      return 1 / (1 + std::exp(-v));
    case CONVCHECK_SILU:
      return v * Activation(CONVCHECK_SIGMOID, slope, v);
    case CONVCHECK_GELU:
      return v / 2 * (1 + std::erf(v / sqrt2_v<T>));
    case CONVCHECK_GELU_TANH:
      return v / 2 *
             (1 + std::tanh(sqrt2_v<T> * inv_sqrtpi_v<T> * (v + T(0.044715) * (v * v * v))));
    case CONVCHECK_HARD_SWISH:
      return v * Activation(CONVCHECK_HARD_SIGMOID, slope, v);
    case CONVCHECK_HARD_SIGMOID:
      return std::clamp<T>(v / 6 + T(0.5), 0, 1);
    default:
      return v;
  }
}

// The value that an element of the result holds, but for rounding to a float type to nearest.
double Stored(const Job& job, ElementType type, double value) {
  if (job.quantize) return job.quantize(value);
  if (!IsFloat(type)) {
    return (job.arithmetic.truncates_result ? std::trunc(value) : std::nearbyint(value)) +
           job.y_zero_point;
  }
  if (job.arithmetic.truncates_result) value = FormatOf(type).Truncate(value);
  if (IsFloat8(type)) {
    return job.pass == CONVCHECK_FUSED ? std::clamp(value, Lowest(type), Highest(type)) : value;
  }
  return job.arithmetic.flushes && std::abs(value) < FormatOf(type).SmallestNormal() ? 0 : value;
}

}  // namespace

ElementType TypeOf(const convcheck_tensor& tensor) {
  return static_cast<ElementType>(std::ranges::find(kElementTypes, tensor.type, &TypeInfo::abi) -
                                  kElementTypes.begin());
}

int64_t SizeOf(const convcheck_tensor& tensor) {
  int64_t size = 1;
  for (int d = 0; d < tensor.rank; ++d) size *= tensor.dims[d];
  return size;
}

int64_t SpanOf(const convcheck_tensor& tensor) {
  int64_t span = 1;
  for (int d = 0; d < tensor.rank; ++d) span += (tensor.dims[d] - 1) * tensor.strides[d];
  return tensor.type == CONVCHECK_S4 ? (span + 1) / 2 : span * ByteWidth(TypeOf(tensor));
}

double LoadAt(ElementType type, const void* buffer, int64_t index) {
  const auto* bytes = static_cast<const uint8_t*>(buffer);
  if (type != ElementType::kS4) return LoadElement(type, bytes + index * ByteWidth(type));
  return ((bytes[index / 2] >> (index % 2 * 4) & 0xf) ^ 8) - 8;
}

std::vector<double> Read(const convcheck_tensor& tensor, const int64_t* strides,
                         const void* buffer) {
  std::vector<double> values(SizeOf(tensor));
  const ElementType type = TypeOf(tensor);
  ForEachElement(tensor, strides,
                 [&](int64_t i, int64_t at) { values[i] = LoadAt(type, buffer, at); });
  return values;
}

Job::Job(const convcheck_problem& p, uint32_t margin)
    : RunState{.batch = p.y->dims[0]},
      problem(p),
      readable_margin(margin),
      pass(p.pass),
      x_type(TypeOf(*p.x)),
      w_type(TypeOf(*p.w)),
      y_type(TypeOf(*p.y)),
      groups(p.feature_groups * p.batch_groups),
      inputs(p.w->dims[1]),
      outputs(p.w->dims[0] / groups),
      scale(p.scale),
      side_scale(p.side_scale),
      leaky_alpha(p.leaky_relu_alpha),
      activation(p.activation),
      x_zero_point(p.x_zero_point),
      y_zero_point(p.y_zero_point),
      padding_value(p.x_zero_point) {
  for (int d = 0; d < p.spatial_rank; ++d) {
    axes.push_back({p.x->dims[d + 2], p.w->dims[d + 2], p.y->dims[d + 2], p.stride[d],
                    p.padding_low[d], p.padding_high[d], p.input_dilation[d], p.kernel_dilation[d],
                    p.reversed[d] != 0});
  }
  for (const convcheck_post_op* op : std::span(p.post_ops, p.post_op_count)) {
    post_ops.push_back({op->kind, op->alpha, op->beta});
    if (const convcheck_tensor* t = op->tensor)
      post_ops.back().dims.assign(t->dims, t->dims + t->rank);
  }
}

std::vector<double>& Job::result() {
  return pass == CONVCHECK_BACKWARD_INPUT ? x : pass == CONVCHECK_BACKWARD_FILTER ? w : y;
}

const convcheck_tensor& Job::result_tensor() const {
  return *(pass == CONVCHECK_BACKWARD_INPUT    ? problem.x
           : pass == CONVCHECK_BACKWARD_FILTER ? problem.w
                                               : problem.y);
}

void* Job::result_buffer() const {
  return pass == CONVCHECK_BACKWARD_INPUT    ? buffers->x
         : pass == CONVCHECK_BACKWARD_FILTER ? buffers->w
                                             : buffers->y;
}

int64_t Job::Coordinate(int64_t offset, int dimension) const {
  const convcheck_tensor& tensor = result_tensor();
  for (int d = tensor.rank - 1; d > dimension; --d) offset /= tensor.dims[d];
  return offset % tensor.dims[dimension];
}

Tap Job::CorrectTap(const Axis& axis, int64_t position, int64_t window_position) const {
  const int64_t dilated =
      position * axis.stride + window_position * axis.kernel_dilation - axis.low;
  return {dilated >= 0 && dilated % axis.input_dilation == 0 ? dilated / axis.input_dilation : -1,
          axis.reversed ? axis.kernel - 1 - window_position : window_position};
}

double Job::Activate(uint32_t kind, double slope, double value) const {
  double result = y_type == ElementType::kF64 || kind <= CONVCHECK_RELU6
                      ? Activation(kind, slope, value)
                      : Activation(kind, static_cast<float>(slope), static_cast<float>(value));
  if (edit_activation) edit_activation(kind, value, result);
  return result;
}

double Job::OperandAt(const ListedOp& op, int64_t offset) const {
  int64_t at = 0;
  for (int d = 0; d < std::ssize(op.dims); ++d) {
    if (op.dims[d] > 1) at = at * op.dims[d] + Coordinate(offset, d);
  }
  return op.values[at];
}

void Job::Load(const convcheck_buffers& given) {
  buffers = &given;
  const auto load = [&](const convcheck_tensor* tensor, const void* buffer, int64_t size = 0,
                        double otherwise = 0) {
    if (tensor == nullptr) return std::vector<double>(size, otherwise);
    return tensor == &result_tensor() || (tensor == problem.bias && writes_bias())
               ? std::vector<double>(SizeOf(*tensor))
               : Read(*tensor, tensor->strides, buffer);
  };
  const int64_t features = groups * outputs;
  x = load(problem.x, given.x);
  w = load(problem.w, given.w);
  y = load(problem.y, given.y);
  bias = load(problem.bias, given.bias, pass == CONVCHECK_FUSED ? features : 0);
  side = load(problem.side, given.side);
  channel_scale = load(problem.channel_scale, given.channel_scale, features, 1);
  integer_bias = load(problem.integer_bias, given.integer_bias, features);
  w_zero_points = load(problem.w_zero_points, given.w_zero_points, features, problem.w_zero_point);
  for (size_t i = 0; i < post_ops.size(); ++i) {
    post_ops[i].values = load(problem.post_ops[i]->tensor, given.post_ops[i]);
  }
}

void Job::Store() {
  if (before_store) before_store();
  const auto store = [&](const convcheck_tensor& tensor, const std::vector<double>& values,
                         void* buffer) {
    const ElementType type = TypeOf(tensor);
    ForEachElement(tensor, tensor.strides, [&](int64_t i, int64_t at) {
      if (skip_store && &values == &result() && skip_store(i)) return;
      StoreElement(type, Stored(*this, type, values[i]),
                   static_cast<char*>(buffer) + at * ByteWidth(type));
    });
  };
  store(result_tensor(), result(), result_buffer());
  if (writes_bias()) store(*problem.bias, bias, buffers->bias);
  if (after_store) after_store();
}

}  // namespace convcheck::zoo

#include "tests/faults/job.h"

#include <algorithm>
#include <cmath>

namespace convcheck::zoo {
namespace {

// Calls visit(dense offset, byte offset) for each element.
template <typename Visit>
void ForEachElement(const convcheck_tensor& tensor, const int64_t* strides, const Visit& visit) {
  const int width = ByteWidth(TypeOf(tensor));
  std::vector<int64_t> index(tensor.rank);
  for (int64_t i = 0, at = 0, size = SizeOf(tensor); i < size; ++i) {
    visit(i, at * width);
    for (int d = tensor.rank - 1; d >= 0; --d) {
      at += strides[d];
      if (++index[d] < tensor.dims[d]) break;
      at -= strides[d] * std::exchange(index[d], 0);
    }
  }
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

std::vector<double> Read(const convcheck_tensor& tensor, const int64_t* strides,
                         const void* buffer) {
  std::vector<double> values(SizeOf(tensor));
  ForEachElement(tensor, strides, [&](int64_t i, int64_t at) {
    values[i] = LoadElement(TypeOf(tensor), static_cast<const char*>(buffer) + at);
  });
  return values;
}

Job::Job(const convcheck_problem& p)
    : problem(p),
      pass(p.pass),
      x_type(TypeOf(*p.x)),
      w_type(TypeOf(*p.w)),
      y_type(TypeOf(*p.y)),
      batch(p.y->dims[0]),
      groups(p.feature_groups * p.batch_groups),
      inputs(p.w->dims[1]),
      outputs(p.w->dims[0] / groups),
      scale(p.scale),
      side_scale(p.side_scale),
      leaky_alpha(p.leaky_relu_alpha),
      activation(p.activation) {
  for (int d = 0; d < p.spatial_rank; ++d) {
    axes.push_back({p.x->dims[d + 2], p.w->dims[d + 2], p.y->dims[d + 2], p.stride[d],
                    p.padding_low[d], p.padding_high[d], p.input_dilation[d], p.kernel_dilation[d],
                    p.reversed[d] != 0});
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

double Job::Activate(double value) const {
  const bool single = y_type != ElementType::kF64;
  const auto f = static_cast<float>(value);
  switch (activation) {
    case CONVCHECK_RELU:
      return value < 0 ? 0 : value;
    case CONVCHECK_RELU6:
      return value < 0 ? 0 : value > 6 ? 6 : value;
    case CONVCHECK_ELU:
      return value > 0 ? value : single ? std::exp(f) - 1 : std::exp(value) - 1;
    case CONVCHECK_LEAKY_RELU:
      return value > 0 ? value : single ? f * static_cast<float>(leaky_alpha) : value * leaky_alpha;
    case CONVCHECK_TANH:
      return single ? std::tanh(f) : std::tanh(value);
    case CONVCHECK_SIGMOID:
      return single ? 1 / (1 + std::exp(-f)) : 1 / (1 + std::exp(-value));
    default:
      return value;
  }
}

void Job::Load(const convcheck_buffers& given) {
  buffers = &given;
  const auto load = [&](const convcheck_tensor* tensor, const void* buffer) {
    if (tensor == nullptr) return std::vector<double>();
    return tensor == &result_tensor() ? std::vector<double>(SizeOf(*tensor))
                                      : Read(*tensor, tensor->strides, buffer);
  };
  x = load(problem.x, given.x);
  w = load(problem.w, given.w);
  y = load(problem.y, given.y);
  bias = load(problem.bias, given.bias);
  side = load(problem.side, given.side);
}

void Job::Store() {
  if (before_store) before_store();
  const convcheck_tensor& tensor = result_tensor();
  const ElementType type = TypeOf(tensor);
  const std::vector<double>& values = result();
  ForEachElement(tensor, tensor.strides, [&](int64_t i, int64_t at) {
    if (skip_store && skip_store(i)) return;
    double value = values[i];
    if (arithmetic.truncates_result) {
      value = IsFloat(type) ? FormatOf(type).Truncate(value) : std::trunc(value);
    } else if (!IsFloat(type)) {
      value = std::nearbyint(value);
    }
    if (arithmetic.flushes && IsFloat(type) && std::abs(value) < FormatOf(type).SmallestNormal()) {
      value = 0;
    }
    StoreElement(type, value, static_cast<char*>(result_buffer()) + at);
  });
  if (after_store) after_store();
}

}  // namespace convcheck::zoo

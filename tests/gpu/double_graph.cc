// The double's cudnnBackendExecute. It interprets the plan's graph as cuDNN documents each node.
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <set>
#include <stdexcept>

#include "tests/gpu/double_device.h"
#include "tests/gpu/double_math.h"
#include "tests/gpu/double_record.h"
#include "tests/gpu/double_reorder.h"

namespace convcheck::gpu {
namespace {

using Attribute = Record::Attribute;

Layout LayoutOf(const Record& tensor) {
  Layout layout = {static_cast<cudnnDataType_t>(tensor.Ints(CUDNN_ATTR_TENSOR_DATA_TYPE).at(0)),
                   tensor.Ints(CUDNN_ATTR_TENSOR_DIMENSIONS),
                   tensor.Ints(CUDNN_ATTR_TENSOR_STRIDES),
                   static_cast<int64_t>(tensor.NumberOr(CUDNN_ATTR_TENSOR_VECTOR_COUNT, 1))};
  if (layout.block > 1) {
    layout.dims.at(tensor.Ints(CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION).at(0)) *= layout.block;
  }
  return layout;
}

long double Sigmoid(long double value) { return 1 / (1 + std::exp(-value)); }

long double Apply(const Record& function, long double x, long double b, long double t) {
  switch (function.Ints(CUDNN_ATTR_POINTWISE_MODE).at(0)) {
    case CUDNN_POINTWISE_ADD:
      return x + b;
    case CUDNN_POINTWISE_MUL:
      return x * b;
    case CUDNN_POINTWISE_MAX:
      return std::fmax(x, b);
    case CUDNN_POINTWISE_MIN:
      return std::fmin(x, b);
    case CUDNN_POINTWISE_CMP_GT:
      return x > b ? 1 : 0;
    case CUDNN_POINTWISE_BINARY_SELECT:
      return t != 0 ? x : b;
    case CUDNN_POINTWISE_TANH_FWD:
      return std::tanh(x);
    case CUDNN_POINTWISE_SIGMOID_FWD:
      return Sigmoid(x);
    case CUDNN_POINTWISE_SWISH_FWD:
      return x * Sigmoid(function.Number(CUDNN_ATTR_POINTWISE_SWISH_BETA) * x);
    case CUDNN_POINTWISE_GELU_FWD:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<long double>));
    case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715L * x * x * x)));
    case CUDNN_POINTWISE_ELU_FWD:
      return x > 0 ? x : function.Number(CUDNN_ATTR_POINTWISE_ELU_ALPHA) * std::expm1(x);
    case CUDNN_POINTWISE_RELU_FWD: {
      const long double slope = function.NumberOr(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0);
      if (x < 0) return slope == 0 ? 0 : slope * x;
      return std::min(x, function.NumberOr(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP,
                                           std::numeric_limits<double>::max()));
    }
    default:
      throw std::out_of_range("a pointwise mode that the double lacks");
  }
}

class Interpreter {
 public:
  explicit Interpreter(const Record& pack) {
    const Dims uids = pack.Ints(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    for (size_t i = 0; i < uids.size(); ++i) {
      given_[uids[i]] = pack.pointers.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(i);
    }
  }

  // Whether the pack has just the tensors that are not virtual, each as aligned as it says.
  cudnnStatus_t CheckPack(const std::vector<void*>& operations) const {
    std::set<int64_t> used;
    for (void* operation : operations) {
      for (const auto& [name, children] : RecordOf(operation).pointers) {
        const Record& child = RecordOf(children.at(0));
        if (child.NumberOr(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 1) != 0) continue;
        const auto address = reinterpret_cast<uintptr_t>(Pointer(child));
        if (address == 0) return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
        if (address % child.Ints(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT).at(0) != 0) {
          return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
        }
        used.insert(Uid(child));
      }
    }
    return used.size() == given_.size() ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
  }

  void Run(const Record& node) {
    if (node.pointers.contains(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)) {
      Pointwise(node);
    } else if (node.pointers.contains(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX)) {
      const Record& x = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX);
      const Record& w = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W);
      const Record& y = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY);
      const Geometry geometry =
          GeometryOf(node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC), x, w, y);
      Blend(node.Number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA),
            BackwardData(geometry, Read(y), Read(w)),
            node.Number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA), x);
    } else if (node.pointers.contains(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW)) {
      const Record& x = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X);
      const Record& w = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW);
      const Record& y = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY);
      const Geometry geometry =
          GeometryOf(node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC), x, w, y);
      Blend(node.Number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA),
            BackwardFilter(geometry, Read(x), Read(y)),
            node.Number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA), w);
    } else {
      const Record& x = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X);
      const Record& w = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W);
      const Record& y = node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
      const Geometry geometry =
          GeometryOf(node.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC), x, w, y);
      Blend(node.Number(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA),
            Forward(geometry, Read(x), Read(w)),
            node.Number(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA), y);
    }
  }

 private:
  static int64_t Uid(const Record& tensor) {
    return tensor.Ints(CUDNN_ATTR_TENSOR_UNIQUE_ID).at(0);
  }

  static Geometry GeometryOf(const Record& convolution, const Record& x, const Record& w,
                             const Record& y) {
    return {
        .x = LayoutOf(x).dims,
        .w = LayoutOf(w).dims,
        .y = LayoutOf(y).dims,
        .padding_low = convolution.Ints(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
        .stride = convolution.Ints(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
        .dilation = convolution.Ints(CUDNN_ATTR_CONVOLUTION_DILATIONS),
        .flipped = convolution.Ints(CUDNN_ATTR_CONVOLUTION_CONV_MODE).at(0) == CUDNN_CONVOLUTION};
  }

  void Blend(long double alpha, const Values& sums, long double beta, const Record& result) {
    const Dims dims = LayoutOf(result).dims;
    const Values old = beta != 0 ? Read(result) : Values(sums.size());
    Write(result, AddScaled(alpha, sums, dims, beta, old, dims));
  }

  void Pointwise(const Record& node) {
    const Record& function = node.Child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const Record& result = node.Child(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    const Dims dims = LayoutOf(result).dims;
    const auto operand = [&](Attribute name) {
      if (!node.pointers.contains(name)) return Values(Product(dims));
      return Broadcast(Read(node.Child(name)), LayoutOf(node.Child(name)).dims, dims);
    };
    Values values = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    const Values b = operand(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const Values t = operand(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    const long double alpha1 = node.NumberOr(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
    const long double alpha2 = node.NumberOr(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = Apply(function, alpha1 * values[i], alpha2 * b[i], t[i]);
    }
    Write(result, values);
  }

  void* Pointer(const Record& tensor) const {
    return given_.contains(Uid(tensor)) ? given_.at(Uid(tensor)) : nullptr;
  }

  Values Read(const Record& tensor) const {
    void* pointer = Pointer(tensor);
    if (pointer == nullptr) return virtual_.at(Uid(tensor));
    // It takes the mark on trust, so data that was reordered once too seldom or too often is wrong.
    const bool reordered = tensor.NumberOr(CUDNN_ATTR_TENSOR_REORDERING_MODE, 0) ==
                           int{CUDNN_TENSOR_REORDERING_INT8x32};
    return (reordered ? ReadReordered : ReadDevice)(LayoutOf(tensor), pointer);
  }

  void Write(const Record& tensor, const Values& values) {
    const Layout layout = LayoutOf(tensor);
    if (void* pointer = Pointer(tensor)) return WriteDevice(layout, values, pointer);
    // A virtual tensor, too, holds only what its type can.
    std::vector<std::byte> bytes(Extent(layout));
    Store(layout, values, bytes.data());
    virtual_[Uid(tensor)] = Load(layout, bytes.data());
  }

  std::map<int64_t, void*> given_;  // These two by unique id.
  std::map<int64_t, Values> virtual_;
};

cudnnStatus_t Execute(cudnnHandle_t /*handle*/, cudnnBackendDescriptor_t plan,
                      cudnnBackendDescriptor_t pack) try {
  int64_t count = 0;
  int64_t workspace_bytes = 0;
  cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                           &count, &workspace_bytes);
  void* workspace = RecordOf(pack).pointers.at(CUDNN_ATTR_VARIANT_PACK_WORKSPACE).at(0);
  const std::vector<void*>& operations = RecordOf(plan)
                                             .Child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
                                             .Child(CUDNN_ATTR_ENGINECFG_ENGINE)
                                             .Child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH)
                                             .pointers.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  Interpreter interpreter(RecordOf(pack));
  cudnnStatus_t status = interpreter.CheckPack(operations);
  if (status == CUDNN_STATUS_SUCCESS) status = BeginLaunch(workspace, workspace_bytes);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  for (void* operation : operations) interpreter.Run(RecordOf(operation));
  return CUDNN_STATUS_SUCCESS;
} catch (const std::out_of_range&) {
  return CUDNN_STATUS_BAD_PARAM;  // The graph lacks something, or has what the double lacks.
}

}  // namespace

void AddGraphCalls(DeviceCalls& calls) {
  StandInForGenericFusion();
  calls.execute = Execute;
}

}  // namespace convcheck::gpu

#include "gpu/problem.h"

#include <limits>

#include "gpu/capabilities.h"

namespace convcheck::gpu {
namespace {

struct TypeInfo {
  const char* name;
  int64_t bytes;
  cudnnDataType_t cudnn;
};

TypeInfo Info(convcheck_type type) {
  switch (type) {
    case CONVCHECK_S8:
      return {"s8", 1, CUDNN_DATA_INT8};
    case CONVCHECK_S32:
      return {"s32", 4, CUDNN_DATA_INT32};
    case CONVCHECK_F16:
      return {"f16", 2, CUDNN_DATA_HALF};
    case CONVCHECK_BF16:
      return {"bf16", 2, CUDNN_DATA_BFLOAT16};
    case CONVCHECK_F64:
      return {"f64", 8, CUDNN_DATA_DOUBLE};
    case CONVCHECK_F8E4M3FN:
      return {"f8e4m3fn", 1, CUDNN_DATA_FP8_E4M3};
    case CONVCHECK_F8E5M2:
      return {"f8e5m2", 1, CUDNN_DATA_FP8_E5M2};
    default:
      return {"f32", 4, CUDNN_DATA_FLOAT};
  }
}

const char* ActivationSuffix(uint32_t activation) {
  switch (activation) {
    case CONVCHECK_RELU:
      return " with ReLU";
    case CONVCHECK_RELU6:
      return " with ReLU6";
    case CONVCHECK_ELU:
      return " with ELU";
    case CONVCHECK_LEAKY_RELU:
      return " with leaky ReLU";
    case CONVCHECK_TANH:
      return " with tanh";
    case CONVCHECK_SIGMOID:
      return " with sigmoid";
    case CONVCHECK_SILU:
      return " with SiLU";
    case CONVCHECK_GELU:
    case CONVCHECK_GELU_TANH:
      return " with GELU";
    case CONVCHECK_HARD_SWISH:
      return " with hard-swish";
    case CONVCHECK_HARD_SIGMOID:
      return " with hard-sigmoid";
    default:
      return "";
  }
}

}  // namespace

bool HasPostOps(const Problem& problem) {
  // The bias of a filter gradient is a second result.
  return problem.pass != CONVCHECK_BACKWARD_FILTER &&
         (problem.scale != 1 || problem.has_channel_scale || problem.has_side ||
          problem.bias_type != 0 || PostOpKinds(problem) != 0);
}

bool NeedsGenericFusion(const Problem& problem) {
  return IsFloat8(problem.x.type) || problem.has_channel_scale || problem.post_op_count > 0 ||
         (problem.activation & ~kPrecompiledActivations) != 0;
}

uint32_t PostOpKinds(const Problem& problem) {
  uint32_t kinds = problem.activation;
  for (int i = 0; i < problem.post_op_count; ++i) kinds |= problem.post_ops[i].kind;
  return kinds;
}

Tensor BiasTensor(const Problem& problem) {
  Sizes dims = problem.pass == CONVCHECK_BACKWARD_INPUT ? problem.x.dims : problem.y.dims;
  for (size_t d = 0; d < dims.size(); ++d) dims[d] = d == 1 ? dims[d] : 1;
  const convcheck_type usual = ElementBytes(problem.x.type) == 1 ? CONVCHECK_F32 : problem.x.type;
  return {problem.bias_type != 0 ? problem.bias_type : usual, dims,
          DenseStrides(dims, problem.layout)};
}

const char* PassName(uint32_t pass) {
  switch (pass) {
    case CONVCHECK_BACKWARD_INPUT:
      return "backward input";
    case CONVCHECK_BACKWARD_FILTER:
      return "backward filter";
    case CONVCHECK_FUSED:
      return "fused";
    default:
      return "forward";
  }
}

std::string Summarize(const Problem& problem) {
  std::string text = std::to_string(problem.stride.size()) + "-D " + PassName(problem.pass) + " " +
                     Info(problem.x.type).name;
  if (problem.y.type != problem.x.type) text.append("->").append(Info(problem.y.type).name);
  if (problem.post_op_count > 0) return text + " with a list of post-ops";
  return text + ActivationSuffix(problem.activation);
}

std::vector<int64_t> FeatureBlocks(const Problem& problem) {
  const auto divides = [](const Tensor& tensor) { return tensor.dims[1] % kVectorWidth == 0; };
  if (problem.x.type == CONVCHECK_S8 && divides(problem.x) && divides(problem.w) &&
      divides(problem.y)) {
    return {1, kVectorWidth};
  }
  return {1};
}

bool FitsReordering(const Problem& problem) {
  return problem.x.type == CONVCHECK_S8 && problem.y.type == CONVCHECK_S8 &&
         problem.spatial_rank() == 2 && problem.feature_groups == 1 &&
         problem.w.dims[0] % kReorderedWidth == 0 && problem.w.dims[1] % kReorderedWidth == 0 &&
         problem.alignment >= kLegacyAlignment &&
         SpanBytes(problem.w) <= std::numeric_limits<int>::max();
}

Sizes DenseStrides(const Sizes& dims, uint32_t layout) {
  Sizes strides = dims;
  int64_t size = 1;
  const auto place = [&](size_t dim) {
    strides[dim] = size;
    size *= dims[dim];
  };
  if (layout == CONVCHECK_CHANNELS_LAST) place(1);
  for (size_t dim = dims.size() - 1; dim >= 2; --dim) place(dim);
  if (layout != CONVCHECK_CHANNELS_LAST) place(1);
  place(0);
  return strides;
}

int64_t ElementBytes(convcheck_type type) { return Info(type).bytes; }

bool IsFloat8(convcheck_type type) {
  return type == CONVCHECK_F8E4M3FN || type == CONVCHECK_F8E5M2;
}

int64_t SpanBytes(const Tensor& tensor) {
  int64_t last = 0;
  for (size_t d = 0; d < tensor.dims.size(); ++d) last += (tensor.dims[d] - 1) * tensor.strides[d];
  return (last + 1) * ElementBytes(tensor.type);
}

bool HasGaps(const Tensor& tensor) {
  int64_t bytes = ElementBytes(tensor.type);
  for (const int64_t size : tensor.dims) bytes *= size;
  return SpanBytes(tensor) > bytes;
}

cudnnDataType_t DataType(convcheck_type type) { return Info(type).cudnn; }

cudnnDataType_t AccumulatorType(const Problem& problem) {
  return problem.x.type == CONVCHECK_S8 ? CUDNN_DATA_INT32 : PostOpType(problem);
}

cudnnDataType_t PostOpType(const Problem& problem) {
  return problem.x.type == CONVCHECK_F64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

cudnnConvolutionMode_t ConvolutionMode(const Problem& problem) {
  return problem.reversed[0] != 0 ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION;
}

}  // namespace convcheck::gpu

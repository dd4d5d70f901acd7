#include "gpu/reordered_weights.h"

#include <cudnn.h>

#include <vector>

namespace convcheck::gpu {
namespace {

Status Reorder(const Problem& problem, const Device& device, const convcheck_buffers& from, void* w,
               void* bias) {
  const std::vector<int> dims(problem.w.dims.begin(), problem.w.dims.end());
  cudnnFilterDescriptor_t filter = nullptr;
  CONVCHECK_GPU_RETURN_IF_FAILED(
      FromCudnn(cudnnCreateFilterDescriptor(&filter), "creating a filter"));
  cudnnStatus_t status = cudnnSetFilterNdDescriptor(
      filter, CUDNN_DATA_INT8x32, CUDNN_TENSOR_NCHW_VECT_C, dims.size(), dims.data());
  if (status == CUDNN_STATUS_SUCCESS) {
    status = device.calls().reorder(device.handle(), filter, CUDNN_DEFAULT_REORDER, from.w, w,
                                    /*reorderBias=*/bias != nullptr ? 1 : 0, from.bias, bias);
  }
  const Status reordered = FromCudnn(status, "reordering the filter and bias");
  cudnnDestroyFilterDescriptor(filter);
  return reordered;
}

}  // namespace

Status ReorderedWeights::Substitute(const Problem& problem, const Device& device,
                                    convcheck_buffers& buffers) {
  if (kept_for_ == 0 || kept_for_ != buffers.plan) {
    kept_for_ = 0;
    Scratch& memory = memory_.emplace(device);
    w_ = memory.Allocate(SpanBytes(problem.w));
    // The zeros that stand for a missing bias are the same in any order.
    bias_ = buffers.bias != nullptr ? memory.Allocate(SpanBytes(BiasTensor(problem))) : nullptr;
    CONVCHECK_GPU_RETURN_IF_FAILED(memory.status());
    CONVCHECK_GPU_RETURN_IF_FAILED(Reorder(problem, device, buffers, w_, bias_));
    if (problem.constant_kernel) kept_for_ = buffers.plan;
  }
  buffers.w = w_;
  buffers.bias = bias_;
  return {};
}

}  // namespace convcheck::gpu

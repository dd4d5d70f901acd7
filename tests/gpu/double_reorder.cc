#include "tests/gpu/double_reorder.h"

#include <array>
#include <stdexcept>

#include "tests/gpu/double_device.h"

namespace convcheck::gpu {
namespace {

constexpr int64_t kLanes = 32;

int64_t filters_reordered = 0;

// The same elements with each dimension split in parts, and strides that put the parts in cuDNN's
// order. A filter's parts lie as [C/32, H*W, K/8, k%2, c/4%8, k/2%4, c%4], and those of a bias as
// [K/32, k/4%2, k/8%4, k%4].
Layout Reordered(cudnnDataType_t type, const Dims& dims) {
  if (type == CUDNN_DATA_FLOAT) return {type, {dims[1] / kLanes, 4, 2, 4}, {32, 4, 16, 1}};
  const int64_t taps = dims[2] * dims[3];
  const int64_t tap = dims[0] * kLanes;
  return {type,
          {dims[0] / 8, 4, 2, dims[1] / kLanes, 8, 4, taps},
          {256, 4, 128, taps * tap, 16, 1, tap}};
}

cudnnStatus_t Reorder(cudnnHandle_t /*handle*/, cudnnFilterDescriptor_t filter,
                      cudnnReorderType_t order, const void* w, void* reordered_w, int reorders_bias,
                      const void* bias, void* reordered_bias) {
  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  int rank = 0;
  std::array<int, CUDNN_DIM_MAX> sizes{};
  cudnnGetFilterNdDescriptor(filter, sizes.size(), &type, &format, &rank, sizes.data());
  const Dims dims(sizes.begin(), sizes.begin() + rank);
  if (type != CUDNN_DATA_INT8x32 || format != CUDNN_TENSOR_NCHW_VECT_C || rank != 4 ||
      dims[0] % kLanes != 0 || order != CUDNN_DEFAULT_REORDER) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  if (const cudnnStatus_t failed = BeginLaunch(nullptr, 0)) return failed;
  ++filters_reordered;
  const int64_t taps = dims[2] * dims[3];
  const Layout plain = {CUDNN_DATA_INT8, dims, {dims[1] / kLanes * taps, taps, dims[3], 1}, kLanes};
  WriteDevice(Reordered(plain.type, dims), ReadDevice(plain, w), reordered_w);
  if (reorders_bias != 0) {
    const Layout vector = {CUDNN_DATA_FLOAT, {1, dims[0]}, {0, 1}};
    WriteDevice(Reordered(vector.type, vector.dims), ReadDevice(vector, bias), reordered_bias);
  }
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

Values ReadReordered(const Layout& layout, const void* pointer) {
  const bool is_filter = layout.type == CUDNN_DATA_INT8;
  if (layout.block != kLanes || layout.dims.size() != 4 ||
      (!is_filter && Product(layout.dims) != layout.dims[1])) {
    throw std::out_of_range("a tensor that cannot have been reordered");
  }
  return ReadDevice(Reordered(layout.type, layout.dims), pointer);
}

int64_t FiltersReordered() { return filters_reordered; }

void AddReorderCall(DeviceCalls& calls) { calls.reorder = Reorder; }

}  // namespace convcheck::gpu

// A CUDA device with its cuDNN handle: memory, and the fate of work sent to it.
#ifndef CONVCHECK_GPU_DEVICE_H_
#define CONVCHECK_GPU_DEVICE_H_

#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpu/status.h"

namespace convcheck::gpu {

// Every call that needs a GPU, so that tests can stand in for one. Descriptors and plans are not
// among them: those always come from the real library.
struct DeviceCalls {
  decltype(&cudaGetDeviceCount) get_device_count = cudaGetDeviceCount;
  decltype(&cudaDriverGetVersion) get_driver_version = cudaDriverGetVersion;
  decltype(&cudaGetDeviceProperties) get_properties = cudaGetDeviceProperties;
  decltype(&cudaSetDevice) set_device = cudaSetDevice;
  cudaError_t (*allocate)(void**, size_t) = cudaMalloc;
  decltype(&cudaFree) release = cudaFree;
  decltype(&cudaMemcpy) copy = cudaMemcpy;
  decltype(&cudaMemset) fill = cudaMemset;
  decltype(&cudaDeviceSynchronize) synchronize = cudaDeviceSynchronize;
  decltype(&cudaGetLastError) take_last_error = cudaGetLastError;

  // If this yields a null handle, plans are made without a device.
  decltype(&cudnnCreate) create_handle = cudnnCreate;
  decltype(&cudnnDestroy) destroy_handle = cudnnDestroy;
  decltype(&cudnnBackendExecute) execute = cudnnBackendExecute;

  decltype(&cudnnGetConvolutionForwardWorkspaceSize) forward_workspace =
      cudnnGetConvolutionForwardWorkspaceSize;
  decltype(&cudnnGetConvolutionBackwardDataWorkspaceSize) backward_data_workspace =
      cudnnGetConvolutionBackwardDataWorkspaceSize;
  decltype(&cudnnGetConvolutionBackwardFilterWorkspaceSize) backward_filter_workspace =
      cudnnGetConvolutionBackwardFilterWorkspaceSize;
  decltype(&cudnnConvolutionForward) forward = cudnnConvolutionForward;
  decltype(&cudnnConvolutionBackwardData) backward_data = cudnnConvolutionBackwardData;
  decltype(&cudnnConvolutionBackwardFilter) backward_filter = cudnnConvolutionBackwardFilter;
  decltype(&cudnnConvolutionBiasActivationForward) fused = cudnnConvolutionBiasActivationForward;
  decltype(&cudnnConvolutionBackwardBias) backward_bias = cudnnConvolutionBackwardBias;
  decltype(&cudnnAddTensor) add_tensor = cudnnAddTensor;
  decltype(&cudnnReorderFilterAndBias) reorder = cudnnReorderFilterAndBias;
};

// Any failure that leaves the CUDA context unusable (a sticky error) is CONVCHECK_DEVICE_LOST.
class Device {
 public:
  // CONVCHECK_UNAVAILABLE, with the cause in plain words, if there is no such device to use.
  static Status Open(const DeviceCalls& calls, int index, std::unique_ptr<Device>& device);

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const std::string& name() const { return name_; }
  int compute_capability() const { return compute_capability_; }  // 900 for 9.0.
  const DeviceCalls& calls() const { return calls_; }
  cudnnHandle_t handle() const { return handle_; }

  // Makes this the thread's device. Another instance of the plugin may have chosen another.
  Status Select() const;

  // Small blocks are kept for the next request. Freeing one waits for the GPU, and takes longer
  // than a small convolution.
  Status Allocate(uint64_t bytes, void** memory) const;
  void Release(void* memory) const;
  Status Copy(void* to, const void* from, uint64_t bytes, cudaMemcpyKind kind) const;
  Status Zero(void* memory, uint64_t bytes) const;

  // Waits for the work whose launch returned `launched`, and gives the outcome of both.
  Status Finish(Status launched) const;

 private:
  Device(const DeviceCalls& calls, int index) : calls_(calls), index_(index) {}

  Status FromCuda(cudaError_t error, const char* doing) const;

  DeviceCalls calls_;
  int index_;
  std::string name_;
  int compute_capability_ = 0;
  cudnnHandle_t handle_ = nullptr;
  mutable std::map<void*, uint64_t> sizes_;       // Of the blocks to keep, in use or not.
  mutable std::multimap<uint64_t, void*> spare_;  // By size.
};

// Device memory for the operands that one launch needs beyond the problem's own. The first failure
// sticks, and later requests give null.
class Scratch {
 public:
  explicit Scratch(const Device& device) : device_(device) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const Status& status() const { return status_; }

  // `given`, or zeros if that is null. For a side input that is scaled by zero, frameworks pass y.
  // But our y arrives full of NaN, and an engine is free to do the multiplication.
  void* OrZeros(void* given, uint64_t bytes);
  void* Holding(float value);
  void* Allocate(uint64_t bytes);

 private:
  const Device& device_;
  Status status_;
  std::vector<void*> blocks_;
};

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_DEVICE_H_

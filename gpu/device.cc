#include "gpu/device.h"

#include <bit>
#include <utility>

namespace convcheck::gpu {
namespace {

constexpr uint64_t kLargestKeptBlock = 1 << 24;

std::string Explain(cudaError_t error) {
  return std::string(cudaGetErrorName(error)) + " (" + cudaGetErrorString(error) + ")";
}

std::string CudaVersion(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

// CUDA gives one error both for an old driver and for none.
std::string WhyNoDevice(const DeviceCalls& calls, cudaError_t error) {
  if (error == cudaSuccess || error == cudaErrorNoDevice) return "no NVIDIA GPU is visible";
  if (error == cudaErrorStubLibrary) return "libcuda.so.1 is the toolkit's stub, not a driver";
  if (error != cudaErrorInsufficientDriver) return "CUDA does not start: " + Explain(error);
  int driver = 0;
  if (calls.get_driver_version(&driver) != cudaSuccess || driver == 0) {
    return "no NVIDIA driver is installed";
  }
  return "the NVIDIA driver supports CUDA " + CudaVersion(driver) +
         ", but the plugin was built with " + CudaVersion(CUDART_VERSION);
}

}  // namespace

Status Device::Open(const DeviceCalls& calls, int index, std::unique_ptr<Device>& device) {
  int count = 0;
  cudaError_t error = calls.get_device_count(&count);
  if (error != cudaSuccess || count == 0) return {CONVCHECK_UNAVAILABLE, WhyNoDevice(calls, error)};
  const std::string gpu = "GPU " + std::to_string(index);
  if (index >= count) {
    return {CONVCHECK_UNAVAILABLE,
            "there is no " + gpu + ": " + std::to_string(count) + " visible, numbered from 0"};
  }

  cudaDeviceProp properties{};
  error = calls.get_properties(&properties, index);
  if (error == cudaSuccess) error = calls.set_device(index);
  if (error != cudaSuccess) {
    return {CONVCHECK_UNAVAILABLE, gpu + " cannot be used: " + Explain(error)};
  }
  cudnnHandle_t handle = nullptr;
  const Status created = FromCudnn(calls.create_handle(&handle), "creating a handle");
  if (!created.ok()) {
    return {CONVCHECK_UNAVAILABLE, "cuDNN does not start on " + gpu + ": " + created.message};
  }
  device.reset(new Device(calls, index));
  device->name_ = properties.name;
  device->compute_capability_ = properties.major * 100 + properties.minor * 10;
  device->handle_ = handle;
  return {};
}

Device::~Device() {
  calls_.set_device(index_);
  for (const auto& [size, memory] : spare_) calls_.release(memory);
  calls_.destroy_handle(handle_);
}

Status Device::Select() const { return FromCuda(calls_.set_device(index_), "selecting the GPU"); }

Status Device::Allocate(uint64_t bytes, void** memory) const {
  CONVCHECK_GPU_RETURN_IF_FAILED(Select());
  if (bytes > kLargestKeptBlock) {
    return FromCuda(calls_.allocate(memory, bytes), "allocating GPU memory");
  }
  const uint64_t size = std::bit_ceil(bytes);
  if (const auto spare = spare_.find(size); spare != spare_.end()) {
    *memory = spare_.extract(spare).mapped();
    return {};
  }
  CONVCHECK_GPU_RETURN_IF_FAILED(FromCuda(calls_.allocate(memory, size), "allocating GPU memory"));
  sizes_[*memory] = size;
  return {};
}

void Device::Release(void* memory) const {
  if (const auto kept = sizes_.find(memory); kept != sizes_.end()) {
    spare_.emplace(kept->second, memory);
  } else {
    calls_.release(memory);
  }
}

Status Device::Copy(void* to, const void* from, uint64_t bytes, cudaMemcpyKind kind) const {
  CONVCHECK_GPU_RETURN_IF_FAILED(Select());
  return FromCuda(calls_.copy(to, from, bytes, kind), "copying");
}

Status Device::Zero(void* memory, uint64_t bytes) const {
  return FromCuda(calls_.fill(memory, 0, bytes), "clearing GPU memory");
}

Status Device::Finish(Status launched) const {
  Status finished = FromCuda(calls_.synchronize(), "waiting for the GPU");
  if (launched.ok()) return finished;
  if (finished.code == CONVCHECK_DEVICE_LOST) return Annotate(finished, launched.message);
  return launched;
}

Status Device::FromCuda(cudaError_t error, const char* doing) const {
  if (error == cudaSuccess) return {};
  std::string message = Explain(error) + " while " + doing;
  // An error is sticky if it outlives being read. Asking spares a list of codes, which would age.
  calls_.take_last_error();
  if (calls_.synchronize() != cudaSuccess) return {CONVCHECK_DEVICE_LOST, std::move(message)};
  return {error == cudaErrorMemoryAllocation ? CONVCHECK_OUT_OF_MEMORY : CONVCHECK_ERROR,
          std::move(message)};
}

Scratch::~Scratch() {
  for (void* block : blocks_) device_.Release(block);
}

void* Scratch::OrZeros(void* given, uint64_t bytes) {
  if (given != nullptr) return given;
  void* block = Allocate(bytes);
  if (status_.ok()) status_ = device_.Zero(block, bytes);
  return block;
}

void* Scratch::Holding(float value) {
  void* block = Allocate(sizeof value);
  if (status_.ok()) status_ = device_.Copy(block, &value, sizeof value, cudaMemcpyHostToDevice);
  return block;
}

void* Scratch::Allocate(uint64_t bytes) {
  void* block = nullptr;
  if (status_.ok()) status_ = device_.Allocate(bytes, &block);
  return status_.ok() ? blocks_.emplace_back(block) : nullptr;
}

}  // namespace convcheck::gpu

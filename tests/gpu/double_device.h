// A test double of the GPU: the device calls, on the CPU. Like CUDA's, its state is the process's.
//
// Its pointers fault if the host follows them, and an access outside an allocation raises a sticky
// error. Its results say nothing about cuDNN's kernels.
#ifndef CONVCHECK_TESTS_GPU_DOUBLE_DEVICE_H_
#define CONVCHECK_TESTS_GPU_DOUBLE_DEVICE_H_

#include <cstdint>

#include "gpu/device.h"
#include "tests/gpu/elements.h"

namespace convcheck::gpu {

enum class Fault {
  kNone,
  kOverrun,      // Each launch writes one byte past its result.
  kSticky,       // Each launch succeeds, and then the context is dead.
  kError,        // Each launch fails, and the context lives on.
  kOutOfMemory,  // Each allocation fails.
};

// Clears any sticky error, as a new process would.
DeviceCalls StartDouble(Fault fault);

// For tests to look at.
int64_t LiveAllocations();
int64_t PlansStarted();

// What follows is for the double's own kernels.

// Fills `bytes` of workspace with garbage. Returns what the launch must return, if not success.
cudnnStatus_t BeginLaunch(void* workspace, int64_t bytes);
Values ReadDevice(const Layout& layout, const void* pointer);
void WriteDevice(const Layout& layout, const Values& values, void* pointer);

void AddGraphCalls(DeviceCalls& calls);
void AddLegacyCalls(DeviceCalls& calls);
void AddReorderCall(DeviceCalls& calls);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_DOUBLE_DEVICE_H_

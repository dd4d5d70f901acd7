// The filter and bias of an int8x32 variant, in the order that cuDNN packs them in ahead of time.
#ifndef CONVCHECK_GPU_REORDERED_WEIGHTS_H_
#define CONVCHECK_GPU_REORDERED_WEIGHTS_H_

#include <cstdint>
#include <optional>

#include "convcheck/plugin.h"
#include "gpu/device.h"
#include "gpu/problem.h"
#include "gpu/status.h"

namespace convcheck::gpu {

class ReorderedWeights {
 public:
  // Points `w` and `bias` at reordered copies, which last until the next call. If the kernel is
  // constant, the runs of one plan share the copies that the first of them made.
  Status Substitute(const Problem& problem, const Device& device, convcheck_buffers& buffers);

 private:
  uint64_t kept_for_ = 0;  // A convcheck_buffers.plan, or 0 if the copies served one run.
  std::optional<Scratch> memory_;
  void* w_ = nullptr;
  void* bias_ = nullptr;
};

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_REORDERED_WEIGHTS_H_

// One way of computing a problem: ready to launch, or only a name so far.
#ifndef CONVCHECK_GPU_VARIANT_H_
#define CONVCHECK_GPU_VARIANT_H_

#include <cstdint>
#include <functional>
#include <string>

#include "convcheck/plugin.h"
#include "gpu/device.h"
#include "gpu/status.h"

namespace convcheck::gpu {

struct Variant {
  std::string name;
  std::string engine;  // "forward eng12". Empty for the legacy API, which does not say.
  // Unless CONVCHECK_PLANNED, the rest is empty.
  int64_t deferred = CONVCHECK_PLANNED;
  convcheck_contract contract{};
  uint64_t workspace_bytes = 0;
  int64_t feature_block = 1;
  // Whether `launch` adds the bias of a backward-input problem.
  bool adds_transposed_bias = false;
  // Owns its plan and descriptors. It does not wait for the device.
  std::function<Status(const Device&, const convcheck_buffers&, Scratch&)> launch;
};

// What the names of variants with this feature block carry: "x4:", "x32:" or nothing.
inline std::string BlockPrefix(int64_t feature_block) {
  return feature_block > 1 ? "x" + std::to_string(feature_block) + ":" : "";
}

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_VARIANT_H_

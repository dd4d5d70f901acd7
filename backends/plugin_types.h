// Translation between the structs of convcheck/plugin.h and convcheck's own types.
#ifndef CONVCHECK_BACKENDS_PLUGIN_TYPES_H_
#define CONVCHECK_BACKENDS_PLUGIN_TYPES_H_

#include <algorithm>
#include <cstring>

#include "convcheck/plugin.h"
#include "oracle/contract.h"
#include "rewrites/capabilities.h"

namespace convcheck {

// Copies a struct that may be older or newer than this header. Fields it lacks are zero.
template <typename Struct>
Struct ReadVersioned(const Struct* given) {
  Struct copy = {};
  if (given != nullptr) std::memcpy(&copy, given, std::min(given->struct_size, sizeof copy));
  return copy;
}

// For each Pass.
inline constexpr std::array<uint32_t, 4> kPluginPasses = {
    CONVCHECK_FORWARD, CONVCHECK_BACKWARD_INPUT, CONVCHECK_BACKWARD_FILTER, CONVCHECK_FUSED};

// Whether the bits, of convcheck_capabilities.activations, name one of the post-ops.
bool HasAny(const PostOps& ops, uint64_t activations);

// Both name the field that is out of range. The first reads one link of a chain.
absl::StatusOr<Capabilities> FromPlugin(const convcheck_capabilities& declared);
absl::StatusOr<Contract> FromPlugin(const convcheck_contract& declared);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PLUGIN_TYPES_H_

// What the plugin declares.
#ifndef CONVCHECK_GPU_CAPABILITIES_H_
#define CONVCHECK_GPU_CAPABILITIES_H_

#include <list>

#include "convcheck/plugin.h"
#include "gpu/options.h"

namespace convcheck::gpu {

// A chain, linked through `next`, so move it and do not copy it. First comes what the precompiled
// engines and the legacy API take. Then, if the options let them run, what the engines for generic
// fusion add: more post-ops, and FP8. `compute_capability` is the card's, with 900 for 9.0.
std::list<convcheck_capabilities> Capabilities(const Options& options, int compute_capability);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_CAPABILITIES_H_

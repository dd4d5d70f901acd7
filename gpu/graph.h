// Describes a problem and its buffers to cuDNN's graph API.
#ifndef CONVCHECK_GPU_GRAPH_H_
#define CONVCHECK_GPU_GRAPH_H_

#include <cudnn.h>

#include <cstdint>

#include "convcheck/plugin.h"
#include "gpu/descriptor.h"
#include "gpu/problem.h"

namespace convcheck::gpu {

// Returns the finalized operation graph. A fused problem takes the one shape that cuDNN's
// precompiled engines match: convolution, an optional add of the side input that carries both
// scales, an add of the bias, an optional activation. `handle` is null without a device.
Descriptor BuildGraph(const Problem& problem, int64_t feature_block, cudnnHandle_t handle);

// Whether the graph reads a side input. A scale needs one even if the problem has none.
bool GraphHasSide(const Problem& problem);

// Returns the finalized variant pack that binds `buffers` to the tensors of BuildGraph.
Descriptor BuildVariantPack(const Problem& problem, const convcheck_buffers& buffers);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_GRAPH_H_

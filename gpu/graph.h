// Describes a problem and its buffers to cuDNN's graph API.
#ifndef CONVCHECK_GPU_GRAPH_H_
#define CONVCHECK_GPU_GRAPH_H_

#include <cudnn.h>

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "convcheck/plugin.h"
#include "gpu/descriptor.h"
#include "gpu/device.h"
#include "gpu/problem.h"

namespace convcheck::gpu {

// One way of spelling a problem as a graph.
//
// The precompiled engines match one fused graph: convolution, an optional add of the side input
// that carries both scales, an add of the bias, an optional activation. What the problem lacks of
// it is given as zeros. The bias of a backward pass is not in the graph. In blocks of 32, the
// filter and the bias are marked as reordered, and the variant pack must get them so.
//
// A generic graph has a node for each operation of the problem and no other, with each scale as a
// tensor of one element, as XLA builds its FP8 graphs. Its engines compile code.
struct GraphForm {
  int64_t feature_block = 1;
  bool generic = false;
  auto operator<=>(const GraphForm&) const = default;
};

// Those that can spell the problem. It is for the engines to say whether they take them.
std::vector<GraphForm> GraphForms(const Problem& problem);

// Whether the graph is marked as having dynamic shapes, so that its plans can use a kernel cache.
bool SharesKernels(const Problem& problem, GraphForm form);

struct Graph {
  using Locate = std::function<void*(const convcheck_buffers&, Scratch&)>;

  Descriptor descriptor{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};  // Finalized.
  std::map<int64_t, Locate> stored;  // The tensors that are not virtual, by unique id.
};

// `handle` is null without a device.
Graph BuildGraph(const Problem& problem, GraphForm form, cudnnHandle_t handle);

// Returns the finalized variant pack. Check the status of `scratch` first.
Descriptor BuildVariantPack(const Graph& graph, const convcheck_buffers& buffers, Scratch& scratch);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_GRAPH_H_

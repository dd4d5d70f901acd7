// The graph API's part of the cuDNN program. It follows gpu/graph.cc and gpu/planner.cc.
#ifndef CONVCHECK_FORMATS_EXPORT_CUDNN_GRAPH_H_
#define CONVCHECK_FORMATS_EXPORT_CUDNN_GRAPH_H_

#include <vector>

#include "formats/export/cudnn_call.h"

namespace convcheck {

CudnnCode ForceEngine(const Problem& problem, CudnnForm form, const gpu::EngineChoice& choice);

// Its `prepare` plans every engine and suggestion, and adds their number to `plans`.
CudnnCode PlanAllEngines(const Problem& problem, CudnnForm form);

// Whether the plans of the warm-up and the run that follows use the program's `kernel_cache`.
bool SharesKernels(const Problem& problem, CudnnForm form);
// Whether the checked run takes the weights that its warm-up has reordered.
bool ReordersOnce(const Problem& problem, CudnnForm form);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_CUDNN_GRAPH_H_

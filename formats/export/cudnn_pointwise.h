// Post-ops as the pointwise nodes of a cuDNN graph, in C++. gpu/graph.cc builds the same nodes.
#ifndef CONVCHECK_FORMATS_EXPORT_CUDNN_POINTWISE_H_
#define CONVCHECK_FORMATS_EXPORT_CUDNN_POINTWISE_H_

#include <string>
#include <vector>

#include "conv/post_ops.h"

namespace convcheck {

// The descriptor of an activation that has no tensor.
std::string CudnnActivation(const PostOp& op);

struct CudnnNode {
  std::string function;
  // Each is "sums", the name of a role or of a scalar, or the result of an earlier node.
  std::vector<std::string> operands;
  std::string result;
  bool is_boolean = false;
};

// A node for each operation of a call's post-ops. The last gives the call's result.
struct CudnnGenericNodes {
  explicit CudnnGenericNodes(const PostOps& ops);

  std::vector<CudnnNode> nodes;
  std::vector<std::pair<std::string, double>> scalars;
};

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_CUDNN_POINTWISE_H_

// The outcome of a step, in the terms of the plugin interface.
#ifndef CONVCHECK_GPU_STATUS_H_
#define CONVCHECK_GPU_STATUS_H_

#include <cudnn.h>

#include <string>
#include <string_view>

#include "convcheck/plugin.h"

namespace convcheck::gpu {

struct [[nodiscard]] Status {
  convcheck_status code = CONVCHECK_OK;
  std::string message;
  cudnnStatus_t cudnn = CUDNN_STATUS_SUCCESS;  // The cause, if that was a cuDNN call.

  bool ok() const { return code == CONVCHECK_OK; }
  bool unsupported() const { return code == CONVCHECK_UNSUPPORTED; }
  // Whether cuDNN's status is `category` or one of its sub-codes.
  bool Is(cudnnStatus_t category) const { return CUDNN_STATUS_CATEGORY(cudnn) == category; }
};

// Classifies what cuDNN returned while `doing` something ("finalizing the plan"). NOT_SUPPORTED and
// a missing sub-library are unsupported, failed allocations are out of memory, and all else is an
// error, with cuDNN's own explanation if it has one.
Status FromCudnn(cudnnStatus_t status, std::string_view doing);

// Puts "context: " before the message of a failure.
Status Annotate(Status status, std::string_view context);

}  // namespace convcheck::gpu

#define CONVCHECK_GPU_RETURN_IF_FAILED(expression)                \
  do {                                                            \
    ::convcheck::gpu::Status status_of_expression = (expression); \
    if (!status_of_expression.ok()) return status_of_expression;  \
  } while (false)

#endif  // CONVCHECK_GPU_STATUS_H_

// How large a module is, and how large it may be. Nothing here allocates a tensor.
#ifndef CONVCHECK_CASES_SIZE_LIMITS_H_
#define CONVCHECK_CASES_SIZE_LIMITS_H_

#include "absl/status/status.h"
#include "cases/program.h"

namespace convcheck {

// Of all convolutions, counting those that meet padding.
double MultiplyAdds(const Module& module);

// Of all values together, as the evaluator holds them.
double ValueBytes(const Module& module);

// Of the parameters and the result alone.
double TensorBytes(const Module& module);

// Whether the naive evaluator takes the module: it has one array result and no custom-call but
// cuDNN's, and its values and work are small enough to be held whole and done by plain loops.
absl::Status VerifyEvaluable(const Module& module);

// Whether the module can be run and judged. Beyond what is evaluable, that is one convolution with
// its post-ops or one cuDNN call, of almost any size, which the reference streams.
absl::Status VerifyRunnable(const Program& program);

}  // namespace convcheck

#endif  // CONVCHECK_CASES_SIZE_LIMITS_H_

#ifndef CONVCHECK_BACKENDS_NAIVE_BACKEND_H_
#define CONVCHECK_BACKENDS_NAIVE_BACKEND_H_

#include <memory>

#include "backends/backend.h"

namespace convcheck {

// The naive evaluator. Its one variant is "default".
std::unique_ptr<Backend> MakeNaiveBackend();

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_NAIVE_BACKEND_H_

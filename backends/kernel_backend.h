// A library of kernels as a backend: the module is lowered to its capabilities, it runs each call,
// and the evaluator runs the instructions around them.
#ifndef CONVCHECK_BACKENDS_KERNEL_BACKEND_H_
#define CONVCHECK_BACKENDS_KERNEL_BACKEND_H_

#include <memory>

#include "backends/backend.h"
#include "backends/problem.h"
#include "oracle/evaluator.h"
#include "rewrites/capabilities.h"

namespace convcheck {

// Starts the name of a variant whose activation convcheck applies outside the call.
inline constexpr const char* kUnfusedPrefix = "unfused:";

struct KernelVariant {
  std::string name;
  Contract contract;
  uint64_t workspace_bytes = 0;
  int64_t feature_block = 0;
  std::string engine;
  bool deferred = false;  // It is planned by listing it alone.
  bool compiles = false;
  uint64_t may_lose_nan_in = 0;  // As in convcheck_contract.
};

struct CallResult {
  Tensor value;
  // Of a call for the bias gradient, if it wrote this as well.
  std::optional<Tensor> filter_gradient;
};

// A plugin, or a worker that declares its capabilities. Failures have backend.h's codes.
class KernelLibrary {
 public:
  virtual ~KernelLibrary() = default;

  // With its capabilities.
  virtual const BackendInfo& info() const = 0;
  virtual bool has_guard_pages() const { return false; }
  virtual bool plans_only() const { return false; }
  virtual bool poisons_results() const { return false; }
  // What a case may take, with all that is done on the library's behalf.
  virtual int64_t memory_bytes() const = 0;

  // As Backend::ListVariants.
  virtual absl::StatusOr<std::vector<KernelVariant>> ListVariants(const Problem& problem,
                                                                  const std::string& only) = 0;
  // `plan` is that of convcheck_buffers.
  virtual absl::StatusOr<CallResult> Run(const Problem& problem, const KernelVariant& variant,
                                         Operands operands, uint64_t plan) = 0;
};

std::unique_ptr<Backend> MakeKernelBackend(std::unique_ptr<KernelLibrary> library);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_KERNEL_BACKEND_H_

// Sources of what XLA's passes make of a module: XLA itself, or a dump that it has left.
#ifndef CONVCHECK_BACKENDS_XLA_COMPILER_H_
#define CONVCHECK_BACKENDS_XLA_COMPILER_H_

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/xla_dump.h"

namespace convcheck {

class XlaCompiler {
 public:
  virtual ~XlaCompiler() = default;

  virtual BackendInfo info() const = 0;
  virtual std::string target() const = 0;

  // The text of the optimized module. Failures have backend.h's codes. With `sample`, machine code
  // need not be generated for a module that holds nothing new.
  virtual absl::StatusOr<std::string> Optimize(const Module& module, bool sample) = 0;
  // The module after each pass, as far as the compiler gets. The files last until the next call.
  virtual std::vector<Stage> Stages(const Module& module) = 0;
};

// For "cpu", "a100", "h100" or "b200". If `stop_after` is not empty, the pipeline ends with the
// last pass of that name that changes the module, and a module that none changes is unsupported.
absl::StatusOr<std::unique_ptr<XlaCompiler>> StartXlaCompiler(const std::string& target,
                                                              const std::string& stop_after);

// It takes only the module that was dumped. `path` is that of the module after optimizations.
absl::StatusOr<std::unique_ptr<XlaCompiler>> OpenXlaDump(const std::string& path);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_XLA_COMPILER_H_

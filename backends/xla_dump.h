// The files that --xla_dump_to leaves for one module, and the search in them for the pass at fault.
#ifndef CONVCHECK_BACKENDS_XLA_DUMP_H_
#define CONVCHECK_BACKENDS_XLA_DUMP_H_

#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace convcheck {

// The module at one point of the pipeline.
struct Stage {
  std::string pass;  // The one that has just run.
  std::string next;  // The one that was about to, if the dump says.
  std::string path;
  bool is_pass = false;  // Else `pass` names a point such as the start of a pipeline.
};

// In order, those of the files in `folder` whose names start with `prefix`.
std::vector<Stage> ListStages(const std::string& folder, const std::string& prefix = "");

// A file such as "module_0003.jit_f.sm_9.0a_gpu_after_optimizations.txt".
struct OptimizedDump {
  std::string folder;
  std::string prefix;    // "module_0003.jit_f."
  std::string original;  // The path of the module before optimizations.
  std::string target;    // The nearest one of xla-passes.
};
// Nothing unless the file has such a name, and its original lies beside it.
std::optional<OptimizedDump> FindOptimizedDump(const std::string& path);

enum class Soundness : uint8_t { kRight, kWrong, kUnknown };

// The pass since which every stage is wrong. If the last is not and the compiler `failed`, the pass
// that was running then.
std::optional<WrongPass> FindWrongPass(const std::vector<Stage>& stages, bool failed,
                                       absl::FunctionRef<Soundness(const std::string& text)> judge);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_XLA_DUMP_H_

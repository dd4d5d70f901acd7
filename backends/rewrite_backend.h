// A rewrite in front of another backend. Each of its results is a variant, run on each of the other
// backend's variants and judged against the original module.
#ifndef CONVCHECK_BACKENDS_REWRITE_BACKEND_H_
#define CONVCHECK_BACKENDS_REWRITE_BACKEND_H_

#include <memory>

#include "backends/backend.h"

namespace convcheck {

struct Rewritten {
  std::string name;
  Module module;
  bool inserted_zeros = false;  // So an infinity or NaN may spread.
};

struct Rewrite {
  std::string name;
  // If `only` is not empty, results of other names may be left out. "default" asks for the one that
  // the pass gives when it is left to choose, which comes first, whatever its name.
  std::function<absl::StatusOr<std::vector<Rewritten>>(const Module& module,
                                                       const std::string& only)>
      apply;
};

// `rewrite.apply`, unless `only` is kUnchanged.
absl::StatusOr<std::vector<Rewritten>> ApplyRewrite(const Rewrite& rewrite, const Module& module,
                                                    const std::string& only);

// Internal if the rewritten module is invalid or has another signature, and Unimplemented if it is
// too large to run.
absl::Status VerifyRewritten(const Module& original, const Module& rewritten);

// Variants are named "F3/eng0", or just "F3" where the other backend's is "default".
std::unique_ptr<Backend> MakeRewriteBackend(Rewrite rewrite, std::unique_ptr<Backend> next);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_REWRITE_BACKEND_H_

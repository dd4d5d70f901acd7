// Checks cases on a fixed list of backends, wherever those run.
#ifndef CONVCHECK_ISOLATION_CASE_RUNNER_H_
#define CONVCHECK_ISOLATION_CASE_RUNNER_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "properties/outcome.h"

namespace convcheck {

struct CheckRequest {
  int backend = -1;     // A position in the list, or -1 for all.
  std::string variant;  // If not empty, the only one.
  bool diagnose = false;
  double timeout = 0;  // Seconds before a run counts as a hang, if shorter than the runner's own.
  bool list_only = false;  // As in CheckOptions.
  bool sample = false;  // See CheckOptions::turn. A runner with no limit on compiling ignores it.
};

// For each backend, a result for each variant.
using CaseResults = std::vector<std::vector<CheckResult>>;

class CaseRunner {
 public:
  virtual ~CaseRunner() = default;

  // Whatever a backend does is a result. An error means that checking cannot go on: Cancelled
  // after a stop signal, Unavailable if a backend no longer starts.
  virtual absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) = 0;

  // As Check on the first case and as many more as it likes, to save on round trips. It waits for
  // no further case once Now() is past `deadline`.
  virtual absl::StatusOr<std::vector<CaseResults>> CheckSeveral(absl::Span<const Case> cases,
                                                                const CheckRequest& request,
                                                                double /*deadline*/) {
    ASSIGN_OR_RETURN(CaseResults results, Check(cases[0], request));
    return std::vector<CaseResults>{std::move(results)};
  }

  // The most cases that are worth handing to CheckSeveral.
  virtual size_t max_batch() const { return 1; }

  // Discards the backends' state, so that what follows does not depend on earlier cases.
  virtual void Reset() {}
};

}  // namespace convcheck

#endif  // CONVCHECK_ISOLATION_CASE_RUNNER_H_

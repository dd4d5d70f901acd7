// Holds a backend to what it declares: a case within its capabilities that no variant takes is an
// error. A module that forbids narrowing may be declined, since no capability promises otherwise.
#ifndef CONVCHECK_ISOLATION_STRICT_RUNNER_H_
#define CONVCHECK_ISOLATION_STRICT_RUNNER_H_

#include "isolation/case_runner.h"

namespace convcheck {

class StrictRunner : public CaseRunner {
 public:
  explicit StrictRunner(CaseRunner& runner) : runner_(runner) {}

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override;
  void Reset() override { runner_.Reset(); }

 private:
  CaseRunner& runner_;
};

// How the message of such an error starts. A reproducer of format 1 has no other mark of it.
inline constexpr const char* kDeclinedMessage = "declined what it declares";

// Whether only a StrictRunner gives this result.
bool IsStrictFailure(const CheckResult& result);

}  // namespace convcheck

#endif  // CONVCHECK_ISOLATION_STRICT_RUNNER_H_

// Makes a failing case as small as it can while it fails in the same way, and then describes it.
#ifndef CONVCHECK_TRIAGE_REDUCER_H_
#define CONVCHECK_TRIAGE_REDUCER_H_

#include <functional>
#include <optional>

#include "isolation/case_runner.h"

namespace convcheck {

// How often a failure that comes and goes is looked for.
inline constexpr int kFlakyTries = 40;

struct Failure {
  Case test_case;
  int backend = 0;
  CheckResult result;
};

inline Failure WithOtherSymptom(Failure wrong) {
  wrong.result.symptom = wrong.result.symptom == kWrongValues ? kLostPrecision : kWrongValues;
  return wrong;
}

// Runs `test_case` on the failure's backend and variant. Hangs are given a short time only.
using Results = std::vector<CheckResult>;
absl::StatusOr<Results> RunAgain(CaseRunner& runner, const Failure& failure, const Case& test_case);
// Whether that gives the same failure. If so, `result` gets it.
bool FailsAlike(CaseRunner& runner, const Failure& failure, const Case& test_case,
                CheckResult* result = nullptr);
// If it does, and that is a wrong result, its first wrong element.
std::optional<Mismatch> FirstMismatch(CaseRunner& runner, const Failure& failure,
                                      const Case& test_case);

// On small integers, if what passed for lost precision gives wrong values there.
Failure AsWrongValues(CaseRunner& runner, const Failure& failure);

struct ReduceOptions {
  double seconds = 60;
  // Turns down a smaller case that fails, because a known fault makes it fail.
  std::function<bool(const Failure&)> is_known;
};

struct Reduction {
  Failure failure;
  bool reproducible = true;      // Else it never failed again, and is as it was.
  bool finished = true;          // Else time ran out, or the run was stopped.
  bool particular_data = false;  // It does not show on just any small integers.
};

Reduction Reduce(CaseRunner& runner, const Failure& failure, const ReduceOptions& options);

// Reruns the failure in a fresh process, and adds to its details the diagnosis, the nearest cases
// that pass, and how often it fails if that is not always.
void Characterize(CaseRunner& runner, Reduction& reduction, double seconds);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_REDUCER_H_

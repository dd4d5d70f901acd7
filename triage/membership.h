// Decides, by running its own case again, whether a failure belongs to a class of failures.
#ifndef CONVCHECK_TRIAGE_MEMBERSHIP_H_
#define CONVCHECK_TRIAGE_MEMBERSHIP_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "triage/case_class.h"
#include "triage/reducer.h"

namespace convcheck {

// Returns the failure that shows membership, or nothing. The `call` must be in the class, and have
// a result that `is_alike`. A class with `only` asks for more:
// - That result also comes once every feature that the class does not require is removed. If the
//   class is of any list of some length, the post-ops stay.
// - The case still fails with any one of its groups, strides, paddings and dilations put back, if
//   it is then in the class.
// - Unless the class requires a post-op, it fails with all of those put back, at its own sizes.
// With `not_on_ones`, the case that is left must not FailOnOnes. With `not_on_all`, it must pass
// at another value of each of those sizes.
// The types, batch and channels never change, since other values could set off another fault.
// `quickly` makes fewer tries, for a caller to whom a missed member costs little.
std::optional<Failure> FailureInClass(CaseRunner& runner, const Failure& failure, const Call& call,
                                      const CaseClass& cases,
                                      absl::FunctionRef<bool(const CheckResult&)> is_alike,
                                      bool quickly = false);

// Whether the case fails in any of `tries` runs in which its input and kernel are 0, 1 and -1, with
// few products in each sum.
bool FailsOnOnes(CaseRunner& runner, Failure failure, int tries);

// Where an edit of `source` took away a feature that the class requires, gives it back, but for the
// attribute `spared`.
void RestoreFeatures(const CaseClass& cases, const Call& source, size_t spared, Draw& draw,
                     Call& call);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_MEMBERSHIP_H_

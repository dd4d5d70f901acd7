// Decides, by running its own case again, whether a failure belongs to a class of failures.
#ifndef CONVCHECK_TRIAGE_MEMBERSHIP_H_
#define CONVCHECK_TRIAGE_MEMBERSHIP_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "triage/case_class.h"
#include "triage/reducer.h"

namespace convcheck {

// The evidence that it does: its `call` is in the class, and it has a result that `is_alike`. Under
// `only`, that result must come with every feature taken away that the class does not require. The
// case must still fail with any one of its groups, strides, paddings and dilations put back and,
// unless the class requires a post-op, with all of them at its own sizes.
// A class of any list of some length keeps the post-ops.
// The types, batch and channels stay, since other values of those could set off another fault.
// `quickly` is for where a missed member costs little.
std::optional<Failure> FailureInClass(CaseRunner& runner, const Failure& failure, const Call& call,
                                      const CaseClass& cases,
                                      absl::FunctionRef<bool(const CheckResult&)> is_alike,
                                      bool quickly = false);

// Where an edit of `source` took away a feature that the class requires, gives it back, but for the
// attribute `spared`.
void RestoreFeatures(const CaseClass& cases, const Call& source, size_t spared, Draw& draw,
                     Call& call);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_MEMBERSHIP_H_

// Groups findings that most likely have one cause. This is for display: it runs nothing, and no
// verdict depends on it.
//
// Two findings of a backend that fail in the same way, and in the same pass if that is known, have
// one cause if they are:
// - errors, whose first lines are then equal but for numbers;
// - crashes with the same top of the stack, or with none, from one implementation or on like
// classes;
// - wrong values from one implementation, on classes that mostly need the same attributes;
// - lost precision in one implementation, or wrong values that need more than small integers, on
// classes that have types in common;
// - any other symptom from one implementation.
// Memory damage also explains a crash or wrong values of its implementation on a like class.
#ifndef CONVCHECK_TRIAGE_CAUSES_H_
#define CONVCHECK_TRIAGE_CAUSES_H_

#include <vector>

#include "triage/finding.h"

namespace convcheck {

// The first finding stands for the others. A waived one is always alone.
using Cause = std::vector<const Finding*>;

// New causes before waived ones, and each by severity.
std::vector<Cause> GroupByCause(const std::vector<Finding>& findings);
int64_t CountNewCauses(const std::vector<Finding>& findings);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CAUSES_H_

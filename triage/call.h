// A case as its backend received it, in a form that can be edited and run again.
#ifndef CONVCHECK_TRIAGE_CALL_H_
#define CONVCHECK_TRIAGE_CALL_H_

#include <optional>

#include "generators/attributes.h"

namespace convcheck {

// Nothing if the case has no convolution, or several: a failure does not say which one is wrong.
std::optional<Call> CallOf(const Case& test_case, const Steps& steps);

// Resizes the input so that `conv` has as many outputs as `before`, or with `same_outputs` false,
// only where it would have none.
void FitInput(const Conv& before, bool same_outputs, Conv& conv);

// A case that makes the call, if it is valid. Its data is that of `source` as far as it fits, or
// with a `seed` other than 0, drawn anew.
std::optional<Case> CaseOf(const Call& call, const Case& source, uint64_t seed);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CALL_H_

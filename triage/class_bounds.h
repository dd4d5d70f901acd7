// Narrows a measured class until it holds few calls that pass.
//
// Ranges of single attributes leave much inside a class. A fault from the 65th row of a GEMM on has
// failing calls at every batch and every image size, and one that takes the height's stride for the
// width has them at every stride. A waiver for such a class would cover other faults too.
#ifndef CONVCHECK_TRIAGE_CLASS_BOUNDS_H_
#define CONVCHECK_TRIAGE_CLASS_BOUNDS_H_

#include <vector>

#include "triage/call_trials.h"

namespace convcheck {

// It walks through the class from the `failing` calls, of which the first is the reduced one. Where
// calls pass, it takes the bound on one of QuantitiesFor that leaves out most of them and none that
// failed. The bound stands if no further call outside it fails. That takes more calls if the
// failure is `sporadic`: if it shows on some data only, or in some runs.
CaseClass WithBounds(CallTrials& trials, const std::vector<Call>& failing, bool sporadic,
                     CaseClass cases);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CLASS_BOUNDS_H_

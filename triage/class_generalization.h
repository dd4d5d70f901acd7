// Restates a measured class in more general terms, where the backend is seen to fail in them.
//
// Reduction ends at one of many equivalent cases. A fault in the third post-op of any list keeps
// three particular ones, and a fault in the last of 17 channels ends with 17 in one group.
#ifndef CONVCHECK_TRIAGE_CLASS_GENERALIZATION_H_
#define CONVCHECK_TRIAGE_CLASS_GENERALIZATION_H_

#include "triage/case_class.h"
#include "triage/reducer.h"

namespace convcheck {

// `reduced` is the call of `failure`. A post-op that the class requires gives way to the length of
// the list, if three in four other lists of that length fail too. A size gives way to a total that
// it is a factor of, such as the features of all groups or the products of a sum, if the same total
// fails with another factor too.
CaseClass Generalized(CaseRunner& runner, const Failure& failure, const Call& reduced,
                      CaseClass cases, const ReduceOptions& options);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CLASS_GENERALIZATION_H_

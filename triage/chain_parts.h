// Which part of a chain such as "group-converter+cudnn" a failure is due to.
#ifndef CONVCHECK_TRIAGE_CHAIN_PARTS_H_
#define CONVCHECK_TRIAGE_CHAIN_PARTS_H_

#include <string>
#include <vector>

#include "triage/reducer.h"

namespace convcheck {

// The failures of the parts, each by itself: first the rewrite's, on the evaluator, and then the
// library's, on what the rewrite made of the case. A wrong module may well meet a fault of the
// library too. Empty if the failure is already one part's, or needs both.
std::vector<Failure> PartsAlone(CaseRunner& runner, const std::string& backend,
                                const Failure& failure);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CHAIN_PARTS_H_

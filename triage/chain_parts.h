// Which part of a chain such as "group-converter+cudnn" a failure is due to.
#ifndef CONVCHECK_TRIAGE_CHAIN_PARTS_H_
#define CONVCHECK_TRIAGE_CHAIN_PARTS_H_

#include <optional>
#include <string>
#include <vector>

#include "triage/reducer.h"
#include "triage/waivers.h"

namespace convcheck {

// The failures of the parts, each by itself: first the rewrite's, on the evaluator, and then the
// library's, on each convolution that the rewrite made. A wrong module may well meet a fault of the
// library too. The failure itself is last, unless one of those has its outcome.
std::vector<Failure> PartsAlone(CaseRunner& runner, const std::string& backend,
                                const Failure& failure);

struct FailingPart {
  Failure failure;                // As the backend received it, unless it was waived before that.
  std::optional<Finding> waived;  // What stands for it, if FindWaiver has one.
};

// Those failures, of which each needs a waiver or a finding of its own.
std::vector<FailingPart> FailingParts(CaseRunner& runner, const std::vector<Waiver>& waivers,
                                      const BackendIdentity& backend, const Failure& failure);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CHAIN_PARTS_H_

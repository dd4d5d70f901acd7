// A failure in terms of what the backend received. Where convcheck crops or dilates for a backend,
// a fault of the resulting sizes would otherwise seem to need cropping or dilation.
#ifndef CONVCHECK_TRIAGE_RECEIVED_CASE_H_
#define CONVCHECK_TRIAGE_RECEIVED_CASE_H_

#include <optional>

#include "triage/reducer.h"

namespace convcheck {

// The one forward call that such a backend gets for the case, with its very operands, as a case of
// its own. Nothing if there is no such call, or if it has the case's window and groups.
std::optional<Case> ReceivedCase(const Case& test_case, absl::Span<const Capabilities> choices);

// The failure on that case, if it fails alike.
Failure AsTheBackendSawIt(CaseRunner& runner, const BackendInfo& backend, const Failure& failure);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_RECEIVED_CASE_H_

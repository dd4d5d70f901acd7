// The one lowering: brings a module's convolutions into the form that a backend declares, as XLA's
// four cuDNN custom-calls. Post-ops that the backend takes are fused; all else stays HLO around
// the calls.
#ifndef CONVCHECK_REWRITES_LOWERING_H_
#define CONVCHECK_REWRITES_LOWERING_H_

#include <vector>

#include "cases/program.h"
#include "hlo/tensor.h"
#include "rewrites/capabilities.h"
#include "rewrites/steps.h"

namespace convcheck {

struct Lowered {
  Module module;
  std::vector<Conv> calls;  // One for each custom-call, in the module's order.
  Steps steps;
  bool inserted_zeros = false;  // So an infinity or NaN may spread.
  size_t choice = 0;            // Of LowerToBest.
};

// Unimplemented, with the reason, unless every convolution that is not empty becomes a call, and
// there is at least one.
absl::StatusOr<Lowered> Lower(const Program& program, const Capabilities& capabilities,
                              bool backward_passes = true);

// The same for that one of `choices` which needs the least help. There is at least one.
absl::StatusOr<Lowered> LowerToBest(const Program& program, absl::Span<const Capabilities> choices,
                                    bool backward_passes);

// What the backend is handed first when the module gets these inputs.
std::vector<Tensor> OperandsOfFirstCall(const Lowered& lowered, absl::Span<const Tensor> inputs);

}  // namespace convcheck

#endif  // CONVCHECK_REWRITES_LOWERING_H_

// The one lowering: brings a module's convolutions into the form that a backend declares, as XLA's
// four cuDNN custom-calls. Epilogues that the backend takes are fused; all else stays HLO around
// the calls.
#ifndef CONVCHECK_REWRITES_LOWERING_H_
#define CONVCHECK_REWRITES_LOWERING_H_

#include <set>
#include <string>

#include "rewrites/capabilities.h"

namespace convcheck {

// The step that says that a convolution became a gradient call.
inline constexpr const char* kBackwardStep = "chose a backward pass";

struct Lowered {
  Module module;
  std::set<std::string>
      steps;  // What is done on the backend's behalf, such as "dilated the input".
  bool inserted_zeros = false;  // So an infinity or NaN may spread.
};

// Unimplemented, with the reason, unless every convolution that is not empty becomes a call, and
// there is at least one.
absl::StatusOr<Lowered> Lower(const Module& module, const Capabilities& capabilities,
                              bool backward_passes = true);

}  // namespace convcheck

#endif  // CONVCHECK_REWRITES_LOWERING_H_

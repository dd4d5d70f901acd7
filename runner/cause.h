// What a reduced failure says of its cause, for telling whether another failure shares it.
//
// Reduction removes every feature that a failure does not need, so those that remain (its traits)
// are necessary, and a case that lacks one has another cause. What reduction leaves at its plainest
// (f32, one channel) may matter too. That is tested by running the reduced case again with the
// other case's types and channels: its projection.
#ifndef CONVCHECK_RUNNER_CAUSE_H_
#define CONVCHECK_RUNNER_CAUSE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cases/case.h"

namespace convcheck {

// A set of bits. They are coarse, so that cases with one cause reduce to the same set.
using Traits = uint64_t;
Traits TraitsOf(const Case& test_case);
// Those of a reduced case. One that stays large fails for its size, which any shape can supply, so
// it has no others.
Traits NecessaryTraits(const Case& reduced);
// Whether the case needs more than small integers. Reducing such a case strands features that only
// served to make the right values.
bool DependsOnData(Traits traits);
inline bool Includes(Traits all, Traits some) { return (all & some) == some; }

enum class Projection : uint8_t {
  kExact,    // Takes the other case's batch and channels as they are.
  kAtLeast,  // Takes them only where they are larger.
};

// `reduced` with the types, batch, channels, and where it can the rank and labels, of `other`, on
// several choices of data. Empty if it has no projection: it needs its own data or size, or is no
// ConvSpec.
std::vector<Case> Project(const Case& reduced, const Case& other, Projection projection);

}  // namespace convcheck

#endif  // CONVCHECK_RUNNER_CAUSE_H_

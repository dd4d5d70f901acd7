// The variants of the graph API: "eng12", "eng12:k2=1,k14=3", "x4:eng0".
#ifndef CONVCHECK_GPU_GRAPH_VARIANTS_H_
#define CONVCHECK_GPU_GRAPH_VARIANTS_H_

#include <string_view>
#include <vector>

#include "gpu/planner.h"
#include "gpu/problem.h"
#include "gpu/status.h"
#include "gpu/variant.h"

namespace convcheck::gpu {

// Appends every engine that takes the problem with its default knobs, the heuristics' choices of
// knobs and, if `sweep_knobs`, neighbours of those. Refusals are no failure, even if nothing is
// left.
Status AddGraphVariants(const Problem& problem, const PlanTarget& target, bool sweep_knobs,
                        std::vector<Variant>& variants);

// Appends the variant of that name, and plans nothing else. Unsupported if there is none.
Status AddGraphVariant(const Problem& problem, const PlanTarget& target, std::string_view name,
                       std::vector<Variant>& variants);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_GRAPH_VARIANTS_H_

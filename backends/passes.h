// Rewrites by name: "group-converter[:STRATEGY]", "lowering[:TARGET]" and "rewrite:COMMAND".
#ifndef CONVCHECK_BACKENDS_PASSES_H_
#define CONVCHECK_BACKENDS_PASSES_H_

#include "backends/rewrite_backend.h"

namespace convcheck {

bool IsPassName(absl::string_view spec);

absl::StatusOr<Rewrite> MakePass(absl::string_view spec);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PASSES_H_

// Backends by the names that users give them.
#ifndef CONVCHECK_BACKENDS_REGISTRY_H_
#define CONVCHECK_BACKENDS_REGISTRY_H_

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/plugin.h"

namespace convcheck {

// InvalidArgument for a name or option that is wrong, Unavailable for a backend that cannot start.
absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(absl::string_view spec,
                                                     BackendOptions& options);

// Whether the spec runs no command and loads no library that it names itself. Only such a spec may
// be taken from a file.
bool IsBuiltIn(absl::string_view spec);

// What `backends` lists, and what `fuzz` takes of them when it is told none.
std::vector<std::string> BuiltInBackends();
std::vector<std::string> DefaultFuzzBackends();

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_REGISTRY_H_

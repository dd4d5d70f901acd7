// The files that are built or installed with the program: plugins, Python scripts and the Python
// package.
#ifndef CONVCHECK_BACKENDS_COMPANIONS_H_
#define CONVCHECK_BACKENDS_COMPANIONS_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace convcheck {

// Its path. Unavailable if it is not there.
absl::StatusOr<std::string> FindCompanion(const char* name);

// Lets every Python that this process starts from now on import the package `convcheck`.
absl::Status ExposePythonPackage();

// The command that runs such a script, or a module of the package, such as "convcheck.libraries".
// The interpreter comes from the environment, so that no reproducer can name it.
absl::StatusOr<std::vector<std::string>> PythonCommand(const char* script);
absl::StatusOr<std::vector<std::string>> PythonModuleCommand(const char* module);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_COMPANIONS_H_

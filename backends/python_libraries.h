// The libraries whose workers are in the Python package, in python/convcheck/libraries.
#ifndef CONVCHECK_BACKENDS_PYTHON_LIBRARIES_H_
#define CONVCHECK_BACKENDS_PYTHON_LIBRARIES_H_

#include <array>
#include <string>
#include <vector>

#include "backends/plugin.h"

namespace convcheck {

inline constexpr std::array kPythonLibraries = {"torch", "onnxruntime", "openvino", "iree",
                                                "litert"};
bool IsPythonLibrary(absl::string_view name);

// The command of a library's worker. With the `job` "serve" it computes. With "script" it needs no
// library, and answers each request with the Python source that would have computed it.
absl::StatusOr<std::vector<std::string>> LibraryCommand(const char* job, absl::string_view name,
                                                        BackendOptions& options);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PYTHON_LIBRARIES_H_

#include "backends/python_libraries.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "backends/companions.h"

namespace convcheck {

bool IsPythonLibrary(absl::string_view name) {
  return std::ranges::count(kPythonLibraries, name) > 0;
}

absl::StatusOr<std::vector<std::string>> LibraryCommand(const char* job, absl::string_view name,
                                                        BackendOptions& options) {
  ASSIGN_OR_RETURN(std::vector<std::string> command, PythonModuleCommand("convcheck.libraries"));
  command.insert(command.end(), {job, std::string(name)});
  if (name != "torch" && name != "onnxruntime") return command;
  options.asked.insert("device");
  if (const auto device = options.values.find("device"); device != options.values.end()) {
    uint32_t number = 0;
    if (!absl::SimpleAtoi(device->second, &number)) {
      return Invalid("the option device is the number of a GPU, not '", device->second, "'");
    }
    command.push_back(absl::StrCat(number));
  }
  return command;
}

}  // namespace convcheck

#include "backends/companions.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "base/files.h"

namespace convcheck {

namespace {

// As `python -m`, but that would also run a numpy.py that happens to lie in the current folder.
constexpr const char* kRunModule =
    "import sys; sys.path = [p for p in sys.path if p]; import runpy; "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)";

const char* Interpreter() {
  const char* python = std::getenv("CONVCHECK_PYTHON");
  return python != nullptr ? python : "python3";
}

}  // namespace

absl::StatusOr<std::string> FindCompanion(const char* name) {
  for (const char* folder : {"/", "/../lib/convcheck/"}) {
    std::string path = ExecutableFolder() + folder + name;
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return absl::UnavailableError(absl::StrCat(name, " is not beside the program"));
}

absl::Status ExposePythonPackage() {
  ASSIGN_OR_RETURN(std::string path, FindCompanion("python/convcheck"));
  path.erase(path.rfind('/'));
  if (const char* others = std::getenv("PYTHONPATH"); others != nullptr && *others != '\0') {
    if (absl::StartsWith(absl::StrCat(others, ":"), path + ":")) return absl::OkStatus();
    absl::StrAppend(&path, ":", others);
  }
  setenv("PYTHONPATH", path.c_str(), /*replace=*/1);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> PythonCommand(const char* script) {
  ASSIGN_OR_RETURN(const std::string path, FindCompanion(script));
  RETURN_IF_ERROR(ExposePythonPackage());
  return std::vector<std::string>{Interpreter(), "-B", path};
}

absl::StatusOr<std::vector<std::string>> PythonModuleCommand(const char* module) {
  RETURN_IF_ERROR(ExposePythonPackage());
  return std::vector<std::string>{Interpreter(), "-B", "-c", kRunModule, module};
}

}  // namespace convcheck

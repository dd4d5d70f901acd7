#include "cli/sides.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "cli/onednn_plugin.h"
#include "cli/setup.h"

namespace convcheck {

namespace {

// A backend's name has a colon before any equals sign.
bool IsSetting(const std::string& word) {
  const size_t sign = word.find('=');
  return sign != std::string::npos && word.find(':') > sign;
}

bool EndsInOnednn(const SideSetup& side) {
  return side.worker.backends[0] == "onednn" || side.worker.backends[0].ends_with("+onednn");
}

absl::Status Apply(const std::string& word, SideSetup& side) {
  const std::pair<std::string, std::string> setting = absl::StrSplit(word, absl::MaxSplits('=', 1));
  const auto& [key, value] = setting;
  if (value.empty()) return Invalid("'", word, "' has no value");
  if (key == "label") {
    side.label = value;
  } else if (key == "python") {
    const std::string& spec = side.worker.backends[0];
    if (spec.starts_with("exec:") || spec.starts_with("plugin:") || spec == "onednn" ||
        spec.starts_with("cudnn")) {
      return Invalid("'", word, "': ", spec, " takes no interpreter from convcheck");
    }
    // A virtual environment stands for its interpreter.
    std::error_code ignored;
    side.worker.environment["CONVCHECK_PYTHON"] =
        std::filesystem::is_directory(value, ignored) ? value + "/bin/python" : value;
  } else if (key == "library") {
    side.library = value;
  } else if (key == "option" || key == "env") {
    const std::pair<std::string, std::string> pair = absl::StrSplit(value, absl::MaxSplits('=', 1));
    if (pair.first.empty() || !absl::StrContains(value, '=')) {
      return Invalid("'", word, "' is not ", key, "=NAME=VALUE");
    }
    (key == "env" ? side.worker.environment : side.worker.options)[pair.first] = pair.second;
    if (key == "option") side.own_options.insert(pair);
  } else {
    return Invalid("'", word, "' is no setting: they are python=, library=, option=, env= and ",
                   "label=. Did you mean ",
                   absl::AsciiStrToUpper(key) == key ? "env=" : "option=", word, "?");
  }
  return absl::OkStatus();
}

}  // namespace

const char* SidesHelp() {
  return R"(A side is a backend, and after it any of these settings:
  python=PATH        the interpreter of xla, or its virtual environment
  library=DIR        the folder or prefix of its shared libraries, such as another oneDNN
  option=KEY=VALUE   an option for this side alone
  env=NAME=VALUE     an environment variable for this side alone
  label=TEXT         its name in the report (default: its version)
As in: convcheck compare onednn onednn library=/opt/onednn-3
The exit code is 1 only for a regression: a case that the old side passes and the new one fails.)";
}

absl::StatusOr<std::vector<SideSetup>> ParseSides(const std::vector<std::string>& words,
                                                  const WorkerOptions& shared) {
  std::vector<SideSetup> sides;
  for (const std::string& word : words) {
    if (!IsSetting(word)) {
      sides.push_back({shared});
      sides.back().worker.backends = {word};
    } else if (sides.empty()) {
      return Invalid("'", word, "' must follow the backend that it is for");
    } else {
      RETURN_IF_ERROR(Apply(word, sides.back()));
    }
  }
  if (sides.size() < 2) {
    return Invalid("compare needs an old and a new side, as in: onednn onednn library=DIR");
  }
  return sides;
}

absl::Status PrepareLibrary(SideSetup& side, bool quiet) {
  if (side.library.empty()) return absl::OkStatus();
  std::error_code error;
  const std::string folder = std::filesystem::canonical(side.library, error);
  if (error) {
    return absl::UnavailableError(absl::StrCat("library=", side.library, ": ", error.message()));
  }
  side.library = folder;
  std::map<std::string, std::string>& environment = side.worker.environment;
  const char* inherited = std::getenv("LD_LIBRARY_PATH");
  std::string& path =
      environment.emplace("LD_LIBRARY_PATH", inherited != nullptr ? inherited : "").first->second;
  path =
      absl::StrCat(folder, ":", folder, "/lib:", folder, "/lib64", path.empty() ? "" : ":", path);
  if (EndsInOnednn(side)) {
    ASSIGN_OR_RETURN(environment["CONVCHECK_ONEDNN_PLUGIN"], OnednnPluginFor(folder, quiet));
    side.library.clear();  // The plugin is linked to it by name.
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Worker>> StartSide(const SideSetup& side) {
  ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, Worker::Start(side.worker));
  const std::string& spec = side.worker.backends[0];
  RETURN_IF_ERROR(InContext(spec, VerifyOptionsUsed(side.own_options, worker->asked_options())));
  if (!side.library.empty() && !worker->HasLoadedFrom(side.library)) {
    return Invalid(spec, " loaded no library from ", side.library,
                   " while it started. If it does so later, write env=LD_LIBRARY_PATH=DIR");
  }
  return worker;
}

}  // namespace convcheck

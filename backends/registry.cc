#include "backends/registry.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "backends/companions.h"
#include "backends/exec_backend.h"
#include "backends/naive_backend.h"
#include "backends/passes.h"
#include "backends/plugin.h"
#include "backends/python_libraries.h"
#include "backends/xla_passes_backend.h"
#include "base/text.h"

namespace convcheck {

namespace {

using Opened = absl::StatusOr<std::unique_ptr<Backend>>;

bool NamesBackend(absl::string_view spec) {
  return IsPassName(spec) || absl::StartsWith(spec, "plugin:") || absl::StartsWith(spec, "exec:") ||
         std::ranges::count(BuiltInBackends(), spec) > 0;
}

bool NamesOwnFile(absl::string_view pass) {
  return absl::StartsWith(pass, "rewrite") || absl::StartsWith(pass, "xla-dump");
}

// Splits "PASS+BACKEND". A command or a path may itself hold a '+', so there only one that a
// backend's name follows counts.
std::pair<absl::string_view, absl::string_view> SplitPass(absl::string_view spec) {
  const bool command = NamesOwnFile(spec);
  for (size_t plus = spec.find('+'); plus != absl::string_view::npos;
       plus = spec.find('+', plus + 1)) {
    if (!command || NamesBackend(spec.substr(plus + 1))) {
      return {spec.substr(0, plus), spec.substr(plus + 1)};
    }
  }
  return {spec, "naive"};
}

Opened OpenPlugin(const std::string& path, BackendOptions& options) {
  ASSIGN_OR_RETURN(const PluginEntry entry, LoadPluginLibrary(path));
  ASSIGN_OR_RETURN(std::unique_ptr<Plugin> plugin, Plugin::Open(entry, options));
  return MakeKernelBackend(std::move(plugin));
}

Opened OpenCompanion(const char* name, const char* needs, BackendOptions& options) {
  const absl::StatusOr<std::string> path = FindCompanion(name);
  if (path.ok()) return OpenPlugin(*path, options);
  return absl::UnavailableError(
      absl::StrCat(path.status().message(), "; building it needs ", needs));
}

Opened OpenXla(const BackendOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<std::string> command, PythonCommand("xla_worker.py"));
  return StartExecBackend(command, options.memory_bytes);
}

Opened OpenPythonLibrary(absl::string_view name, BackendOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<std::string> command, LibraryCommand("serve", name, options));
  return StartExecBackend(command, options.memory_bytes);
}

Opened OpenXlaPassesOn(absl::string_view pass, absl::string_view rest, BackendOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<XlaCompiler> compiler, OpenXlaPasses(pass, options));
  if (rest == "naive") return MakeXlaPassesBackend(std::move(compiler), nullptr);
  BackendOptions own = options;
  if (rest == "cudnn-plan" && compiler->target() != "cpu") {
    own.values.emplace("card", compiler->target());
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Backend> next, OpenBackend(rest, own));
  options.asked = own.asked;
  return MakeXlaPassesBackend(std::move(compiler), std::move(next));
}

// A plugin serves one major version of oneDNN, so the environment can name another build of it.
Opened OpenOnednn(BackendOptions& options) {
  const char* named = std::getenv("CONVCHECK_ONEDNN_PLUGIN");
  return named != nullptr ? OpenPlugin(named, options)
                          : OpenCompanion("libconvcheck_onednn.so", "libdnnl-dev", options);
}

Opened OpenCudnn(bool plan_only, BackendOptions& options) {
  BackendOptions own = options;
  own.values["plan-only"] = plan_only ? "1" : "0";
  Opened backend = OpenCompanion("libconvcheck_cudnn.so", "the CUDA Toolkit and cuDNN 9", own);
  options.asked = own.asked;
  return backend;
}

}  // namespace

Opened OpenBackend(absl::string_view spec, BackendOptions& options) {
  if (IsPassName(spec)) {
    const auto [pass, rest] = SplitPass(spec);
    if (IsXlaPasses(pass)) return OpenXlaPassesOn(pass, rest, options);
    ASSIGN_OR_RETURN(Rewrite rewrite, MakePass(pass, options));
    ASSIGN_OR_RETURN(std::unique_ptr<Backend> next, OpenBackend(rest, options));
    return MakeRewriteBackend(std::move(rewrite), std::move(next));
  }
  if (absl::ConsumePrefix(&spec, "plugin:")) return OpenPlugin(std::string(spec), options);
  if (absl::ConsumePrefix(&spec, "exec:")) {
    ASSIGN_OR_RETURN(const std::vector<std::string> command, SplitWords(spec));
    ExposePythonPackage().IgnoreError();  // Only a worker on the package's helper misses it.
    return StartExecBackend(command, options.memory_bytes);
  }
  if (IsPythonLibrary(spec)) return OpenPythonLibrary(spec, options);
  if (spec == "naive") return MakeNaiveBackend();
  if (spec == "cudnn" || spec == "cudnn-plan") return OpenCudnn(spec == "cudnn-plan", options);
  if (spec == "xla") return OpenXla(options);
  if (spec == "onednn") return OpenOnednn(options);
  return Invalid("unknown backend '", spec,
                 "': the backends are naive, group-converter[:STRATEGY], lowering[:TARGET], ",
                 "cudnn, cudnn-plan, onednn, xla, xla-passes:TARGET, xla-dump:PATH, ",
                 absl::StrJoin(kPythonLibraries, ", "),
                 ", plugin:PATH, exec:COMMAND and rewrite:COMMAND");
}

bool IsBuiltIn(absl::string_view spec) {
  if (!IsPassName(spec)) return std::ranges::count(BuiltInBackends(), spec) > 0;
  return !NamesOwnFile(spec) && IsBuiltIn(SplitPass(spec).second);
}

std::vector<std::string> BuiltInBackends() {
  std::vector<std::string> names = {"naive", "group-converter", "lowering",
                                    "cudnn", "cudnn-plan",      "onednn",
                                    "xla",   "xla-passes:cpu",  "xla-passes:h100"};
  names.insert(names.end(), kPythonLibraries.begin(), kPythonLibraries.end());
  return names;
}

std::vector<std::string> DefaultFuzzBackends() { return {"group-converter", "cudnn", "onednn"}; }

}  // namespace convcheck

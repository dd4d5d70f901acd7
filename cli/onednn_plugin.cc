#include "cli/onednn_plugin.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>
#include <unistd.h>

#include <iostream>

#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/process.h"
#include "base/text.h"
#include "triage/shipped_files.h"

namespace convcheck {

namespace {

constexpr const char* kPlugin = "/libconvcheck_onednn.so";

// The first of the subfolders that holds `file`, or "".
std::string FolderWith(const std::string& folder, std::initializer_list<const char*> subfolders,
                       const char* file) {
  for (const char* subfolder : subfolders) {
    if (access((folder + subfolder + file).c_str(), R_OK) == 0) return folder + subfolder;
  }
  return "";
}

}  // namespace

absl::StatusOr<std::string> OnednnPluginFor(const std::string& folder, bool quiet) {
  if (!FolderWith(folder, {""}, kPlugin).empty()) return folder + kPlugin;
  const std::string library =
      FolderWith(folder, {"", "/lib", "/lib64", "/lib/x86_64-linux-gnu"}, "/libdnnl.so");
  const std::string headers = FolderWith(folder, {"/include", "/../include", "/../../include"},
                                         "/oneapi/dnnl/dnnl_version.h");
  if (library.empty() || headers.empty()) {
    return absl::UnavailableError(
        absl::StrCat(folder, " is no installed oneDNN: it lacks ",
                     library.empty() ? "lib/libdnnl.so" : "include/oneapi/dnnl/dnnl_version.h"));
  }
  ASSIGN_OR_RETURN(const std::string source, FindShipped("source/backends/onednn"));
  // An installed header keeps the time at which it was built, so make would miss a new version.
  const uint64_t key = HashText(absl::StrCat(
      source, library, ReadFile(headers + "/oneapi/dnnl/dnnl_version.h").value_or("")));
  const std::string build =
      absl::StrFormat("%s/convcheck/onednn-%016x", g_get_user_cache_dir(), key);
  RETURN_IF_ERROR(MakeFolders(build));
  const Descriptor lock(open(build.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(lock.get(), LOCK_EX);
  if (!quiet && FolderWith(build, {""}, kPlugin).empty()) {
    std::cerr << Printable(absl::StrCat("building the plugin for ", folder, " in ", build)) << "\n";
  }
  const std::string log_path = build + "/build.log";
  const Descriptor log(open(log_path.c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666));
  if (log.get() < 0) return SystemError("cannot write " + log_path);
  const std::vector<std::vector<std::string>> commands = {
      {"cmake", "-S", source, "-B", build,
       absl::StrCat("-DONEDNN_LIBRARY=", library, "/libdnnl.so"),
       "-DONEDNN_INCLUDE_DIR=" + headers},
      {"cmake", "--build", build, "--parallel", absl::StrCat(g_get_num_processors())}};
  for (const std::vector<std::string>& command : commands) {
    const absl::StatusOr<pid_t> child =
        Spawn(command, {{log.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}});
    if (child.ok() && WaitFor(*child) == 0) continue;
    return absl::UnavailableError(absl::StrCat(
        "cannot build the plugin for ", folder, ", which needs cmake, make and a C++20 compiler: ",
        child.ok() ? "see " + log_path : std::string(child.status().message())));
  }
  return build + kPlugin;
}

}  // namespace convcheck

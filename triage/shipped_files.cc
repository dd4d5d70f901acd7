#include "triage/shipped_files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/files.h"

namespace convcheck {

namespace fs = std::filesystem;

absl::StatusOr<std::string> FindShipped(const std::string& name) {
  for (const char* folder : {"/share/convcheck/", "/../share/convcheck/"}) {
    std::error_code error;
    const fs::path path = fs::canonical(absl::StrCat(ExecutableFolder(), folder, name), error);
    if (!error) return path.string();
  }
  return absl::UnavailableError(absl::StrCat("share/convcheck/", name, " is not installed"));
}

std::map<std::string, std::vector<std::string>> ShippedWaivers() {
  std::map<std::string, std::vector<std::string>> files;
  std::error_code error;
  for (fs::directory_iterator entry(FindShipped("waivers").value_or(""), error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().extension() != ".waivers") continue;
    std::string name = entry->path().stem();
    const size_t dash = name.rfind('-');
    if (dash != std::string::npos && absl::ascii_isdigit(name[dash + 1])) name.resize(dash);
    files[name].push_back(entry->path());
    std::ranges::sort(files[name]);
  }
  return files;
}

}  // namespace convcheck

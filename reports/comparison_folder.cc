#include "reports/comparison_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "reports/comparison_reports.h"

namespace convcheck {

namespace {

// The reports of an earlier comparison, and the findings that it lists.
absl::StatusOr<std::set<std::string>> EarlierComparison(const std::string& folder) {
  std::set<std::string> names;
  for (const auto& [name, mark] : {std::pair("compare.json", R"("command": "compare")"),
                                   {"junit.xml", R"(<testsuite name="convcheck compare")"}}) {
    const std::string path = absl::StrCat(folder, "/", name);
    if (!WasWrittenWith(path, "")) continue;
    if (!WasWrittenWith(path, mark)) {
      return Invalid(path, " was not written by 'convcheck compare': name another folder");
    }
    names.insert(name);
  }
  const nlohmann::json report = nlohmann::json::parse(
      ReadFile(folder + "/compare.json").value_or(""), nullptr, /*allow_exceptions=*/false);
  const nlohmann::json values = report.flatten();
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder + "/findings", error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = "findings/" + entry->path().filename().string();
    if (std::count(values.begin(), values.end(), name) > 0 &&
        WasWrittenWith(entry->path(), "// finding: ")) {
      names.insert(name);
    }
  }
  return names;
}

// With what the other side did, as `replay --as-recorded` reads it.
std::string Annotated(const Comparison& comparison, Change change, Finding finding) {
  const BackendInfo& other =
      (SideOf(change) == Side::kOld ? comparison.sides.back() : comparison.sides.front())
          .identity.info;
  const BackendInfo& own = finding.backend.info;
  if (other.name == own.name && other.version != own.version && !other.version.empty() &&
      (change == Change::kRegression || change == Change::kFixed)) {
    finding.result.details.emplace_back("passes in", other.version);
  }
  return FormatFinding(finding);
}

}  // namespace

absl::StatusOr<ComparisonFolder> ComparisonFolder::Open(std::string path, bool overwrite,
                                                        const std::vector<std::string>& inputs) {
  for (int number = 1; path.empty(); ++number) {
    const std::string candidate = absl::StrCat("convcheck-out-compare-", number);
    if (mkdir(candidate.c_str(), 0777) == 0) {
      path = candidate;
    } else if (errno != EEXIST) {
      return SystemError("cannot make the folder " + candidate);
    }
  }
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  RETURN_IF_ERROR(MakeFolders(path + "/findings"));
  ComparisonFolder folder;
  folder.path_ = path;
  folder.lock_ = Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(folder.lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Invalid(path, " is in use by another run");
  }
  ASSIGN_OR_RETURN(folder.earlier_, EarlierComparison(path));
  if (!overwrite && folder.holds_earlier_run()) {
    return Invalid(path, " holds an earlier comparison: name another folder, or add --overwrite");
  }
  for (const std::string& name : folder.earlier_) {
    RETURN_IF_ERROR(VerifyNotAnInput("--overwrite", absl::StrCat(path, "/", name), inputs));
  }
  return folder;
}

absl::Status ComparisonFolder::Write(const Comparison& comparison) {
  // On a full disk, whatever still fits is worth having.
  absl::Status status;
  const auto write = [&](const std::string& name, const std::string& content) {
    const std::string path = absl::StrCat(path_, "/", name);
    const bool foreign = earlier_.erase(name) == 0 && WasWrittenWith(path, "");
    status.Update(foreign ? Invalid(path, " is in the way, and is not from the earlier comparison")
                          : WriteFileAtomically(path, content));
  };
  for (const Change change : kChangeNames.Values()) {
    for (const Finding& finding : comparison[change].findings) {
      write(FileOf(change, finding), Annotated(comparison, change, finding));
    }
  }
  write("compare.json", ComparisonJson(comparison));
  write("junit.xml", ComparisonJunit(comparison));
  RETURN_IF_ERROR(status);
  for (const std::string& name : std::exchange(earlier_, {})) {
    const std::string path = absl::StrCat(path_, "/", name);
    if (unlink(path.c_str()) != 0) status.Update(SystemError("cannot remove " + path));
  }
  return status;
}

}  // namespace convcheck

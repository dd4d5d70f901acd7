#include "runner/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/files.h"
#include "runner/markup.h"
#include "runner/summary_json.h"

namespace convcheck {

namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> MakeNewFolder() {
  const std::time_t now = std::time(nullptr);
  std::tm local = {};
  std::array<char, 32> stamp = {};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
  for (int attempt = 1;; ++attempt) {
    std::string path = absl::StrCat("convcheck-out-", stamp.data(),
                                    attempt == 1 ? "" : absl::StrCat("-", attempt));
    if (mkdir(path.c_str(), 0777) == 0) return path;
    if (errno != EEXIST) return SystemError("cannot make the folder " + path);
  }
}

// What an earlier run left. Other files are the user's, and are never touched.
std::vector<fs::path> EarlierResults(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const char* name : {"summary.json", "junit.xml", "report.html"}) {
    if (fs::exists(folder / name, error)) files.push_back(folder / name);
  }
  for (fs::directory_iterator entry(folder / "findings", error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().stem();
    const bool named_by_us = name.size() >= 10 && std::ranges::all_of(name, absl::ascii_isxdigit);
    if (named_by_us && entry->path().extension() == ".hlo") files.push_back(entry->path());
  }
  return files;
}

}  // namespace

absl::StatusOr<OutputFolder> OutputFolder::Open(const std::string& given, Existing existing) {
  ASSIGN_OR_RETURN(std::string path,
                   given.empty() ? MakeNewFolder() : absl::StatusOr<std::string>(given));
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  RETURN_IF_ERROR(MakeFolders(path + "/findings"));
  Descriptor lock(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some network file systems have no locks. Then the run goes on without.
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Invalid(path, " is in use by another run");
  }
  for (const fs::path& file :
       existing == Existing::kKeep ? std::vector<fs::path>() : EarlierResults(path)) {
    if (existing == Existing::kRefuse) {
      return Invalid(path,
                     " holds an earlier run: name another folder, or add --overwrite (or, for "
                     "fuzz, --resume)");
    }
    if (unlink(file.c_str()) != 0) return SystemError("cannot remove " + file.string());
  }
  return OutputFolder(std::move(path), std::move(lock));
}

absl::Status OutputFolder::Write(const Summary& summary) {
  // On a full disk, whatever still fits is worth having.
  absl::Status status;
  for (const Finding& finding : summary.findings) {
    if (written_findings_.contains(finding.name)) continue;
    const absl::Status written = WriteFileAtomically(
        absl::StrCat(path_, "/findings/", finding.name, ".hlo"), FormatFinding(finding));
    if (written.ok()) written_findings_.insert(finding.name);
    status.Update(written);
  }
  status.Update(WriteFileAtomically(path_ + "/summary.json", ToJson(summary)));
  status.Update(WriteFileAtomically(path_ + "/junit.xml", JunitReport(summary)));
  status.Update(WriteFileAtomically(path_ + "/report.html", HtmlReport(summary)));
  return status;
}

}  // namespace convcheck

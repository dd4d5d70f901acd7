// A run's folder: summary.json, junit.xml, report.html and findings/*.hlo. Every file is replaced
// atomically, so the folder opens whenever the run ends.
#ifndef CONVCHECK_RUNNER_OUTPUT_FOLDER_H_
#define CONVCHECK_RUNNER_OUTPUT_FOLDER_H_

#include <map>
#include <string>

#include "base/process.h"
#include "runner/summary.h"

namespace convcheck {

class OutputFolder {
 public:
  enum class Existing : uint8_t { kRefuse, kReplace, kKeep };

  // Locks the folder against other runs. With an empty path, makes a new one in the current folder.
  static absl::StatusOr<OutputFolder> Open(const std::string& path, Existing existing);

  const std::string& path() const { return path_; }

  absl::Status Write(const Summary& summary);

 private:
  OutputFolder(std::string path, Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Descriptor lock_;
  std::set<std::string> written_findings_;
};

}  // namespace convcheck

#endif  // CONVCHECK_RUNNER_OUTPUT_FOLDER_H_

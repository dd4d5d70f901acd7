// A comparison's folder: compare.json, junit.xml and findings/*.hlo.
#ifndef CONVCHECK_REPORTS_COMPARISON_FOLDER_H_
#define CONVCHECK_REPORTS_COMPARISON_FOLDER_H_

#include <set>
#include <string>
#include <vector>

#include "base/process.h"
#include "campaign/comparison.h"

namespace convcheck {

class ComparisonFolder {
 public:
  // Locks the folder against other runs. With an empty path, makes a new one in the current folder.
  // Fails if writing would replace one of `inputs`, or a file that no comparison wrote.
  static absl::StatusOr<ComparisonFolder> Open(std::string path, bool overwrite,
                                               const std::vector<std::string>& inputs);

  const std::string& path() const { return path_; }
  bool holds_earlier_run() const { return !earlier_.empty(); }

  // Removes what is left of the earlier comparison.
  absl::Status Write(const Comparison& comparison);

 private:
  ComparisonFolder() = default;

  std::string path_;
  Descriptor lock_;
  std::set<std::string> earlier_;  // Within the folder.
};

}  // namespace convcheck

#endif  // CONVCHECK_REPORTS_COMPARISON_FOLDER_H_

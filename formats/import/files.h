// The files that an import reads, and the folder that it writes.
#ifndef CONVCHECK_FORMATS_IMPORT_FILES_H_
#define CONVCHECK_FORMATS_IMPORT_FILES_H_

#include <string>
#include <vector>

#include "formats/import/import.h"

namespace convcheck {

struct ImportedFiles {
  std::vector<std::string> read;
  std::vector<std::string> without_convolutions;
  std::vector<std::string> passed_over;  // In a folder, and by their names of no known format.
};

// Imports each path: a file, a folder with all below it, or "-" for standard input. A folder's walk
// leaves out `out`. A file that cannot be read becomes one of the import's problems.
ImportedFiles ImportPaths(const std::vector<std::string>& paths, const std::string& out,
                          Import& import);

// The files in the folder that have the names which an import gives.
std::vector<std::string> EarlierImports(const std::string& folder);

// Writes the cases, and then removes those of earlier imports. Other files are never touched.
absl::Status WriteImport(const Import& import, const std::string& folder);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_FILES_H_

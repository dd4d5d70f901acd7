// What import and check share: their inputs, and how they report those that they cannot take.
#ifndef CONVCHECK_CLI_IMPORT_FLAGS_H_
#define CONVCHECK_CLI_IMPORT_FLAGS_H_

#include <string>
#include <vector>

#include "cli/flags.h"
#include "formats/import/files.h"

namespace convcheck {

struct ImportFlags : Flags {
  std::vector<std::string> sizes;  // NAME=N
};

void AddSizeFlag(Command& command, ImportFlags& flags);
absl::StatusOr<Sizes> SizesFrom(const ImportFlags& flags);

// The files that gave nothing, and on standard error the problems.
void PrintLeftOut(const ImportedFiles& files, const Import& import);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_IMPORT_FLAGS_H_

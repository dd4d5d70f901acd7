// Whole-file reading and writing. Errors name the path and the cause.
#ifndef CONVCHECK_BASE_FILES_H_
#define CONVCHECK_BASE_FILES_H_

#include <string>

#include "base/status.h"

namespace convcheck {

// Refuses files above 1 GiB.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Reads text as people save and forward it, and returns UTF-8 with the same line numbers: it drops
// a byte-order mark, decodes UTF-16, and undoes CRLF, no-break spaces and an e-mail's "> " quoting.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// Afterwards `path` holds its old content or all of `content`, even on a full disk or a kill.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view content);

absl::Status MakeFolders(const std::string& path);

// Writes all of `data`. False, with errno set, on failure.
bool WriteAll(int descriptor, absl::string_view data);

// The running program, and the folder that holds it.
std::string ExecutablePath();
std::string ExecutableFolder();

}  // namespace convcheck

#endif  // CONVCHECK_BASE_FILES_H_

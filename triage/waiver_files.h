// Waiver files as people save them, and the shipped ones by name. See also ReadWaivers.
#ifndef CONVCHECK_TRIAGE_WAIVER_FILES_H_
#define CONVCHECK_TRIAGE_WAIVER_FILES_H_

#include <string>
#include <vector>

#include "triage/waivers.h"

namespace convcheck {

// UTF-8, UTF-16 or Latin-1, as CleanText takes it.
absl::StatusOr<std::vector<Waiver>> ParseWaiverFile(std::string bytes, const std::string& name);

// Adds lines of UTF-8 to a file's bytes, with its line ends, and as UTF-16 if it is.
absl::StatusOr<std::string> AppendInKind(std::string bytes, std::string lines);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_WAIVER_FILES_H_

// The data that comes with the program, under share/convcheck: waivers, and a plugin's source.
#ifndef CONVCHECK_TRIAGE_SHIPPED_FILES_H_
#define CONVCHECK_TRIAGE_SHIPPED_FILES_H_

#include <map>
#include <string>
#include <vector>

#include "base/status.h"

namespace convcheck {

// The real path of a file or folder there. Unavailable if it is missing.
absl::StatusOr<std::string> FindShipped(const std::string& name);

// The waiver files by library: "cudnn" stands for cudnn-9.19.waivers and any other version's.
std::map<std::string, std::vector<std::string>> ShippedWaivers();

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_SHIPPED_FILES_H_

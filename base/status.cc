#include "base/status.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace convcheck {

absl::Status InContext(absl::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

absl::Status SystemError(absl::string_view what) {
  return Invalid(what, ": ", std::generic_category().message(errno));
}

void CheckFailed(const char* file, int line, absl::string_view what) {
  std::fprintf(stderr, "bug in convcheck itself at %s:%d: %s\n", file, line,
               std::string(what).c_str());
  std::abort();
}

}  // namespace convcheck

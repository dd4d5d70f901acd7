// Runs a recorded failure on this machine, for what a bug report says of the environment.
#ifndef CONVCHECK_CLI_TRIAL_H_
#define CONVCHECK_CLI_TRIAL_H_

#include "formats/export/export.h"

namespace convcheck {

// Starts only a built-in backend, as replay does on a file's word.
absl::StatusOr<Trial> TryHere(const Reproducer& reproducer);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_TRIAL_H_

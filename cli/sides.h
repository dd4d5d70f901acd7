// The sides of `compare`, as they are written: each is a backend and the settings after it.
//
//   xla python=old/bin/python xla python=new/bin/python option=KEY=VALUE
#ifndef CONVCHECK_CLI_SIDES_H_
#define CONVCHECK_CLI_SIDES_H_

#include <memory>
#include <string>
#include <vector>

#include "isolation/worker.h"

namespace convcheck {

struct SideSetup {
  WorkerOptions worker;  // With one backend.
  std::string label;     // May be empty.
  std::string library;   // The folder whose libraries it must load. May be empty.
  std::map<std::string, std::string> own_options;
};

const char* SidesHelp();

// `shared` has what holds for every side.
absl::StatusOr<std::vector<SideSetup>> ParseSides(const std::vector<std::string>& words,
                                                  const WorkerOptions& shared);

// Points the side's workers at its library folder. For oneDNN that may build a plugin.
absl::Status PrepareLibrary(SideSetup& side, bool quiet);

// Refuses a side that ignores one of its settings, since it would be compared with itself.
absl::StatusOr<std::unique_ptr<Worker>> StartSide(const SideSetup& side);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_SIDES_H_

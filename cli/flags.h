// The flags that several commands share. A command with more derives its own struct.
#ifndef CONVCHECK_CLI_FLAGS_H_
#define CONVCHECK_CLI_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.h"

namespace convcheck {

struct Flags {
  std::vector<std::string> paths;
  std::string config;  // The file that flags were read from, if any.

  std::vector<std::string> backends;
  std::vector<std::string> options;  // KEY=VALUE
  std::optional<int> device;
  std::string variant;
  std::string timeout = "30s";
  std::optional<int64_t> memory_limit;  // In MiB.

  std::optional<uint64_t> seed;
  std::optional<int64_t> cases;
  std::optional<int64_t> max_elements;
  std::string profile;
  std::string only;
  std::optional<int> jobs;
  std::string reduce_time = "60s";
  std::vector<std::string> waivers;

  std::string out;
  bool overwrite = false;
  bool resume = false;
  std::string output;
  bool quiet = false;
  bool json = false;
};

// The backends' names and the exit codes.
const char* BackendHelp();

// One FILE, into `paths`.
void AddFile(Command& command, Flags& flags);
void AddOptionFlags(Command& command, Flags& flags);
// Includes the option flags, and where the backend runs `in_worker`, the worker's limits.
void AddBackendFlags(Command& command, Flags& flags, const std::string& help,
                     bool in_worker = true);
void AddWorkerFlags(Command& command, Flags& flags);
// --quiet, and --json, which prints `what`.
void AddOutputFlags(Command& command, Flags& flags, const char* what = "summary.json");
void AddFolderFlags(Command& command, Flags& flags, const std::string& help, bool required);
void AddWaivers(Command& command, Flags& flags);
void AddReduceTime(Command& command, Flags& flags, const char* shown_default = "60s");
void AddMemoryLimit(Command& command, Flags& flags, const std::string& help);
// Returns --cases.
void AddOnlyFlag(Command& command, Flags& flags);
Flag AddCaseFlags(Command& command, Flags& flags, const std::string& cases_help);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_FLAGS_H_

// The commands, each with the flags that it reads. They return an exit code, or an error.
#ifndef CONVCHECK_CLI_COMMANDS_H_
#define CONVCHECK_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace convcheck {

struct Flags {
  std::vector<std::string> paths;

  std::vector<std::string> backends;
  std::vector<std::string> options;  // KEY=VALUE
  std::optional<int> device;
  std::string variant;
  std::string timeout = "30s";
  std::optional<int64_t> memory_limit;  // In MiB.

  std::optional<uint64_t> seed;
  std::optional<int64_t> cases;
  std::string time;
  std::string shard;
  std::optional<int64_t> max_elements;
  std::optional<int> jobs;
  std::string reduce_time = "60s";
  int max_findings = 100;
  std::vector<std::string> waivers;

  std::string out;
  bool overwrite = false;
  bool resume = false;
  bool github = false;
  bool as_recorded = false;
  std::string output;
  std::vector<std::string> inputs;
  std::string pass;
};

using ExitCode = absl::StatusOr<int>;
// Prints the error, if any, and returns what the program exits with.
int Conclude(const ExitCode& code);

ExitCode FuzzCommand(const Flags& flags);
ExitCode ReplayCommand(const Flags& flags);
ExitCode ReduceCommand(const Flags& flags);
ExitCode EvalCommand(const Flags& flags);
ExitCode RewriteCommand(const Flags& flags);
ExitCode GenerateCommand(const Flags& flags);
ExitCode ReportCommand(const Flags& flags);
ExitCode BackendsCommand(const Flags& flags);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_COMMANDS_H_

#include <algorithm>
#include <csignal>
#include <iostream>

#include "campaign/run_verdict.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "isolation/worker_main.h"

namespace convcheck {
namespace {

int Main(int argc, char** argv) {
  // A worker that is gone, or a limit on file sizes, is an error to report rather than to die of.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc >= 2 && std::string(argv[1]) == "worker") return WorkerMain({argv + 2, argv + argc});

  CommandLine line(
      "convcheck finds convolution bugs in compilers and kernel libraries.",
      absl::StrCat("'convcheck help COMMAND' lists a command's flags.\n\n", BackendHelp()));
  for (const auto add :
       {AddFuzzCommand, AddReplayCommands, AddConformCommand, AddCheckCommand, AddImportCommand,
        AddExportCommand, AddModuleCommands, AddFolderCommands, AddCoverCommand}) {
    add(line);
  }
  for (const auto add : {AddCompareCommand, AddWaiveCommand, AddBackendsCommand, AddHelpCommands})
    add(line);
  const int code = line.Run(argc, argv);
  if (std::cout.flush() || code == kExitBadInput) return code;
  std::cerr << "convcheck: cannot write to standard output\n";
  return code == kExitFinding ? code : kExitBadInput;
}

// To `git bisect run`, 125 skips a commit, 128 and above ends the search, and every other code but
// 0 blames the commit. That includes the 2 of bad usage, so this cannot wait for the parser.
int ForBisect(int code, const std::vector<std::string>& words) {
  const bool for_fix = std::ranges::count(words, "--bisect-fix") > 0;
  if (!for_fix && std::ranges::count(words, "--bisect") == 0) return code;
  if (code == kExitClean || code == kExitFinding) return for_fix ? 1 - code : code;
  return code == kExitUnavailable ? 125 : std::max(code, 128);
}

}  // namespace
}  // namespace convcheck

int main(int argc, char** argv) {
  int code = convcheck::kExitBadInput;
  try {
    code = convcheck::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "convcheck: " << error.what() << "\n";
  }
  return convcheck::ForBisect(code, {argv, argv + argc});
}

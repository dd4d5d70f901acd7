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
  if (argc == 2 && std::string(argv[1]) == "worker") return WorkerMain();

  CommandLine line(
      "convcheck finds convolution bugs in compilers and kernel libraries.",
      absl::StrCat("'convcheck COMMAND --help' lists a command's flags.\n\n", BackendHelp()));
  for (const auto add :
       {AddFuzzCommand, AddReplayCommands, AddConformCommand, AddCheckCommand, AddImportCommand,
        AddExportCommand, AddModuleCommands, AddFolderCommands, AddCoverCommand}) {
    add(line);
  }
  const int code = line.Run(argc, argv);
  if (std::cout.flush() || code == kExitBadInput) return code;
  std::cerr << "convcheck: cannot write to standard output\n";
  return code == kExitFinding ? code : kExitBadInput;
}

}  // namespace
}  // namespace convcheck

int main(int argc, char** argv) {
  try {
    return convcheck::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "convcheck: " << error.what() << "\n";
    return convcheck::kExitBadInput;
  }
}

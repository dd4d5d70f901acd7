// The commands. Each file declares its own, with their flags.
#ifndef CONVCHECK_CLI_COMMANDS_H_
#define CONVCHECK_CLI_COMMANDS_H_

#include "cli/command_line.h"

namespace convcheck {

void AddFuzzCommand(CommandLine& line);
void AddReplayCommands(CommandLine& line);  // replay and reduce
void AddConformCommand(CommandLine& line);
void AddCompareCommand(CommandLine& line);
void AddWaiveCommand(CommandLine& line);
void AddCoverCommand(CommandLine& line);
void AddImportCommand(CommandLine& line);
void AddCheckCommand(CommandLine& line);
void AddExportCommand(CommandLine& line);
void AddModuleCommands(CommandLine& line);  // eval and rewrite
void AddBackendsCommand(CommandLine& line);
void AddFolderCommands(CommandLine& line);  // generate and report
void AddHelpCommands(CommandLine& line);    // help, completion and man

}  // namespace convcheck

#endif  // CONVCHECK_CLI_COMMANDS_H_

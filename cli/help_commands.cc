// The commands that describe the program: help, completion and man.
#include <iostream>

#include "campaign/run_verdict.h"
#include "cli/commands.h"

namespace convcheck {

namespace {

struct HelpFlags {
  const CommandLine* line = nullptr;
  std::string word;
};

ExitCode HelpCommand(const HelpFlags& flags) {
  ASSIGN_OR_RETURN(const std::string help, flags.line->Help(flags.word));
  std::cout << help;
  return kExitClean;
}

ExitCode CompletionCommand(const HelpFlags& flags) {
  if (flags.word != "bash" && flags.word != "zsh") {
    return Invalid("there is no completion for '", flags.word, "', only for bash and zsh");
  }
  std::cout << (flags.word == "bash" ? BashCompletion : ZshCompletion)(flags.line->Describe());
  return kExitClean;
}

ExitCode ManCommand(const HelpFlags& flags) {
  std::cout << ManPage(flags.line->Describe());
  return kExitClean;
}

}  // namespace

void AddHelpCommands(CommandLine& line) {
  auto [help, help_flags] = line.Add("help", "List the commands, or one's flags", HelpCommand);
  help.Text("COMMAND", help_flags.word, "", "Whose flags to list");
  auto [completion, completion_flags] =
      line.Add("completion", "Print a script for a shell's completion", CompletionCommand);
  completion.Text("SHELL", completion_flags.word, "", "bash or zsh").Required();
  HelpFlags& man_flags = line.Add("man", "Print the man page, for 'man -l -'", ManCommand).second;
  help_flags.line = completion_flags.line = man_flags.line = &line;
}

}  // namespace convcheck

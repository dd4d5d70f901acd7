// What the command line declares, as plain data, and the texts that are made of it.
#ifndef CONVCHECK_CLI_COMMAND_INFO_H_
#define CONVCHECK_CLI_COMMAND_INFO_H_

#include <string>
#include <vector>

namespace convcheck {

struct FlagInfo {
  std::string name;  // Without dashes, it is positional.
  std::string type;  // Of its value, as the help shows it. Empty for a switch.
  std::string help;
  bool required = false;
  bool repeats = false;

  bool positional() const { return name[0] != '-'; }
};

struct CommandInfo {
  std::string name;
  std::string help;
  std::string footer;
  std::vector<FlagInfo> flags;
};

struct ProgramInfo {
  std::string help;
  std::vector<CommandInfo> commands;
};

// In roff.
std::string ManPage(const ProgramInfo& program);

std::string BashCompletion(const ProgramInfo& program);
std::string ZshCompletion(const ProgramInfo& program);

// " Did you mean 'x'?" with the nearest of `names`, or "" if none is near.
std::string DidYouMean(const std::string& typed, const std::vector<std::string>& names);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_COMMAND_INFO_H_

// Declares commands and their flags. It keeps CLI11, which is slow to compile, in one file.
//
//   auto [command, flags] = line.Add("eval", "Compute a result", EvalCommand);
//   command.Text("--output", flags.output, "OUT.npy", "For the result").Required();
#ifndef CONVCHECK_CLI_COMMAND_LINE_H_
#define CONVCHECK_CLI_COMMAND_LINE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "cli/command_info.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace convcheck {

// What a command returns: an exit code, or an error.
using ExitCode = absl::StatusOr<int>;
// Prints the error, if any, and returns what the program exits with.
int Conclude(const ExitCode& code);

class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag Required(bool required = true);
  Flag Needs(const char* other);
  Flag Excludes(const char* other);
  Flag AtMostOne();
  Flag NotInConfig();

 private:
  CLI::Option* option_;
};

// A name without dashes is positional. Each target must outlive the CommandLine's Run.
class Command {
 public:
  explicit Command(CLI::App* app) : app_(app) {}

  Flag Text(const char* name, std::string& target, const char* type, const std::string& help);
  Flag Text(const char* name, std::vector<std::string>& target, const char* type,
            const std::string& help);
  Flag Switch(const char* name, bool& target, const std::string& help);
  void Footer(const std::string& text);

  // In decimal only: CLI11 would read 010 as octal, and -1 as a huge seed.
  template <typename Number, typename Target>
  Flag Integer(const char* name, Target& target, Number least, Number most, const std::string& help,
               const char* noun = "a whole number") {
    const auto store = [=, &target](const std::string& text) {
      Number value = 0;
      if (!absl::SimpleAtoi(text, &value) || value < least || value > most) return false;
      target = value;
      return true;
    };
    return Parsed(name, store, absl::StrCat(noun, " from ", least, " to ", most), help);
  }

 private:
  Flag Parsed(const char* name, const std::function<bool(const std::string&)>& store,
              const std::string& wanted, const std::string& help);

  CLI::App* app_;
};

class CommandLine {
 public:
  CommandLine(const std::string& description, const std::string& footer);
  ~CommandLine();

  // Returns the command, and the flags that `run` will be given.
  template <typename Flags>
  std::pair<Command, Flags&> Add(const char* name, const char* help,
                                 ExitCode (*run)(const Flags&)) {
    const auto flags = std::make_shared<Flags>();
    const auto start = [&, run, flags] {
      if constexpr (requires { flags->config; }) flags->config = config_;
      return run(*flags);
    };
    return {AddCommand(name, help, start), *flags};
  }

  // Returns what the program exits with.
  int Run(int argc, char** argv);

  // Of one command, or with an empty name, of the program.
  absl::StatusOr<std::string> Help(const std::string& command) const;
  ProgramInfo Describe() const;

 private:
  Command AddCommand(const char* name, const char* help, std::function<ExitCode()> run);
  absl::Status UnknownCommand(const std::string& word) const;
  // The first word that is no command or flag, if there is one.
  absl::Status UnknownWord() const;

  std::unique_ptr<CLI::App> app_;
  std::string config_;
  std::map<CLI::App*, std::function<ExitCode()>> commands_;
};

}  // namespace convcheck

#endif  // CONVCHECK_CLI_COMMAND_LINE_H_

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "backends/registry.h"
#include "base/text.h"
#include "cli/command_info.h"
#include "conformance/suite.h"
#include "formats/export/export.h"
#include "generators/case_generator.h"
#include "triage/shipped_files.h"

namespace convcheck {

namespace {

// What a flag's value may be.
struct Values {
  std::string words;  // With spaces between them.
  bool files = false;
};

Values ValuesOf(const FlagInfo& flag, const ProgramInfo& program) {
  const std::string& type = flag.type.empty() ? flag.name : flag.type;
  std::vector<std::string> words;
  if (type == "B" || type == "SIDE") words = BuiltInBackends();
  if (type == "SHELL") words = {"bash", "zsh"};
  for (const CommandInfo& command : program.commands) {
    if (type == "COMMAND") words.push_back(command.name);
  }
  if (type == "WAIVERS") {
    for (const auto& [name, paths] : ShippedWaivers()) words.push_back(name);
  }
  const auto take = [&](const auto& names) {
    words.assign(names.spellings.begin(), names.spellings.end());
  };
  if (flag.name == "--format") take(kExportFormatNames);
  if (flag.name == "--profile") take(kScaleNames);
  if (flag.name == "--level") take(kLevelNames);
  if (flag.name == "--group") take(kGroupNames);
  const bool files = type == "FILE" || type == "DIR" || type == "PATH" || type == "WAIVERS" ||
                     type == "SIDE" || type.ends_with(".npy") ||
                     (flag.positional() && words.empty());
  return {absl::StrJoin(words, " "), files};
}

std::string BashAssignment(const Values& values) {
  return absl::StrCat("offered=", ShellQuote(values.words), values.files ? " files=1" : "");
}

// Within the brackets of a specification for _arguments.
std::string ZshDescription(const std::string& help) {
  return absl::StrReplaceAll(help.substr(0, help.find('\n')),
                             {{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
}

std::string ZshAction(const Values& values) {
  const std::string words = absl::StrReplaceAll(values.words, {{":", "\\:"}});
  if (words.empty()) return values.files ? "_files" : " ";
  return values.files ? absl::StrCat("{compadd ", words, "; _files}")
                      : absl::StrCat("(", words, ")");
}

}  // namespace

std::string BashCompletion(const ProgramInfo& program) {
  std::string after_flag;
  std::string after_command;
  std::string commands;
  for (const CommandInfo& command : program.commands) {
    absl::StrAppend(&commands, command.name, " ");
    std::string flags = "--help";
    Values positional;
    for (const FlagInfo& flag : command.flags) {
      if (flag.positional()) {
        positional = ValuesOf(flag, program);
        continue;
      }
      absl::StrAppend(&flags, " ", flag.name);
      if (flag.type.empty()) continue;
      absl::StrAppend(&after_flag, "    ", command.name, ",", flag.name, ") ",
                      BashAssignment(ValuesOf(flag, program)), " ;;\n");
    }
    absl::StrAppend(&after_command, "    ", command.name, ",*) flags='", flags, "' ",
                    BashAssignment(positional), " ;;\n");
  }
  return absl::StrCat(R"(# Completion of convcheck, from 'convcheck completion bash'.
_convcheck() {
  local word=$2 previous=$3 offered='' flags='' files='' command=${COMP_WORDS[1]}
  # Bash splits --flag=value, library=DIR and plugin:PATH at their signs.
  if [[ ${COMP_WORDS[COMP_CWORD]} == [=:] ]]; then
    previous=${COMP_WORDS[COMP_CWORD]}
    [[ ${COMP_WORDS[COMP_CWORD - 1]} != --* ]] || previous=${COMP_WORDS[COMP_CWORD - 1]}
  elif [[ $previous == = && ${COMP_WORDS[COMP_CWORD - 2]} == --* ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  ((COMP_CWORD > 1)) || command=''
  case $command,$previous in
    ,*) flags='--help --version' offered=')",
                      commands, R"(' ;;
    *,[=:]) files=1 ;;
)",
                      after_flag, after_command, R"(  esac
  if [[ -n $flags && ($word == -* || -z $offered$files) ]]; then offered=$flags files=''; fi
  mapfile -t COMPREPLY < <(
    compgen -W "$offered" -- "$word"
    [[ -z $files ]] || compgen -f -- "$word"
  )
  [[ -z $files ]] || compopt -o filenames 2>/dev/null || true
}
complete -F _convcheck convcheck
)");
}

std::string ZshCompletion(const ProgramInfo& program) {
  std::string commands;
  std::string cases;
  for (const CommandInfo& command : program.commands) {
    absl::StrAppend(&commands, "    ", ShellQuote(absl::StrCat(command.name, ":", command.help)),
                    "\n");
    absl::StrAppend(&cases, "    ", command.name, ") _arguments '--help[Print the flags]'");
    for (const FlagInfo& flag : command.flags) {
      std::string text = flag.repeats ? "*" : "";
      if (!flag.positional()) {
        absl::StrAppend(&text, flag.name, flag.type.empty() ? "[" : "=[", ZshDescription(flag.help),
                        "]");
      }
      if (flag.positional() || !flag.type.empty()) {
        absl::StrAppend(&text, ":", flag.positional() ? flag.name : flag.type, ":",
                        ZshAction(ValuesOf(flag, program)));
      }
      absl::StrAppend(&cases, " \\\n      ", ShellQuote(text));
    }
    cases += " ;;\n";
  }
  return absl::StrCat(R"(#compdef convcheck
# Completion of convcheck, from 'convcheck completion zsh'.
_convcheck() {
  local -a subcommands=(
)",
                      commands, R"(  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
)",
                      cases, R"(  esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _convcheck; else compdef _convcheck convcheck; fi
)");
}

}  // namespace convcheck

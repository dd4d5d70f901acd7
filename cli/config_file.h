// The format of --config: CLI11's TOML, narrowed to the command that is being run.
//
//   jobs = 4               # for every command that has the flag
//   [fuzz]
//   backend = ["onednn"]
#ifndef CONVCHECK_CLI_CONFIG_FILE_H_
#define CONVCHECK_CLI_CONFIG_FILE_H_

#include <algorithm>
#include <sstream>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/pasted_text.h"
#include "cli/command_info.h"

namespace convcheck {

// For command_line.cc alone, which keeps CLI11 in one translation unit.
class ConfigFile : public CLI::ConfigTOML {
 public:
  explicit ConfigFile(const CLI::App& app) : app_(app) {
    comment('\0');  // CLI11 would cut a string at its '#'.
  }

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    if (app_.get_subcommands().empty()) return {};
    const CLI::App& command = *app_.get_subcommands()[0];
    std::istringstream text(WithoutComments(input));
    // By key. Those of the command's own section take the place of the shared ones.
    std::map<std::string, CLI::ConfigItem> shared;
    std::map<std::string, CLI::ConfigItem> own;
    for (const CLI::ConfigItem& item : CLI::ConfigTOML::from_config(text)) {
      if (item.name == "++" || item.name == "--") continue;  // The ends of a section.
      Verify(item);
      if (command.get_option_no_throw("--" + item.name) == nullptr ||
          (!item.parents.empty() && item.parents[0] != command.get_name())) {
        continue;
      }
      CLI::ConfigItem& kept = (item.parents.empty() ? shared : own)[item.name];
      kept.parents = {command.get_name()};
      kept.name = item.name;
      kept.inputs.insert(kept.inputs.end(), item.inputs.begin(), item.inputs.end());
    }
    // `--cases 10` overrides the file's `time` as it does its `cases`.
    std::vector<CLI::ConfigItem> items;
    for (const auto* layer : {&own, &shared}) {
      for (const auto& [key, item] : *layer) {
        const CLI::Option* option = command.get_option("--" + key);
        const auto is_set = [&](const CLI::Option* other) {
          return other->count() > 0 || (layer == &shared && own.contains(other->get_single_name()));
        };
        const bool off =
            item.inputs.empty() || (option->get_expected_min() == 0 && item.inputs[0] == "false");
        if (!off && !is_set(option) && std::ranges::none_of(option->get_excludes(), is_set)) {
          items.push_back(item);
        }
      }
    }
    return items;
  }

 private:
  std::string path() const { return app_.get_config_ptr()->as<std::string>(); }

  std::string WithoutComments(std::istream& input) const {
    const absl::StatusOr<std::string> text =
        CleanText({std::istreambuf_iterator<char>(input), {}}, path());
    if (!text.ok()) throw CLI::ConfigError(std::string(text.status().message()));
    std::string kept;
    int number = 0;
    for (const absl::string_view line : absl::StrSplit(*text, '\n')) {
      ++number;
      char quote = 0;
      for (const char c : absl::StartsWith(line, ";") ? "" : line) {
        if (c == '#' && quote == 0) break;
        if (c == quote || (quote == 0 && (c == '"' || c == '\''))) quote ^= c;
        kept += c;
      }
      if (quote != 0) {
        throw CLI::ConfigError(absl::StrCat(path(), ":", number, ": a quote is not closed"));
      }
      kept += '\n';
    }
    return kept;
  }

  // A misspelt key is an error even in another command's section.
  void Verify(const CLI::ConfigItem& item) const {
    const std::string section = absl::StrJoin(item.parents, ".");
    std::vector<std::string> commands;
    std::set<std::string> keys;
    for (const CLI::App* command : app_.get_subcommands({})) {
      commands.push_back(command->get_name());
      if (!section.empty() && section != command->get_name()) continue;
      for (const CLI::Option* option : command->get_options()) {
        if (option->nonpositional() && option->get_configurable()) {
          keys.insert(option->get_single_name());
        }
      }
    }
    if (!section.empty() && std::ranges::count(commands, section) == 0) {
      throw CLI::ConfigError(
          absl::StrCat(path(), ": [", section, "] is no command.", DidYouMean(section, commands)));
    }
    if (keys.contains(item.name)) return;
    throw CLI::ConfigError(absl::StrCat(path(), ": '", item.name, "' is no flag",
                                        section.empty() ? "" : " of ", section, ".",
                                        DidYouMean(item.name, {keys.begin(), keys.end()})));
  }

  const CLI::App& app_;
};

}  // namespace convcheck

#endif  // CONVCHECK_CLI_CONFIG_FILE_H_

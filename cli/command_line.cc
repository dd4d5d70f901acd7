#include "cli/command_line.h"

#include <iostream>

#include "CLI/CLI.hpp"
#include "backends/backend.h"
#include "base/text.h"
#include "campaign/run_verdict.h"
#include "cli/config_file.h"
#include "isolation/stop_signal.h"

namespace convcheck {

int Conclude(const ExitCode& code) {
  if (!code.ok()) std::cerr << "convcheck: " << Printable(code.status().message()) << "\n";
  if (code.ok() && *code == kExitFinding) return kExitFinding;
  if (StopSignal() != 0) return 128 + StopSignal();
  if (code.ok()) return *code;
  return absl::IsUnavailable(code.status()) ? kExitUnavailable : kExitBadInput;
}

Flag Flag::Required(bool required) { return Flag(option_->required(required)); }
Flag Flag::Needs(const char* other) { return Flag(option_->needs(other)); }
Flag Flag::Excludes(const char* other) { return Flag(option_->excludes(other)); }
Flag Flag::AtMostOne() { return Flag(option_->expected(0, 1)); }
Flag Flag::NotInConfig() { return Flag(option_->configurable(false)); }

Flag Command::Text(const char* name, std::string& target, const char* type,
                   const std::string& help) {
  return Flag(app_->add_option(name, target, help)->type_name(type));
}

Flag Command::Text(const char* name, std::vector<std::string>& target, const char* type,
                   const std::string& help) {
  return Flag(
      app_->add_option(name, target, help)->type_name(type)->allow_extra_args(name[0] != '-'));
}

Flag Command::Switch(const char* name, bool& target, const std::string& help) {
  return Flag(app_->add_flag(name, target, help));
}

void Command::Footer(const std::string& text) { app_->footer(text); }

Flag Command::Parsed(const char* name, const std::function<bool(const std::string&)>& store,
                     const std::string& wanted, const std::string& help) {
  const auto parse = [=](const std::string& text) {
    if (!store(text))
      throw CLI::ValidationError(name, absl::StrCat("'", text, "' is not ", wanted));
  };
  return Flag(app_->add_option_function<std::string>(name, parse, help)->type_name("N"));
}

CommandLine::CommandLine(const std::string& description, const std::string& footer)
    : app_(std::make_unique<CLI::App>(description, "convcheck")) {
  app_->set_version_flag("--version", absl::StrCat("convcheck ", ConvcheckVersion()));
  app_->require_subcommand(0, 1);
  app_->footer(footer);
  app_->set_config("--config", "", "Read flags from this TOML file; it may follow the command")
      ->type_name("FILE")
      ->each([this](const std::string& path) { config_ = path; });
  app_->config_formatter(std::make_shared<ConfigFile>(*app_));
}

CommandLine::~CommandLine() = default;

Command CommandLine::AddCommand(const char* name, const char* help, std::function<ExitCode()> run) {
  CLI::App* app = app_->add_subcommand(name, help);
  app->footer("");
  app->fallthrough();  // For --config.
  commands_[app] = std::move(run);
  return Command(app);
}

absl::Status CommandLine::UnknownCommand(const std::string& word) const {
  std::vector<std::string> names;
  for (const CommandInfo& command : Describe().commands) names.push_back(command.name);
  const std::string suggestion = DidYouMean(word, names);
  return Invalid("'", word, "' is no command.",
                 suggestion.empty() ? " 'convcheck help' lists them." : suggestion);
}

absl::Status CommandLine::UnknownWord() const {
  const std::vector<std::string> words = app_->remaining(/*recurse=*/true);
  if (words.empty()) return absl::OkStatus();
  if (app_->get_subcommands().empty()) {
    if (!words[0].starts_with('-')) return UnknownCommand(words[0]);
    const std::string suggestion = DidYouMean(words[0], {"--help", "--version", "--config"});
    return Invalid("'", words[0], "' is no flag of convcheck itself.",
                   suggestion.empty() ? " The command comes first." : suggestion);
  }
  const auto flag = std::ranges::find_if(
      words, [](const std::string& word) { return word.starts_with('-') && word != "--"; });
  if (flag == words.end()) return absl::OkStatus();
  const std::string typed = flag->substr(0, flag->find('='));
  const std::string& name = app_->get_subcommands()[0]->get_name();
  std::vector<std::string> own = {"--help"};
  std::vector<std::string> others;
  for (const CommandInfo& command : Describe().commands) {
    for (const FlagInfo& known : command.flags) {
      if (command.name == name && !known.positional()) own.push_back(known.name);
      if (known.name == typed) others.push_back(command.name);
    }
  }
  if (std::ranges::count(own, typed) > 0) return Invalid("'", typed, "' must follow the command");
  const std::string suggestion = DidYouMean(typed, own);
  return Invalid(
      "'", typed, "' is no flag of ", name,
      others.empty() || !suggestion.empty() ? "" : ", only of " + absl::StrJoin(others, ", "), ".",
      suggestion.empty() ? " 'convcheck help " + name + "' lists them." : suggestion);
}

absl::StatusOr<std::string> CommandLine::Help(const std::string& command) const {
  if (command.empty()) {  // App::help would turn to the command that is running.
    return app_->get_formatter()->make_help(app_.get(), "convcheck", CLI::AppFormatMode::Normal);
  }
  for (const auto& [app, run] : commands_) {
    if (app->get_name() == command) return app->help("convcheck");
  }
  return UnknownCommand(command);
}

ProgramInfo CommandLine::Describe() const {
  ProgramInfo program = {app_->get_description()};
  for (const CLI::App* app : std::as_const(*app_).get_subcommands({})) {
    CommandInfo command = {app->get_name(), app->get_description(), app->get_footer()};
    std::vector<const CLI::Option*> options = app->get_options();
    std::erase(options, app->get_help_ptr());
    options.push_back(app_->get_config_ptr());
    for (const CLI::Option* option : options) {
      command.flags.push_back(
          {.name = option->get_name(),
           .type = option->get_type_size() == 0 || option->get_expected_max() == 0
                       ? ""
                       : option->get_type_name(),
           .help = option->get_description(),
           .required = option->get_required(),
           .repeats = option->get_expected_max() > 1});
    }
    program.commands.push_back(std::move(command));
  }
  return program;
}

int CommandLine::Run(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    // A mistyped flag is the cause of whatever else seems to be missing.
    const absl::Status unknown = UnknownWord();
    const bool answered = error.get_exit_code() == 0 && !app_->get_subcommands().empty();
    if (!unknown.ok() && !answered) return Conclude(unknown);
    if (error.get_exit_code() == 0) return app_->exit(error);
    const std::string command =
        app_->get_subcommands().empty() ? "" : " " + app_->get_subcommands()[0]->get_name();
    return Conclude(Invalid(error.what(), "\n'convcheck help", command, "' says more."));
  }
  if (app_->get_subcommands().empty()) {
    std::cerr << app_->help();
    return kExitBadInput;
  }
  return Conclude(commands_.at(app_->get_subcommands()[0])());
}

}  // namespace convcheck

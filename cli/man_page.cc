#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/backend.h"
#include "cli/command_info.h"
#include "cli/flags.h"

namespace convcheck {

namespace {

std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}});
}

// Each line is text, whatever it starts with.
std::string Lines(absl::string_view text) {
  return absl::StrCat("\\&", absl::StrReplaceAll(Escaped(text), {{"\n", "\n\\&"}}), "\n");
}

std::string Verbatim(absl::string_view text) { return absl::StrCat(".nf\n", Lines(text), ".fi\n"); }

std::string Spelled(const FlagInfo& flag) {
  if (flag.positional()) return absl::StrCat("\\fI", flag.name, "\\fR", flag.repeats ? "..." : "");
  return absl::StrCat("\\fB", Escaped(flag.name), "\\fR",
                      flag.type.empty() ? "" : absl::StrCat(" \\fI", Escaped(flag.type), "\\fR"));
}

std::string Section(const CommandInfo& command) {
  std::string usage = absl::StrCat("\\fBconvcheck ", command.name, "\\fR");
  std::string flags;
  for (const FlagInfo& flag : command.flags) {
    if (flag.required || flag.positional()) {
      absl::StrAppend(&usage, flag.required ? " " : " [", Spelled(flag), flag.required ? "" : "]");
    }
    if (flag.name == "--config") continue;
    const std::pair<std::string, std::string> help =
        absl::StrSplit(flag.help, absl::MaxSplits('\n', 1));
    absl::StrAppend(&flags, ".TP\n", Spelled(flag), "\n", Lines(help.first),
                    help.second.empty() ? "" : Verbatim(help.second));
  }
  const absl::string_view footer =
      absl::StripTrailingAsciiWhitespace(absl::StripSuffix(command.footer, BackendHelp()));
  return absl::StrCat(".SS ", command.name, "\n", usage, "\n.PP\n", Lines(command.help + "."),
                      flags, footer.empty() ? "" : ".PP\n" + Verbatim(footer));
}

}  // namespace

std::string ManPage(const ProgramInfo& program) {
  std::string page = absl::StrCat(
      ".TH CONVCHECK 1 \"\" \"convcheck ", ConvcheckVersion(), "\" \"User Commands\"\n.nh\n.ad l\n",
      ".SH NAME\nconvcheck \\- differential testing of convolutions\n",
      ".SH SYNOPSIS\n\\fBconvcheck\\fR \\fICOMMAND\\fR [\\fIFLAG\\fR]...\n", ".SH DESCRIPTION\n",
      Lines(program.help), ".PP\n",
      Lines("With any command, --config FILE reads flags from a TOML file: 'jobs = 4' stands for "
            "--jobs 4, and keys below '[fuzz]' are for that command alone. The command line wins."),
      ".SH COMMANDS\n");
  for (const CommandInfo& command : program.commands) page += Section(command);
  absl::StrAppend(&page, ".SH BACKENDS AND EXIT STATUS\n", Verbatim(BackendHelp()),
                  ".SH ENVIRONMENT\n");
  for (const auto& [name, effect] :
       {std::pair("CONVCHECK_PYTHON",
                  "The interpreter of the Python backends, in place of python3"),
        {"CONVCHECK_ONEDNN_PLUGIN", "A plugin that was built for another oneDNN"},
        {"NO_COLOR", "No colours on a terminal"},
        {"TMPDIR", "Where workers keep their files"},
        {"XDG_CACHE_HOME", "Where compare keeps the plugins that it builds"}}) {
    absl::StrAppend(&page, ".TP\n.B ", name, "\n", Lines(effect));
  }
  return absl::StrCat(page, ".SH SEE ALSO\n",
                      Lines("The manual, in share/doc/convcheck below the installation's prefix."));
}

}  // namespace convcheck

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/setup.h"
#include "reports/finding_text.h"
#include "reports/summary_json.h"
#include "triage/waiver_files.h"

namespace convcheck {

namespace {

namespace fs = std::filesystem;

struct WaiveFlags : Flags {
  std::string into;
  std::string reason;
  std::vector<std::string> names;
};

// The runs' new findings. A name brings those that are shown under it.
absl::StatusOr<std::vector<Finding>> ChosenFindings(const WaiveFlags& flags) {
  std::vector<Finding> chosen;
  std::set<std::string> unknown(flags.names.begin(), flags.names.end());
  for (const std::string& path : flags.paths) {
    ASSIGN_OR_RETURN(const Summary run, ReadSummary(path));
    for (const Cause& cause : GroupByCause(run.findings)) {
      for (const Finding* finding : cause) {
        unknown.erase(finding->name);
        const auto names = [&](const std::string& name) {
          return name == finding->name || name == cause[0]->name;
        };
        if (finding->waiver.empty() &&
            (flags.names.empty() || std::ranges::any_of(flags.names, names))) {
          chosen.push_back(*finding);
        }
      }
    }
  }
  if (!unknown.empty()) return Invalid("--finding: no run has a finding '", *unknown.begin(), "'");
  return chosen;
}

bool Covers(const std::vector<Waiver>& waivers, const Finding& finding) {
  return std::ranges::all_of(finding.variants, [&](const auto& variant) {
    return IsWaived(waivers, finding, variant.first);
  });
}

ExitCode WaiveCommand(const WaiveFlags& flags) {
  const std::string reason(absl::StripAsciiWhitespace(flags.reason));
  if (reason.empty() || absl::StrContains(reason, '\n') || Printable(reason) != reason) {
    return Invalid("--reason must be one line of text");
  }
  ASSIGN_OR_RETURN(std::vector<Finding> findings, ChosenFindings(flags));
  std::error_code error;
  const fs::file_status earlier = fs::status(flags.into, error);
  std::string bytes;
  if (fs::exists(earlier)) {
    ASSIGN_OR_RETURN(bytes, ReadFile(flags.into));
  }
  ASSIGN_OR_RETURN(const std::vector<Waiver> known, ParseWaiverFile(bytes, flags.into));
  std::erase_if(findings, [&](const Finding& finding) { return Covers(known, finding); });
  if (findings.empty()) {
    std::cout << "no new finding to add, so " << Printable(flags.into) << " was not written\n";
    return kExitClean;
  }

  std::string entries = bytes.empty() ? "format = 1\n" : "";
  std::string listing;
  const std::vector<Cause> causes = GroupByCause(findings);
  for (const Cause& cause : causes) {
    const std::string title = absl::StrCat(cause[0]->name, "  ", Headline(*cause[0]), "\n");
    absl::StrAppend(&entries, "\n# ", title, SuggestWaivers(cause, reason));
    listing += title;
  }
  ASSIGN_OR_RETURN(bytes, AppendInKind(std::move(bytes), entries));
  ASSIGN_OR_RETURN(const std::vector<Waiver> all, ParseWaiverFile(bytes, flags.into));
  int64_t untested = 0;
  for (const Finding& finding : findings) {
    untested += finding.untested;
    if (Covers(all, finding)) continue;
    if (!finding.reduced) {
      return Invalid(finding.name, " is all that a wider waiver covered, so ", flags.into,
                     " was not written: run again without that waiver, to tell its faults apart");
    }
    return Invalid("no entry that convcheck can write covers ", finding.name, ", so ", flags.into,
                   " was not written: choose the others with --finding");
  }
  // Through a link, the file itself is replaced, and as a whole.
  const std::string target = fs::exists(earlier) ? fs::canonical(flags.into).string() : flags.into;
  RETURN_IF_ERROR(WriteFileAtomically(target, bytes));
  if (fs::exists(earlier)) fs::permissions(target, earlier.permissions(), error);
  std::cout << listing << "added " << Counted(std::ssize(causes), "finding") << " to "
            << Printable(flags.into) << "\n";
  if (untested > 0) {
    std::cout << Counted(untested, "failure")
              << " went untested in the run, and may be new findings in the next\n";
  }
  return kExitClean;
}

}  // namespace

void AddWaiveCommand(CommandLine& line) {
  auto [waive, flags] =
      line.Add("waive", "Add a run's new findings to a waiver file", WaiveCommand);
  waive.Text("DIR", flags.paths, "", "Folders that hold a summary.json").Required();
  waive.Text("--into", flags.into, "FILE", "The waiver file; what it holds already is kept")
      .Required();
  waive.Text("--reason", flags.reason, "TEXT", "Why they may pass, such as a report's address")
      .Required();
  waive.Text("--finding", flags.names, "NAME",
             "Only this finding, with those shown under it (repeatable)");
}

}  // namespace convcheck

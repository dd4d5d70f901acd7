// The commands that only write a folder: generate and report.
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/text.h"
#include "campaign/merge.h"
#include "campaign/random_source.h"
#include "cli/commands.h"
#include "cli/setup.h"
#include "reports/summary_json.h"
#include "reports/text_report.h"
#include "triage/waivers.h"

namespace convcheck {
namespace {

struct ReportFlags : Flags {
  bool github = false;
};

// The files that have the name of a generated case.
std::set<std::string> CaseFilesIn(const std::string& folder) {
  std::set<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (fnmatch("case-[0-9][0-9][0-9][0-9][0-9]+([0-9]).hlo", name.c_str(), FNM_EXTMATCH) == 0) {
      paths.insert(absl::StrCat(folder, "/", name));
    }
  }
  return paths;
}

ExitCode GenerateCommand(const Flags& flags) {
  ASSIGN_OR_RETURN(const CampaignPlan plan, PlanFrom(flags));
  RandomSource source(plan);
  RETURN_IF_ERROR(source.Aim(plan, /*backends=*/{}, /*steers=*/false));
  RETURN_IF_ERROR(MakeFolders(flags.out));
  std::set<std::string> earlier = CaseFilesIn(flags.out);
  if (!flags.overwrite && !earlier.empty()) {
    return Invalid(flags.out, " holds earlier cases: name another folder, or add --overwrite");
  }
  for (const std::string& path : earlier) {
    if (!WasWrittenWith(path, "reproducer 1\n// origin: seed ")) {
      return Invalid(path,
                     " was not written by 'convcheck generate': move it, or name another folder");
    }
  }
  for (int64_t index = 0; index < *plan.cases; ++index) {
    const std::string path = absl::StrFormat("%s/case-%06d.hlo", flags.out, index);
    const auto [test_case, origin] = source.Make(index);
    RETURN_IF_ERROR(WriteFileAtomically(path, FormatReproducer(test_case, {{"origin", origin}})));
    earlier.erase(path);
  }
  for (const std::string& path : earlier) {
    if (unlink(path.c_str()) != 0) return SystemError("cannot remove " + path);
  }
  std::cout << "wrote " << Counted(*plan.cases, "case") << " of seed " << plan.seed << " into "
            << Printable(flags.out) << "\n";
  return kExitClean;
}

ExitCode ReportCommand(const ReportFlags& flags) {
  ASSIGN_OR_RETURN(const std::vector<Waiver> waivers, ReadWaivers(flags.waivers));
  std::vector<Summary> runs;
  std::vector<std::string> names;
  std::vector<std::string> unreadable;
  for (const std::string& path : flags.paths) {
    if (std::error_code ignored; std::filesystem::equivalent(path, flags.out, ignored)) {
      return Invalid("--out must not be one of the folders to merge");
    }
    absl::StatusOr<Summary> run = ReadSummary(path);
    if (!run.ok()) {
      unreadable.emplace_back(run.status().message());
      continue;
    }
    // Before the merge, after which a finding has the version of only one of its runs.
    if (!flags.waivers.empty()) {
      run->Waive(waivers);
      std::erase_if(run->waiver_cases, [&](const auto& entry) {
        return std::ranges::count(waivers, entry.first, &Waiver::Title) == 0;
      });
    }
    runs.push_back(*std::move(run));
    names.push_back(path);
  }
  if (runs.empty()) return Invalid(unreadable[0]);
  // One shard that never started must not cost the findings of the others.
  ASSIGN_OR_RETURN(Summary merged, MergeSummaries(runs, names));
  merged.gaps.insert(merged.gaps.begin(), unreadable.begin(), unreadable.end());
  ASSIGN_OR_RETURN(OutputFolder folder, OpenOutput(flags, flags.waivers));
  RETURN_IF_ERROR(folder.Write(merged));

  if (flags.github) {
    std::cout << GithubAnnotations(merged);
  } else {
    PrintSummary(flags, merged, folder.path());
  }
  if (const char* path = std::getenv("GITHUB_STEP_SUMMARY"); flags.github && path != nullptr) {
    if (!(std::ofstream(path, std::ios::app) << GithubSummary(merged) << std::flush)) {
      return SystemError(absl::StrCat("cannot write ", path));
    }
  }
  return VerdictOf(merged).exit_code;
}

}  // namespace

void AddFolderCommands(CommandLine& line) {
  auto [generate, generate_flags] =
      line.Add("generate", "Write the cases that fuzz would run", GenerateCommand);
  AddCaseFlags(generate, generate_flags, "How many cases").Required();
  AddMemoryLimit(generate, generate_flags, "MiB, for --profile huge");
  AddFolderFlags(generate, generate_flags, "For the .hlo files", /*required=*/true);

  auto [report, flags] = line.Add("report", "Merge the folders of runs and shards", ReportCommand);
  report.Text("DIR", flags.paths, "", "Folders that hold a summary.json").Required();
  AddFolderFlags(report, flags, "For the merged reports and findings", /*required=*/true);
  AddWaivers(report, flags);
  AddOutputFlags(report, flags);
  report
      .Switch("--github", flags.github,
              "Print annotations for GitHub Actions, and write its job summary")
      .Excludes("--json");
}

}  // namespace convcheck

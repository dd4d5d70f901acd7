#include <csignal>
#include <deque>
#include <iostream>

#include "absl/strings/str_split.h"
#include "campaign/suite_source.h"
#include "cli/campaign_session.h"
#include "cli/commands.h"
#include "isolation/stop_signal.h"
#include "isolation/strict_runner.h"

namespace convcheck {
namespace {

struct ConformFlags : CampaignFlags {
  std::string level = "quick";
  std::vector<std::string> groups;
  SuiteSelection selection;
  bool list = false;
};

// A repeatable flag may also hold several values, with commas between them.
std::vector<std::string> SplitAtCommas(const std::vector<std::string>& values) {
  std::vector<std::string> parts;
  for (const std::string& value : values) {
    for (const absl::string_view part : absl::StrSplit(value, ',')) parts.emplace_back(part);
  }
  return parts;
}

absl::StatusOr<SuiteSource> SourceFrom(const ConformFlags& flags) {
  SuiteSelection selection = flags.selection;
  const std::optional<Level> level = kLevelNames.Find(flags.level);
  if (!level) return Invalid("--level: '", flags.level, "' is not one of ", kLevelNames.List());
  selection.level = *level;
  for (const std::string& name : SplitAtCommas(flags.groups)) {
    const std::optional<Group> group = kGroupNames.Find(name);
    if (!group) return Invalid("--group: '", name, "' is not one of ", kGroupNames.List());
    selection.groups.insert(*group);
  }
  selection.required = SplitAtCommas(selection.required);
  absl::StatusOr<CaseFilter> only = CaseFilter::Parse(flags.only);
  if (!only.ok()) return InContext("--only", only.status());
  selection.only = *std::move(only);
  return SuiteSource::Select(selection);
}

ExitCode ConformCommand(const ConformFlags& flags) {
  ASSIGN_OR_RETURN(const SuiteSource source, SourceFrom(flags));
  CampaignPlan plan = {
      .cases = std::ssize(source.cases()), .variant = flags.variant, .only = flags.only};
  RETURN_IF_ERROR(ReadShard(flags, plan));
  const int64_t first = plan.shard % plan.shard_count;
  if (flags.list) {
    std::signal(SIGPIPE, SIG_DFL);
    for (int64_t i = first; i < *plan.cases; i += plan.shard_count)
      std::cout << source.cases()[i].name << "\n";
    return kExitClean;
  }

  InstallStopHandlers();
  ASSIGN_OR_RETURN(const WorkerOptions options, WorkerOptionsFrom(flags));
  if (options.backends.size() != 1) return Invalid("conform takes one --backend");
  Summary summary = {.command = "conform", .plan = plan};
  ASSIGN_OR_RETURN(CampaignSession session, CampaignSession::Start(flags, options, summary));
  summary.backends[0].conformance = source.Start(/*first_shard=*/first == 0);
  summary.backends[0].conformance->some_cases |= !flags.variant.empty();
  std::deque<StrictRunner> strict;
  std::vector<CaseRunner*> runners = session.runners();
  for (CaseRunner*& runner : runners) runner = &strict.emplace_back(*runner);
  return session.Run(absl::StrCat("suite ", kSuiteVersion, " (", flags.level, ")"), source,
                     runners);
}

}  // namespace

void AddConformCommand(CommandLine& line) {
  auto [conform, flags] =
      line.Add("conform", "Run the conformance suite on a backend", ConformCommand);
  flags.reduce_time = "10s";
  SuiteSelection& selection = flags.selection;
  AddBackendFlags(conform, flags, "The backend to judge");
  conform.Text("--level", flags.level, "LEVEL", "quick (the default) or full");
  conform.Text("--group", flags.groups, "G",
               "Run only these groups (repeatable): " + kGroupNames.List());
  conform.Text("--case", selection.patterns, "NAME",
               "Run only these cases; * stands for any text (repeatable)");
  AddOnlyFlag(conform, flags);
  conform.Text("--require", selection.required, "FEATURE",
               "Fail unless the backend itself passes a case of this group or feature, or of "
               "several joined by + (repeatable)");
  conform.Integer<int64_t>("--max-elements", selection.max_elements, 1, INT64_MAX,
                           "Leave out cases with a larger input, kernel or result");
  conform.Integer<int64_t>("--max-work", selection.max_work, 1, INT64_MAX,
                           "Leave out cases with more multiply-adds");
  conform.Switch("--smoke", selection.smoke,
                 "Stop as soon as a case has passed and all requirements are met");
  Flag list = conform.Switch("--list", flags.list, "Print the names of the cases, and run nothing");
  AddCampaignFlags(conform, flags, "10s", CampaignPlan().compile_percent);
  list.Excludes("--json");
}

}  // namespace convcheck

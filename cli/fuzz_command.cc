#include <algorithm>
#include <iostream>

#include "backends/registry.h"
#include "base/files.h"
#include "campaign/neighbour_source.h"
#include "campaign/random_source.h"
#include "cli/campaign_session.h"
#include "cli/commands.h"
#include "isolation/stop_signal.h"
#include "reports/summary_json.h"

namespace convcheck {

namespace {

struct FuzzFlags : CampaignFlags {
  std::string time;
  std::vector<std::string> from;
};

struct Defaults {
  int64_t cases;
  const char* reduce_time;
};
// For each Scale.
constexpr auto kDefaults = std::to_array<Defaults>({{10000, "60s"}, {200, "2m"}, {10, "10m"}});

absl::StatusOr<CampaignPlan> NewPlan(const FuzzFlags& flags) {
  ASSIGN_OR_RETURN(CampaignPlan plan, PlanFrom(flags));
  plan.variant = flags.variant;
  plan.compile_percent = kFuzzCompilePercent;
  if (!flags.time.empty()) {
    ASSIGN_OR_RETURN(plan.seconds, SecondsFrom("--time", flags.time));
  }
  RETURN_IF_ERROR(ReadShard(flags, plan));
  if (!flags.shard.empty() && !flags.seed && !flags.resume) {
    return Invalid("--shard needs --seed, the same for every shard");
  }
  return plan;
}

// The saved run, with any new limit. Flags that would make it another campaign are refused.
absl::StatusOr<Summary> Resumed(const FuzzFlags& flags, const CampaignPlan& asked,
                                WorkerOptions& options) {
  ASSIGN_OR_RETURN(Summary summary, ReadSummary(flags.out));
  if (summary.command != "fuzz" || !summary.plan) {
    return Invalid(flags.out, " does not hold a run of fuzz");
  }
  CampaignPlan& plan = *summary.plan;
  std::vector<std::string> recorded;
  recorded.reserve(summary.backends.size());
  for (const BackendTally& tally : summary.backends) recorded.push_back(tally.identity.spec);
  if (options.backends.empty() && !recorded.empty()) {
    if (!std::ranges::all_of(recorded, IsBuiltIn)) {
      return Invalid(
          "a command or plugin is never taken from a file: repeat the run's --backend flags");
    }
    options.backends = recorded;
    if (options.options.empty()) options.options = summary.backends[0].identity.options;
  }
  if (asked.starts.empty() && !plan.starts.empty())
    return Invalid("cannot resume: repeat the run's --from");
  if (flags.waivers.empty() && summary.NewFindings() < std::ssize(summary.findings)) {
    std::cerr
        << "convcheck: without the run's --waivers, the findings that they waived count as new\n";
  }
  for (const auto& [differs, flag] :
       {std::pair(flags.seed && asked.seed != plan.seed, "--seed"),
        {flags.max_elements && asked.profile.max_elements != plan.profile.max_elements,
         "--max-elements"},
        {!flags.profile.empty() && asked.profile.scale != plan.profile.scale, "--profile"},
        {plan.profile.scale == Scale::kHuge && flags.memory_limit &&
             HugeBytesWithin(*flags.memory_limit) != plan.profile.max_bytes,
         "--memory-limit"},
        {asked.starts != plan.starts, "--from"},
        {!flags.only.empty() && asked.only != plan.only, "--only"},
        {!flags.shard.empty() &&
             (asked.shard != plan.shard || asked.shard_count != plan.shard_count),
         "--shard"},
        {!flags.variant.empty() && asked.variant != plan.variant, "--variant"},
        {!recorded.empty() && options.backends != recorded, "--backend"},
        {!recorded.empty() && options.options != summary.backends[0].identity.options,
         "--option"}}) {
    if (differs) return Invalid("cannot resume: the run in ", flags.out, " had another ", flag);
  }
  if (plan.profile.scale == Scale::kHuge && !flags.memory_limit) {
    return Invalid("cannot resume: repeat the run's --memory-limit");
  }
  if (asked.cases || asked.seconds) {
    plan.cases = asked.cases;
    plan.seconds = asked.seconds;
  }
  return summary;
}

absl::StatusOr<CampaignSession> StartBackends(const FuzzFlags& flags, WorkerOptions options,
                                              Summary& summary) {
  if (options.backends.empty()) {
    ASSIGN_OR_RETURN(options.backends, AvailableDefaults(options, summary.skipped));
  }
  return CampaignSession::Start(flags, options, summary);
}

// So that a run which was stopped while its backends started can be resumed.
absl::Status SaveUnstarted(const FuzzFlags& flags, const WorkerOptions& options, Summary summary) {
  ASSIGN_OR_RETURN(OutputFolder folder, OpenOutput(flags, flags.input_files));
  summary.state = RunState::kInterrupted;
  summary.skipped.clear();
  for (const std::string& spec : options.backends) {
    summary.backends.push_back({.identity = {.spec = spec, .options = options.options}});
  }
  return folder.holds_earlier_run() ? absl::OkStatus() : folder.Write(summary);
}

ExitCode FuzzCommand(const FuzzFlags& given) {
  FuzzFlags flags = given;
  InstallStopHandlers();
  ASSIGN_OR_RETURN(WorkerOptions worker_options, WorkerOptionsFrom(flags));
  Summary summary = {.command = "fuzz"};
  ASSIGN_OR_RETURN(summary.plan, NewPlan(flags));
  std::optional<NeighbourSource> neighbours;
  if (!flags.from.empty()) {
    ASSIGN_OR_RETURN(flags.input_files, ListFiles(flags.from));
    ASSIGN_OR_RETURN(neighbours, NeighbourSource::Read(flags.input_files));
    summary.plan->starts = neighbours->digest();
  }
  // A run that was killed at once left nothing. With its seed, it is known all the same.
  if (flags.seed && !WasWrittenWith(flags.out + "/summary.json", "")) flags.resume = false;
  if (flags.resume) {
    ASSIGN_OR_RETURN(summary, Resumed(flags, *summary.plan, worker_options));
  }
  const Defaults& defaults = kDefaults[static_cast<size_t>(summary.plan->profile.scale)];
  if (!summary.plan->cases && !summary.plan->seconds) summary.plan->cases = defaults.cases;
  if (flags.reduce_time.empty()) flags.reduce_time = defaults.reduce_time;
  RandomSource random(*summary.plan);
  if (neighbours) neighbours->Follow(*summary.plan);

  absl::StatusOr<CampaignSession> session = StartBackends(flags, worker_options, summary);
  if (absl::IsCancelled(session.status()) && !flags.resume && !flags.out.empty()) {
    RETURN_IF_ERROR(SaveUnstarted(flags, worker_options, summary));
  }
  RETURN_IF_ERROR(session.status());
  if (!neighbours) RETURN_IF_ERROR(random.Aim(*summary.plan, session->backends(), /*steers=*/true));
  return session->Run(absl::StrCat(flags.resume ? "resuming " : "", "seed ", summary.plan->seed),
                      neighbours ? static_cast<const CaseSource&>(*neighbours) : random,
                      session->runners());
}

}  // namespace

void AddFuzzCommand(CommandLine& line) {
  auto [fuzz, flags] =
      line.Add("fuzz", "Check random convolutions, and reduce what fails", FuzzCommand);
  AddBackendFlags(fuzz, flags,
                  "Repeatable (default: the group converter, cuDNN and oneDNN, where available)");
  AddCaseFlags(fuzz, flags,
               "How many cases, in all shards together (default 10000; 200 layers; 10 huge)");
  fuzz.Text("--time", flags.time, "TIME", "How long to run instead, such as 60s, 10m or 8h")
      .Excludes("--cases");
  fuzz.Text("--from", flags.from, "PATH",
            "Run cases near those in this file or folder, such as imported ones (repeatable)")
      .Excludes("--profile")
      .Excludes("--only");
  flags.reduce_time.clear();
  AddCampaignFlags(fuzz, flags, "60s; 2m for layers; 10m for huge", kFuzzCompilePercent);
  fuzz.Switch("--resume", flags.resume, "Go on with the run in that folder")
      .Needs("--out")
      .Excludes("--overwrite");
}

}  // namespace convcheck

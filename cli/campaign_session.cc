#include "cli/campaign_session.h"

#include <algorithm>
#include <future>
#include <iostream>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "cli/progress.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

absl::Status AdoptBackends(const std::vector<BackendIdentity>& identities, bool named,
                           Summary& summary) {
  for (size_t i = 0; i < identities.size(); ++i) {
    if (i == summary.backends.size()) {
      summary.backends.push_back({.identity = identities[i], .named = named});
    }
    // A run that was stopped before its backends had started knows only their specs.
    BackendIdentity& stored = summary.backends[i].identity;
    if (stored.info.name.empty()) stored = identities[i];
    // A stored run may not say whether its backend declares capabilities.
    stored.info.declares = identities[i].info.declares;
    if (stored.info != identities[i].info) {
      return Invalid("cannot resume: the run had ", BackendText(stored), ", and this is ",
                     BackendText(identities[i]));
    }
    stored.info = identities[i].info;  // With its capabilities, which are not stored.
  }
  return absl::OkStatus();
}

}  // namespace

void AddCampaignFlags(Command& command, CampaignFlags& flags, const char* reduce_default,
                      int compile_default) {
  command.Integer("--jobs", flags.jobs, 1, 1024, "Worker processes (default 1)");
  command.Text("--shard", flags.shard, "I/N", "Run one of N parts; count them from 0 or from 1");
  AddFolderFlags(command, flags, "For the reports and findings (default: a new folder)", false);
  AddWaivers(command, flags);
  AddReduceTime(command, flags, reduce_default);
  command.Integer("--max-findings", flags.max_findings, 1, 10000,
                  "Past this many, failures are only counted (default 100)");
  command.Integer(
      "--compile-share", flags.compile_percent, 0, 100,
      absl::StrCat("The percentage of the time for variants that compile at run time; ",
                   "100 compiles everything for every case (default ", compile_default, ")"));
  AddOutputFlags(command, flags);
}

absl::Status ReadShard(const CampaignFlags& flags, CampaignPlan& plan) {
  if (flags.shard.empty()) return absl::OkStatus();
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(flags.shard, absl::MaxSplits('/', 1));
  if (!absl::SimpleAtoi(parts.first, &plan.shard) ||
      !absl::SimpleAtoi(parts.second, &plan.shard_count) || !IsValid(plan)) {
    return Invalid("--shard: '", flags.shard, "' is not I/N with I from 0 to N, and N from 1 to ",
                   kMaxShards);
  }
  if (ShardSize(plan) == 0) {
    return Invalid("--shard: ", Counted(*plan.cases, "case"), " in all leave none for this shard");
  }
  return absl::OkStatus();
}

absl::StatusOr<CampaignSession> CampaignSession::Start(const CampaignFlags& flags,
                                                       WorkerOptions options, Summary& summary) {
  CampaignSession session(flags, summary);
  session.options_.max_findings = flags.max_findings;
  ASSIGN_OR_RETURN(session.options_.waivers, ReadWaivers(flags.waivers));
  ASSIGN_OR_RETURN(session.options_.reduce_seconds,
                   SecondsFrom("--reduce-time", flags.reduce_time));
  int& compile_percent = summary.plan->compile_percent;
  compile_percent = flags.compile_percent.value_or(compile_percent);
  options.compile_share = compile_percent / 100.0;
  session.backends_ = absl::StrJoin(options.backends, ", ");
  session.workers_.resize(flags.jobs.value_or(1));
  // The first alone, so that a backend that cannot start is tried once. The rest together, since
  // each may take seconds to open a GPU.
  ASSIGN_OR_RETURN(session.workers_[0], StartWorker(options));
  const size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  std::vector<std::future<absl::StatusOr<std::unique_ptr<Worker>>>> starting;
  for (size_t i = 1; i < session.workers_.size(); ++i) {
    starting.push_back(std::async(std::launch::async, StartWorker, options));
    if (i >= cores) starting[i - cores].wait();
  }
  for (size_t i = 0; i < starting.size(); ++i) {
    ASSIGN_OR_RETURN(session.workers_[i + 1], starting[i].get());
  }
  RETURN_IF_ERROR(
      AdoptBackends(IdentitiesOf(*session.workers_[0], options), !flags.backends.empty(), summary));
  return session;
}

std::vector<CaseRunner*> CampaignSession::runners() const {
  std::vector<CaseRunner*> runners;
  runners.reserve(workers_.size());
  for (const std::unique_ptr<Worker>& worker : workers_) runners.push_back(worker.get());
  return runners;
}

ExitCode CampaignSession::Run(const std::string& title, const CaseSource& source,
                              const std::vector<CaseRunner*>& runners) {
  ASSIGN_OR_RETURN(OutputFolder folder, OpenOutput(flags_, flags_.input_files));
  Narration(flags_) << Printable(absl::StrCat(title, " on ", backends_, ", into ", folder.path()))
                    << "\n"
                    << std::flush;

  Progress progress(summary_, flags_.quiet);
  size_t announced = summary_.findings.size();
  // A misspelt variant shows only as cases go by, and must not cost an earlier run.
  const auto holds_back = [&](const Summary& state) {
    return folder.holds_earlier_run() && !state.plan->variant.empty() && state.RanNothing();
  };
  const auto save = [&](const Summary& state) {
    for (; !flags_.quiet && announced < state.findings.size(); ++announced) {
      progress.Clear();
      const Finding& finding = state.findings[announced];
      std::cerr << (finding.waiver.empty() ? "found " : "waived ") << finding.name << ": "
                << Headline(finding) << "\n";
    }
    return holds_back(state) ? absl::OkStatus() : folder.Write(state);
  };
  const auto update = [&](int64_t cases, double seconds, int64_t findings, bool reducing) {
    progress.Update(cases, seconds, findings, reducing);
  };
  absl::Status status = RunCampaign(summary_, source, runners, options_, {save, update});
  progress.Clear();
  if (const absl::Status written = save(summary_); !written.ok() && status.ok()) {
    summary_.gaps.emplace_back(written.message());
    status = written;
  }
  if (holds_back(summary_))
    Narration(flags_) << "the earlier run in " << Printable(folder.path()) << " is kept\n";
  PrintSummary(flags_, summary_, holds_back(summary_) ? "" : folder.path());
  const int code = VerdictOf(summary_).exit_code;
  return status.ok() || code == kExitFinding ? ExitCode(code) : status;
}

}  // namespace convcheck

#include <algorithm>
#include <iostream>

#include "base/clock.h"
#include "base/text.h"
#include "campaign/neighbour_source.h"
#include "campaign/random_source.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/setup.h"
#include "cli/sides.h"
#include "isolation/stop_signal.h"
#include "reports/comparison_folder.h"
#include "reports/comparison_reports.h"

namespace convcheck {

namespace {

struct CompareFlags : Flags {
  std::vector<std::string> sides;
  std::string time;
  std::vector<std::string> from;
  std::vector<std::string> replay;
};

// For each Scale.
constexpr auto kDefaultCases = std::to_array<int64_t>({2000, 200, 10});

// The sides' versions where those tell them apart, else their names or positions.
std::vector<std::string> LabelsOf(const std::vector<SideSetup>& setups,
                                  const std::vector<Version>& versions) {
  const bool one_name = std::ranges::all_of(versions, [&](const Version& version) {
    return version.runner == nullptr ||
           version.identity.info.name == versions.back().identity.info.name;
  });
  std::vector<std::string> described;
  for (const Version& version : versions) {
    const BackendInfo& info = version.identity.info;
    described.push_back(one_name || info.name.empty() ? info.version
                        : info.version.empty()        ? info.name
                                                      : info.name + " " + info.version);
  }
  std::vector<std::string> labels;
  for (size_t i = 0; i < versions.size(); ++i) {
    const bool telling = !described[i].empty() && std::ranges::count(described, described[i]) == 1;
    labels.push_back(!setups[i].label.empty() ? setups[i].label
                     : telling                ? described[i]
                     : versions.size() == 2   ? (i == 0 ? "old" : "new")
                                              : absl::StrCat("side ", i + 1));
  }
  return labels;
}

class CompareSession {
 public:
  explicit CompareSession(const CompareFlags& flags) : flags_(flags) {}

  // Only a version in between may be unavailable.
  absl::Status Start(Comparison& comparison) {
    ASSIGN_OR_RETURN(const WorkerOptions shared, WorkerOptionsFrom(flags_));
    ASSIGN_OR_RETURN(setups_, ParseSides(flags_.sides, shared));
    std::set<std::string> asked;
    for (SideSetup& setup : setups_) {
      Version& version = versions_.emplace_back(Version{{.spec = setup.worker.backends[0]}});
      const absl::Status prepared = PrepareLibrary(setup, flags_.quiet);
      const absl::StatusOr<Worker*> worker = prepared.ok() ? AddWorker(setup) : prepared;
      if (worker.ok()) {
        version = {IdentitiesOf(**worker, setup.worker)[0], *worker};
        const std::set<std::string>& known = (*worker)->asked_options();
        asked.insert(known.begin(), known.end());
        std::erase_if(version.identity.options,
                      [&](const auto& option) { return !known.contains(option.first); });
      } else {
        const absl::Status status =
            InContext(absl::StrCat("side ", versions_.size()), worker.status());
        if (!absl::IsUnavailable(status) || &setup == &setups_.front() ||
            &setup == &setups_.back()) {
          return status;
        }
        std::cerr << "convcheck: skipping " << Printable(status.message()) << "\n";
      }
      comparison.sides.push_back({.identity = version.identity});
    }
    comparison.labels = LabelsOf(setups_, versions_);
    return VerifyOptionsUsed(shared.options, asked);
  }

  absl::Status RunCases(Comparison& comparison, const CaseSource& source, double reduce_seconds) {
    const bool one_library =
        versions_.front().identity.info.name == versions_.back().identity.info.name;
    std::vector<SidePair> pairs = {
        {*versions_.front().runner, *versions_.back().runner, one_library}};
    while (std::ssize(pairs) < flags_.jobs.value_or(1)) {
      ASSIGN_OR_RETURN(Worker* const old_side, AddWorker(setups_.front()));
      ASSIGN_OR_RETURN(Worker* const new_side, AddWorker(setups_.back()));
      pairs.emplace_back(*old_side, *new_side, one_library);
    }
    Progress progress({.plan = comparison.plan}, flags_.quiet);
    const absl::Status status = RunComparison(
        comparison, source, pairs, {reduce_seconds, std::bind_front(&Progress::Update, &progress)});
    progress.Clear();
    RETURN_IF_ERROR(status);
    for (const Change change : {Change::kRegression, Change::kFixed}) {
      for (const Finding& finding : comparison[change].findings) {
        if (versions_.size() == 2) break;
        RETURN_IF_ERROR(Trace(comparison, FileOf(change, finding), ReproducerOf(finding), ""));
      }
    }
    return absl::OkStatus();
  }

  absl::Status RunFiles(Comparison& comparison, const std::vector<std::string>& files) {
    const double start = Now();
    for (const std::string& file : files) {
      const absl::StatusOr<Reproducer> reproducer = ReadReproducer(file);
      if (!reproducer.ok()) {
        if (files.size() == 1) return reproducer.status();
        comparison.gaps.emplace_back(reproducer.status().message());
        continue;
      }
      RETURN_IF_ERROR(Trace(comparison, file, *reproducer, flags_.variant));
      ++comparison.cases;
      comparison.compared += comparison.histories.back().Compared() ? 1 : 0;
      comparison[Change::kRegression].cases += comparison.histories.back().last_good ? 1 : 0;
      comparison.seconds = Now() - start;
    }
    comparison.state = RunState::kFinished;
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Worker*> AddWorker(const SideSetup& setup) {
    ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, StartSide(setup));
    return workers_.emplace_back(std::move(worker)).get();
  }

  absl::Status Trace(Comparison& comparison, const std::string& file, const Reproducer& reproducer,
                     const std::string& variant) {
    ASSIGN_OR_RETURN(History history, TraceHistory(versions_, reproducer, variant));
    history.file = file;
    comparison.histories.push_back(std::move(history));
    return absl::OkStatus();
  }

  const CompareFlags& flags_;
  std::vector<SideSetup> setups_;
  std::vector<Version> versions_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

// For a shell, with what decides how the sides run.
std::string CommandFor(const CompareFlags& flags) {
  std::string command = "convcheck compare";
  for (const std::string& word : flags.sides) command += " " + ShellQuote(word);
  for (const std::string& option : flags.options) command += " --option " + ShellQuote(option);
  if (flags.device) absl::StrAppend(&command, " --device ", *flags.device);
  if (flags.memory_limit) absl::StrAppend(&command, " --memory-limit ", *flags.memory_limit);
  return flags.timeout == Flags().timeout ? command
                                          : command + " --timeout " + ShellQuote(flags.timeout);
}

absl::StatusOr<CampaignPlan> ComparePlan(const CompareFlags& flags) {
  ASSIGN_OR_RETURN(CampaignPlan plan, PlanFrom(flags));
  plan.variant = flags.variant;
  if (!flags.time.empty()) {
    ASSIGN_OR_RETURN(plan.seconds, SecondsFrom("--time", flags.time));
  } else if (!plan.cases) {
    plan.cases = kDefaultCases[static_cast<size_t>(plan.profile.scale)];
  }
  return plan;
}

ExitCode CompareCommand(const CompareFlags& flags) {
  InstallStopHandlers();
  ASSIGN_OR_RETURN(const double reduce_seconds, SecondsFrom("--reduce-time", flags.reduce_time));
  ASSIGN_OR_RETURN(const std::vector<std::string> files,
                   ListFiles(flags.replay.empty() ? flags.from : flags.replay));
  Comparison comparison;
  std::unique_ptr<CaseSource> source;
  if (flags.replay.empty()) {
    ASSIGN_OR_RETURN(comparison.plan, ComparePlan(flags));
  }
  if (!flags.from.empty()) {
    ASSIGN_OR_RETURN(NeighbourSource neighbours, NeighbourSource::Read(files));
    neighbours.Follow(*comparison.plan);
    source = std::make_unique<NeighbourSource>(std::move(neighbours));
  }
  CompareSession session(flags);
  RETURN_IF_ERROR(session.Start(comparison));
  if (comparison.plan && source == nullptr) {
    auto random = std::make_unique<RandomSource>(*comparison.plan);
    const std::vector ends = {comparison.sides.front().identity.info,
                              comparison.sides.back().identity.info};
    RETURN_IF_ERROR(random->Aim(*comparison.plan, ends, /*steers=*/false));
    source = std::move(random);
  }
  std::optional<ComparisonFolder> folder;
  if (comparison.plan || !flags.out.empty()) {
    ASSIGN_OR_RETURN(folder, ComparisonFolder::Open(flags.out, flags.overwrite, files));
  }
  if (comparison.plan) {
    Narration(flags) << Printable(absl::StrCat("seed ", comparison.plan->seed, " on ",
                                               comparison.labels.front(), " and ",
                                               comparison.labels.back(), ", into ", folder->path()))
                     << "\n"
                     << std::flush;
  }

  absl::Status status = comparison.plan ? session.RunCases(comparison, *source, reduce_seconds)
                                        : session.RunFiles(comparison, files);
  if (!status.ok() && comparison.cases == 0) return status;
  if (!status.ok() && comparison.state != RunState::kFailed) {
    comparison.state = absl::IsCancelled(status) ? RunState::kInterrupted : RunState::kFailed;
    if (!absl::IsCancelled(status)) comparison.gaps.emplace_back(status.message());
  }
  // A misspelt variant shows only now, and must not cost an earlier comparison.
  if (folder && folder->holds_earlier_run() && comparison.compared == 0 &&
      comparison[Change::kRegression].cases == 0) {
    Narration(flags) << "the earlier comparison in " << Printable(folder->path()) << " is kept\n";
    folder.reset();
  }
  if (const absl::Status written = folder ? folder->Write(comparison) : absl::OkStatus();
      !written.ok()) {
    comparison.gaps.emplace_back(written.message());
    status.Update(written);
  }
  const RunVerdict verdict = VerdictOf(comparison);
  std::cout << (flags.json    ? ComparisonJson(comparison)
                : flags.quiet ? VerdictLine(verdict)
                              : ComparisonText(comparison, CommandFor(flags),
                                               folder ? folder->path() : "", UseColor()));
  return status.ok() || verdict.exit_code == kExitFinding ? ExitCode(verdict.exit_code) : status;
}

}  // namespace

void AddCompareCommand(CommandLine& line) {
  auto [compare, flags] =
      line.Add("compare", "Say what broke and what got fixed between two versions", CompareCommand);
  compare.Text("SIDE", flags.sides, "", "OLD NEW, or more versions in order; see below").Required();
  compare.Text("--variant", flags.variant, "NAME",
               "Run only this variant; a side that lacks it runs all its own");
  AddOptionFlags(compare, flags);
  AddWorkerFlags(compare, flags);
  AddCaseFlags(compare, flags, "How many cases (default 2000; 200 layers; 10 huge)");
  compare.Text("--time", flags.time, "TIME", "How long to run instead, such as 60s, 10m or 8h")
      .Excludes("--cases");
  compare
      .Text("--from", flags.from, "PATH",
            "Run the cases in this file or folder, and others near them (repeatable)")
      .Excludes("--profile")
      .Excludes("--only");
  compare.Integer("--jobs", flags.jobs, 1, 1024, "Worker processes for each side (default 1)");
  Flag replay = compare.Text(
      "--replay", flags.replay, "PATH",
      "Run only this file or folder, on every side, and name the first that fails (repeatable)");
  for (const char* other : {"--seed", "--profile", "--only", "--max-elements", "--cases", "--time",
                            "--from", "--jobs"}) {
    replay.Excludes(other);
  }
  AddFolderFlags(compare, flags, "For the reports and findings (default: a new folder)", false);
  AddReduceTime(compare, flags);
  AddOutputFlags(compare, flags, "compare.json");
  compare.Footer(absl::StrCat(SidesHelp(), "\n\n", BackendHelp()));
}

}  // namespace convcheck

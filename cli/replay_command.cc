#include <algorithm>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "backends/pass_chain.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/given_result_report.h"
#include "cli/own_tensors.h"
#include "cli/replay_session.h"
#include "isolation/stop_signal.h"
#include "isolation/strict_runner.h"
#include "reports/text_report.h"
#include "rewrites/steps.h"
#include "triage/chain_parts.h"
#include "triage/class_measurement.h"
#include "triage/received_case.h"
#include "triage/waivers.h"

namespace convcheck {

namespace {

struct ReplayFlags : TensorFlags {
  bool as_recorded = false;
  bool bisect = false;  // For the commit that broke it, or the one that fixed it.
  std::vector<std::string> results;
};

namespace fs = std::filesystem;

// What convcheck did for the backend in every run that passed.
std::string Help(const Replay& replay) {
  std::optional<std::string> least;
  for (const CheckResult& result : replay.results) {
    if (result.outcome != Outcome::kPass) continue;
    const std::string text = ToString(result.steps.Assistance());
    if (!least || text.size() < least->size()) least = text;
  }
  return least.value_or("").empty() ? "" : absl::StrCat(" (but convcheck ", *least, ")");
}

// A chain's reproducer runs only the part that had the fault.
std::string PartThatRan(const std::string& backend, const Replay& replay) {
  const auto all_are = [&](const char* part) {
    return std::ranges::all_of(replay.results, [&](const CheckResult& result) {
      return PartLeftOut(backend, result.variant) == part;
    });
  };
  return all_are(kNoLibrary)   ? ", without the library"
         : all_are(kUnchanged) ? ", with nothing rewritten"
                               : "";
}

class Replayer {
 public:
  Replayer(const ReplayFlags& flags, WorkerOptions options, const std::vector<Waiver>& waivers)
      : flags_(flags), waivers_(waivers), session_(std::move(options)) {}

  absl::Status ReplayFile(const std::string& path) {
    ASSIGN_OR_RETURN(const CaseFile file, ReadCaseFile(path, flags_, /*recompile=*/false));
    const Reproducer& reproducer = file.reproducer;
    ASSIGN_OR_RETURN(const std::vector<ReplaySession::Target> targets,
                     session_.TargetsFor(file, path));
    ++summary_.cases;
    bool checked = false;
    for (const ReplaySession::Target& target : targets) {
      if (target.worker == nullptr) {
        NoteMissing(path, std::string(target.unavailable.message()));
        continue;
      }
      const auto run = [&] {
        return ReplayOn(*target.worker, target.identity, reproducer, flags_.variant, waivers_);
      };
      ASSIGN_OR_RETURN(Replay replay, run());
      // What earlier files left in a register or in memory may hide the fault.
      if (replay.verdict == Replayed::kPasses && summary_.cases > 1 &&
          IsFailure(RecordedFinding(reproducer).result.outcome)) {
        target.worker->Reset();
        ASSIGN_OR_RETURN(replay, run());
      }
      Record(path, reproducer, target, replay);
      fails_as_recorded_ |=
          !replay.failures.empty() && replay.verdict != Replayed::kFailsDifferently;
      const bool unchecked = replay.verdict == Replayed::kNotChecked;
      if (unchecked && target.named) unchecked_.insert(path);
      checked |= !unchecked;
    }
    if (!checked && missing_.empty()) unchecked_.insert(path);
    return absl::OkStatus();
  }

  Summary& summary() {
    summary_.skipped = session_.skipped();
    return summary_;
  }
  // What was asked for by name, and could not be run.
  const std::vector<std::string>& missing() const { return missing_; }
  // Files that a backend which was named did not check, or that none did.
  int64_t unchecked() const { return std::ssize(unchecked_); }
  // Files that did not do what they record.
  int64_t surprises() const { return surprises_; }
  // Whether some file did, or failed and records no failure.
  bool fails_as_recorded() const { return fails_as_recorded_; }

 private:
  void NoteMissing(const std::string& path, const std::string& why) {
    Narration(flags_) << Printable(absl::StrCat(path, ": ", why)) << "\n";
    if (std::ranges::count(missing_, why) == 0) missing_.push_back(why);
  }

  // A recorded failure is due on the recorded version, and a pass on those under "passes in".
  void CompareWithRecord(const std::string& path, const Reproducer& reproducer,
                         const BackendInfo& info, Replayed verdict) {
    const auto lists = [&](const char* key) {
      return std::ranges::count(reproducer.notes,
                                std::pair<std::string, std::string>(key, info.version)) > 0;
    };
    const bool passes_due =
        !IsFailure(RecordedFinding(reproducer).result.outcome) || lists("passes in");
    if (!passes_due && !lists("version") && !lists("fails in")) {
      return NoteMissing(path,
                         absl::StrCat("no outcome is recorded for ", info.name, " ", info.version));
    }
    if (passes_due ? IsClean(verdict) || verdict == Replayed::kNotChecked
                   : verdict == Replayed::kReproduced) {
      return;
    }
    // A library picks its code by the device, so another may lack the fault, or the types.
    const std::string device = FindNote(reproducer.notes, "device");
    if (!passes_due && !device.empty() && device != info.device &&
        verdict != Replayed::kFailsDifferently) {
      return NoteMissing(path, absl::StrCat("the failure is recorded on ", device,
                                            ", and does not show on ", info.device));
    }
    Narration(flags_) << Printable(path) << ": it should "
                      << (passes_due ? "pass" : "fail as recorded") << " on this version\n";
    ++surprises_;
  }

  void Record(const std::string& path, const Reproducer& reproducer,
              const ReplaySession::Target& target, const Replay& replay) {
    const std::string& name = target.identity.info.name;
    if (replay.verdict == Replayed::kVariantMissing) {
      const std::string variant =
          flags_.variant.empty() ? FindNote(reproducer.notes, "variant") : flags_.variant;
      NoteMissing(path, absl::StrCat(kReplayedNames[replay.verdict], ": ", name, " does not offer ",
                                     variant, " for this case"));
    } else {
      const std::string& why = replay.results[0].outcome == Outcome::kInconclusive
                                   ? "inconclusive"
                                   : replay.results[0].message;
      Narration(flags_) << Printable(absl::StrCat(
                               path, ": ", kReplayedNames[replay.verdict], " on ", name,
                               PartThatRan(name, replay),
                               replay.verdict == Replayed::kNotChecked ? ": " + why : Help(replay)))
                        << "\n";
      if (flags_.as_recorded) {
        CompareWithRecord(path, reproducer, target.identity.info, replay.verdict);
      }
    }
    if (replay.verdict == Replayed::kFailsDifferently) {
      Narration(flags_) << "  recorded: " << Headline(RecordedFinding(reproducer)) << "\n";
    }
    for (const std::string& difference : replay.differences) {
      Narration(flags_) << "  " << Printable(difference) << "\n";
    }

    auto tally = std::ranges::find(summary_.backends, target.identity, &BackendTally::identity);
    if (tally == summary_.backends.end()) {
      tally = summary_.backends.insert(tally, {.identity = target.identity, .named = target.named});
    }
    tally->Add(reproducer.test_case, replay.results);
    summary_.cut_short += replay.cut_short ? 1 : 0;
    for (Finding finding : replay.findings) {
      finding.origin = path;
      CountAmong(summary_.findings, std::move(finding));
    }
  }

  const ReplayFlags& flags_;
  const std::vector<Waiver>& waivers_;
  ReplaySession session_;
  Summary summary_ = {.command = "replay"};
  std::vector<std::string> missing_;
  std::set<std::string> unchecked_;
  int64_t surprises_ = 0;
  bool fails_as_recorded_ = false;
};

ExitCode ReplayCommand(const ReplayFlags& flags) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(flags.paths));
  if ((!flags.inputs.empty() || !flags.results.empty()) &&
      (files.size() > 1 || files != flags.paths)) {
    return Invalid("--input and --result go with one file");
  }
  if (!flags.results.empty()) return JudgeGivenResults(flags, flags.results);

  InstallStopHandlers();
  ASSIGN_OR_RETURN(const WorkerOptions options, WorkerOptionsFrom(flags));
  ASSIGN_OR_RETURN(const std::vector<Waiver> waivers, ReadWaivers(flags.waivers));
  std::optional<OutputFolder> folder;
  if (!flags.out.empty()) {
    ASSIGN_OR_RETURN(folder, OpenOutput(flags, files));
  }

  const double start = Now();
  Replayer replayer(flags, options, waivers);
  int64_t bad_files = 0;
  for (size_t i = 0; i < files.size() && StopSignal() == 0; ++i) {
    const absl::Status status = replayer.ReplayFile(files[i]);
    if (status.ok() || absl::IsCancelled(status)) continue;
    if (files.size() == 1) return status;
    std::cerr << "convcheck: " << Printable(status.message()) << "\n";
    ++bad_files;
  }

  Summary& summary = replayer.summary();
  summary.seconds = Now() - start;
  summary.state = StopSignal() != 0 ? RunState::kInterrupted : RunState::kFinished;
  summary.Waive(waivers);
  summary.gaps = replayer.missing();
  if (bad_files > 0) summary.gaps.push_back(Counted(bad_files, "file") + " could not be replayed");
  if (replayer.unchecked() > 0 && files.size() > 1) {
    summary.gaps.push_back(Counted(replayer.unchecked(), "file") + " went unchecked");
  }
  if (replayer.surprises() > 0) {
    summary.gaps.push_back(Counted(replayer.surprises(), "file") + " did not do what is recorded");
  }
  if (flags.as_recorded) {
    summary.as_recorded = true;
    for (Finding& finding : summary.findings) {
      finding.waiver = replayer.surprises() == 0 ? "as recorded" : "";
    }
  }
  DropIfNothingRan(flags, summary, folder);
  if (folder) RETURN_IF_ERROR(folder->Write(summary));
  Narration(flags) << "\n";
  PrintSummary(flags, summary, folder ? folder->path() : "");

  const int code = VerdictOf(summary).exit_code;
  if (bad_files > 0) return kExitBadInput;
  // Another fault hides whether this commit has the one that is sought.
  if (flags.bisect && code == kExitFinding && !replayer.fails_as_recorded())
    return kExitUnavailable;
  if (code == kExitFinding || replayer.surprises() > 0) return kExitFinding;
  if (!replayer.missing().empty() || replayer.unchecked() > 0) return kExitUnavailable;
  return code;
}

ExitCode ReduceCommand(const TensorFlags& flags) {
  RETURN_IF_ERROR(VerifyOutput(flags, flags.output));
  InstallStopHandlers();
  const std::string& path = flags.paths[0];
  ASSIGN_OR_RETURN(const double seconds, SecondsFrom("--reduce-time", flags.reduce_time));
  ASSIGN_OR_RETURN(const CaseFile file, ReadCaseFile(path, flags, /*recompile=*/true));
  const Reproducer& reproducer = file.reproducer;
  ASSIGN_OR_RETURN(const WorkerOptions options, WorkerOptionsFrom(flags));
  ReplaySession session(options);
  ASSIGN_OR_RETURN(const std::vector<ReplaySession::Target> targets,
                   session.TargetsFor(file, path));
  bool checked = false;
  for (const ReplaySession::Target& target : targets) {
    RETURN_IF_ERROR(target.unavailable);
    ASSIGN_OR_RETURN(const Replay replay,
                     ReplayOn(*target.worker, target.identity, reproducer, flags.variant));
    std::cout << Printable(absl::StrCat(path, ": ", kReplayedNames[replay.verdict], " on ",
                                        target.identity.info.name))
              << "\n"
              << std::flush;
    checked |= IsClean(replay.verdict);
    if (replay.failures.empty()) continue;
    const Failure& failure = replay.failures[0];

    StrictRunner strict(*target.worker);
    CaseRunner& lenient = *target.worker;
    CaseRunner& runner = IsStrictFailure(failure.result) ? strict : lenient;
    const BackendInfo& info = target.identity.info;
    const Failure seen = AsTheBackendSawIt(runner, info, PartsAlone(runner, info.name, failure)[0]);
    Reduction reduction = Reduce(runner, AsWrongValues(runner, seen), {.seconds = seconds});
    Characterize(runner, reduction, seconds / 2);
    Finding finding = MakeFinding(target.identity, reduction.failure.test_case,
                                  reduction.failure.result, fs::path(path).filename());
    RETURN_IF_ERROR(WriteFileAtomically(flags.output, FormatFinding(finding)));
    finding.Count(finding.result.variant);
    // Its waiver is to name every variant that has the fault.
    for (const Results& results :
         runner.Check(finding.test_case, {.variant = flags.variant}).value_or(CaseResults())) {
      for (const CheckResult& result : results) {
        Failure there = {.result = finding.result};
        there.result.variant = VariantLike(info.name, result.variant, finding.result.variant);
        if (SameFailure(result, finding.result) &&
            !finding.variants.contains(there.result.variant) &&
            (there.result.variant == result.variant ||
             FailsAlike(runner, there, finding.test_case))) {
          finding.Count(there.result.variant);
        }
      }
    }
    finding.cases = MeasureClass(runner, reduction, {seconds / 2});
    std::cout << "reduced from " << Grouped(InputElements(reproducer.test_case.module())) << " to "
              << Counted(InputElements(finding.test_case.module()), "input element") << "\n\n"
              << CauseText({&finding}, flags.output, UseColor());
    return kExitFinding;
  }
  std::cout << "nothing to reduce, so " << Printable(flags.output) << " was not written\n";
  return checked ? kExitClean : kExitUnavailable;
}

}  // namespace

void AddReplayCommands(CommandLine& line) {
  auto [replay, flags] = line.Add("replay", "Run reproducers or plain HLO again", ReplayCommand);
  replay.Text("PATH", flags.paths, "", "Files, or folders of .hlo files").Required();
  AddBackendFlags(
      replay, flags,
      "Repeatable (default: the built-in backend that the file records, else those of fuzz)");
  AddFolderFlags(replay, flags, "Also write reports there", /*required=*/false);
  AddWaivers(replay, flags);
  replay.Switch(
      "--as-recorded", flags.as_recorded,
      "For a corpus: succeed if each file does what it records for the installed version");
  // main() translates the exit code. A waiver would make a commit that has the fault a good one.
  replay
      .Switch("--bisect", flags.bisect,
              "For 'git bisect run': exit 125 if the backend is unavailable or fails in another "
              "way, and 128 on bad input")
      .Excludes("--as-recorded")
      .Excludes("--waivers")
      .NotInConfig();
  replay
      .Switch("--bisect-fix", flags.bisect,
              "The same, to find the fix: exit 0 while the file fails, and 1 once it passes")
      .Excludes("--as-recorded")
      .Excludes("--waivers")
      .Excludes("--bisect")
      .NotInConfig();
  AddOutputFlags(replay, flags);
  AddInputFlag(replay, flags).Excludes("--as-recorded");
  Flag result = replay.Text("--result", flags.results, "Y.npy",
                            "Run no backend, and judge this result that was computed elsewhere "
                            "(repeatable); --out then gets inputs on which rounding plays no part");
  for (const char* other : {"--backend", "--variant", "--option", "--device", "--overwrite",
                            "--waivers", "--as-recorded", "--quiet", "--json"}) {
    result.Excludes(other);
  }
  AddContractFlag(replay, flags, "How --result was computed").Needs("--result");

  auto [reduce, reduce_flags] =
      line.Add("reduce", "Make a failing case as small as it gets", ReduceCommand);
  AddFile(reduce, reduce_flags);
  AddBackendFlags(reduce, reduce_flags, "Default: the built-in backend that the file records");
  reduce.Text("--output", reduce_flags.output, "FILE", "For the reduced reproducer").Required();
  AddInputFlag(reduce, reduce_flags);
  AddReduceTime(reduce, reduce_flags);
}

}  // namespace convcheck

#include "cli/trial.h"

#include <sys/utsname.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "backends/companions.h"
#include "backends/registry.h"
#include "base/files.h"
#include "base/process.h"
#include "base/temporary_folder.h"
#include "cli/setup.h"
#include "formats/export/libraries.h"
#include "properties/named_contracts.h"
#include "triage/replay.h"

namespace convcheck {

namespace {

// What follows `separator` on the file's first line that starts with `key`.
std::string Field(const char* path, absl::string_view key, char separator) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!absl::StartsWith(line, key)) continue;
    std::erase(line, '"');
    return std::string(absl::StripAsciiWhitespace(line.substr(line.find(separator) + 1)));
  }
  return "";
}

// The first line of its output that has a version number. Empty if it is not installed.
std::string VersionLine(const std::vector<std::string>& command) {
  const std::string output = RunFilter(command, "").value_or(std::pair(0, "")).second;
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    if (absl::StrContains(line, '.')) return std::string(line);
  }
  return "";
}

// It leaves out the host's name, since the report is meant to be published.
Notes DescribeMachine(const BackendInfo& backend, const Library* library) {
  std::vector<std::string> vector_sets;
  const std::string flags = Field("/proc/cpuinfo", "flags", ':');
  for (const absl::string_view flag : absl::StrSplit(flags, ' ')) {
    for (const char* family : {"sse4", "avx", "amx", "fma", "f16c"}) {
      if (absl::StartsWith(flag, family)) vector_sets.emplace_back(flag);
    }
  }
  utsname system = {};
  uname(&system);
  Notes notes = {{"Device", backend.device},
                 {"CPU", Field("/proc/cpuinfo", "model name", ':')},
                 {"CPU flags", absl::StrJoin(vector_sets, " ")},
                 {"OS", absl::StrCat(Field("/etc/os-release", "PRETTY_NAME=", '='), ", ",
                                     system.sysname, " ", system.release, " ", system.machine)}};
  if (library != nullptr && library->compiler != nullptr) {
    notes.emplace_back("Compiler", VersionLine({library->compiler, "--version"}));
  } else if (const auto python = PythonCommand("xla_worker.py");
             library != nullptr && python.ok()) {
    notes.emplace_back("Python", VersionLine({python->front(), "--version"}));
  }
  std::erase_if(notes, [](const auto& note) { return note.second.empty(); });
  return notes;
}

// A worker keeps only the end of its output, so the case runs once more, under eval.
absl::StatusOr<std::string> VerboseLog(const Library& library, const WorkerOptions& options,
                                       const Failure& failure) {
  ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Make());
  const std::string path = folder.path() + "/case.hlo";
  RETURN_IF_ERROR(WriteFileAtomically(path, FormatReproducer(failure.test_case)));
  std::vector<std::string> command = absl::StrSplit(library.verbose, ' ');
  command.insert(command.begin(), {"sh", "-c", "exec env \"$@\" 2>&1", "sh"});
  command.insert(command.end(),
                 {options.program, "eval", path, "--backend", options.backends[0], "--output",
                  folder.path() + "/result.npy", "--timeout", absl::StrCat(options.timeout)});
  if (!failure.result.variant.empty()) command.push_back("--variant=" + failure.result.variant);
  for (const auto& [key, value] : options.options) {
    command.push_back(absl::StrCat("--option=", key, "=", value));
  }
  ASSIGN_OR_RETURN(auto ended, RunFilter(command, ""));
  return std::move(ended.second);
}

absl::Status TryDefaults(const Library& library, WorkerOptions options,
                         std::unique_ptr<Worker> worker, const Failure& failure, Trial& trial) {
  using enum Library::Defaults;
  // A caller does not come through convcheck's rewrites.
  if (library.defaults == kAutotuned || absl::StrContains(options.backends[0], '+')) {
    return absl::OkStatus();
  }
  const auto recorded = options.options;
  std::erase_if(options.options, [](const auto& option) {
    return option.first != "threads" && option.first != "device";
  });
  if (library.defaults == kFirstChoices) options.options["implementations"] = "first";
  if (options.options != recorded) {
    ASSIGN_OR_RETURN(worker, Worker::Start(options));
  }
  ASSIGN_OR_RETURN(CaseResults all, worker->Check(failure.test_case, {}));
  std::vector<CheckResult>& results = all[0];
  if (results.empty()) return absl::OkStatus();
  if (library.defaults == kFirstVariant) results.resize(1);
  trial.defaults_known = true;
  for (const CheckResult& result : results) {
    if (result.outcome != failure.result.outcome) continue;
    const std::string set = result.variant.substr(0, result.variant.find('/'));
    const bool older =
        library.defaults == kFirstChoices && !trial.backend.device.ends_with("(" + set + ")");
    (older ? trial.failing_on_older_cpus : trial.failing_defaults)
        .push_back(result.variant.empty() ? "default" : result.variant);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Trial> TryHere(const Reproducer& reproducer) {
  const Finding recorded = RecordedFinding(reproducer);
  const std::string& spec = recorded.backend.spec;
  if (!IsBuiltIn(spec)) return Trial{"a command or plugin is not run on a file's word"};
  WorkerOptions options = {.program = ExecutablePath(),
                           .backends = {spec},
                           .options = recorded.backend.OptionsElsewhere()};
  absl::StatusOr<std::unique_ptr<Worker>> worker = Worker::Start(options);
  if (absl::IsCancelled(worker.status())) return worker.status();
  if (!worker.ok()) return Trial{absl::StrCat(spec, " does not start there")};
  const BackendIdentity identity = IdentitiesOf(**worker, options)[0];
  ASSIGN_OR_RETURN(const Replay replay, ReplayOn(**worker, identity, reproducer, ""));
  if (replay.verdict != Replayed::kReproduced) {
    return Trial{absl::StrCat("with version ", identity.info.version, " on ", identity.info.device,
                              ": ", kReplayedNames[replay.verdict])};
  }
  const Library* library = LibraryOf(spec);
  Trial trial = {.backend = identity.info, .machine = DescribeMachine(identity.info, library)};
  if (library == nullptr) return trial;
  RETURN_IF_ERROR(TryDefaults(*library, options, *std::move(worker), replay.failures[0], trial));
  if (*library->verbose != '\0') {
    ASSIGN_OR_RETURN(trial.log, VerboseLog(*library, options, replay.failures[0]));
  }
  return trial;
}

absl::StatusOr<Contract> DeclaredContract(const Reproducer& reproducer, const std::string& backend,
                                          const Case& test_case, const std::string& variant) {
  WorkerOptions options = {.program = ExecutablePath(), .backends = {backend}};
  const BackendIdentity recorded = RecordedFinding(reproducer).backend;
  if (const Library* library = LibraryOf(recorded.spec);
      library != nullptr && library->script == LibraryOf(backend)->script) {
    options.options = recorded.OptionsElsewhere();
    for (const char* key : {"api", "isa"})
      options.options.erase(key);  // They may hide the variant.
  }
  const absl::StatusOr<std::unique_ptr<Worker>> worker = Worker::Start(options);
  if (absl::IsCancelled(worker.status())) return worker.status();
  if (!worker.ok()) return absl::UnavailableError(backend + " does not start");
  // A listing leaves out the contract of an engine that cuDNN has to compile.
  ASSIGN_OR_RETURN(
      const CaseResults results,
      (*worker)->Check(test_case, {.variant = variant, .list_only = backend != "cudnn"}));
  for (const CheckResult& result : results[0]) {
    using enum Outcome;
    const Outcome outcome = result.outcome;
    if (outcome != kUnsupported && outcome != kCrash && outcome != kHang && outcome != kError) {
      return ParseContract(result.contract);
    }
  }
  return absl::UnavailableError(backend + " does not run it");
}

}  // namespace convcheck

#include "cli/setup.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "backends/registry.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "generators/large_cases.h"
#include "reports/summary_json.h"
#include "reports/text_report.h"

namespace convcheck {

absl::StatusOr<double> SecondsFrom(const char* flag, const std::string& text) {
  const absl::StatusOr<double> seconds = ParseSeconds(text);
  return seconds.ok() ? seconds : InContext(flag, seconds.status());
}

absl::StatusOr<WorkerOptions> WorkerOptionsFrom(const Flags& flags) {
  WorkerOptions options = {.program = ExecutablePath()};
  for (const std::string& backend : flags.backends) {
    if (std::ranges::count(options.backends, backend) == 0) options.backends.push_back(backend);
  }
  for (const std::string& option : flags.options) {
    const size_t sign = option.find('=');
    if (sign == 0 || sign == std::string::npos) {
      return Invalid("--option: '", option, "' is not KEY=VALUE");
    }
    options.options[option.substr(0, sign)] = option.substr(sign + 1);
  }
  if (flags.device) options.options["device"] = absl::StrCat(*flags.device);
  ASSIGN_OR_RETURN(options.timeout, SecondsFrom("--timeout", flags.timeout));
  if (options.timeout == 0) return Invalid("--timeout must be above 0");
  // A worker gets 1 GiB even if that is more than half, but the workers never more than there is.
  const int64_t share = UsableMemoryBytes() / flags.jobs.value_or(1);
  options.memory_bytes = flags.memory_limit
                             ? *flags.memory_limit << 20
                             : std::max(share / 2, std::min(share, int64_t{1} << 30));
  return options;
}

absl::StatusOr<std::vector<std::string>> AvailableDefaults(WorkerOptions options,
                                                           std::vector<std::string>& skipped) {
  std::vector<std::string> available;
  for (const std::string& backend : DefaultFuzzBackends()) {
    options.backends = {backend};
    const absl::Status status = Worker::Start(options).status();
    if (!status.ok() && !absl::IsUnavailable(status)) return status;
    status.ok() ? available.push_back(backend) : skipped.push_back(std::string(status.message()));
  }
  return available;
}

absl::Status VerifyOptionsUsed(const std::map<std::string, std::string>& options,
                               const std::set<std::string>& asked) {
  for (const auto& [key, value] : options) {
    if (asked.contains(key)) continue;
    return Invalid("no backend of this run has the option '", key, "'",
                   asked.empty() ? "" : ", only " + absl::StrJoin(asked, ", "));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Worker>> StartWorker(const WorkerOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, Worker::Start(options));
  RETURN_IF_ERROR(VerifyOptionsUsed(options.options, worker->asked_options()));
  return worker;
}

std::vector<BackendIdentity> IdentitiesOf(const Worker& worker, const WorkerOptions& options) {
  std::vector<BackendIdentity> identities;
  identities.reserve(options.backends.size());
  for (size_t i = 0; i < options.backends.size(); ++i) {
    identities.push_back({options.backends[i], worker.backends()[i], options.options});
  }
  return identities;
}

int64_t HugeBytesWithin(int64_t mebibytes) {
  return (std::min<int64_t>(mebibytes, 1 << 18) << 20) / 13 * 10;
}

absl::StatusOr<CampaignPlan> PlanFrom(const Flags& flags) {
  CampaignPlan plan = {.seed = flags.seed ? *flags.seed : std::random_device()(),
                       .cases = flags.cases,
                       .only = flags.only};
  if (flags.max_elements) {
    plan.profile = {.max_elements = *flags.max_elements,
                    .max_work = 4 * *flags.max_elements,
                    .max_long_elements = *flags.max_elements};
  }
  const std::optional<Scale> scale =
      flags.profile.empty() ? Scale::kSmall : kScaleNames.Find(flags.profile);
  if (!scale) return Invalid("--profile: '", flags.profile, "' is not one of ", kScaleNames.List());
  plan.profile.scale = *scale;
  if (*scale != Scale::kSmall && flags.max_elements) {
    return Invalid("--max-elements is for small cases, not for --profile ", flags.profile);
  }
  if (*scale != Scale::kHuge) return plan;
  // A default would depend on the machine, and so would the cases.
  constexpr int64_t kLeastMebibytes = 256;
  if (flags.memory_limit.value_or(0) < kLeastMebibytes) {
    return Invalid("--profile huge needs a --memory-limit of at least ", kLeastMebibytes,
                   " MiB, which decides its sizes; 8192 reaches them all");
  }
  plan.profile.max_bytes = HugeBytesWithin(*flags.memory_limit);
  if (const auto beyond = HugeSizesBeyond(plan.profile.max_bytes); !beyond.empty()) {
    std::cerr << "convcheck: within this --memory-limit, no tensor passes "
              << absl::StrJoin(beyond, " or ") << "\n";
  }
  return plan;
}

absl::StatusOr<std::vector<std::string>> ListFiles(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      if (path.ends_with(".npy")) return Invalid(path, ": each tensor needs its own --input");
      files.push_back(path);
      continue;
    }
    std::set<std::string> found;
    std::set<fs::path> folders = {fs::canonical(path, error)};  // So that links cannot loop.
    constexpr auto kThroughLinks = fs::directory_options::follow_directory_symlink;
    for (fs::recursive_directory_iterator entry(path, kThroughLinks, error), end;
         !error && entry != end; entry.increment(error)) {
      if (entry->path().extension() == ".hlo") found.insert(entry->path());
      if (std::error_code ignored;
          entry->is_directory(ignored) && !folders.insert(fs::canonical(*entry, ignored)).second) {
        entry.disable_recursion_pending();
      }
    }
    if (error) return Invalid(path, ": ", error.message());
    if (found.empty())
      return Invalid(path, ": the folder holds no .hlo file; 'convcheck import' reads dumps");
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

absl::StatusOr<OutputFolder> OpenOutput(const Flags& flags,
                                        const std::vector<std::string>& inputs) {
  using enum OutputFolder::Existing;
  return OutputFolder::Open(flags.out,
                            flags.resume      ? kKeep
                            : flags.overwrite ? kReplace
                                              : kRefuse,
                            inputs);
}

void DropIfNothingRan(const Flags& flags, const Summary& summary,
                      std::optional<OutputFolder>& folder) {
  if (!folder || !folder->holds_earlier_run() || !summary.RanNothing()) return;
  Narration(flags) << "the earlier run in " << Printable(folder->path()) << " is kept\n";
  folder.reset();
}

std::ostream& Narration(const Flags& flags) {
  static std::ostream nowhere(nullptr);
  return flags.quiet || flags.json ? nowhere : std::cout;
}

std::string VerdictLine(const RunVerdict& verdict) {
  return absl::StrCat(verdict.word, ": ", Printable(verdict.sentence), "\n");
}

void PrintSummary(const Flags& flags, const Summary& summary, const std::string& folder) {
  std::cout << (flags.json    ? ToJson(summary)
                : flags.quiet ? VerdictLine(VerdictOf(summary))
                              : SummaryText(summary, folder, UseColor()));
}

bool UseColor() {
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (no_color == nullptr || *no_color == 0) &&
         (terminal == nullptr || std::string(terminal) != "dumb");
}

}  // namespace convcheck

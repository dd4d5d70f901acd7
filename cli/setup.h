// What several commands make of their flags.
#ifndef CONVCHECK_CLI_SETUP_H_
#define CONVCHECK_CLI_SETUP_H_

#include <memory>
#include <ostream>

#include "campaign/run_verdict.h"
#include "cli/flags.h"
#include "isolation/worker.h"
#include "reports/output_folder.h"

namespace convcheck {

// With the backends as named, less repeats, which may be none.
absl::StatusOr<WorkerOptions> WorkerOptionsFrom(const Flags& flags);

// The default backends that start. Says in `skipped` why the others do not.
absl::StatusOr<std::vector<std::string>> AvailableDefaults(WorkerOptions options,
                                                           std::vector<std::string>& skipped);

// Refuses an option that no backend asked for.
absl::Status VerifyOptionsUsed(const std::map<std::string, std::string>& options,
                               const std::set<std::string>& asked);
absl::StatusOr<std::unique_ptr<Worker>> StartWorker(const WorkerOptions& options);

std::vector<BackendIdentity> IdentitiesOf(const Worker& worker, const WorkerOptions& options);

// The most that a huge case's tensors take under this --memory-limit.
int64_t HugeBytesWithin(int64_t mebibytes);

// The seed that was given or a new one, and the caps on sizes.
absl::StatusOr<CampaignPlan> PlanFrom(const Flags& flags);

// The files, and the .hlo files below the folders.
absl::StatusOr<std::vector<std::string>> ListFiles(const std::vector<std::string>& paths);

// `inputs` are the files that the command reads.
absl::StatusOr<OutputFolder> OpenOutput(const Flags& flags, const std::vector<std::string>& inputs);
// A run that came to nothing, as under a misspelt variant, must not cost an earlier one.
void DropIfNothingRan(const Flags& flags, const Summary& summary,
                      std::optional<OutputFolder>& folder);

absl::StatusOr<double> SecondsFrom(const char* flag, const std::string& text);

// For what a command says as it goes: standard output, or nowhere under --quiet or --json.
std::ostream& Narration(const Flags& flags);
// What --quiet leaves of a report.
std::string VerdictLine(const RunVerdict& verdict);
// As the output flags ask. `folder` is the run's, or empty.
void PrintSummary(const Flags& flags, const Summary& summary, const std::string& folder);

// For standard output: it is a terminal, and NO_COLOR is not set.
bool UseColor();

}  // namespace convcheck

#endif  // CONVCHECK_CLI_SETUP_H_

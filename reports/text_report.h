// Reports for a terminal or a log, and for GitHub Actions.
#ifndef CONVCHECK_REPORTS_TEXT_REPORT_H_
#define CONVCHECK_REPORTS_TEXT_REPORT_H_

#include <string>

#include "campaign/run_verdict.h"
#include "reports/finding_text.h"

namespace convcheck {

// The block that describes a cause. `path` is as for FactsOf.
std::string CauseText(const Cause& cause, const std::string& path, bool color = false);

// Findings, then the backends, and last the verdict. `folder` is the run's, or empty.
std::string SummaryText(const Summary& summary, const std::string& folder, bool color = false);

std::vector<std::pair<std::string, int64_t>> MostFrequentFirst(
    const std::map<std::string, int64_t>& counts);
// "12 pass, 3 unsupported"
std::string CountsText(const OutcomeCounts& counts);
// Empty if the backend names no engines.
std::string EnginesText(const BackendTally& tally);
// "name 1.2 on device (flags)"
std::string BackendText(const BackendIdentity& backend);
// What limits the meaning of a run's findings, such as failures that went untested.
std::vector<std::string> Caveats(const Summary& summary);
// "12% of the cases: file:1 (reason)" for each waiver, the widest first.
std::vector<std::string> WaiverShares(const Summary& summary);

// Workflow commands that annotate a job, and its summary in Markdown.
std::string GithubAnnotations(const Summary& summary);
std::string GithubSummary(const Summary& summary);

}  // namespace convcheck

#endif  // CONVCHECK_REPORTS_TEXT_REPORT_H_

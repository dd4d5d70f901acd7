// One stored case on several versions, oldest first.
#ifndef CONVCHECK_CAMPAIGN_VERSION_HISTORY_H_
#define CONVCHECK_CAMPAIGN_VERSION_HISTORY_H_

#include <string>
#include <vector>

#include "campaign/side_pair.h"
#include "triage/finding.h"

namespace convcheck {

struct Version {
  BackendIdentity identity;
  CaseRunner* runner = nullptr;  // With this one backend. Null if it is unavailable.
};

struct History {
  struct Row {
    Evidence evidence = Evidence::kNone;
    CheckResult result;            // A failure, or why nothing was checked.
    bool without_variant = false;  // It lacks the wanted variant, and ran all its own.
  };
  std::string file;
  std::vector<Row> rows;  // For each version.
  // The last version that passes a case which the newest fails, if that is confirmed.
  std::optional<size_t> last_good;
  bool unsteady = false;  // The newest failed, but too rarely to confirm that.

  // The version after `last_good` that fails.
  size_t FirstBad() const;
  // Whether the newest version and an earlier one checked it.
  bool Compared() const;
};

// Runs the variant that the file records, unless `variant` names another. If no version has that
// variant, none has checked the file.
absl::StatusOr<History> TraceHistory(const std::vector<Version>& versions,
                                     const Reproducer& reproducer, const std::string& variant);

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_VERSION_HISTORY_H_

// Notices a backend or a variant that has stopped taking cases, as one that leaks its device's
// memory does.
#ifndef CONVCHECK_CAMPAIGN_DECLINE_WATCH_H_
#define CONVCHECK_CAMPAIGN_DECLINE_WATCH_H_

#include <map>
#include <string>
#include <vector>

#include "campaign/summary.h"
#include "isolation/case_runner.h"

namespace convcheck {

// For one runner.
class DeclineWatch {
 public:
  void Note(const Case& test_case, const CaseResults& results);

  // After a long run of declined cases, gives the backend or variant one that it took before. If it
  // now declines that too, returns a sentence that says so, and else "". Reads only the identities
  // of `backends`.
  absl::StatusOr<std::string> Verify(CaseRunner& runner, const std::string& only_variant,
                                     const std::vector<BackendTally>& backends);

 private:
  struct Watched {
    Case taken;
    int64_t declined = 0;  // Since the last case that it took.
    int64_t patience = 16;
  };
  using Key = std::pair<int, std::string>;  // A backend and a variant, or "" for all of them.

  void Note(const Case& test_case, const Key& key, absl::Span<const CheckResult> results);

  std::map<Key, Watched> watched_;
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_DECLINE_WATCH_H_

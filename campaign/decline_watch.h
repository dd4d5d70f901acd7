// Notices a backend or a variant that has stopped taking cases, as one that leaks its device's
// memory does.
#ifndef CONVCHECK_CAMPAIGN_DECLINE_WATCH_H_
#define CONVCHECK_CAMPAIGN_DECLINE_WATCH_H_

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "campaign/summary.h"
#include "isolation/case_runner.h"

namespace convcheck {

// For one runner.
class DeclineWatch {
 public:
  void Note(const Case& test_case, const CaseResults& results);

  // Gives each backend or variant that has long taken no case one that it took before. If it now
  // declines that too, returns a sentence that says so, and else "". Reads only the identities of
  // `backends`.
  absl::StatusOr<std::string> Verify(CaseRunner& runner, const std::vector<BackendTally>& backends);

 private:
  struct Watched {
    Case taken;
    std::string variant;  // That took it.
    int64_t last_taken;   // As a count of cases.
    int64_t patience;
  };

  std::map<std::pair<int, std::string>, Watched> watched_;  // By backend, and variant or "".
  int64_t cases_ = 0;
  const double start_ = Now();
  double spent_seconds_ = 0;
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_DECLINE_WATCH_H_

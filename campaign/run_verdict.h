// What a run's summary amounts to, and the exit code that says so.
#ifndef CONVCHECK_CAMPAIGN_RUN_VERDICT_H_
#define CONVCHECK_CAMPAIGN_RUN_VERDICT_H_

#include <string>

#include "campaign/summary.h"

namespace convcheck {

inline constexpr int kExitClean = 0;
inline constexpr int kExitFinding = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitUnavailable = 77;

struct RunVerdict {
  int exit_code;
  std::string word;      // PASS, CONFORMS, FAIL, PLANNED, INCOMPLETE or NOTHING CHECKED.
  std::string sentence;  // What a reader needs to know first.
};
RunVerdict VerdictOf(const Summary& summary);

// Why the run would be no pass even if its findings were waived. Empty if it has checked enough.
std::string TooLittleChecked(const Summary& summary);

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_RUN_VERDICT_H_

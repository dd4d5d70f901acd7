// A campaign's progress on standard error: one line that is rewritten on a terminal, and a plain
// line now and then in a log.
#ifndef CONVCHECK_CLI_PROGRESS_H_
#define CONVCHECK_CLI_PROGRESS_H_

#include <string>

#include "campaign/summary.h"

namespace convcheck {

class Progress {
 public:
  // `start` is where the run stands, which is not at zero if it is resumed.
  explicit Progress(const Summary& start, bool quiet = false);

  void Update(int64_t cases, double seconds, int64_t findings, bool reducing);
  // Clears the terminal's line, so that something else can be printed.
  void Clear();

 private:
  CampaignPlan plan_;
  int64_t first_cases_;
  double first_seconds_;
  bool terminal_;
  double next_log_line_;
  size_t width_ = 0;  // Of the line on the terminal.
};

}  // namespace convcheck

#endif  // CONVCHECK_CLI_PROGRESS_H_

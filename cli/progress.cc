#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_format.h"
#include "base/text.h"
#include "campaign/campaign.h"

namespace convcheck {

namespace {

std::string Duration(double seconds) {
  const int64_t whole = std::llround(std::clamp(seconds, 0.0, 1e9));
  if (whole >= 3600) return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
  return whole >= 60 ? absl::StrFormat("%dm%02ds", whole / 60, whole % 60)
                     : absl::StrCat(whole, "s");
}

}  // namespace

Progress::Progress(const Summary& start, bool quiet)
    : plan_(*start.plan),
      first_cases_(start.cases),
      first_seconds_(start.seconds),
      terminal_(!quiet && isatty(STDERR_FILENO) != 0),
      next_log_line_(quiet ? INFINITY : start.seconds + 10) {}

void Progress::Update(int64_t cases, double seconds, int64_t findings, bool reducing) {
  if (!terminal_ && seconds < next_log_line_) return;
  const double elapsed = seconds - first_seconds_;
  const double rate = static_cast<double>(cases - first_cases_) / std::max(elapsed, 1e-3);
  const std::optional<int64_t> total = ShardSize(plan_);
  std::string line =
      absl::StrCat(total ? absl::StrCat(Grouped(cases), " of ", Counted(*total, "case"))
                         : Counted(cases, "case"),
                   ", ", rate < 10 ? absl::StrFormat("%.1f", rate) : Grouped(std::llround(rate)),
                   "/s, ", Counted(findings, "new finding"));
  if (plan_.seconds || rate > 0) {
    absl::StrAppend(&line, ", ",
                    Duration(plan_.seconds ? *plan_.seconds - seconds
                                           : static_cast<double>(total.value_or(0) - cases) / rate),
                    " left");
  }
  if (reducing) line += "; reducing a failure";
  if (terminal_) {
    line.resize(std::max(line.size(), width_), ' ');
    width_ = line.size();
    std::cerr << "\r" + line;
  } else {
    std::cerr << line + "\n";
    next_log_line_ = seconds + std::clamp(elapsed / 2, 10.0, 300.0);
  }
}

void Progress::Clear() {
  if (width_ > 0) std::cerr << "\r" + std::string(std::exchange(width_, 0), ' ') + "\r";
}

}  // namespace convcheck

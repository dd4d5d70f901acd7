#ifndef CONVCHECK_BASE_CLOCK_H_
#define CONVCHECK_BASE_CLOCK_H_

#include <chrono>

namespace convcheck {

// Seconds on a monotonic clock that all processes of the machine share.
inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace convcheck

#endif  // CONVCHECK_BASE_CLOCK_H_

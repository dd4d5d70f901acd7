// What a worker process and its parent share. This is private to one build, unlike `exec:`.
//
// The parent starts "convcheck worker", which is the supervisor: it forks the worker proper, and
// when that ends or the lifeline closes, it ends every descendant and removes their temporary
// files. So nothing outlives the parent, however the parent ends.
#ifndef CONVCHECK_ISOLATION_WORKER_CHANNEL_H_
#define CONVCHECK_ISOLATION_WORKER_CHANNEL_H_

#include <array>
#include <atomic>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "isolation/case_runner.h"
#include "isolation/crash_site.h"

namespace convcheck {

inline constexpr int kChannelDescriptor = 3;   // One message on a line, each way.
inline constexpr int kLifelineDescriptor = 4;  // Only the parent holds its other end.
inline constexpr int kActivityDescriptor = 5;  // Shared memory that holds an Activity.

// Who had control, readable after the worker has died.
struct Activity {
  std::atomic<double> since;  // When the backend got control, or 0 if convcheck has it.
  int backend;                // The last to have control, or -1.
  std::array<char, 512> variant;
  Steps steps;
  CrashSite crash_site;
  std::atomic<int> wait_status;  // Of the worker, written by the supervisor.
};
// Null on failure. Unmap with munmap.
Activity* MapActivity(int descriptor);

struct OpenMessage {
  std::vector<std::string> backends;
  std::map<std::string, std::string> options;
  int64_t memory_bytes = 0;
  double compile_share = 1;
};

struct OpenedMessage {
  absl::Status status;
  std::vector<BackendInfo> backends;
  std::set<std::string> asked_options;
};

struct CheckMessage {
  Case test_case;
  std::string variant;
  bool diagnose = false;
  bool list_only = false;
  bool sample = false;
  std::map<int, std::set<std::string>> backends;  // Those to check, each with the variants to skip.
};

struct CheckedMessage {
  CaseResults results;
  int poisoned_by = -1;      // The backend after whose last result the worker had to stop.
  int64_t output_parts = 0;  // How many of the worker's output had ended.
};

// Encode gives one line with its newline. Decode returns false for anything else.
template <typename Message>
std::string Encode(const Message& message);
template <typename Message>
bool Decode(const std::string& line, Message& message);

// Equal for equal cases, within one version of convcheck.
uint64_t HashCase(const Case& test_case);

}  // namespace convcheck

#endif  // CONVCHECK_ISOLATION_WORKER_CHANNEL_H_

// What a worker prints, in parts that count from 0. The worker may be several requests ahead of its
// parent, so it ends a part with a mark: after each variant, and at least once for each backend.
#ifndef CONVCHECK_ISOLATION_WORKER_OUTPUT_H_
#define CONVCHECK_ISOLATION_WORKER_OUTPUT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace convcheck {

class WorkerOutput {
 public:
  static constexpr absl::string_view kMark = "\036\365\002end\375\035";
  static constexpr size_t kKeptBytes = 4096;

  void Append(absl::string_view bytes);

  // The end of that part, or of the one that has no mark yet.
  std::string Text(std::optional<int64_t> part) const;
  void ForgetBefore(int64_t part) { ended_.erase(ended_.begin(), ended_.lower_bound(part)); }

 private:
  int64_t marks_ = 0;
  std::map<int64_t, std::string> ended_;  // Unless empty or forgotten.
  std::string open_;                      // Since the last mark.
};

}  // namespace convcheck

#endif  // CONVCHECK_ISOLATION_WORKER_OUTPUT_H_

#include "isolation/worker_output.h"

#include <algorithm>

namespace convcheck {

void WorkerOutput::Append(absl::string_view bytes) {
  open_.append(bytes.data(), bytes.size());
  size_t start = 0;
  for (size_t end = 0; (end = open_.find(kMark.data(), start, kMark.size())) != std::string::npos;
       start = end + kMark.size()) {
    const size_t size = std::min(end - start, kKeptBytes);
    if (size > 0) ended_[marks_] = open_.substr(end - size, size);
    ++marks_;
  }
  open_.erase(0, std::max(start, open_.size() - std::min(open_.size(), kKeptBytes)));
}

std::string WorkerOutput::Text(std::optional<int64_t> part) const {
  if (!part || part == marks_) return open_;
  const auto found = ended_.find(*part);
  return found == ended_.end() ? "" : found->second;
}

}  // namespace convcheck

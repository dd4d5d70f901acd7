// Memory between two pages that cannot be read. A stray access does not end the process: it is
// noted, the page is opened, and the program goes on.
#ifndef CONVCHECK_BACKENDS_FENCED_PAGES_H_
#define CONVCHECK_BACKENDS_FENCED_PAGES_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"

namespace convcheck {

// All of them belong to one thread, though any thread may touch them.
class FencedPages {
 public:
  // At least `bytes` lie between the fences.
  explicit FencedPages(uint64_t bytes);
  FencedPages(const FencedPages&) = delete;
  FencedPages& operator=(const FencedPages&) = delete;
  ~FencedPages();

  static uint64_t PageSize();
  // With a page at each end.
  absl::Span<uint8_t> memory() const { return memory_; }

  void Close();
  // Returns the offset in memory() of the first access to a fence since Close.
  std::optional<uint64_t> Open();

 private:
  static bool Notice(const uint8_t* address);
  void Protect(int access) const;

  absl::Span<uint8_t> memory_;
  std::atomic<int64_t> touched_ = -1;
};

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_FENCED_PAGES_H_

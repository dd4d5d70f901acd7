// Memory for a plugin, on its device if it has one, between two guard zones.
#ifndef CONVCHECK_BACKENDS_GUARDED_BUFFER_H_
#define CONVCHECK_BACKENDS_GUARDED_BUFFER_H_

#include <cstdint>
#include <vector>

#include "backends/plugin.h"

namespace convcheck {

// What a result and a workspace hold before a run. As any float it is NaN.
inline constexpr uint8_t kPoison = 0xff;

class GuardedBuffer {
 public:
  enum class Use { kRead, kWrite };

  // The content starts as poison, at an address that is a multiple of `alignment` and, below 256,
  // of nothing larger.
  GuardedBuffer(Plugin& plugin, const char* name, Use use, uint64_t size, uint32_t alignment);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  // The host's copy: to fill before Upload, and to read after Check.
  uint8_t* content() { return image_.data() + start_; }

  // Returns the pointer for the plugin.
  absl::StatusOr<void*> Upload();

  // DataLoss if a guard zone changed, or the content of a buffer that is only to be read.
  absl::Status Check();

 private:
  Plugin& plugin_;
  const char* name_;
  Use use_;
  uint64_t size_;
  uint64_t start_;
  std::vector<uint8_t> image_;  // Guard, content, guard.
  std::vector<uint8_t> host_;   // Stands in for the device where the plugin has none.
  uint8_t* device_ = nullptr;
};

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_GUARDED_BUFFER_H_

// Memory for a plugin, on its device if it has one, between two guard zones.
#ifndef CONVCHECK_BACKENDS_GUARDED_BUFFER_H_
#define CONVCHECK_BACKENDS_GUARDED_BUFFER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/fenced_pages.h"
#include "backends/plugin.h"
#include "base/bytes.h"

namespace convcheck {

// Around inputs lies NaN, which shows a stray read. Around outputs that would hide a stray
// read-modify-write, since NaN plus anything is the same NaN.
inline constexpr uint8_t kOutputGuard = 0xa5;

class GuardedBuffer {
 public:
  enum class Use { kRead, kWrite };

  // The content starts as poison, at an address that is a multiple of `alignment` and, below 256,
  // of nothing larger. With a guard page, it lies as near to that as its alignment allows, but for
  // `readable_margin` bytes after it.
  GuardedBuffer(Plugin& plugin, const char* name, Use use, uint64_t size, uint32_t alignment,
                GuardPage guard_page = GuardPage::kNone, uint32_t readable_margin = 0);
  // Uses a huge array where it lies, with its margins as guard zones. It must outlive the buffer.
  // One that is to be written is poisoned; one that is to be read, a faulty plugin may yet change.
  GuardedBuffer(Plugin& plugin, const char* name, Use use, const Bytes& lent);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  // The host's copy: to fill before Upload, and to read after Check.
  uint8_t* content() { return image_.data() + start_; }

  // Returns the pointer for the plugin.
  absl::StatusOr<void*> Upload();

  // DataLoss if a guard zone changed, or the content of a buffer that is only to be read; or if a
  // guard page was read.
  absl::Status Check();

 private:
  uint8_t guard() const;
  void Adopt(const Bytes& huge, uint64_t skipped);
  void Fill(bool poison_content);
  absl::Status Damage(uint64_t at) const;
  absl::Status StrayRead(uint64_t at) const;
  absl::Status CompareWithDevice();

  Plugin& plugin_;
  const char* name_;
  Use use_;
  uint64_t size_;
  uint64_t start_ = 0;
  Bytes own_;
  std::optional<FencedPages> fenced_;  // In place of own_.
  absl::Span<uint8_t> image_;          // Guard, content, guard.
  int descriptor_ = -1;                // Of a file that holds the image.
  uint8_t* device_ = nullptr;          // Null for a plugin without memory hooks.
  int64_t touched_ = -1;               // In a guard page on the device.
  bool in_place_ = true;               // The plugin works on the image itself.
  // What it then must leave as it is: a copy, or if that would be huge, a hash.
  std::vector<uint8_t> before_;
  uint64_t fingerprint_ = 0;
};

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_GUARDED_BUFFER_H_

#include "backends/guarded_buffer.h"

#include <algorithm>
#include <cstring>

namespace convcheck {

namespace {

constexpr uint64_t kBaseAlignment = 256;

// Around inputs lies NaN, which shows a stray read. Around outputs that would hide a stray
// read-modify-write, since NaN plus anything is the same NaN.
constexpr uint8_t kOutputGuard = 0xa5;

uint64_t GuardSize(uint64_t size) {
  return std::clamp<uint64_t>(size, 2048, 1 << 20) / kBaseAlignment * kBaseAlignment;
}

}  // namespace

GuardedBuffer::GuardedBuffer(Plugin& plugin, const char* name, Use use, uint64_t size,
                             uint32_t alignment)
    : plugin_(plugin),
      name_(name),
      use_(use),
      size_(size),
      start_(GuardSize(size) + alignment % kBaseAlignment),
      image_(start_ + size + GuardSize(size), use == Use::kRead ? kPoison : kOutputGuard) {
  std::fill_n(content(), size, kPoison);
}

GuardedBuffer::~GuardedBuffer() {
  if (device_ != nullptr && host_.empty()) {
    plugin_.functions().release(plugin_.functions().context, device_);
  }
}

absl::StatusOr<void*> GuardedBuffer::Upload() {
  const convcheck_plugin& functions = plugin_.functions();
  if (functions.allocate == nullptr) {
    host_.resize(image_.size() + kBaseAlignment);
    device_ = host_.data() + (-reinterpret_cast<uintptr_t>(host_.data()) % kBaseAlignment);
    std::memcpy(device_, image_.data(), image_.size());
  } else {
    void* memory = nullptr;
    RETURN_IF_ERROR(plugin_.Result(functions.allocate(functions.context, image_.size(), &memory)));
    device_ = static_cast<uint8_t*>(memory);
    RETURN_IF_ERROR(plugin_.Result(
        functions.copy_to_device(functions.context, device_, image_.data(), image_.size())));
  }
  return device_ + start_;
}

absl::Status GuardedBuffer::Check() {
  const convcheck_plugin& functions = plugin_.functions();
  std::vector<uint8_t> downloaded;
  const uint8_t* now = device_;
  if (host_.empty()) {
    downloaded.resize(image_.size());
    RETURN_IF_ERROR(plugin_.Result(
        functions.copy_to_host(functions.context, downloaded.data(), device_, image_.size())));
    now = downloaded.data();
  }
  if (use_ == Use::kWrite) std::memcpy(content(), now + start_, size_);
  if (std::memcmp(image_.data(), now, image_.size()) == 0) return absl::OkStatus();
  const uint64_t at = std::mismatch(image_.begin(), image_.end(), now).first - image_.begin();
  if (at < start_) {
    return absl::DataLossError(absl::StrCat("wrote before ", name_, ", at byte -", start_ - at));
  }
  const char* what = at < start_ + size_ ? "changed " : "wrote past the end of ";
  return absl::DataLossError(absl::StrCat(what, name_, ", at byte ", at - start_, " of ", size_));
}

}  // namespace convcheck

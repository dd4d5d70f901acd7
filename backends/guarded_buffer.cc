#include "backends/guarded_buffer.h"

#include <algorithm>
#include <cstring>

#include "base/parallel.h"
#include "base/status.h"

namespace convcheck {

namespace {

constexpr uint64_t kBaseAlignment = 256;
constexpr uint64_t kPiece = 1 << 24;

uint64_t GuardSize(uint64_t size) {
  return std::clamp<uint64_t>(size, 2048, 1 << 20) / kBaseAlignment * kBaseAlignment;
}

// The position of the first byte that differs, or `size`.
uint64_t Mismatch(const uint8_t* a, const uint8_t* b, uint64_t size) {
  return size == 0 || std::memcmp(a, b, size) == 0 ? size : std::mismatch(a, a + size, b).first - a;
}

}  // namespace

GuardedBuffer::GuardedBuffer(Plugin& plugin, const char* name, Use use, uint64_t size,
                             uint32_t alignment, GuardPage guard_page, uint32_t readable_margin)
    : plugin_(plugin), name_(name), use_(use), size_(size) {
  if (guard_page != GuardPage::kNone) {
    // A result's fences are its guard zones too. An operand's have one page, as allocate_fenced
    // says.
    const uint64_t least_fence = use == Use::kRead ? 1 : GuardSize(size);
    image_ = fenced_.emplace(size + readable_margin + alignment, least_fence).memory();
    const uint64_t fence = fenced_->fence_size();
    start_ = guard_page == GuardPage::kBefore
                 ? fence
                 : (image_.size() - fence - readable_margin - size) / alignment * alignment;
  } else if (size >= Bytes::kHuge) {
    own_ = Bytes(size + kBaseAlignment);
    Adopt(own_, alignment % kBaseAlignment);
  } else {
    start_ = GuardSize(size) + alignment % kBaseAlignment;
    const uint64_t bytes = start_ + size + GuardSize(size);
    own_ = Bytes(bytes + kBaseAlignment);
    image_ = {own_.data() + (-reinterpret_cast<uintptr_t>(own_.data()) % kBaseAlignment), bytes};
  }
  Fill(/*poison_content=*/true);
}

GuardedBuffer::GuardedBuffer(Plugin& plugin, const char* name, Use use, const Bytes& lent)
    : plugin_(plugin), name_(name), use_(use), size_(lent.size()) {
  CONVCHECK_CHECK(size_ >= Bytes::kHuge);
  Adopt(lent, 0);
  Fill(/*poison_content=*/use == Use::kWrite);
}

GuardedBuffer::~GuardedBuffer() {
  if (device_ != nullptr) plugin_.Release(device_);
}

uint8_t GuardedBuffer::guard() const { return use_ == Use::kRead ? kPoison : kOutputGuard; }

void GuardedBuffer::Adopt(const Bytes& huge, uint64_t skipped) {
  image_ = huge.WithMargins();
  start_ = Bytes::kMargin + skipped;
  descriptor_ = huge.descriptor();
}

void GuardedBuffer::Fill(bool poison_content) {
  std::fill(image_.data(), content(), guard());
  std::fill(content() + size_, image_.end(), guard());
  if (!poison_content) return;
  ParallelFor((size_ + kPiece - 1) / kPiece, ThreadsFor(static_cast<double>(size_) / 4),
              [&](int64_t i) {
                std::fill_n(content() + i * kPiece, std::min(kPiece, size_ - i * kPiece), kPoison);
              });
}

absl::StatusOr<void*> GuardedBuffer::Upload() {
  const convcheck_plugin& functions = plugin_.functions();
  if (functions.allocate != nullptr) {
    in_place_ = descriptor_ >= 0 && functions.share != nullptr;
    void* memory = nullptr;
    RETURN_IF_ERROR(plugin_.Call([&] {
      if (fenced_)
        return functions.allocate_fenced(functions.context, image_.size(), &touched_, &memory);
      return in_place_ ? functions.share(functions.context, descriptor_, image_.size(), &memory)
                       : functions.allocate(functions.context, image_.size(), &memory);
    }));
    device_ = static_cast<uint8_t*>(memory);
  }
  if (!in_place_) {
    RETURN_IF_ERROR(plugin_.Call([&] {
      return functions.copy_to_device(functions.context, device_, image_.data(), image_.size());
    }));
  } else if (use_ == Use::kRead && size_ >= Bytes::kHuge) {
    fingerprint_ = Fingerprint({content(), size_});
  } else if (use_ == Use::kRead) {
    before_.assign(content(), content() + size_);
  }
  if (fenced_ && in_place_) fenced_->Close();
  return (device_ != nullptr ? device_ : image_.data()) + start_;
}

absl::Status GuardedBuffer::Damage(uint64_t at) const {
  if (at < start_) {
    return absl::DataLossError(absl::StrCat("wrote before ", name_, ", at byte -", start_ - at));
  }
  const char* what = at < start_ + size_ ? "changed " : "wrote past the end of ";
  return absl::DataLossError(absl::StrCat(what, name_, ", at byte ", at - start_, " of ", size_));
}

absl::Status GuardedBuffer::StrayRead(uint64_t at) const {
  return absl::DataLossError(
      at < start_
          ? absl::StrCat("read before ", name_, ", at byte -", start_ - at)
          : absl::StrCat("read past the end of ", name_, ", at byte ", at - start_, " of ", size_));
}

absl::Status GuardedBuffer::CompareWithDevice() {
  const convcheck_plugin& functions = plugin_.functions();
  Bytes piece(std::min<uint64_t>(image_.size(), kPiece));
  for (uint64_t at = 0; at < image_.size(); at += kPiece) {
    const uint64_t size = std::min(kPiece, image_.size() - at);
    RETURN_IF_ERROR(plugin_.Call([&] {
      return functions.copy_to_host(functions.context, piece.data(), device_ + at, size);
    }));
    const uint64_t same = Mismatch(&image_[at], piece.data(), size);
    if (same < size) return Damage(at + same);
  }
  return absl::OkStatus();
}

absl::Status GuardedBuffer::Check() {
  const std::optional<uint64_t> stray = fenced_ ? fenced_->Open() : std::nullopt;
  if (!in_place_) {
    if (use_ == Use::kRead) {
      RETURN_IF_ERROR(CompareWithDevice());
      return touched_ < 0 ? absl::OkStatus() : StrayRead(touched_);
    }
    const convcheck_plugin& functions = plugin_.functions();
    RETURN_IF_ERROR(plugin_.Call([&] {
      return functions.copy_to_host(functions.context, image_.data(), device_, image_.size());
    }));
  }
  const auto check_guard = [&](uint64_t begin, uint64_t end) {
    if (image_[begin] != guard()) return Damage(begin);
    const uint64_t same = 1 + Mismatch(&image_[begin], &image_[begin + 1], end - begin - 1);
    return begin + same == end ? absl::OkStatus() : Damage(begin + same);
  };
  RETURN_IF_ERROR(check_guard(0, start_));
  if (use_ == Use::kRead && size_ >= Bytes::kHuge) {
    if (Fingerprint({content(), size_}) != fingerprint_) {
      return absl::DataLossError(absl::StrCat("changed ", name_));
    }
  } else if (use_ == Use::kRead) {
    const uint64_t same = Mismatch(before_.data(), content(), size_);
    if (same < size_) return Damage(start_ + same);
  }
  RETURN_IF_ERROR(check_guard(start_ + size_, image_.size()));
  return stray ? StrayRead(*stray) : absl::OkStatus();
}

}  // namespace convcheck

#include "backends/onednn/shared_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "backends/onednn/protocol.h"

namespace convcheck::onednn {
namespace {

// One call moves at most 2 GiB.
template <typename Byte, typename Call>
void Transfer(int descriptor, uint64_t offset, Byte* bytes, uint64_t size, Call call) {
  for (uint64_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(call(descriptor, bytes + done, size - done, offset + done));
    if (count <= 0) throw SystemFailure(CONVCHECK_OUT_OF_MEMORY, "cannot use shared memory");
    done += count;
  }
}

}  // namespace

SharedMemory::SharedMemory() : descriptor_(memfd_create("convcheck-onednn", MFD_CLOEXEC)) {
  if (descriptor_ < 0) throw SystemFailure(CONVCHECK_UNAVAILABLE, "cannot make shared memory");
}

SharedMemory::~SharedMemory() { close(descriptor_); }

uint64_t SharedMemory::Allocate(uint64_t bytes) {
  const uint64_t offset = end_;
  const uint64_t end = offset + (bytes + kAlignment - 1) / kAlignment * kAlignment;
  if (end > capacity_) {
    if (ftruncate(descriptor_, end) != 0) {
      throw SystemFailure(CONVCHECK_OUT_OF_MEMORY, "cannot grow shared memory");
    }
    capacity_ = end;
  }
  end_ = end;
  ++allocations_;
  return offset;
}

uint64_t SharedMemory::AllocatePages(uint64_t bytes) {
  const uint64_t page = sysconf(_SC_PAGESIZE);
  end_ = (end_ + page - 1) / page * page;
  return Allocate((bytes + page - 1) / page * page);
}

uint64_t SharedMemory::Share(int descriptor, uint64_t bytes) {
  auto* const file = std::ranges::find(files_, 0, &SharedFile::bytes);
  if (file == files_.end()) throw Failure(CONVCHECK_OUT_OF_MEMORY, "too many shared buffers");
  *file = {descriptor, AllocatePages(bytes), bytes};
  return file->offset;
}

uint64_t SharedMemory::AllocateFenced(uint64_t bytes, int64_t* touched) {
  const size_t i = std::ranges::find(fenced_, 0, &Fenced::bytes) - fenced_.begin();
  if (i == fenced_.size()) throw Failure(CONVCHECK_OUT_OF_MEMORY, "too many fenced buffers");
  fenced_[i] = {AllocatePages(bytes), bytes};
  touched_[i] = touched;
  return fenced_[i].offset;
}

void SharedMemory::Report(const StrayReads& reads) const {
  for (size_t i = 0; i < reads.size(); ++i) {
    if (const std::optional<uint64_t> at = reads[i]) *touched_[i] = static_cast<int64_t>(*at);
  }
}

void SharedMemory::Release() {
  if (--allocations_ > 0) return;
  // Fresh pages cost more than a real layer's convolution, so a layer's are kept for the next run.
  // A huge case is not to hold its memory for the rest of a campaign.
  if (capacity_ > uint64_t{1} << 29 && ftruncate(descriptor_, 0) == 0) capacity_ = 0;
  files_ = {};
  fenced_ = {};
  end_ = kAlignment;
}

void SharedMemory::Write(uint64_t offset, const void* from, uint64_t bytes) const {
  Transfer(descriptor_, offset, static_cast<const char*>(from), bytes, pwrite);
}

void SharedMemory::Read(uint64_t offset, void* to, uint64_t bytes) const {
  Transfer(descriptor_, offset, static_cast<char*>(to), bytes, pread);
}

}  // namespace convcheck::onednn

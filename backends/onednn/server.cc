// The process in which oneDNN runs, held to the instruction set that its one argument names.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>
#include <vector>

#include "backends/onednn/execution.h"
#include "backends/onednn/guard_pages.h"
#include "backends/onednn/implementations.h"
#include "backends/onednn/instruction_sets.h"
#include "backends/onednn/protocol.h"

namespace convcheck::onednn {
namespace {

// The buffers of one run, between unreadable pages. A stray access past all guard zones then
// crashes whatever ran before.
class Mapping {
 public:
  explicit Mapping(const Buffers& buffers) : size_(buffers.end + 2 * kMoatBytes) {
    start_ = static_cast<uint8_t*>(
        mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (start_ == MAP_FAILED) throw std::bad_alloc();
    // Populating would fill the holes that the files cover.
    bool opened = true;
    bool mapped =
        Map(kMemoryDescriptor, 0, buffers.end, buffers.files[0].bytes == 0 ? MAP_POPULATE : 0);
    for (const SharedFile& file : buffers.files) {
      if (file.bytes == 0) continue;
      const std::string path =
          "/proc/" + std::to_string(getppid()) + "/fd/" + std::to_string(file.descriptor);
      const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
      opened = opened && descriptor >= 0;
      mapped = mapped && descriptor >= 0 && Map(descriptor, file.offset, file.bytes, MAP_POPULATE);
      if (descriptor >= 0) close(descriptor);
    }
    if (mapped) return;
    munmap(start_, size_);
    if (!opened) throw Failure(CONVCHECK_UNSUPPORTED, "cannot open a huge tensor through /proc");
    throw std::bad_alloc();
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(start_, size_); }

  uint8_t* data() const { return start_ + kMoatBytes; }

 private:
  static constexpr uint64_t kMoatBytes = uint64_t{1} << 24;
  bool Map(int descriptor, uint64_t offset, uint64_t bytes, int flags) const {
    return mmap(data() + offset, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | flags,
                descriptor, 0) != MAP_FAILED;
  }

  uint8_t* start_;
  uint64_t size_;
};

// What the environment allows in place of f32.
convcheck_type F32Math() {
  const dnnl::fpmath_mode mode = dnnl::get_default_fpmath_mode();
  if (mode == dnnl::fpmath_mode::strict) return 0;
  return mode == dnnl::fpmath_mode::f16 ? CONVCHECK_F16 : CONVCHECK_BF16;
}

Greeting Greet() {
  const dnnl::version_t& version = *dnnl::version();
  return {.version = Text(std::to_string(version.major) + "." + std::to_string(version.minor) +
                          "." + std::to_string(version.patch)),
          .instruction_set = Text(EffectiveInstructionSet()),
          .lower_sets = Text(LowerInstructionSets()),
          .f32_math = F32Math()};
}

// Calls `use` with the implementation that an offer of this name stands for, if there is one.
bool WithNamed(const Request& request, const std::vector<float>& constant_scales,
               const std::function<void(std::string_view layout, const Implementation&)>& use) {
  const std::string name = request.name.str();
  const std::string layout = name.substr(0, name.find('/'));
  if (std::ranges::count(kLayouts, layout) == 0) return false;
  bool found = false;
  ForEachImplementation(request.problem, layout, constant_scales, [&](const Implementation& each) {
    found = layout + "/" + each.name == name;
    if (found) use(layout, each);
    return !found;
  });
  return found;
}

void SendOffer(std::string_view layout, const Implementation& implementation, bool repeat = false) {
  Send(kSocketDescriptor, Reply{.last = false,
                                .offer = {.layout = Text(layout),
                                          .implementation = Text(implementation.name),
                                          .workspace_bytes = WorkspaceBytes(implementation),
                                          .first_choice = implementation.first_choice,
                                          .repeat = repeat}});
}

void List(const Request& request) {
  if (!request.name.str().empty()) {
    WithNamed(request, {}, [](auto layout, const auto& named) { SendOffer(layout, named); });
    return;
  }
  using Key = std::pair<std::string, std::vector<Desc>>;
  std::vector<Key> listed;
  for (const std::string_view layout : kLayouts) {
    ForEachImplementation(request.problem, layout, {}, [&](const Implementation& each) {
      Key key = {each.name, {}};
      for (const Operand& operand : each.operands) key.second.push_back(operand.wanted);
      SendOffer(layout, each, /*repeat=*/std::ranges::count(listed, key) > 0);
      listed.push_back(key);
      return true;
    });
  }
}

void Probe(const Request& request) {
  try {
    ForEachImplementation(request.problem, "any", {}, [](const Implementation& first) {
      SendOffer("any", first);
      return false;
    });
  } catch (const dnnl::error& error) {
    // So it answers types that it has no accumulator for.
    if (error.status != dnnl_invalid_arguments) throw;
  }
}

// The plan of the last run, for a next one of the same number.
struct KeptPlan {
  uint64_t number;
  std::vector<float> constant_scales;  // With others, a caller too must make a new primitive.
  Plan plan;
};

StrayReads Run(const Request& request, std::optional<KeptPlan>& kept) {
  const Mapping mapping(request.buffers);
  std::vector<float> scales;
  if (HasConstantScales(request.problem)) {
    scales.resize(request.problem.y.dims[1]);
    std::memcpy(scales.data(), mapping.data() + request.buffers.offsets[kChannelScale],
                scales.size() * sizeof(float));
  }
  const uint64_t number = request.buffers.plan;
  if (number == 0 || !kept || kept->number != number || kept->constant_scales != scales) {
    kept.reset();
    WithNamed(request, scales, [&](std::string_view, const Implementation& named) {
      kept = {number, scales, Plan(named, request.problem.constant_kernel && number != 0)};
    });
  }
  if (!kept) throw Failure(CONVCHECK_ERROR, "oneDNN no longer offers " + request.name.str());
  GuardPages guard_pages(mapping.data(), request.buffers.fenced);
  kept->plan.Execute(mapping.data(), request.buffers);
  return guard_pages.stray_reads();
}

Reply Answer(const Request& request, std::optional<KeptPlan>& kept) {
  try {
    switch (request.kind) {
      case Request::Kind::kProbe:
        Probe(request);
        break;
      case Request::Kind::kList:
        List(request);
        break;
      case Request::Kind::kRun:
        return {.stray_reads = Run(request, kept)};
    }
    return {};
  } catch (const Failure& failure) {
    return {.status = failure.status, .message = Text(failure.what())};
  } catch (const dnnl::error& error) {
    const convcheck_status status = error.status == dnnl_out_of_memory   ? CONVCHECK_OUT_OF_MEMORY
                                    : error.status == dnnl_unimplemented ? CONVCHECK_UNSUPPORTED
                                                                         : CONVCHECK_ERROR;
    return {.status = status, .message = Text(std::string("oneDNN ") + error.what())};
  } catch (const std::bad_alloc&) {
    return {.status = CONVCHECK_OUT_OF_MEMORY};
  }
}

int Serve(std::string_view instruction_set) {
  LimitInstructionSet(instruction_set);
  // With the cache, what runs can depend on what ran before, and a finding would not replay.
  if (std::getenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY") == nullptr) {
    dnnl::set_primitive_cache_capacity(0);
  }
  if (!Send(kSocketDescriptor, Greet())) return 2;
  std::optional<KeptPlan> kept;
  for (Request request; Receive(kSocketDescriptor, request);) {
    const Reply reply = Answer(request, kept);
    std::fflush(stdout);  // Of ONEDNN_VERBOSE.
    Send(kSocketDescriptor, reply);
  }
  return 0;
}

}  // namespace
}  // namespace convcheck::onednn

// NOLINTNEXTLINE(bugprone-exception-escape): an unforeseen one is to abort, and so be reported.
int main(int count, char** words) {
  struct stat socket = {};
  if (count != 2 || fstat(convcheck::onednn::kSocketDescriptor, &socket) != 0 ||
      !S_ISSOCK(socket.st_mode)) {
    std::fprintf(stderr, "this program is started by 'convcheck --backend onednn'\n");
    return 2;
  }
  return convcheck::onednn::Serve(words[1]);
}

#include "tests/gpu/client.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <utility>

#include "gpu/problem.h"

namespace convcheck::gpu {
namespace {

constexpr int64_t kGuard = 512;
constexpr std::byte kPoison{0xFF};

// Device memory with an image of it on the host. A failure lands in `status`, unless one is there.
class Buffer {
 public:
  Buffer(const convcheck_plugin& plugin, int64_t bytes, int64_t alignment, convcheck_status& status)
      : plugin_(plugin),
        status_(status),
        start_(kGuard + alignment),
        image_(start_ + bytes + kGuard, kPoison) {
    if (status_ == CONVCHECK_OK) status_ = plugin.allocate(plugin.context, image_.size(), &device_);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (device_ != nullptr) plugin_.release(plugin_.context, device_);
  }

  std::byte* host() { return image_.data() + start_; }

  // Returns the device pointer.
  void* Upload() {
    if (status_ != CONVCHECK_OK) return nullptr;
    status_ = plugin_.copy_to_device(plugin_.context, device_, image_.data(), image_.size());
    return static_cast<std::byte*>(device_) + start_;
  }

  // Returns whether the guards are intact.
  bool Download() {
    if (status_ != CONVCHECK_OK) return true;
    status_ = plugin_.copy_to_host(plugin_.context, image_.data(), device_, image_.size());
    return std::count(image_.begin(), image_.begin() + start_, kPoison) == start_ &&
           std::count(image_.end() - kGuard, image_.end(), kPoison) == kGuard;
  }

 private:
  const convcheck_plugin& plugin_;
  convcheck_status& status_;
  int64_t start_;
  std::vector<std::byte> image_;
  void* device_ = nullptr;
};

Layout LayoutOf(const TestProblem::Operand& operand, int64_t block) {
  const cudnnDataType_t type = DataType(operand.tensor.type);
  if (operand.dims.size() == 1) return {type, {1, operand.dims[0]}, {0, 1}};
  if (block == 1) return {type, operand.dims, operand.strides};
  Dims blocks = operand.dims;
  blocks[1] /= block;
  return {type, operand.dims, StridesOf(blocks, CONVCHECK_CHANNELS_FIRST), block};
}

}  // namespace

OpenFunction LoadPlugin(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* open = library != nullptr ? dlsym(library, "convcheck_plugin_open") : nullptr;
  if (open == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::abort();
  }
  return reinterpret_cast<OpenFunction>(open);
}

Client::Client(OpenFunction open, std::map<std::string, std::string> options)
    : options_(std::move(options)) {
  host_ = {.struct_size = sizeof host_, .abi_version = CONVCHECK_ABI_VERSION, .handle = this};
  host_.set_message = [](void* self, const char* text) {
    static_cast<Client*>(self)->message_ = text;
  };
  host_.get_option = [](void* self, const char* key) -> const char* {
    Client& client = *static_cast<Client*>(self);
    client.keys_asked_.insert(key);
    return client.options_.contains(key) ? client.options_[key].c_str() : nullptr;
  };
  host_.add_variant = [](void* self, const convcheck_variant* variant) {
    static_cast<Client*>(self)->listed_.push_back({variant->name, *variant->contract,
                                                   variant->workspace_bytes, variant->feature_block,
                                                   variant->deferred});
  };
  status_ = open(&host_, &plugin_);
}

Client::~Client() {
  if (plugin_ != nullptr) plugin_->close(plugin_->context);
}

std::vector<Listed> Client::ListOnce(const Spec& spec, const char* only) {
  if (plugin_ == nullptr) return {};
  status_ = plugin_->list_variants(plugin_->context, &TestProblem(spec).get(), only);
  return std::exchange(listed_, {});
}

std::vector<Listed> Client::List(const Spec& spec, const char* only) {
  std::vector<Listed> pending = ListOnce(spec, only);
  std::vector<Listed> planned;
  std::set<std::string> seen;
  for (size_t i = 0; i < pending.size(); ++i) {
    const Listed next = pending[i];
    if (next.deferred == CONVCHECK_PLANNED) planned.push_back(next);
    if (next.deferred != CONVCHECK_DEFERRED || !seen.insert(next.name).second) continue;
    std::ranges::copy(ListOnce(spec, next.name.c_str()), std::back_inserter(pending));
    if (status_ != CONVCHECK_OK && status_ != CONVCHECK_UNSUPPORTED) return {};
  }
  for (const Listed& next : pending) {
    if (!planned.empty() || next.deferred != CONVCHECK_DEFERRED_COMPILATION) continue;
    planned = ListOnce(spec, next.name.c_str());
    if (status_ != CONVCHECK_OK && status_ != CONVCHECK_UNSUPPORTED) return {};
  }
  if (!planned.empty()) status_ = CONVCHECK_OK;
  return planned;
}

Ran Client::Run(const TestProblem& problem, const Listed& variant, uint64_t plan) {
  Ran ran;
  std::list<Buffer> owned;
  const std::byte* result = nullptr;
  const auto place = [&](const TestProblem::Operand& operand) {
    const Layout layout = LayoutOf(operand, variant.feature_block);
    Buffer& buffer =
        owned.emplace_back(*plugin_, Extent(layout), problem.get().alignment, ran.status);
    if (&operand == &problem.result()) {
      result = buffer.host();
    } else {
      Store(layout, operand.values, buffer.host());
    }
    return buffer.Upload();
  };
  std::vector<void*> listed(problem.listed.size());
  for (size_t i = 0; i < listed.size(); ++i) {
    if (problem.get().post_ops[i]->tensor != nullptr) listed[i] = place(problem.listed[i]);
  }
  const convcheck_buffers buffers = {
      .struct_size = sizeof buffers,
      .x = place(problem.x),
      .w = place(problem.w),
      .y = place(problem.y),
      .bias = problem.get().bias != nullptr ? place(problem.bias) : nullptr,
      .side = problem.get().side != nullptr ? place(problem.side) : nullptr,
      .workspace =
          owned.emplace_back(*plugin_, variant.workspace_bytes, /*alignment=*/256, ran.status)
              .Upload(),
      .workspace_bytes = variant.workspace_bytes,
      .channel_scale =
          problem.get().channel_scale != nullptr ? place(problem.channel_scale) : nullptr,
      .post_ops = listed.data(),
      .plan = plan};
  if (ran.status != CONVCHECK_OK) return ran;

  ran.status = plugin_->run(plugin_->context, &problem.get(), variant.name.c_str(), &buffers);
  for (Buffer& buffer : owned) ran.guards_intact = buffer.Download() && ran.guards_intact;
  ran.result = Load(LayoutOf(problem.result(), variant.feature_block), result);
  return ran;
}

std::vector<std::string> Names(const std::vector<Listed>& variants) {
  std::vector<std::string> names;
  names.reserve(variants.size());
  for (const Listed& variant : variants) names.push_back(variant.name);
  return names;
}

}  // namespace convcheck::gpu

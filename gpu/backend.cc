#include "gpu/backend.h"

#include <dlfcn.h>

#include <algorithm>
#include <string_view>

#include "gpu/graph_variants.h"
#include "gpu/legacy_variants.h"

namespace convcheck::gpu {
namespace {

// A rewritten module holds a few distinct convolutions, all listed before any runs.
constexpr size_t kCachedProblems = 16;

// Without a driver, cuDNN loads and unloads NVRTC in its support checks, which takes four fifths of
// the planning time. With a GPU it is left to find its own, since that one compiles kernels.
void KeepNvrtcLoaded() {
  const std::string name = "libnvrtc.so." + std::to_string(cudnnGetCudartVersion() / 1000);
  dlopen(name.c_str(), RTLD_LAZY | RTLD_NODELETE);
}

}  // namespace

Status Backend::Open(const Options& options, const DeviceCalls& calls) {
  options_ = options;
  if (!options.plan_only) {
    CONVCHECK_GPU_RETURN_IF_FAILED(Device::Open(calls, options.device, device_));
    target_.handle = device_->handle();
  }
  if (target_.handle != nullptr) return {};
  KeepNvrtcLoaded();
  target_ = DevicelessH100();
  const Status& described = target_.properties->status();
  if (described.ok()) return {};
  return {CONVCHECK_UNAVAILABLE, "this cuDNN cannot plan without a GPU: " + described.message};
}

Status Backend::List(const Problem& problem, const char* only, std::vector<Variant>& variants) {
  if (device_ != nullptr) CONVCHECK_GPU_RETURN_IF_FAILED(device_->Select());
  Status planned = only != nullptr ? PlanOne(problem, only, variants) : PlanAll(problem, variants);
  // Planning loads kernels, so it too can lose the device.
  if (!planned.ok()) return device_ != nullptr ? device_->Finish(planned) : planned;
  if (device_ == nullptr) return {};
  Planned& cached = Cached(problem);
  for (const Variant& variant : variants) cached.variants[variant.name] = variant;
  return {};
}

Status Backend::Run(const Problem& problem, const std::string& name, convcheck_buffers buffers) {
  CONVCHECK_GPU_RETURN_IF_FAILED(device_->Select());
  if (!Cached(problem).variants.contains(name)) {
    std::vector<Variant> replanned;
    CONVCHECK_GPU_RETURN_IF_FAILED(List(problem, name.c_str(), replanned));
  }
  const Variant& variant = Cached(problem).variants.at(name);
  if (!variant.takes_side || problem.has_side) {
    return device_->Finish(variant.launch(*device_, buffers));
  }

  // Frameworks pass y as the side input that is scaled by zero. But our y arrives full of NaN, and
  // an engine is free to do the multiplication.
  const int64_t bytes = ByteSize(problem.y);
  CONVCHECK_GPU_RETURN_IF_FAILED(device_->Allocate(bytes, &buffers.side));
  Status status = device_->Zero(buffers.side, bytes);
  if (status.ok()) status = device_->Finish(variant.launch(*device_, buffers));
  device_->Release(buffers.side);
  return status;
}

Status Backend::PlanAll(const Problem& problem, std::vector<Variant>& variants) const {
  if (options_.graph_api) {
    CONVCHECK_GPU_RETURN_IF_FAILED(
        AddGraphVariants(problem, target_, options_.sweep_knobs, variants));
  }
  if (options_.legacy_api) {
    CONVCHECK_GPU_RETURN_IF_FAILED(
        AddLegacyVariants(problem, *device_, /*only=*/nullptr, variants));
  }
  if (variants.empty()) return {CONVCHECK_UNSUPPORTED, WhyNoVariant(problem)};
  return {};
}

Status Backend::PlanOne(const Problem& problem, const char* name,
                        std::vector<Variant>& variants) const {
  const bool legacy = std::string_view(name).starts_with(kLegacyPrefix);
  if (!(legacy ? options_.legacy_api : options_.graph_api)) {
    return {CONVCHECK_UNSUPPORTED, std::string(name) + " belongs to an API that is not in use"};
  }
  if (!legacy) return AddGraphVariant(problem, target_, name, variants);
  CONVCHECK_GPU_RETURN_IF_FAILED(AddLegacyVariants(problem, *device_, name, variants));
  if (!variants.empty()) return {};
  return {CONVCHECK_UNSUPPORTED, std::string("there is no variant ") + name + " for this problem"};
}

std::string Backend::WhyNoVariant(const Problem& problem) const {
  if (!options_.graph_api) return "no legacy algorithm takes " + Summarize(problem);
  if (target_.handle == nullptr && problem.activation == CONVCHECK_LEAKY_RELU) {
    return "leaky ReLU needs an engine that compiles at run time, which needs a GPU";
  }
  return "no engine takes " + Summarize(problem) +
         (problem.highest_precision ? " at the highest precision" : "");
}

Backend::Planned& Backend::Cached(const Problem& problem) {
  const auto found = std::ranges::find(cache_, problem, &Planned::problem);
  if (found != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, found);
  } else {
    if (cache_.size() == kCachedProblems) cache_.pop_back();
    cache_.push_front({.problem = problem});
  }
  return cache_.front();
}

}  // namespace convcheck::gpu

#include "gpu/backend.h"

#include <dlfcn.h>

#include <algorithm>
#include <string_view>

#include "gpu/legacy_call.h"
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
  if (target_.handle == nullptr) {
    KeepNvrtcLoaded();
    target_ = Deviceless(*options.card);
    if (const Status& described = target_.properties->status(); !described.ok()) {
      return {CONVCHECK_UNAVAILABLE, "this cuDNN cannot plan without a GPU: " + described.message};
    }
  }
  engine_counts_ = CountEngines(target_);
  return {};
}

Status Backend::List(const Problem& problem, const char* only, std::vector<Variant>& variants) {
  if (device_ != nullptr) CONVCHECK_GPU_RETURN_IF_FAILED(device_->Select());
  Planned& cached = Cached(problem);
  const auto ask = [&](bool compile, std::vector<Variant>& listed) {
    return only != nullptr ? Plan(cached, only, compile, listed) : Name(cached, listed);
  };
  const Status status = cached.listings.Get(only, ask, variants);
  // Planning loads kernels, so it too can lose the device.
  const bool failed = !status.ok() && !status.unsupported();
  return failed && device_ != nullptr ? device_->Finish(status) : status;
}

Status Backend::Run(const Problem& problem, const std::string& name, convcheck_buffers buffers) {
  std::vector<Variant> listed;
  do {
    CONVCHECK_GPU_RETURN_IF_FAILED(List(problem, name.c_str(), listed));
  } while (AwaitsCompiling(listed));
  const Variant& variant = listed.at(0);
  // A case asks for the filter gradient in a problem of its own, under the same variant.
  if (problem.pass == CONVCHECK_BACKWARD_FILTER && problem.bias_type != 0) {
    return device_->Finish(LaunchBiasGradient(problem, *device_, buffers));
  }
  Scratch scratch(*device_);
  Status launched;
  if (variant.feature_block == kReorderedWidth) {
    launched = reordered_weights_.Substitute(problem, *device_, buffers);
  }
  if (launched.ok()) launched = variant.launch(*device_, buffers, scratch);
  if (launched.ok() && problem.pass == CONVCHECK_BACKWARD_INPUT && problem.bias_type != 0 &&
      !variant.adds_transposed_bias) {
    launched = LaunchTransposedBias(problem, *device_, buffers);
  }
  return device_->Finish(launched);
}

Status Backend::Name(const Planned& planned, std::vector<Variant>& variants) const {
  if (options_.graph_api) {
    CONVCHECK_GPU_RETURN_IF_FAILED(planned.graph.AddNames(options_.sweep_knobs, variants));
  }
  if (options_.legacy_api) {
    CONVCHECK_GPU_RETURN_IF_FAILED(
        AddLegacyVariants(planned.problem, *device_, /*only=*/nullptr, variants));
  }
  if (!variants.empty()) return {};
  return {CONVCHECK_UNSUPPORTED,
          (options_.graph_api ? "no engine takes " : "no legacy algorithm takes ") +
              Summarize(planned.problem)};
}

Status Backend::Plan(const Planned& planned, const char* name, bool compile,
                     std::vector<Variant>& variants) const {
  const bool legacy = std::string_view(name).starts_with(kLegacyPrefix);
  if (!(legacy ? options_.legacy_api : options_.graph_api)) {
    return {CONVCHECK_UNSUPPORTED, std::string(name) + " belongs to an API that is not in use"};
  }
  if (!legacy) return planned.graph.Add(name, compile, variants);
  CONVCHECK_GPU_RETURN_IF_FAILED(AddLegacyVariants(planned.problem, *device_, name, variants));
  if (!variants.empty()) return {};
  return {CONVCHECK_UNSUPPORTED, name + (" does not take " + Summarize(planned.problem))};
}

Backend::Planned& Backend::Cached(const Problem& problem) {
  const auto found = std::ranges::find(cache_, problem, &Planned::problem);
  if (found != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, found);
  } else {
    if (cache_.size() == kCachedProblems) cache_.pop_back();
    cache_.push_front(
        {.problem = problem, .graph = {problem, target_, engine_counts_.generic, kernel_cache_}});
  }
  return cache_.front();
}

}  // namespace convcheck::gpu

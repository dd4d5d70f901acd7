#include "gpu/plugin.h"

#include <cstdlib>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "gpu/backend.h"
#include "gpu/capabilities.h"

namespace convcheck::gpu {
namespace {

struct Context {
  const convcheck_host* host = nullptr;
  Backend backend;
  std::string version;
  std::string device;
  std::string flags;
  std::list<convcheck_capabilities> capabilities;
  convcheck_plugin plugin{};

  convcheck_status Report(const Status& status) const {
    if (!status.ok()) host->set_message(host->handle, status.message.c_str());
    return status.code;
  }
};

Context& Self(void* context) { return *static_cast<Context*>(context); }

// Of the library that was loaded, not of the headers.
std::string LibraryVersion() {
  const size_t version = cudnnGetVersion();
  return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

convcheck_status ListVariants(void* context, const convcheck_problem* problem, const char* only) {
  Context& self = Self(context);
  std::vector<Variant> variants;
  const Status status = self.backend.List(CopyProblem(*problem), only, variants);
  if (!status.ok()) return self.Report(status);
  for (const Variant& variant : variants) {
    const convcheck_variant described = {.struct_size = sizeof(convcheck_variant),
                                         .name = variant.name.c_str(),
                                         .contract = &variant.contract,
                                         .workspace_bytes = variant.workspace_bytes,
                                         .feature_block = variant.feature_block,
                                         .deferred = variant.deferred,
                                         .engine = variant.engine.c_str()};
    self.host->add_variant(self.host->handle, &described);
  }
  return CONVCHECK_OK;
}

convcheck_status Run(void* context, const convcheck_problem* problem, const char* variant,
                     const convcheck_buffers* buffers) {
  Context& self = Self(context);
  if (self.backend.device() == nullptr) {
    return self.Report({CONVCHECK_UNSUPPORTED, "cudnn-plan only plans"});
  }
  return self.Report(self.backend.Run(CopyProblem(*problem), variant, *buffers));
}

void AddMemoryHooks(convcheck_plugin& plugin) {
  plugin.allocate = [](void* context, uint64_t bytes, void** device) {
    return Self(context).Report(Self(context).backend.device()->Allocate(bytes, device));
  };
  plugin.release = [](void* context, void* device) {
    Self(context).backend.device()->Release(device);
  };
  plugin.copy_to_device = [](void* context, void* device, const void* host, uint64_t bytes) {
    return Self(context).Report(
        Self(context).backend.device()->Copy(device, host, bytes, cudaMemcpyHostToDevice));
  };
  plugin.copy_to_host = [](void* context, void* host, const void* device, uint64_t bytes) {
    return Self(context).Report(
        Self(context).backend.device()->Copy(host, device, bytes, cudaMemcpyDeviceToHost));
  };
}

}  // namespace

convcheck_status OpenPlugin(const convcheck_host& host, const DeviceCalls& calls,
                            convcheck_plugin** out) {
  auto context = std::make_unique<Context>();
  context->host = &host;
  Options options;
  Status status = ReadOptions(host, options);
  if (status.ok()) status = context->backend.Open(options, calls);
  if (!status.ok()) return context->Report(status);

  context->version = LibraryVersion();
  if (const char* tf32 = std::getenv("NVIDIA_TF32_OVERRIDE")) {
    context->flags = std::string("NVIDIA_TF32_OVERRIDE=") + tf32;
  }
  const Device* device = context->backend.device();
  context->capabilities = Capabilities(
      options, device != nullptr ? device->compute_capability() : options.card->compute_capability);
  context->device =
      device != nullptr ? device->name() : options.card->name + std::string(" (deviceless)");
  context->plugin = {.struct_size = sizeof(convcheck_plugin),
                     .abi_version = CONVCHECK_ABI_VERSION,
                     .plans_only = options.plan_only ? 1 : 0,
                     .context = context.get(),
                     .name = options.plan_only ? "cudnn-plan" : "cudnn",
                     .version = context->version.c_str(),
                     .device = context->device.c_str(),
                     .flags = context->flags.empty() ? nullptr : context->flags.c_str(),
                     .capabilities = &context->capabilities.front(),
                     .run = Run,
                     .list_variants = ListVariants,
                     .close = [](void* owned) { delete static_cast<Context*>(owned); },
                     .engine_count = context->backend.engine_count()};
  if (device != nullptr) AddMemoryHooks(context->plugin);
  *out = &context.release()->plugin;
  return CONVCHECK_OK;
}

}  // namespace convcheck::gpu

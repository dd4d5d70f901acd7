// The plugin interface over Backend.
#include "convcheck/plugin.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>

#include "backends/onednn/backend.h"
#include "backends/onednn/capabilities.h"

namespace convcheck::onednn {
namespace {

struct Context {
  explicit Context(const convcheck_host& host) : host(host), backend(ReadOptions(host)) {}

  const convcheck_host& host;
  Backend backend;
  std::string version = backend.highest().greeting().version.str();
  std::string device = "cpu (" + backend.highest().greeting().instruction_set.str() + ")";
  std::string flags = EnvironmentFlags();
  Capabilities capabilities{backend.highest()};
  convcheck_plugin plugin{};
};

template <typename Body>
convcheck_status Catching(const convcheck_host& host, const Body& body) {
  try {
    body();
    return CONVCHECK_OK;
  } catch (const Failure& failure) {
    host.set_message(host.handle, failure.what());
    return failure.status;
  }
}

template <typename Body>
convcheck_status Enter(void* context, const Body& body) {
  Context& self = *static_cast<Context*>(context);
  return Catching(self.host, [&] { body(self); });
}

// A "device pointer" is an offset into the shared memory.
uint64_t Offset(const void* device) { return reinterpret_cast<uintptr_t>(device); }

convcheck_status ListVariants(void* context, const convcheck_problem* problem, const char* only) {
  return Enter(context, [&](Context& self) {
    for (const Variant& variant :
         self.backend.List(plugin::CopyProblem(*problem), only != nullptr ? only : "")) {
      const convcheck_variant described = {.struct_size = sizeof described,
                                           .name = variant.name.c_str(),
                                           .contract = &variant.contract,
                                           .workspace_bytes = variant.workspace_bytes};
      self.host.add_variant(self.host.handle, &described);
    }
  });
}

convcheck_status Run(void* context, const convcheck_problem* given, const char* variant,
                     const convcheck_buffers* buffers) {
  return Enter(context, [&](Context& self) {
    const Problem problem = plugin::CopyProblem(*given);
    convcheck_buffers b = {};  // An older convcheck has fewer fields.
    std::memcpy(&b, buffers, std::min(buffers->struct_size, sizeof b));
    Buffers shared = {
        .offsets = {Offset(b.x), Offset(b.w), Offset(b.y), Offset(b.bias), Offset(b.side),
                    Offset(b.channel_scale), Offset(b.integer_bias), Offset(b.workspace)},
        .end = self.backend.memory().end(),
        .files = self.backend.memory().files(),
        .fenced = self.backend.memory().fenced(),
        .plan = b.plan};
    for (int i = 0; i < problem.post_op_count; ++i) {
      shared.offsets[kFirstPostOp + i] = Offset(b.post_ops[i]);
    }
    self.backend.Run(problem, variant, shared);
  });
}

void AddMemoryHooks(convcheck_plugin& plugin) {
  plugin.allocate = [](void* context, uint64_t bytes, void** device) {
    return Enter(context, [&](Context& self) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
      *device = reinterpret_cast<void*>(self.backend.memory().Allocate(bytes));
    });
  };
  plugin.share = [](void* context, int descriptor, uint64_t bytes, void** device) {
    return Enter(context, [&](Context& self) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
      *device = reinterpret_cast<void*>(self.backend.memory().Share(descriptor, bytes));
    });
  };
  plugin.allocate_fenced = [](void* context, uint64_t bytes, int64_t* touched, void** device) {
    return Enter(context, [&](Context& self) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
      *device = reinterpret_cast<void*>(self.backend.memory().AllocateFenced(bytes, touched));
    });
  };
  plugin.release = [](void* context, void*) {
    static_cast<Context*>(context)->backend.memory().Release();
  };
  plugin.copy_to_device = [](void* context, void* device, const void* host, uint64_t bytes) {
    return Enter(context,
                 [&](Context& self) { self.backend.memory().Write(Offset(device), host, bytes); });
  };
  plugin.copy_to_host = [](void* context, void* host, const void* device, uint64_t bytes) {
    return Enter(context,
                 [&](Context& self) { self.backend.memory().Read(Offset(device), host, bytes); });
  };
}

const convcheck_plugin* Open(const convcheck_host& host) {
  auto* context = new Context(host);
  context->plugin = {.struct_size = sizeof(convcheck_plugin),
                     .abi_version = CONVCHECK_ABI_VERSION,
                     .context = context,
                     .name = "onednn",
                     .version = context->version.c_str(),
                     .device = context->device.c_str(),
                     .flags = context->flags.c_str(),
                     .capabilities = context->capabilities.chain(),
                     .run = Run,
                     .list_variants = ListVariants,
                     .close = [](void* owned) { delete static_cast<Context*>(owned); }};
  AddMemoryHooks(context->plugin);
  return &context->plugin;
}

}  // namespace
}  // namespace convcheck::onednn

convcheck_status convcheck_plugin_open(const convcheck_host* host, const convcheck_plugin** out) {
  return convcheck::onednn::Catching(*host, [&] { *out = convcheck::onednn::Open(*host); });
}

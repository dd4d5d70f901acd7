// The entry point of libconvcheck_cudnn.so.
#include "convcheck/plugin.h"
#include "gpu/device.h"
#include "gpu/plugin.h"

convcheck_status convcheck_plugin_open(const convcheck_host* host, const convcheck_plugin** out) {
  convcheck_plugin* plugin = nullptr;
  const convcheck_status status =
      convcheck::gpu::OpenPlugin(*host, convcheck::gpu::DeviceCalls{}, &plugin);
  *out = plugin;
  return status;
}

// The entry point of libconvcheck_cudnn_double.so.
#include "convcheck/plugin.h"
#include "tests/gpu/double_plugin.h"

convcheck_status convcheck_plugin_open(const convcheck_host* host, const convcheck_plugin** out) {
  return convcheck::gpu::OpenDouble(host, out);
}

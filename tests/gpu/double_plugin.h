// The cuDNN backend on the double of the GPU, as a plugin. It takes the backend's options, and:
//
//   double-variants=few|all   few, the default, is engine 0 and one legacy algorithm
//   double-fault=none|overrun|sticky|error|out-of-memory
#ifndef CONVCHECK_TESTS_GPU_DOUBLE_PLUGIN_H_
#define CONVCHECK_TESTS_GPU_DOUBLE_PLUGIN_H_

#include "convcheck/plugin.h"

namespace convcheck::gpu {

convcheck_status OpenDouble(const convcheck_host* host, const convcheck_plugin** out);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_DOUBLE_PLUGIN_H_

// The backend behind convcheck's C plugin interface.
#ifndef CONVCHECK_GPU_PLUGIN_H_
#define CONVCHECK_GPU_PLUGIN_H_

#include "convcheck/plugin.h"
#include "gpu/device.h"

namespace convcheck::gpu {

// convcheck_plugin_open, on a device that is reached through `calls`. The caller may amend `**out`,
// which lives until its close is called.
convcheck_status OpenPlugin(const convcheck_host& host, const DeviceCalls& calls,
                            convcheck_plugin** out);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_PLUGIN_H_

// The plugin for a oneDNN that convcheck was not built with. One build serves one major version,
// so the loader's path alone would leave the system's library in use.
#ifndef CONVCHECK_CLI_ONEDNN_PLUGIN_H_
#define CONVCHECK_CLI_ONEDNN_PLUGIN_H_

#include <string>

#include "base/status.h"

namespace convcheck {

// `folder` holds a plugin; or it is oneDNN's prefix or library folder, and the plugin is built from
// the shipped source into the user's cache. Unavailable if it is neither, or the build fails.
absl::StatusOr<std::string> OnednnPluginFor(const std::string& folder, bool quiet);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_ONEDNN_PLUGIN_H_

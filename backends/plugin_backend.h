// A plugin as a backend: the module is lowered to its capabilities, it runs each call, and the
// evaluator runs the instructions around them.
#ifndef CONVCHECK_BACKENDS_PLUGIN_BACKEND_H_
#define CONVCHECK_BACKENDS_PLUGIN_BACKEND_H_

#include <memory>

#include "backends/plugin.h"

namespace convcheck {

std::unique_ptr<Backend> MakePluginBackend(std::unique_ptr<Plugin> plugin);

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PLUGIN_BACKEND_H_

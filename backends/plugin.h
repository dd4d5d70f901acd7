// An open plugin: the C interface of convcheck/plugin.h behind C++ calls that return statuses.
#ifndef CONVCHECK_BACKENDS_PLUGIN_H_
#define CONVCHECK_BACKENDS_PLUGIN_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "convcheck/plugin.h"
#include "rewrites/capabilities.h"

namespace convcheck {

// The user's --option KEY=VALUE, and which keys any backend asked for.
struct BackendOptions {
  std::map<std::string, std::string> values;
  std::set<std::string> asked;
};

using PluginEntry = convcheck_status (*)(const convcheck_host*, const convcheck_plugin**);

// Loads a shared library for good. Unavailable if it or its entry point is missing.
absl::StatusOr<PluginEntry> LoadPluginLibrary(const std::string& path);

struct PluginVariant {
  std::string name;
  Contract contract;
  uint64_t workspace_bytes = 0;
  int64_t feature_block = 0;
};

class Plugin {
 public:
  static absl::StatusOr<std::unique_ptr<Plugin>> Open(PluginEntry entry, BackendOptions& options);
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  const BackendInfo& info() const { return info_; }
  const Capabilities& capabilities() const { return capabilities_; }
  const convcheck_capabilities& declared() const { return declared_; }
  const convcheck_plugin& functions() const { return plugin_; }

  absl::StatusOr<std::vector<PluginVariant>> ListVariants(const convcheck_problem& problem,
                                                          const std::string& only);

  // The result of a call into the plugin, with the message that it left, in backend.h's codes.
  absl::Status Result(convcheck_status status);

 private:
  explicit Plugin(BackendOptions& options);
  absl::Status Adopt(const convcheck_plugin* given);
  const char* GetOption(const char* key);
  void AddVariant(const convcheck_variant* given);

  BackendOptions options_;
  convcheck_host host_;
  convcheck_plugin plugin_ = {};
  convcheck_capabilities declared_ = {};
  Capabilities capabilities_;
  BackendInfo info_;
  std::string message_;
  absl::StatusOr<std::vector<PluginVariant>> listed_;
};

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PLUGIN_H_

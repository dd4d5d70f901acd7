// The host's side of the plugin interface, as far as these tests need it.
#ifndef CONVCHECK_TESTS_GPU_CLIENT_H_
#define CONVCHECK_TESTS_GPU_CLIENT_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "convcheck/plugin.h"
#include "tests/gpu/elements.h"
#include "tests/gpu/test_problem.h"

namespace convcheck::gpu {

using OpenFunction = decltype(&convcheck_plugin_open);

// Loads a plugin for good. Aborts if it cannot.
OpenFunction LoadPlugin(const char* path);

struct Listed {
  std::string name;
  convcheck_contract contract{};
  uint64_t workspace_bytes = 0;
  int64_t feature_block = 1;
  int64_t deferred = CONVCHECK_PLANNED;
};

struct Ran {
  convcheck_status status = CONVCHECK_OK;
  Values result;
  bool guards_intact = true;
};

class Client {
 public:
  explicit Client(OpenFunction open, std::map<std::string, std::string> options = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Of opening, or of the last call of List.
  convcheck_status status() const { return status_; }
  const std::string& message() const { return message_; }
  const std::set<std::string>& keys_asked() const { return keys_asked_; }
  const convcheck_plugin& plugin() const { return *plugin_; }

  // One call of list_variants.
  std::vector<Listed> ListOnce(const Spec& spec, const char* only = nullptr);
  // Also plans the deferred variants, but of those that compile only as many as it takes to
  // have one.
  std::vector<Listed> List(const Spec& spec, const char* only = nullptr);

  // Each buffer lies between guards and is no more aligned than the problem says. The result and
  // the workspace start as 0xFF bytes. `plan` is that of convcheck_buffers.
  Ran Run(const TestProblem& problem, const Listed& variant, uint64_t plan = 0);

 private:
  std::map<std::string, std::string> options_;
  std::set<std::string> keys_asked_;
  std::string message_;
  std::vector<Listed> listed_;
  convcheck_host host_{};
  const convcheck_plugin* plugin_ = nullptr;
  convcheck_status status_ = CONVCHECK_OK;
};

std::vector<std::string> Names(const std::vector<Listed>& variants);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_CLIENT_H_

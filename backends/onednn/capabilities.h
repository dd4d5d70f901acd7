// What the plugin declares.
#ifndef CONVCHECK_BACKENDS_ONEDNN_CAPABILITIES_H_
#define CONVCHECK_BACKENDS_ONEDNN_CAPABILITIES_H_

#include <deque>
#include <vector>

#include "backends/onednn/server_process.h"

namespace convcheck::onednn {

// Types and features depend on the version and the CPU, so the server is asked about each.
class Capabilities {
 public:
  explicit Capabilities(ServerProcess& server);
  Capabilities(const Capabilities&) = delete;
  Capabilities& operator=(const Capabilities&) = delete;

  // Has every type, with the features that none of them lacks. Types that have more follow.
  const convcheck_capabilities* chain() const { return &links_.front().declared; }

 private:
  struct Link {
    std::vector<convcheck_types> types;
    convcheck_capabilities declared;
  };
  std::deque<Link> links_;
};

}  // namespace convcheck::onednn

#endif  // CONVCHECK_BACKENDS_ONEDNN_CAPABILITIES_H_

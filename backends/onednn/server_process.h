// The plugin's end of one server.
#ifndef CONVCHECK_BACKENDS_ONEDNN_SERVER_PROCESS_H_
#define CONVCHECK_BACKENDS_ONEDNN_SERVER_PROCESS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "backends/onednn/protocol.h"

namespace convcheck::onednn {

class ServerProcess {
 public:
  // Starts the server that lies beside the plugin, and reads its greeting; or throws.
  // `instruction_set` may be "native".
  ServerProcess(const std::string& instruction_set, int threads, int shared_memory);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess() { Stop(); }

  const Greeting& greeting() const { return greeting_; }

  // Throws the server's failure. If a signal ends the server, the same one ends this process, so
  // that a crash in oneDNN is reported as it would be had it happened here.
  std::vector<Offer> Ask(const Request& request, StrayReads* stray_reads = nullptr);

 private:
  int Stop();  // Returns the wait status.

  int socket_ = -1;
  pid_t child_ = 0;
  Greeting greeting_;
};

}  // namespace convcheck::onednn

#endif  // CONVCHECK_BACKENDS_ONEDNN_SERVER_PROCESS_H_

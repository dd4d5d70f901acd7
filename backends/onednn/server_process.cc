#include "backends/onednn/server_process.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "base/spawn.h"

namespace convcheck::onednn {
namespace {

std::string ServerPath() {
  Dl_info plugin = {};
  dladdr(reinterpret_cast<void*>(&ServerPath), &plugin);
  const std::string path = plugin.dli_fname != nullptr ? plugin.dli_fname : "";
  return path.substr(0, path.rfind('/') + 1) + "convcheck_onednn_server";
}

// oneDNN divides its work by the number of threads, so a reproducer must not depend on the
// machine's. Idle threads sleep, since other workers want the cores.
std::map<std::string, std::string> Environment(int threads) {
  std::map<std::string, std::string> set = {{"OMP_NUM_THREADS", std::to_string(threads)}};
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) set["OMP_WAIT_POLICY"] = "passive";
  // Otherwise oneDNN prints each primitive into a label for VTune.
  if (std::getenv("ONEDNN_ITT_TASK_LEVEL") == nullptr) set["ONEDNN_ITT_TASK_LEVEL"] = "0";
  return set;
}

}  // namespace

ServerProcess::ServerProcess(const std::string& instruction_set, int threads, int shared_memory) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw SystemFailure(CONVCHECK_UNAVAILABLE, "cannot make a socket pair");
  }
  socket_ = ends[0];
  const std::string path = ServerPath();
  child_ = TrySpawn({path, instruction_set},
                    {{ends[1], kSocketDescriptor}, {shared_memory, kMemoryDescriptor}},
                    {.environment = Environment(threads)});
  const int error = errno;
  close(ends[1]);
  if (child_ < 0) {
    close(socket_);
    errno = error;
    throw SystemFailure(CONVCHECK_UNAVAILABLE, "cannot start " + path);
  }
  if (!Receive(socket_, greeting_)) {
    throw Failure(CONVCHECK_UNAVAILABLE,
                  path + " ended with " + DescribeExit(Stop()) +
                      " before its greeting: is the oneDNN that it was built with installed?");
  }
}

int ServerProcess::Stop() {
  if (child_ == 0) return 0;
  close(std::exchange(socket_, -1));
  return WaitFor(std::exchange(child_, 0));
}

std::vector<Offer> ServerProcess::Ask(const Request& request, StrayReads* stray_reads) {
  std::vector<Offer> offers;
  Send(socket_, request);
  for (Reply reply; Receive(socket_, reply);) {
    if (reply.status != CONVCHECK_OK) throw Failure(reply.status, reply.message.str());
    if (stray_reads != nullptr) *stray_reads = reply.stray_reads;
    if (reply.last) return offers;
    offers.push_back(reply.offer);
  }
  const int status = Stop();
  if (WIFSIGNALED(status)) {
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
  }
  throw Failure(CONVCHECK_DEVICE_LOST, "oneDNN's process ended with " + DescribeExit(status));
}

}  // namespace convcheck::onednn

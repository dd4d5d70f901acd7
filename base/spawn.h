// Starts and awaits a child process, without a shell. This needs only the standard library, so that
// the oneDNN plugin, which also builds by itself, shares it. Other code uses base/process.h.
#ifndef CONVCHECK_BASE_SPAWN_H_
#define CONVCHECK_BASE_SPAWN_H_

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace convcheck {

struct Redirection {
  int from;  // In this process.
  int to;    // In the child.
};

struct SpawnOptions {
  std::map<std::string, std::string> environment;  // Set on top of this process's.
  // Keeps signals from the terminal, or to this process's group, from reaching the child.
  bool new_session = false;
};

// Searches the PATH. Returns -1 and sets errno if the command cannot start.
pid_t TrySpawn(std::vector<std::string> command, const std::vector<Redirection>& redirections,
               const SpawnOptions& options = {});

// Returns the wait status.
int WaitFor(pid_t child);

// "SIGSEGV" or "exit code 3".
std::string DescribeExit(int wait_status);

}  // namespace convcheck

#endif  // CONVCHECK_BASE_SPAWN_H_

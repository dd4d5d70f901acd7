// Child processes, started without a shell.
#ifndef CONVCHECK_BASE_PROCESS_H_
#define CONVCHECK_BASE_PROCESS_H_

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "base/spawn.h"
#include "base/status.h"

namespace convcheck {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor() { Close(); }

  int get() const { return value_; }
  void Close();

 private:
  int value_;
};

// Two ends that close on exec: of a pipe (read end first), or of a two-way socket.
absl::StatusOr<std::pair<Descriptor, Descriptor>> MakePipe();
absl::StatusOr<std::pair<Descriptor, Descriptor>> MakeSocketPair();

// As TrySpawn. A command that cannot start is Unavailable.
absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command,
                            const std::vector<Redirection>& redirections,
                            const SpawnOptions& options = {});

// Leaves a child that has ended to be waited for.
bool IsRunning(pid_t child);
// Gives the child `seconds` to exit, then kills it. Returns the wait status.
int WaitOrKill(pid_t child, double seconds);

// Runs the command with `input` as its standard input. Returns its wait status and standard output.
absl::StatusOr<std::pair<int, std::string>> RunFilter(const std::vector<std::string>& command,
                                                      absl::string_view input);

// The children of a process.
std::vector<pid_t> ChildrenOf(pid_t process);
// The resident memory of a process and all its descendants. Mapped files, which they may share,
// count for the one that has the most.
int64_t ResidentBytes(pid_t process);

}  // namespace convcheck

#endif  // CONVCHECK_BASE_PROCESS_H_

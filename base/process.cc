#include "base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/clock.h"
#include "base/files.h"

namespace convcheck {

void Descriptor::Close() {
  if (value_ >= 0) close(std::exchange(value_, -1));
}

absl::StatusOr<std::pair<Descriptor, Descriptor>> MakePipe() {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

absl::StatusOr<std::pair<Descriptor, Descriptor>> MakeSocketPair() {
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot make a socket pair");
  }
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command,
                            const std::vector<Redirection>& redirections,
                            const SpawnOptions& options) {
  const pid_t child = TrySpawn(command, redirections, options);
  if (child >= 0) return child;
  return absl::UnavailableError(
      absl::StrCat("cannot run ", command[0], ": ", std::generic_category().message(errno)));
}

bool IsRunning(pid_t child) {
  siginfo_t ended = {};
  return waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

int WaitOrKill(pid_t child, double seconds) {
  int status = 0;
  for (const double deadline = Now() + seconds; Now() < deadline; usleep(1000)) {
    if (waitpid(child, &status, WNOHANG) != 0) return status;
  }
  kill(child, SIGKILL);
  return WaitFor(child);
}

absl::StatusOr<std::pair<int, std::string>> RunFilter(const std::vector<std::string>& command,
                                                      absl::string_view input) {
  // Files in memory rather than pipes, so that neither side can block the other.
  const Descriptor in(memfd_create("input", MFD_CLOEXEC));
  const Descriptor out(memfd_create("output", MFD_CLOEXEC));
  if (out.get() < 0 || !WriteAll(in.get(), input) || lseek(in.get(), 0, SEEK_SET) != 0) {
    return SystemError("cannot pass input to " + command[0]);
  }
  ASSIGN_OR_RETURN(const pid_t child,
                   Spawn(command, {{in.get(), STDIN_FILENO}, {out.get(), STDOUT_FILENO}}));
  const int status = WaitFor(child);
  ASSIGN_OR_RETURN(std::string output, ReadFile(absl::StrCat("/proc/self/fd/", out.get())));
  return std::pair(status, std::move(output));
}

namespace {

// Of every process, by its parent.
std::multimap<pid_t, pid_t> AllChildren() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    // "PID (NAME) STATE PARENT ...", where NAME may hold anything.
    const std::string stat = pid == 0 ? "" : ReadFile(entry->path() / "stat").value_or("");
    const size_t parent = stat.rfind(')') + 4;
    if (parent < stat.size()) children.emplace(std::strtol(&stat[parent], nullptr, 10), pid);
  }
  return children;
}

void AppendChildren(const std::multimap<pid_t, pid_t>& all, pid_t parent, std::vector<pid_t>& to) {
  for (auto [entry, end] = all.equal_range(parent); entry != end; ++entry) {
    to.push_back(entry->second);
  }
}

}  // namespace

std::vector<pid_t> ChildrenOf(pid_t process) {
  std::vector<pid_t> children;
  AppendChildren(AllChildren(), process, children);
  return children;
}

int64_t ResidentBytes(pid_t process) {
  const std::multimap<pid_t, pid_t> children = AllChildren();
  int64_t own = 0;
  int64_t most_shared = 0;
  for (std::vector<pid_t> rest = {process}; !rest.empty();) {
    const pid_t next = rest.back();
    rest.pop_back();
    int64_t mapped = 0;
    int64_t resident = 0;
    int64_t shared = 0;
    std::ifstream(absl::StrCat("/proc/", next, "/statm")) >> mapped >> resident >> shared;
    own += resident - shared;
    most_shared = std::max(most_shared, shared);
    AppendChildren(children, next, rest);
  }
  return (own + most_shared) * sysconf(_SC_PAGESIZE);
}

}  // namespace convcheck

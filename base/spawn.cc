#include "base/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace convcheck {

namespace {

std::vector<std::string> EnvironmentWith(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains({*entry, std::strcspn(*entry, "=")})) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> NullTerminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

}  // namespace

pid_t TrySpawn(std::vector<std::string> command, const std::vector<Redirection>& redirections,
               const SpawnOptions& options) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = 0;
  // Copies with high numbers, so that one redirection cannot overwrite the source of the next.
  std::vector<int> copies;
  for (const auto& [from, to] : redirections) {
    const int copy = copies.emplace_back(fcntl(from, F_DUPFD_CLOEXEC, 16));
    error = copy < 0 ? errno : posix_spawn_file_actions_adddup2(&actions, copy, to);
    if (error != 0) break;
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);  // convcheck ignores it, which a child would inherit.
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGDEF | (options.new_session ? POSIX_SPAWN_SETSID : 0));

  std::vector<std::string> environment = EnvironmentWith(options.environment);
  pid_t child = 0;
  if (error == 0) {
    error = posix_spawnp(&child, command[0].c_str(), &actions, &attributes,
                         NullTerminated(command).data(), NullTerminated(environment).data());
  }
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  for (const int copy : copies) close(copy);
  errno = error;
  return error == 0 ? child : -1;
}

int WaitFor(pid_t child) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status;
}

std::string DescribeExit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return "exit code " + std::to_string(WEXITSTATUS(wait_status));
  const char* name = sigabbrev_np(WTERMSIG(wait_status));
  return name != nullptr ? std::string("SIG") + name
                         : "signal " + std::to_string(WTERMSIG(wait_status));
}

}  // namespace convcheck

#include "isolation/worker_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "isolation/stop_signal.h"

namespace convcheck {

namespace {

constexpr int kTickMilliseconds = 50;
constexpr double kMemoryCheckSeconds = 0.25;

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(
    const std::string& program, const std::map<std::string, std::string>& environment) {
  std::unique_ptr<WorkerProcess> process(new WorkerProcess);
  ASSIGN_OR_RETURN(auto channel, MakeSocketPair());
  ASSIGN_OR_RETURN(auto lifeline, MakePipe());
  ASSIGN_OR_RETURN(auto output, MakePipe());
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Descriptor memory(memfd_create("activity", MFD_CLOEXEC));
  if (ftruncate(memory.get(), sizeof(Activity)) == 0) {
    process->activity_ = MapActivity(memory.get());
  }
  if (process->activity_ == nullptr) return SystemError("cannot share memory with a worker");
  process->activity_->backend = -1;
  std::vector<std::string> command = {program, "worker"};
  for (const auto& [name, value] : environment) command.push_back(absl::StrCat(name, "=", value));
  ASSIGN_OR_RETURN(process->supervisor_, Spawn(command,
                                               {{nothing.get(), STDIN_FILENO},
                                                {output.second.get(), STDOUT_FILENO},
                                                {output.second.get(), STDERR_FILENO},
                                                {channel.second.get(), kChannelDescriptor},
                                                {lifeline.first.get(), kLifelineDescriptor},
                                                {memory.get(), kActivityDescriptor}},
                                               {.new_session = true}));
  fcntl(output.first.get(), F_SETFL, O_NONBLOCK);
  process->channel_ = std::move(channel.first);
  process->lifeline_ = std::move(lifeline.second);
  process->output_pipe_ = std::move(output.first);
  process->next_memory_check_ = Now() + kMemoryCheckSeconds;
  return process;
}

WorkerProcess::~WorkerProcess() {
  channel_.Close();
  // The pipe closes when the supervisor has finished.
  for (const double deadline = Now() + 3;
       supervisor_ != 0 && StopSignal() == 0 && Now() < deadline;) {
    pollfd output = {output_pipe_.get(), POLLIN, 0};
    if (poll(&output, 1, kTickMilliseconds) > 0 && !ReadOutput()) break;
  }
  Kill();
  if (activity_ != nullptr) munmap(activity_, sizeof(Activity));
}

void WorkerProcess::Kill() {
  lifeline_.Close();
  // The supervisor can only be held up by a process that is stuck in the kernel, as a driver may
  // leave it.
  if (supervisor_ != 0) WaitOrKill(std::exchange(supervisor_, 0), /*seconds=*/10);
}

bool WorkerProcess::HasLoadedFrom(const std::string& folder) const {
  const auto mapped = [&](pid_t process) {
    std::set<std::string> files;
    const std::string maps = ReadFile(absl::StrCat("/proc/", process, "/maps")).value_or("");
    for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
      const size_t start = line.find(absl::StrCat(" ", folder, "/"));
      if (start != absl::string_view::npos) files.emplace(line.substr(start));
    }
    return files;
  };
  // The supervisor has what convcheck itself needs, such as a prefix's own libstdc++.
  const std::set<std::string> ours = mapped(supervisor_);
  for (std::vector<pid_t> rest = ChildrenOf(supervisor_); !rest.empty();) {
    const pid_t process = rest.back();
    rest.pop_back();
    if (!std::ranges::includes(ours, mapped(process))) return true;
    std::ranges::copy(ChildrenOf(process), std::back_inserter(rest));
  }
  return false;
}

bool WorkerProcess::ReadOutput() {
  std::array<char, 1 << 16> chunk;
  const ssize_t count = read(output_pipe_.get(), chunk.data(), chunk.size());
  if (count <= 0) return false;
  output_.Append({chunk.data(), static_cast<size_t>(count)});
  return true;
}

std::string WorkerProcess::LastOutput(std::optional<int64_t> part) {
  for (int reads = 0; reads < 64 && ReadOutput(); ++reads) continue;
  // A stack trace without symbols is a screen of blank lines.
  const std::string text = output_.Text(part);
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n', absl::SkipWhitespace());
  return Printable(absl::StripAsciiWhitespace(absl::StrJoin(lines, "\n")));
}

WorkerProcess::End WorkerProcess::Await(const Limits& limits, std::string& reply) {
  const double start = Now();
  while (!replies_.Take(reply)) {
    std::array<pollfd, 2> watched = {
        {{channel_.get(), POLLIN, 0}, {output_pipe_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), kTickMilliseconds);
    if (StopSignal() != 0) return End::kCancelled;
    if (watched[1].revents != 0) ReadOutput();
    const double now = Now();
    if (now > next_memory_check_) {
      if (ResidentBytes(supervisor_) > limits.memory_bytes) return End::kOutOfMemory;
      next_memory_check_ = Now() + kMemoryCheckSeconds;
    }
    if (watched[0].revents != 0) {
      if (!replies_.Fill(channel_.get())) return End::kDied;
      continue;
    }
    const double since = activity_->since;
    if ((since != 0 && now - since > limits.backend_seconds) ||
        now - start > limits.total_seconds) {
      return End::kTimedOut;
    }
  }
  return End::kReplied;
}

void WorkerProcess::Send(const std::string& requests) {
  WriteAll(channel_.get(), requests);  // If this fails the worker has died, which Await sees.
}

void WorkerProcess::LetRepliesGather(double seconds) {
  if (replies_.empty()) usleep(static_cast<useconds_t>(1e6 * seconds));
}

WorkerProcess::End WorkerProcess::Receive(const Limits& limits, std::string& reply) {
  const End end = Await(limits, reply);
  if (end != End::kReplied) Kill();
  // A signal sent to the whole job may reach the worker a moment before it reaches this process.
  const int signal = end == End::kDied && WIFSIGNALED(activity_->wait_status)
                         ? WTERMSIG(activity_->wait_status)
                         : 0;
  if (signal == SIGTERM || signal == SIGINT) usleep(200'000);
  return StopSignal() != 0 && end != End::kReplied ? End::kCancelled : end;
}

}  // namespace convcheck

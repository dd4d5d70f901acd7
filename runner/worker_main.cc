#include "runner/worker_main.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "backends/registry.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "properties/check.h"
#include "runner/worker_channel.h"

namespace convcheck {

namespace {

using Backends = std::vector<std::unique_ptr<Backend>>;

OpenedMessage Open(const OpenMessage& request, Activity& activity, Backends& backends) {
  OpenedMessage reply;
  BackendOptions options = {.values = request.options};
  for (const std::string& spec : request.backends) {
    activity.backend = static_cast<int>(backends.size());
    absl::StatusOr<std::unique_ptr<Backend>> backend = OpenBackend(spec, options);
    if (!backend.ok()) return {.status = backend.status()};
    const BackendInfo info = (*backend)->info();
    reply.backends.push_back({Printable(info.name), Printable(info.version), Printable(info.device),
                              Printable(info.flags)});
    backends.push_back(*std::move(backend));
  }
  reply.asked_options = options.asked;
  activity.backend = -1;
  return reply;
}

CheckedMessage Check(const CheckMessage& request, Activity& activity, const Backends& backends) {
  const Case test_case = ValueOrDie(ParseReproducer(request.reproducer, "request")).test_case;
  Checker checker(test_case);
  CheckedMessage reply = {.results = CaseResults(backends.size())};
  for (const auto& [index, skip] : request.backends) {
    const auto on_backend = [&, index = index](const std::string* variant) {
      if (variant != nullptr) {
        activity.backend = index;
        activity.variant[variant->copy(activity.variant.data(), activity.variant.size() - 1)] =
            '\0';
      }
      activity.since = variant != nullptr ? Now() : 0;
    };
    reply.results[index] =
        checker.Check(*backends[index], {request.variant, skip, request.diagnose, on_backend});
    if (checker.poisoned()) {
      reply.poisoned_by = index;
      break;
    }
  }
  return reply;
}

int Serve(Activity& activity) {
  LineReader reader;
  std::string line;
  Backends backends;
  OpenMessage open;
  if (!reader.Read(kChannelDescriptor, line) || !Decode(line, open)) return 2;
  WriteAll(kChannelDescriptor, Encode(Open(open, activity, backends)));
  // A case with written-out data may be longer than LineReader::Read allows.
  for (CheckMessage request; reader.Fill(kChannelDescriptor);) {
    while (reader.Take(line) && Decode(line, request)) {
      const std::string reply = Encode(Check(request, activity, backends));
      std::fflush(nullptr);
      WriteAll(kChannelDescriptor, reply);
    }
  }
  return 0;
}

// Returns the worker's wait status, once it has ended or the parent wants it to.
int Watch(pid_t worker, int signals) {
  int status = 0;
  std::array<pollfd, 2> watched = {{{kLifelineDescriptor, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (watched[0].revents == 0) {
    if (waitpid(worker, &status, WNOHANG) == worker) return status;
    poll(watched.data(), watched.size(), -1);
    signalfd_siginfo ignored;
    if (read(signals, &ignored, sizeof ignored) < 0) continue;
  }
  kill(worker, SIGKILL);
  return WaitFor(worker);
}

// Orphans come to the keeper, so this reaches those that left the worker's process group too.
void EndDescendants(pid_t group) {
  kill(-group, SIGKILL);
  for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (ended > 0) continue;
    for (const pid_t child : ChildrenOf(getpid())) kill(child, SIGKILL);
    usleep(1000);
  }
}

}  // namespace

int WorkerMain() {
  Activity* activity = MapActivity(kActivityDescriptor);
  const absl::StatusOr<TemporaryFolder> scratch = TemporaryFolder::Make();
  if (activity == nullptr || !scratch.ok()) {
    const std::string cause(scratch.status().message());
    std::fprintf(stderr, "%s\n",
                 scratch.ok() ? "'worker' is for convcheck's own use" : cause.c_str());
    return 2;
  }
  close(kActivityDescriptor);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // A scheduler may send SIGTERM to every process of a job. The keeper still has to clean up.
  sigset_t handled;
  sigset_t before;
  sigemptyset(&handled);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) sigaddset(&handled, signal);
  sigprocmask(SIG_BLOCK, &handled, &before);

  const pid_t worker = fork();
  if (worker == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    setenv("TMPDIR", scratch->path().c_str(), /*replace=*/1);
    setvbuf(stdout, nullptr, _IOLBF, 0);  // So that a crash loses no complete line.
    close(kLifelineDescriptor);
    fcntl(kChannelDescriptor, F_SETFD, FD_CLOEXEC);
    std::exit(Serve(*activity));
  }
  if (worker < 0) return 2;
  close(kChannelDescriptor);
  activity->wait_status = Watch(worker, signalfd(-1, &handled, SFD_NONBLOCK));
  EndDescendants(worker);
  return 0;
}

}  // namespace convcheck

#include "isolation/worker_main.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdio>

#include "backends/registry.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/line_reader.h"
#include "base/process.h"
#include "base/text.h"
#include "isolation/supervisor.h"
#include "isolation/worker_channel.h"
#include "isolation/worker_output.h"
#include "properties/check.h"

namespace convcheck {

namespace {

using Backends = std::vector<std::unique_ptr<Backend>>;

// Divides the output for WorkerOutput.
class OutputMarks {
 public:
  int64_t EndPart() {
    std::fflush(nullptr);
    WriteAll(output_.get(), WorkerOutput::kMark);
    return ended_++;
  }
  int64_t ended() const { return ended_; }

 private:
  // A copy, since a backend may redirect its own.
  Descriptor output_{fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, kActivityDescriptor + 1)};
  int64_t ended_ = 0;
};

OpenedMessage Open(const OpenMessage& request, Activity& activity, Backends& backends) {
  OpenedMessage reply;
  BackendOptions options = {.values = request.options, .memory_bytes = request.memory_bytes};
  for (const std::string& spec : request.backends) {
    activity.backend = static_cast<int>(backends.size());
    absl::StatusOr<std::unique_ptr<Backend>> backend = OpenBackend(spec, options);
    if (!backend.ok()) return {.status = backend.status()};
    const BackendInfo info = (*backend)->info();
    reply.backends.push_back({Printable(info.name), Printable(info.version), Printable(info.device),
                              Printable(info.flags), info.declares, info.engine_count,
                              info.capabilities, info.rewrites});
    backends.push_back(*std::move(backend));
  }
  reply.asked_options = options.asked;
  activity.backend = -1;
  return reply;
}

CheckedMessage Check(const CheckMessage& request, Activity& activity, const Backends& backends,
                     CompileBudget& budget, std::vector<std::set<std::string>>& passed,
                     OutputMarks& marks) {
  Checker checker(request.test_case);
  CheckedMessage reply = {.results = CaseResults(backends.size())};
  for (const auto& [index, skip] : request.backends) {
    const auto on_backend = [&, index = index](const Variant* variant) {
      if (variant != nullptr) {
        activity.backend = index;
        activity.variant[variant->name.copy(activity.variant.data(), activity.variant.size() - 1)] =
            '\0';
        activity.steps = variant->steps;
        activity.crash_site[0] = '\0';
      }
      activity.since = variant != nullptr ? Now() : 0;
    };
    CheckOptions options = {request.variant, skip,    request.diagnose,
                            on_backend,      &budget, request.list_only};
    options.end_output = [&] { return marks.EndPart(); };
    // Variants are skipped after one has crashed or hung, and then all the others are to run.
    if (request.sample && skip.empty())
      options.turn.emplace(HashCase(request.test_case), passed[index]);
    const int64_t ended = marks.ended();
    reply.results[index] = checker.Check(*backends[index], options);
    if (marks.ended() == ended) marks.EndPart();
    if (checker.poisoned()) {
      reply.poisoned_by = index;
      break;
    }
  }
  reply.output_parts = marks.ended();
  return reply;
}

int Serve(Activity& activity) {
  // Fresh pages cost more than a real layer's convolution, so freed tensors stay in the heap.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  OutputMarks marks;
  LineReader reader;
  std::string line;
  Backends backends;
  OpenMessage open;
  if (!reader.Read(kChannelDescriptor, line) || !Decode(line, open)) return 2;
  const OpenedMessage opened = Open(open, activity, backends);
  marks.EndPart();
  WriteAll(kChannelDescriptor, Encode(opened));
  RecordCrashSites(activity.crash_site);
  CompileBudget budget(open.compile_share);
  std::vector<std::set<std::string>> passed(backends.size());  // For each backend's turns.
  // A case with written-out data may be longer than LineReader::Read allows.
  while (reader.Fill(kChannelDescriptor)) {
    // All at once, since a backend's run leaves none of this code in the processor's caches.
    std::vector<CheckMessage> requests;
    for (CheckMessage request; reader.Take(line) && Decode(line, request);) {
      requests.push_back(std::exchange(request, {}));
    }
    for (const CheckMessage& request : requests) {
      WriteAll(kChannelDescriptor,
               Encode(Check(request, activity, backends, budget, passed, marks)));
    }
  }
  return 0;
}

}  // namespace

int WorkerMain(const std::vector<std::string>& environment) {
  Activity* activity = MapActivity(kActivityDescriptor);
  if (activity == nullptr) {
    std::fprintf(stderr, "'worker' is for convcheck's own use\n");
    return 2;
  }
  if (!environment.empty()) {
    for (const std::string& entry : environment) putenv(const_cast<char*>(entry.c_str()));
    const std::string program = ExecutablePath();
    execl(program.c_str(), program.c_str(), "worker", nullptr);
    std::perror(program.c_str());
    return 2;
  }
  close(kActivityDescriptor);
  fcntl(kChannelDescriptor, F_SETFD, FD_CLOEXEC);
  // The supervisor's copy of the channel closes last, so the parent sees its end only after the
  // status.
  const absl::StatusOr<int> status =
      Supervise(kLifelineDescriptor, [&] { return Serve(*activity); });
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.status().message()).c_str());
  activity->wait_status = status.value_or(0);
  return status.ok() ? 0 : 2;
}

}  // namespace convcheck

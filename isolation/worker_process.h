// One worker process as its parent sees it: lines go in, and for each a line or a death comes back.
#ifndef CONVCHECK_ISOLATION_WORKER_PROCESS_H_
#define CONVCHECK_ISOLATION_WORKER_PROCESS_H_

#include <map>
#include <memory>
#include <string>

#include "base/line_reader.h"
#include "base/process.h"
#include "isolation/worker_channel.h"
#include "isolation/worker_output.h"

namespace convcheck {

class WorkerProcess {
 public:
  struct Limits {
    double backend_seconds;  // For one call of a backend.
    double total_seconds;    // For the whole reply.
    int64_t memory_bytes;    // Resident, with all descendants.
  };
  enum class End : uint8_t { kReplied, kDied, kTimedOut, kOutOfMemory, kCancelled };

  // `program` is convcheck itself.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(
      const std::string& program, const std::map<std::string, std::string>& environment);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  // Lets the backends close, if the worker is still alive.
  ~WorkerProcess();

  // One or more lines. Several must fit kMaxQueuedBytes, since nobody reads replies meanwhile.
  static constexpr size_t kMaxQueuedBytes = 1 << 16;
  void Send(const std::string& requests);
  // The next reply. After any end but kReplied, the worker and all its descendants are gone.
  End Receive(const Limits& limits, std::string& reply);
  // Sleeps, unless a reply has been read already. Each reply that is awaited costs a wake-up, so
  // it pays to let many gather.
  void LetRepliesGather(double seconds);
  void Kill();

  // Whether it, or a process below it, has mapped a file from below that real path.
  bool HasLoadedFrom(const std::string& folder) const;
  const Activity& activity() const { return *activity_; }
  // The last lines in a part of its standard output and error, by default the unfinished one.
  std::string LastOutput(std::optional<int64_t> part = std::nullopt);
  void ForgetOutputBefore(int64_t part) { output_.ForgetBefore(part); }

 private:
  WorkerProcess() = default;
  // False if there was nothing to read.
  bool ReadOutput();
  End Await(const Limits& limits, std::string& reply);

  pid_t supervisor_ = 0;
  Descriptor channel_;
  Descriptor lifeline_;
  Descriptor output_pipe_;
  Activity* activity_ = nullptr;
  LineReader replies_;
  WorkerOutput output_;
  double next_memory_check_ = 0;
};

}  // namespace convcheck

#endif  // CONVCHECK_ISOLATION_WORKER_PROCESS_H_

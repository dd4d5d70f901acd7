// A running `exec:` worker, and the exchange of one request with it.
#ifndef CONVCHECK_BACKENDS_WORKER_CONNECTION_H_
#define CONVCHECK_BACKENDS_WORKER_CONNECTION_H_

#include <memory>

#include "backends/worker_messages.h"
#include "base/line_reader.h"
#include "base/process.h"
#include "base/temporary_folder.h"

namespace convcheck {

class WorkerConnection {
 public:
  // Starts the command, and waits for its greeting. Unavailable if there is no valid one.
  static absl::StatusOr<std::unique_ptr<WorkerConnection>> Start(
      const std::vector<std::string>& command);
  WorkerConnection(const WorkerConnection&) = delete;
  WorkerConnection& operator=(const WorkerConnection&) = delete;
  ~WorkerConnection() { Stop(); }

  const Greeting& greeting() const { return greeting_; }

  // Fills in the request's id and tensors. Failures have backend.h's codes; one that the worker
  // declines though it has declared capabilities is Declined.
  absl::StatusOr<Tensor> Run(WorkerRequest request, absl::Span<const Tensor> inputs,
                             const Shape& result);

  // Those of the greeting, or else what the worker lists for the request's case.
  absl::StatusOr<std::vector<KernelVariant>> ListVariants(WorkerRequest request);

  // For a worker of convcheck's own that has other requests: sends a line, and returns the next.
  absl::StatusOr<std::string> Exchange(const std::string& line);

 private:
  explicit WorkerConnection(TemporaryFolder folder) : folder_(std::move(folder)) {}
  absl::Status Launch(const std::vector<std::string>& command);
  // Returns the worker's wait status.
  int Stop();
  absl::StatusOr<std::string> Receive();
  absl::Status AsRefusal(const absl::Status& status) const;
  absl::Status WriteFiles(WorkerRequest& request) const;

  TemporaryFolder folder_;
  pid_t child_ = 0;
  int wait_status_ = 0;
  Descriptor requests_;
  Descriptor replies_;
  LineReader reader_;
  Greeting greeting_;
  int64_t last_id_ = 0;
};

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_WORKER_CONNECTION_H_

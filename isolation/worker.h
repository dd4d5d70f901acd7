// Runs backends in a process of their own. A crash, a hang, exhausted memory or a lost device is a
// result like any other, and the next case gets a fresh process.
#ifndef CONVCHECK_ISOLATION_WORKER_H_
#define CONVCHECK_ISOLATION_WORKER_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "isolation/case_runner.h"

namespace convcheck {

class WorkerProcess;

struct WorkerOptions {
  std::string program;  // convcheck itself.
  std::vector<std::string> backends;
  std::map<std::string, std::string> options;
  double timeout = 30;  // Seconds for one call of a backend.
  int64_t memory_bytes = int64_t{8} << 30;
  double compile_share = 1;  // Of the time, for variants that compile; see CompileBudget.
  std::map<std::string, std::string> environment;  // On top of this process's own.
};

class Worker : public CaseRunner {
 public:
  // Fails as OpenBackend does, with the backend named. One that crashes or stays silent while it
  // starts is Unavailable.
  static absl::StatusOr<std::unique_ptr<Worker>> Start(WorkerOptions options);
  ~Worker() override;

  const std::vector<BackendInfo>& backends() const { return backends_; }
  // The keys of the options that some backend knows.
  const std::set<std::string>& asked_options() const { return asked_options_; }
  // Whether the backends have loaded a library from below that real path, in the present process.
  bool HasLoadedFrom(const std::string& folder) const;

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override;
  absl::StatusOr<std::vector<CaseResults>> CheckSeveral(absl::Span<const Case> cases,
                                                        const CheckRequest& request,
                                                        double deadline) override;
  size_t max_batch() const override { return 96; }
  void Reset() override;

 private:
  explicit Worker(WorkerOptions options);
  absl::Status Launch();
  struct Job;
  Job Prepare(const Case& test_case, const CheckRequest& request) const;
  absl::StatusOr<CaseResults> Finish(Job& job);
  // One exchange. Adds to the job's results, and removes from its message what need not be asked
  // again.
  absl::Status Attempt(Job& job);

  WorkerOptions options_;
  std::unique_ptr<WorkerProcess> process_;  // Null until it is needed again.
  bool fresh_ = true;                       // The process has checked nothing yet.
  int64_t launches_ = 0;
  double seconds_per_case_ = 0;  // In the last batch.
  std::vector<BackendInfo> backends_;
  std::set<std::string> asked_options_;
};

}  // namespace convcheck

#endif  // CONVCHECK_ISOLATION_WORKER_H_

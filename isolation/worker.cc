#include "isolation/worker.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/clock.h"
#include "base/text.h"
#include "hlo/cudnn_call.h"
#include "isolation/stop_signal.h"
#include "isolation/worker_process.h"

namespace convcheck {

namespace {

using End = WorkerProcess::End;

// After so many deaths on one case, a backend's other variants are left out.
constexpr size_t kMaxDeaths = 6;

constexpr const char* kOutOfMemory = "out of memory";

// The most that convcheck itself holds in the worker: tensors, sums and bounds.
double ReferenceBytes(const Module& module) {
  double elements = 0;
  for (const Instruction& instruction : module.entry.instructions) {
    elements += static_cast<double>(instruction.shape.size());
  }
  return 128 * elements;
}

// Whole seconds on top of the timeout, so that a plain loop over a large case is not a hang.
double SecondsForSize(const Module& module) {
  return std::floor(2e-7 * MultiplyAdds(module) + 1e-8 * TensorBytes(module));
}

// Failed assertions all abort alike, so their first words tell them apart.
std::string FailedAssertion(const std::string& output) {
  const std::string lower = absl::AsciiStrToLower(output);
  for (const char* mark : {"check failed", "assertion", "what():"}) {
    const size_t start = lower.rfind(mark);
    if (start == std::string::npos) continue;
    const std::string words = SymptomOf(output.substr(start));
    return absl::StrCat(
        ": ", absl::StripAsciiWhitespace(words.substr(0, std::min<size_t>(words.find(" ("), 60))));
  }
  return "";
}

void AttachOutput(const std::string& output, CheckResult& result) {
  if (output.empty()) return;
  result.details.emplace_back("output", output);
  if (result.outcome == Outcome::kCrash && result.symptom == "SIGABRT") {
    result.symptom += Printable(FailedAssertion(output));
  }
}

CheckResult DeathResult(End end, const Activity& activity, double timeout, int64_t memory_bytes) {
  CheckResult result = {.variant = activity.variant.data(),
                        .outcome = Outcome::kCrash,
                        .steps = activity.steps,
                        .crashed_in = Printable(activity.crash_site.data())};
  if (end == End::kTimedOut) {
    result.outcome = Outcome::kHang;
    result.message = absl::StrCat("no result after ", timeout, " s");
  } else if (end == End::kOutOfMemory) {
    result.message = absl::StrCat("out of memory: above the limit of ", memory_bytes >> 20, " MiB");
    result.symptom = kOutOfMemory;
    if (activity.since == 0) result.outcome = Outcome::kUnsupported;  // The reference took it.
  } else {
    result.symptom = result.message = DescribeExit(activity.wait_status);
    if (activity.since == 0) result.message += ", after the backend had returned";
  }
  if (result.variant.empty() && activity.since != 0) result.message += ", while listing variants";
  return result;
}

CheckResult TooLargeFor(const std::string& variant) {
  return {.variant = variant,
          .outcome = Outcome::kUnsupported,
          .message = std::string(TooLarge().message()),
          .refusal = Refusal::kTooLarge};
}

bool IsDeath(const CheckResult& result) {
  return result.outcome == Outcome::kCrash || result.outcome == Outcome::kHang;
}

bool WasToldToStop(const CheckResult& result) {
  return result.symptom == "SIGTERM" || result.symptom == "SIGINT";
}

}  // namespace

struct Worker::Job {
  CheckMessage message;
  CaseResults results;
  double timeout;
  bool sent = false;  // The present process has the message already.
};

Worker::Worker(WorkerOptions options) : options_(std::move(options)) {}
Worker::~Worker() = default;

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(WorkerOptions options) {
  std::unique_ptr<Worker> worker(new Worker(std::move(options)));
  RETURN_IF_ERROR(worker->Launch());
  return worker;
}

bool Worker::HasLoadedFrom(const std::string& folder) const {
  return process_ != nullptr && process_->HasLoadedFrom(folder);
}

void Worker::Reset() {
  if (!fresh_) process_.reset();
}

absl::Status Worker::Launch() {
  if (StopSignal() != 0) return absl::CancelledError("interrupted");
  ASSIGN_OR_RETURN(std::unique_ptr<WorkerProcess> process,
                   WorkerProcess::Start(options_.program, options_.environment));
  const double seconds = std::max(options_.timeout, 10.0);
  std::string line;
  process->Send(Encode(OpenMessage{options_.backends, options_.options, options_.memory_bytes,
                                   options_.compile_share}));
  const End end = process->Receive({seconds, seconds, options_.memory_bytes}, line);
  if (end == End::kCancelled) return absl::CancelledError("interrupted");
  OpenedMessage reply;
  if (end != End::kReplied || !Decode(line, reply) ||
      (reply.status.ok() && reply.backends.size() != options_.backends.size())) {
    reply.status = absl::UnavailableError(
        end == End::kTimedOut
            ? absl::StrCat("it was still silent after ", seconds, " s (see --timeout)")
        : end == End::kOutOfMemory
            ? "it passed the memory limit while starting (see --memory-limit)"
            : "it ended while starting, with " + DescribeExit(process->activity().wait_status));
  }
  if (!reply.status.ok()) {
    const std::string output = process->LastOutput(/*part=*/0);
    const int index = process->activity().backend;
    if (index < 0) return Invalid("cannot start a worker process: ", output);
    const char* verb = absl::IsUnavailable(reply.status) ? " is unavailable: " : ": ";
    return {reply.status.code(),
            Printable(absl::StrCat(options_.backends[index], verb, reply.status.message(),
                                   output.empty() ? "" : "\n", output))};
  }
  backends_ = std::move(reply.backends);
  for (size_t i = 0; i < backends_.size(); ++i) {
    if (backends_[i].name.empty()) backends_[i].name = Printable(options_.backends[i]);
  }
  asked_options_ = std::move(reply.asked_options);
  process_ = std::move(process);
  fresh_ = true;
  ++launches_;
  return absl::OkStatus();
}

absl::Status Worker::Attempt(Job& job) {
  auto& [message, results, timeout, sent] = job;
  if (process_ == nullptr) RETURN_IF_ERROR(Launch());
  if (!std::exchange(sent, false)) process_->Send(Encode(message));
  std::string line;
  End end = process_->Receive(
      {timeout, std::numeric_limits<double>::infinity(), options_.memory_bytes}, line);
  const bool was_fresh = std::exchange(fresh_, false);
  CheckedMessage reply;
  if (end == End::kReplied && (!Decode(line, reply) || reply.results.size() != results.size())) {
    reply = {};
    process_->Kill();
    end = End::kDied;
  }

  // A scheduler signals every process of a job, and may reach a backend's own child first.
  if (std::ranges::any_of(std::views::join(reply.results), WasToldToStop)) {
    usleep(200'000);
    if (StopSignal() != 0) {
      reply = {};
      end = End::kCancelled;
    }
  }

  int culprit = reply.poisoned_by;
  if (end == End::kReplied) {
    for (size_t i = 0; i < results.size(); ++i) {
      for (CheckResult& result : reply.results[i]) {
        if (result.output_part) AttachOutput(process_->LastOutput(result.output_part), result);
        results[i].push_back(std::move(result));
      }
    }
    process_->ForgetOutputBefore(reply.output_parts);
    message.backends.erase(message.backends.begin(),
                           culprit < 0 ? message.backends.end() : message.backends.find(culprit));
    if (culprit < 0) return absl::OkStatus();
  }

  const std::unique_ptr<WorkerProcess> spent = std::move(process_);
  spent->Kill();
  if (end == End::kCancelled) return absl::CancelledError("interrupted");
  // Caches that grew over many cases are not this case's fault.
  if (end == End::kOutOfMemory && !was_fresh) return absl::OkStatus();
  if (end != End::kReplied) {
    const Activity& activity = spent->activity();
    if (activity.backend < 0) {
      return absl::InternalError("a worker died before any backend ran: " + spent->LastOutput());
    }
    // The last to run may be of an earlier case, and not asked for now.
    culprit = message.backends.contains(activity.backend) ? activity.backend
                                                          : message.backends.begin()->first;
    AttachOutput(spent->LastOutput(), results[culprit].emplace_back(DeathResult(
                                          end, activity, timeout, options_.memory_bytes)));
  }
  std::set<std::string>& skip = message.backends[culprit];
  const size_t skipped = skip.size();
  for (const CheckResult& result : results[culprit]) skip.insert(result.variant);
  if (skip.contains("") || skip.size() == skipped || !message.variant.empty() ||
      std::ranges::count_if(results[culprit], IsDeath) >= kMaxDeaths) {
    message.backends.erase(culprit);
  }
  return absl::OkStatus();
}

Worker::Job Worker::Prepare(const Case& test_case, const CheckRequest& request) const {
  Job job = {
      {test_case, request.variant, request.diagnose, request.list_only,
       request.sample && options_.compile_share < 1},
      CaseResults(options_.backends.size()),
      SecondsForSize(test_case.module()) +
          (request.timeout > 0 ? std::min(request.timeout, options_.timeout) : options_.timeout)};
  const bool fits = TensorBytes(test_case.module()) <= static_cast<double>(options_.memory_bytes);
  for (int i = 0; i < std::ssize(job.results); ++i) {
    if (request.backend >= 0 && request.backend != i) continue;
    if (fits) {
      job.message.backends[i] = {};
    } else {
      job.results[i] = {TooLargeFor(request.variant)};
    }
  }
  return job;
}

absl::StatusOr<CaseResults> Worker::Finish(Job& job) {
  absl::Status status;
  while (status.ok() && !job.message.backends.empty()) status = Attempt(job);

  bool failed = false;
  for (CheckResult& result : std::views::join(job.results)) {
    if (result.symptom == kOutOfMemory && ReferenceBytes(job.message.test_case.module()) >
                                              static_cast<double>(options_.memory_bytes) / 2) {
      result = TooLargeFor(result.variant);
    }
    failed |= IsFailure(result.outcome);
    if (result.refusal == Refusal::kOwnError) return absl::InternalError(result.message);
  }
  // A crash that takes the device with it is a finding. The next check will say that it is gone.
  if (!status.ok() && (!failed || absl::IsCancelled(status))) return status;
  return std::move(job.results);
}

absl::StatusOr<CaseResults> Worker::Check(const Case& test_case, const CheckRequest& request) {
  Job job = Prepare(test_case, request);
  return Finish(job);
}

absl::StatusOr<std::vector<CaseResults>> Worker::CheckSeveral(absl::Span<const Case> cases,
                                                              const CheckRequest& request,
                                                              double deadline) {
  // Only a process's first case is blamed for exhausted memory, so that one runs alone.
  if (process_ == nullptr || fresh_) return CaseRunner::CheckSeveral(cases, request, deadline);
  std::vector<Job> jobs;
  jobs.reserve(cases.size());
  std::string requests;
  for (const Case& test_case : cases) {
    Job job = Prepare(test_case, request);
    job.sent = !job.message.backends.empty();
    const std::string line = job.sent ? Encode(job.message) : "";
    if (!jobs.empty() && requests.size() + line.size() > WorkerProcess::kMaxQueuedBytes) break;
    requests += line;
    jobs.push_back(std::move(job));
  }
  process_->Send(requests);
  const int64_t launches = launches_;
  std::vector<CaseResults> all;
  const double start = Now();
  for (Job& job : jobs) {
    if (const size_t left = jobs.size() - all.size(); left > 4) {
      process_->LetRepliesGather(std::min(seconds_per_case_ * static_cast<double>(left) / 2, 0.01));
    }
    absl::StatusOr<CaseResults> results = Finish(job);
    if (!results.ok() && all.empty()) return results.status();
    if (!results.ok()) break;  // The next call will meet the error again.
    all.push_back(*std::move(results));
    if (process_ != nullptr && all.size() < jobs.size() && Now() > deadline) {
      std::exchange(process_, nullptr)->Kill();
    }
    if (process_ == nullptr || launches_ != launches) break;  // The rest went with the process.
  }
  seconds_per_case_ = (Now() - start) / static_cast<double>(all.size());
  return all;
}

}  // namespace convcheck

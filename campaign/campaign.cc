#include "campaign/campaign.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <ranges>
#include <thread>

#include "base/clock.h"
#include "campaign/decline_watch.h"
#include "isolation/stop_signal.h"

namespace convcheck {

namespace {

constexpr double kSaveSeconds = 3;
// Waking another process can take longer than a small case, so quick cases go in batches.
constexpr double kBatchSeconds = 0.02;

TriageOptions TriageOptionsFor(const Summary& summary, const CampaignOptions& options,
                               int threads) {
  TriageOptions triage = {
      .waivers = options.waivers,
      .reduce_seconds = options.reduce_seconds,
      .max_findings = options.max_findings,
      .threads = threads,
      .campaign_seconds = summary.plan->seconds.value_or(INFINITY) - summary.seconds};
  for (const BackendTally& tally : summary.backends) triage.backends.push_back(tally.identity);
  return triage;
}

class Campaign {
 public:
  Campaign(Summary& summary, const CaseSource& source, const CampaignOptions& options, int threads)
      : summary_(summary),
        source_(source),
        plan_(*summary.plan),
        options_(options),
        triage_(TriageOptionsFor(summary, options, threads), summary.findings),
        start_(Now() - summary.seconds),
        deadline_(start_ + plan_.seconds.value_or(INFINITY)),
        owed_(summary.state == RunState::kFinished ? std::set<int64_t>() : summary.pending),
        unfinished_(summary.pending) {
    summary_.state = RunState::kRunning;
    summary_.gaps.assign(summary_.lasting_gap.empty() ? 0 : 1, summary_.lasting_gap);
    if (!plan_.only.empty()) summary_.filters = {plan_.only};
    std::map<std::string, int64_t> none;
    for (const Waiver& waiver : options.waivers) none[waiver.Title()] = 0;
    if (!std::ranges::equal(std::views::keys(none), std::views::keys(summary_.waiver_cases))) {
      summary_.waiver_cases = std::move(none);
      summary_.cases_before_waivers = summary_.cases;
    }
  }

  absl::Status Run(const std::vector<CaseRunner*>& runners, const CampaignHooks& hooks) {
    std::unique_lock lock(mutex_);
    Save(hooks, lock);
    active_ = static_cast<int>(runners.size());
    std::vector<std::jthread> threads;
    threads.reserve(runners.size());
    for (CaseRunner* runner : runners) threads.emplace_back([this, runner] { Work(*runner); });
    for (double last_save = Now(); active_ > 0;) {
      changed_.wait_for(lock, std::chrono::milliseconds(200));
      if (hooks.progress) {
        hooks.progress(summary_.cases, Now() - start_, summary_.NewFindings(), reducing_ > 0);
      }
      if (active_ > 0 &&
          (summary_.findings.size() > saved_findings_ || Now() - last_save > kSaveSeconds)) {
        Save(hooks, lock);
        last_save = Now();
      }
    }
    Refresh();
    const bool failed = !error_.ok() && !absl::IsCancelled(error_);
    summary_.state = failed              ? RunState::kFailed
                     : StopSignal() != 0 ? RunState::kInterrupted
                                         : RunState::kFinished;
    if (failed && std::ranges::count(summary_.gaps, error_.message()) == 0) {
      summary_.gaps.emplace_back(error_.message());
    }
    return failed ? error_ : absl::OkStatus();
  }

 private:
  void Refresh() {
    summary_.seconds = Now() - start_;
    summary_.Waive(options_.waivers);
  }

  void Save(const CampaignHooks& hooks, std::unique_lock<std::mutex>& lock) {
    Refresh();
    saved_findings_ = summary_.findings.size();
    if (!hooks.save) return;
    const Summary snapshot = summary_;
    lock.unlock();
    const absl::Status status = hooks.save(snapshot);
    lock.lock();
    error_.Update(status);
  }

  double Deadline() const { return owed_left_ > 0 ? INFINITY : deadline_; }
  bool IsOver() const { return StopSignal() != 0 || Now() >= Deadline(); }

  // Cases that one runner has taken. They stay pending until they are recorded.
  struct Batch {
    std::vector<int64_t> indices;
    std::vector<Case> cases;
    std::vector<std::string> origins;
  };

  // Fills the batch up to `size`. False if there is nothing more to do.
  bool Fill(CaseRunner& runner, Batch& batch, size_t size, absl::Status& status) {
    std::unique_lock lock(mutex_);
    if (IsOver() || !error_.ok() || source_.Enough(summary_)) return false;
    while (batch.indices.size() < size) {
      if (!unfinished_.empty()) {
        batch.indices.push_back(unfinished_.extract(unfinished_.begin()).value());
      } else if (summary_.next < ShardSize(plan_).value_or(INT64_MAX)) {
        batch.indices.push_back(summary_.next++ * plan_.shard_count +
                                plan_.shard % plan_.shard_count);
        summary_.pending.insert(batch.indices.back());
      } else {
        break;
      }
    }
    lock.unlock();
    while (batch.cases.size() < batch.indices.size()) {
      const int64_t index = batch.indices[batch.cases.size()];
      status = source_.Prepare(index, runner, Deadline());
      if (!status.ok()) return false;
      auto [test_case, origin] = source_.Make(index);
      batch.cases.push_back(std::move(test_case));
      batch.origins.push_back(std::move(origin));
    }
    return !batch.cases.empty();
  }

  // Triages a case's failures, and records it. Returns whether it had any.
  bool Conclude(CaseRunner& runner, int64_t index, Case test_case, const std::string& origin,
                const CaseResults& results) {
    Failure failure = {.test_case = std::move(test_case)};
    std::vector<Triage::Placement> placements;
    for (failure.backend = 0; failure.backend < std::ssize(results); ++failure.backend) {
      for (const CheckResult& result : results[failure.backend]) {
        if (!IsFailure(result.outcome)) continue;
        failure.result = result;
        ++reducing_;
        std::ranges::move(triage_.Place(runner, failure, origin), std::back_inserter(placements));
        --reducing_;
      }
    }
    const uint64_t hash = DigestOf(failure.test_case);
    std::set<const Waiver*> waivers;
    for (size_t i = 0; i < results.size(); ++i) {
      const std::vector<const Waiver*> over = WaiversOver(
          options_.waivers, summary_.backends[i].identity, failure.test_case, results[i]);
      waivers.insert(over.begin(), over.end());
    }

    const std::lock_guard lock(mutex_);
    if (std::ranges::any_of(placements, &Triage::Placement::abandoned)) {
      TakeNewFindings();
      return true;  // The case stays pending.
    }
    for (size_t i = 0; i < results.size(); ++i)
      summary_.backends[i].Add(failure.test_case, results[i]);
    for (const Waiver* waiver : waivers) ++summary_.waiver_cases[waiver->Title()];
    std::set<std::string> findings;
    for (const Triage::Placement& placement : placements) findings.insert(Record(placement));
    source_.Record(index, failure.test_case, results, findings, summary_);
    if (summary_.command == "fuzz") summary_.discovery.Add(index / plan_.shard_count + 1, findings);
    ++summary_.cases;
    summary_.case_digest += hash;
    summary_.pending.erase(index);
    owed_left_ -= owed_.count(index);
    return !placements.empty();
  }

  void TakeNewFindings() {
    for (Finding& finding : triage_.FindingsFrom(summary_.findings.size())) {
      finding.Count(finding.result.variant, 0);  // Another thread may have yet to count its own.
      summary_.findings.push_back(std::move(finding));
    }
    Refresh();
    changed_.notify_one();
  }

  // Returns the finding's name.
  std::string Record(const Triage::Placement& placement) {
    if (placement.finding < 0) {
      ++summary_.unplaced_failures;
      return "";
    }
    if (placement.finding >= std::ssize(summary_.findings)) TakeNewFindings();
    CountUnder(summary_.findings[placement.finding], placement.variant, placement.message,
               options_.waivers);
    summary_.findings[placement.finding].untested += placement.untested ? 1 : 0;
    summary_.guessed_failures += placement.untested ? 1 : 0;
    return summary_.findings[placement.finding].name;
  }

  absl::Status VerifyStillTaken(DeclineWatch& watch, CaseRunner& runner) {
    ASSIGN_OR_RETURN(const std::string gap, watch.Verify(runner, summary_.backends));
    if (gap.empty()) return absl::OkStatus();
    const std::lock_guard lock(mutex_);
    summary_.lasting_gap = gap;
    return absl::InternalError(gap);
  }

  void Work(CaseRunner& runner) {
    absl::Status status;
    Batch batch;
    DeclineWatch watch;
    for (size_t size = 1; Fill(runner, batch, size, status);) {
      const double start = Now();
      const absl::StatusOr<std::vector<CaseResults>> all = runner.CheckSeveral(
          absl::MakeSpan(batch.cases).subspan(0, size),
          {.variant = plan_.variant, .sample = source_.MaySample()}, Deadline());
      status = all.status();
      if (!status.ok()) break;
      size =
          Now() - start < kBatchSeconds ? std::min(2 * size, runner.max_batch()) : (size + 1) / 2;
      for (size_t i = 0; i < all->size(); ++i) {
        watch.Note(batch.cases[i], (*all)[i]);
        const bool failed = Conclude(runner, batch.indices[i], std::move(batch.cases[i]),
                                     batch.origins[i], (*all)[i]);
        if (failed && IsOver()) break;  // The rest stay pending.
      }
      const auto drop_done = [&](auto& list) {
        list.erase(list.begin(), list.begin() + std::ssize(*all));
      };
      drop_done(batch.indices);
      drop_done(batch.cases);
      drop_done(batch.origins);
      status = VerifyStillTaken(watch, runner);
      if (!status.ok()) break;
    }
    const std::lock_guard lock(mutex_);
    error_.Update(status);
    --active_;
    changed_.notify_one();
  }

  Summary& summary_;
  const CaseSource& source_;
  const CampaignPlan plan_;
  const CampaignOptions& options_;
  Triage triage_;
  const double start_;
  const double deadline_;
  // The cases that a run was stopped in. One may have failed, so they run even if time is up.
  const std::set<int64_t> owed_;
  std::atomic<size_t> owed_left_ = owed_.size();
  std::atomic<int> reducing_ = 0;

  std::mutex mutex_;  // Guards the summary and all below.
  std::condition_variable changed_;
  std::set<int64_t> unfinished_;  // Left pending by the run that is being resumed.
  size_t saved_findings_ = 0;
  int active_ = 0;
  absl::Status error_;
};

}  // namespace

std::optional<int64_t> ShardSize(const CampaignPlan& plan) {
  if (!plan.cases) return std::nullopt;
  return *plan.cases / plan.shard_count +
         (plan.shard % plan.shard_count < *plan.cases % plan.shard_count ? 1 : 0);
}

absl::Status RunCampaign(Summary& summary, const CaseSource& source,
                         const std::vector<CaseRunner*>& runners, const CampaignOptions& options,
                         const CampaignHooks& hooks) {
  return Campaign(summary, source, options, static_cast<int>(runners.size())).Run(runners, hooks);
}

}  // namespace convcheck

#include "properties/compile_budget.h"

namespace convcheck {

namespace {

// Time is saved up before it is spent, or a process that is often replaced would always compile.
constexpr double kTypicalSeconds = 1;
// Engines that have had more than the average stop at this part of the budget. So there is time
// left when a case comes for an engine that takes few.
constexpr double kPartForTheServed = 0.8;

}  // namespace

double& CompileBudget::SpentOn(const Variant& candidate) {
  return by_engine_[candidate.engine.empty() ? candidate.name : candidate.engine];
}

std::optional<size_t> CompileBudget::Choose(const std::vector<Variant>& candidates) {
  if (share_ >= 1 || !has_others_) return 0;
  // The search starts somewhere else each time, so that an engine's variants take turns.
  size_t best = turn_++ % candidates.size();
  for (size_t i = 0; i < candidates.size(); ++i) {
    const size_t next = (turn_ + i) % candidates.size();
    if (SpentOn(candidates[next]) < SpentOn(candidates[best])) best = next;
  }
  const bool served = SpentOn(candidates[best]) * static_cast<double>(by_engine_.size()) > spent_;
  const double budget = share_ * (clock_() - start_) * (served ? kPartForTheServed : 1);
  return spent_ + kTypicalSeconds <= budget ? std::optional(best) : std::nullopt;
}

absl::StatusOr<std::vector<Variant>> CompileBudget::Plan(const Variant& candidate) {
  const double start = clock_();
  absl::StatusOr<std::vector<Variant>> planned = candidate.plan();
  const double seconds = clock_() - start;
  spent_ += seconds;
  SpentOn(candidate) += seconds;
  return planned;
}

}  // namespace convcheck

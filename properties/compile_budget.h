// Rations the time that a campaign spends on variants that compile code when they are planned. One
// of those can take as long as a thousand others.
#ifndef CONVCHECK_PROPERTIES_COMPILE_BUDGET_H_
#define CONVCHECK_PROPERTIES_COMPILE_BUDGET_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "base/clock.h"

namespace convcheck {

class CompileBudget {
 public:
  // `share` is of the time from now on. At 1 there is no limit.
  explicit CompileBudget(double share, std::function<double()> clock = Now)
      : share_(share), clock_(std::move(clock)), start_(clock_()) {}

  // The position of the candidate to plan next: one of the engine that has had the least time.
  // Nothing if there is no time for it now. There must be a candidate.
  std::optional<size_t> Choose(const std::vector<Variant>& candidates);

  // There is nothing to save time for until the backend has offered a variant that does not
  // compile.
  void NoteOtherVariant() { has_others_ = true; }

  // Plans the candidate, and charges its engine for the time.
  absl::StatusOr<std::vector<Variant>> Plan(const Variant& candidate);

 private:
  double& SpentOn(const Variant& candidate);

  double share_;
  std::function<double()> clock_;
  double start_;
  double spent_ = 0;
  std::map<std::string, double> by_engine_;
  size_t turn_ = 0;
  bool has_others_ = false;
};

}  // namespace convcheck

#endif  // CONVCHECK_PROPERTIES_COMPILE_BUDGET_H_

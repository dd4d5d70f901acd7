#include "campaign/decline_watch.h"

#include <algorithm>

#include "base/text.h"

namespace convcheck {

namespace {

constexpr size_t kMaxWatched = 2000;  // A backend may have no end of variants.
// Cases in a row. Many variants rightly take few, so the patience doubles with each test.
constexpr int64_t kBackendPatience = 16;
constexpr int64_t kVariantPatience = 64;
// For testing variants, of which there may be hundreds that each compile.
constexpr double kShareOfTime = 0.05;

// The suite's runner makes an error of a refusal.
bool IsDeclined(const CheckResult& result) {
  return result.outcome == Outcome::kUnsupported || result.refusal == Refusal::kDeclined;
}

}  // namespace

void DeclineWatch::Note(const Case& test_case, const CaseResults& results) {
  ++cases_;
  for (int backend = 0; backend < std::ssize(results); ++backend) {
    for (const CheckResult& result : results[backend]) {
      if (IsDeclined(result)) continue;
      for (const std::string& name : {std::string(), result.variant}) {
        if (const auto found = watched_.find({backend, name}); found != watched_.end()) {
          found->second.last_taken = cases_;
        } else if (!IsFailure(result.outcome) && (name.empty() || watched_.size() < kMaxWatched)) {
          watched_.emplace(std::pair(backend, name),
                           Watched{test_case, result.variant, cases_,
                                   name.empty() ? kBackendPatience : kVariantPatience});
        }
      }
    }
  }
}

absl::StatusOr<std::string> DeclineWatch::Verify(CaseRunner& runner,
                                                 const std::vector<BackendTally>& backends) {
  for (auto& [key, watched] : watched_) {
    const auto& [backend, name] = key;
    if (cases_ - watched.last_taken < watched.patience) continue;
    const double now = Now();
    if (!name.empty() && spent_seconds_ > 1 + kShareOfTime * (now - start_)) continue;
    watched.patience *= 2;
    ASSIGN_OR_RETURN(const CaseResults all,
                     runner.Check(watched.taken, {.backend = backend, .variant = watched.variant}));
    spent_seconds_ += Now() - now;
    const std::vector<CheckResult>& results = all[backend];
    if (!std::ranges::all_of(results, IsDeclined)) continue;
    return absl::StrCat(backends[backend].identity.info.name,
                        name.empty() ? "" : absl::StrCat(" (", Printable(name), ")"),
                        " now declines a case that it took before: ",
                        results.empty() ? "it is no longer offered" : results[0].message);
  }
  return "";
}

}  // namespace convcheck

#include "campaign/decline_watch.h"

#include <algorithm>

#include "base/text.h"

namespace convcheck {

namespace {

constexpr size_t kMaxWatched = 2000;  // A backend may have no end of variants.

bool AllDeclined(absl::Span<const CheckResult> results) {
  return std::ranges::count(results, Outcome::kUnsupported, &CheckResult::outcome) ==
         std::ssize(results);
}

}  // namespace

void DeclineWatch::Note(const Case& test_case, const Key& key,
                        absl::Span<const CheckResult> results) {
  if (const auto found = watched_.find(key); found != watched_.end()) {
    found->second.declined = AllDeclined(results) ? found->second.declined + 1 : 0;
  } else if (!AllDeclined(results) && (key.second.empty() || watched_.size() < kMaxWatched)) {
    watched_.emplace(key, Watched{test_case});
  }
}

void DeclineWatch::Note(const Case& test_case, const CaseResults& results) {
  for (int backend = 0; backend < std::ssize(results); ++backend) {
    Note(test_case, {backend, ""}, results[backend]);
    for (const CheckResult& result : results[backend]) {
      if (!result.variant.empty()) Note(test_case, {backend, result.variant}, {&result, 1});
    }
  }
}

absl::StatusOr<std::string> DeclineWatch::Verify(CaseRunner& runner,
                                                 const std::string& only_variant,
                                                 const std::vector<BackendTally>& backends) {
  for (auto& [key, watched] : watched_) {
    if (watched.declined < watched.patience) continue;
    watched.patience *= 2;  // Some rightly take few cases.
    const auto& [backend, variant] = key;
    const CheckRequest request = {.backend = backend,
                                  .variant = variant.empty() ? only_variant : variant};
    ASSIGN_OR_RETURN(const CaseResults all, runner.Check(watched.taken, request));
    const std::vector<CheckResult>& results = all[backend];
    // The suite's runner makes an error of a refusal.
    const bool refused = results.size() == 1 && results[0].refusal == Refusal::kDeclined;
    if (!refused && !AllDeclined(results)) continue;
    return absl::StrCat(backends[backend].identity.info.name,
                        variant.empty() ? "" : absl::StrCat(" (", Printable(variant), ")"),
                        " now declines a case that it took before: ",
                        results.empty() ? "no variant" : results[0].message);
  }
  return "";
}

}  // namespace convcheck

// Known findings that should not fail a job. docs/formats.md has the file's format.
#ifndef CONVCHECK_TRIAGE_WAIVERS_H_
#define CONVCHECK_TRIAGE_WAIVERS_H_

#include <map>
#include <string>
#include <vector>

#include "triage/finding.h"
#include "triage/reducer.h"

namespace convcheck {

struct Waiver {
  std::string location;  // "file:line"
  std::string reason;
  // By key: patterns with '*', separated by " | ".
  std::map<std::string, std::string> patterns;
  std::vector<CaseClass> when;          // Alternatives, on the failing case itself.
  std::vector<std::string> case_terms;  // On its reduced case: "stride", "!fused", "groups>=4".

  bool NeedsReduction() const { return !case_terms.empty() || patterns.contains("finding"); }
  // "file:line (reason)"
  std::string Title() const;
};

absl::StatusOr<std::vector<Waiver>> ParseWaivers(absl::string_view text,
                                                 absl::string_view file_name);
// Each name is a file's or, where there is no such file, a shipped one's, such as "onednn".
absl::StatusOr<std::vector<Waiver>> ReadWaivers(const std::vector<std::string>& names);

// A finding that stands for the failure, if a waiver covers it on the evidence of its own case.
// Waivers on reduced cases play no part.
std::optional<Finding> FindWaiver(CaseRunner& runner, const std::vector<Waiver>& waivers,
                                  const BackendIdentity& backend, const Failure& failure,
                                  bool quickly = false);

// The waivers under which a failure of this case could fall, whatever its results were.
std::vector<const Waiver*> WaiversOver(const std::vector<Waiver>& waivers,
                                       const BackendIdentity& backend, const Case& test_case,
                                       const std::vector<CheckResult>& results);

// Whether a waiver covers the finding's tested failures on that variant.
bool IsWaived(const std::vector<Waiver>& waivers, const Finding& finding,
              const std::string& variant);

// The pattern by which a waiver covers such a failure of the finding, or "*". What matches a
// pattern matches its messages too, so it stands for those past this many.
inline constexpr int64_t kMaxMessages = 32;
std::string CoveringPattern(const std::vector<Waiver>& waivers, const Finding& finding,
                            const std::string& variant, const std::string& message);

// Counts a failure under the finding, with its message or that pattern.
void CountUnder(Finding& finding, const std::string& variant, const std::string& message,
                const std::vector<Waiver>& waivers);

// Sets each finding's `waiver`: it is waived if each of its failures is covered.
// Returns the location and reason of each waiver that matched nothing.
std::vector<std::string> ApplyWaivers(const std::vector<Waiver>& waivers,
                                      std::vector<Finding>& findings);

bool NamesBackend(const Waiver& waiver, const BackendIdentity& backend);
// Whether it is for another backend, version or device, or for none of the `variants` that ran.
bool IsForOtherSetting(const Waiver& waiver, const BackendIdentity& backend,
                       const std::vector<std::string>& variants);

// Entries that waive these findings, ready to paste.
std::string SuggestWaivers(absl::Span<const Finding* const> findings,
                           const std::string& reason = "");

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_WAIVERS_H_

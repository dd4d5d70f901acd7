#include "campaign/run_verdict.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "triage/case_filter.h"
#include "triage/causes.h"

namespace convcheck {

namespace {

// "a, b, c and 7 more"
std::string Some(std::vector<std::string> names, const char* separator = ", ") {
  constexpr int64_t kShown = 6;
  const int64_t more = std::ssize(names) - kShown;
  if (more > 0) names.resize(kShown);
  return absl::StrCat(absl::StrJoin(names, separator),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "");
}

bool OnlyPlans(const BackendTally& tally) {
  return CountOf(tally.cases, Outcome::kPlanned) > 0 &&
         CountOf(tally.cases, Outcome::kPass) + CountOf(tally.cases, Outcome::kWrongResult) == 0;
}

// " in 100 cases (90 checked on a, 5 on b; 1 finding waived)"
std::string Scope(const Summary& summary) {
  std::vector<std::string> counts;
  counts.reserve(summary.backends.size());
  for (const BackendTally& tally : summary.backends) {
    counts.push_back(absl::StrCat(Grouped(tally.Checked()),
                                  OnlyPlans(tally) ? " planned on " : " checked on ",
                                  tally.identity.info.name));
  }
  const int64_t waived = std::ssize(summary.findings) - summary.NewFindings();
  const std::string filters =
      summary.filters.empty()
          ? ""
          : absl::StrCat(
                " under --only '",
                Printable(Some({summary.filters.begin(), summary.filters.end()}, "' or '")), "'");
  return absl::StrCat(" in ", Counted(summary.cases, "case"), filters, " (",
                      counts.empty() ? "none checked" : absl::StrJoin(counts, ", "),
                      waived > 0 ? absl::StrCat("; ", Counted(waived, "finding"), " waived") : "",
                      ")");
}

// A shard has too few cases to say, and leaves it to the merged report. A smoke run ends at its
// first finding, before the requirements have had their chance.
std::string UnmetRequirements(const Summary& summary) {
  std::vector<std::string> unmet;
  for (const BackendTally& tally : summary.backends) {
    if (!tally.conformance || summary.IsShard() ||
        (tally.conformance->some_cases && summary.NewFindings() > 0)) {
      continue;
    }
    std::ranges::copy(tally.conformance->UnmetRequirements(), std::back_inserter(unmet));
  }
  return unmet.empty() ? "" : "; required, and not passed by the backend itself: " + Some(unmet);
}

std::string Gaps(const Summary& summary) {
  std::string text = summary.gaps.empty() ? "" : "; " + Some(summary.gaps, "; ");
  if (summary.state == RunState::kRunning) text += "; the run has not finished";
  if (summary.state == RunState::kInterrupted) text += "; the run was interrupted";
  return text;
}

// A backend must check most of the cases that were its to check.
std::string Shortfalls(const Summary& summary) {
  std::string text;
  for (const BackendTally& tally : summary.backends) {
    // Of a worker that declares nothing, it is not known which cases it should take.
    if (!tally.identity.info.declares && absl::StrContains(tally.identity.spec, "exec:") &&
        tally.Checked() * 20 < CountOf(tally.cases, Outcome::kUnsupported)) {
      absl::StrAppend(
          &text, "; ", tally.identity.info.name,
          " declined nearly every case, and declares no capabilities that would explain it");
      continue;
    }
    const int64_t inconclusive = CountOf(tally.cases, Outcome::kInconclusive);
    if (tally.refused + inconclusive <= tally.Checked()) continue;
    absl::StrAppend(&text, "; ", tally.identity.info.name,
                    " left most of its cases unchecked: ", Grouped(tally.refused),
                    " declined or out of memory, ", Grouped(inconclusive), " inconclusive");
  }
  return text;
}

std::string UncheckedVariants(const Summary& summary) {
  std::string text;
  for (const BackendTally& tally : summary.backends) {
    if (const std::vector<std::string> names = tally.UncheckedVariants(); !names.empty()) {
      absl::StrAppend(&text, "; never conclusive on ", tally.identity.info.name, ": ", Some(names));
    }
  }
  return text;
}

// For a run of the suite in which nothing failed.
RunVerdict ConformanceVerdict(const Summary& summary, const BackendTally& tally,
                              const std::string& clean) {
  const Conformance& conformance = *tally.conformance;
  if (conformance.Total(&GroupTally::pass) == 0) {
    return {kExitUnavailable, "NOTHING CHECKED", "no case passed" + Scope(summary)};
  }
  const std::string suite =
      absl::StrCat("suite ", conformance.version, " (", kLevelNames[conformance.level], ")");
  const std::string unchecked = UncheckedVariants(summary);
  if (summary.IsShard() || conformance.some_cases ||
      conformance.Total(&GroupTally::too_large) > summary.cases ||
      conformance.groups.size() < kGroupNames.spellings.size()) {
    return {kExitClean, "PASS", absl::StrCat(clean, ", a part of ", suite, unchecked)};
  }
  if (!tally.UncheckedVariants().empty()) {
    return {kExitBadInput, "INCOMPLETE", absl::StrCat(clean, " of ", suite, unchecked)};
  }
  const std::vector<std::string> covered = conformance.Groups(/*covered=*/true);
  const std::vector<std::string> lacking = conformance.Groups(/*covered=*/false);
  return {kExitClean, "CONFORMS",
          absl::StrCat(clean, " of ", suite,
                       conformance.Total(&GroupTally::too_large) > 0 ? ", under size caps" : "",
                       "; it covers ",
                       covered.empty() ? "no feature unassisted" : absl::StrJoin(covered, ", "),
                       lacking.empty() ? "" : "; not ", absl::StrJoin(lacking, ", "))};
}

// Empty if every backend that was named checked something, and at least one did.
std::string NothingChecked(const Summary& summary) {
  for (const BackendTally& tally : summary.backends) {
    if (!tally.named || tally.Checked() > 0) continue;
    const bool never_offered =
        summary.plan && !summary.plan->variant.empty() && tally.variants.empty();
    return absl::StrCat(
        tally.identity.info.name, " checked no value", Scope(summary),
        never_offered ? absl::StrCat("; it never offered the variant '", summary.plan->variant,
                                     "' ('convcheck backends FILE' lists them)")
                      : UncheckedVariants(summary));
  }
  const bool none = std::ranges::count(summary.backends, 0, &BackendTally::Checked) ==
                    std::ssize(summary.backends);
  return none ? "no value was checked" + Scope(summary) : "";
}

// Empty unless --only asks for a feature that convcheck always handled in a backend's place.
std::string AskedButAssisted(const Summary& summary) {
  const absl::StatusOr<CaseFilter> filter =
      CaseFilter::Parse(summary.plan ? summary.plan->only : "");
  if (!filter.ok()) return "";
  for (const BackendTally& tally : summary.backends) {
    if (!tally.named || CountOf(tally.cases, Outcome::kPass) == 0) continue;
    for (const auto& [term, features] : filter->asked()) {
      bool covered = false;
      for (Feature f = 0; f < FeatureCount(); ++f)
        covered |= features[f] && tally.coverage.Count(f, f) > 0;
      if (!covered) {
        return absl::StrCat(tally.identity.info.name, " never passed '", Printable(term),
                            "' by itself", Scope(summary));
      }
    }
  }
  return "";
}

}  // namespace

std::string TooLittleChecked(const Summary& summary) {
  for (const std::string& nothing : {NothingChecked(summary), AskedButAssisted(summary)}) {
    if (!nothing.empty()) return nothing;
  }
  return std::string(absl::StripPrefix(Shortfalls(summary), "; "));
}

RunVerdict VerdictOf(const Summary& summary) {
  const std::string clean = "no new finding" + Scope(summary);
  const std::string gaps = Gaps(summary);
  const std::string unmet = gaps.empty() ? UnmetRequirements(summary) : "";
  if (const int64_t fresh = CountNewCauses(summary.findings); fresh > 0) {
    return {kExitFinding, "FAIL",
            absl::StrCat(Counted(fresh, "new finding"), Scope(summary), gaps, unmet)};
  }
  if (summary.unplaced_failures > 0) {
    return {kExitFinding, "FAIL",
            absl::StrCat(Counted(summary.unplaced_failures, "failure"),
                         " past the limit on findings", Scope(summary), gaps)};
  }
  if (!unmet.empty()) return {kExitFinding, "FAIL", absl::StrCat(unmet.substr(2), Scope(summary))};
  if (!gaps.empty()) return {kExitBadInput, "INCOMPLETE", clean + gaps};
  if (summary.cut_short > 0) {
    return {
        kExitBadInput, "INCOMPLETE",
        absl::StrCat(clean, "; ", Counted(summary.cut_short, "case"),
                     " stopped at a failure that is now waived, so run again with the waivers")};
  }
  if (summary.as_recorded && !summary.findings.empty()) return {kExitClean, "PASS", clean};
  for (const std::string& nothing : {NothingChecked(summary), AskedButAssisted(summary)}) {
    if (!nothing.empty()) return {kExitUnavailable, "NOTHING CHECKED", nothing};
  }
  if (const std::string shortfalls = Shortfalls(summary); !shortfalls.empty()) {
    return {kExitBadInput, "INCOMPLETE", clean + shortfalls};
  }
  if (std::ranges::all_of(summary.backends,
                          [](const BackendTally& t) { return OnlyPlans(t) || t.Checked() == 0; })) {
    return {kExitClean, "PLANNED", clean + "; they were only planned, and no value was checked"};
  }
  for (const BackendTally& tally : summary.backends) {
    if (!tally.conformance) continue;
    RunVerdict own = ConformanceVerdict(summary, tally, clean);
    if (summary.backends.size() == 1 || own.exit_code != kExitClean) return own;
  }
  return {kExitClean, "PASS", clean + UncheckedVariants(summary)};
}

}  // namespace convcheck

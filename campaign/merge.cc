#include "campaign/merge.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "campaign/run_verdict.h"
#include "triage/reducer.h"

namespace convcheck {

namespace {

bool SameFinding(const Finding& a, const Finding& b) {
  if (a.backend.spec != b.backend.spec || a.backend.info.version != b.backend.info.version ||
      a.backend.info.device != b.backend.info.device ||  // A waiver may hold for only one.
      !SameFailure(a.result, b.result) || a.reduced != b.reduced ||
      a.waiver.empty() != b.waiver.empty() || a.cases.has_value() != b.cases.has_value() ||
      a.class_message != b.class_message) {
    return false;
  }
  // A waiver for the narrower class would no longer hold for its failures.
  if ((!a.reduced || !a.waiver.empty()) && a.cases != b.cases) return false;
  // A mix of two classes would hold cases that neither shard measured.
  if (a.cases && !a.cases->Includes(*b.cases) && !b.cases->Includes(*a.cases)) return false;
  if (a.name == b.name && a.reduced) return !DifferByValue(a, b);
  if (!a.cases) return !a.reproducible && !b.reproducible;
  return a.variants.contains(b.result.variant) || !a.reduced;
}

// Returns its name among `findings`.
std::string MergeFinding(Finding finding, std::vector<Finding>& findings) {
  const auto same = std::ranges::find_if(
      findings, [&](const Finding& known) { return SameFinding(known, finding); });
  if (same == findings.end()) {
    while (std::ranges::count(findings, finding.name, &Finding::name) > 0) finding.name += "b";
    return findings.emplace_back(std::move(finding)).name;
  }
  for (const auto& [variant, count] : finding.variants) {
    same->Count(variant, count);
    for (const std::string& message : finding.MessagesOn(variant)) same->Add(variant, message, 0);
  }
  same->untested += finding.untested;
  if (same->cases && finding.cases->Includes(*same->cases)) same->cases = finding.cases;
  return same->name;
}

auto SettingsOf(BackendIdentity identity) {
  identity.options.erase("device");
  return std::pair(identity.options, identity.info.flags);
}

// Shards are judged together, whichever device each one had.
bool IsOneBackend(const BackendIdentity& a, const BackendIdentity& b, bool in_shard) {
  return a == b || (in_shard && a.spec == b.spec && a.info.name == b.info.name &&
                    a.info.version == b.info.version && SettingsOf(a) == SettingsOf(b));
}

// What keeps two shards of one seed from being parts of one run. Empty if nothing.
std::string Mismatch(const Summary& a, const Summary& b) {
  if (a.plan->cases != b.plan->cases) return "numbers of cases";
  if (a.plan->profile != b.plan->profile) return "profiles";
  for (const BackendTally& one : a.backends) {
    for (const BackendTally& other : b.backends) {
      if (one.identity.spec != other.identity.spec) continue;
      const std::string& name = one.identity.info.name;
      if (one.identity.info.version != other.identity.info.version) return "versions of " + name;
      if (SettingsOf(one.identity) != SettingsOf(other.identity)) return "options of " + name;
    }
  }
  return "";
}

// "shard 2/8", or "5 of the 8 shards (2, 4-7)".
std::string ShardsText(const std::set<int64_t>& shards, int64_t count) {
  if (const int64_t shard = *shards.begin(); shards.size() == 1) {
    return absl::StrCat("shard ", shard, "/", count,
                        shard == count ? absl::StrCat(" (or 0/", count, ")") : "");
  }
  std::string ranges;
  for (const int64_t shard : shards) {
    if (!shards.contains(shard - 1)) {
      absl::StrAppend(&ranges, ranges.empty() ? "" : ", ", shard);
    } else if (!shards.contains(shard + 1)) {
      absl::StrAppend(&ranges, "-", shard);
    }
  }
  return absl::StrCat(Grouped(std::ssize(shards)), " of the ", Grouped(count), " shards (",
                      Abbreviate(ranges, 200), ")");
}

// What is too little in a run by itself stays so beside others, and under later waivers.
std::string LackOf(const Summary& run) {
  if (run.state != RunState::kFinished || !run.gaps.empty()) return "";
  const RunVerdict own = VerdictOf(run);
  if (own.exit_code == kExitFinding) return TooLittleChecked(run);
  return own.exit_code == kExitClean ? "" : own.sentence;
}

// A waiver is unused if no run used it, and inapplicable if it applied to none.
void MergeUnusedWaivers(const std::vector<Summary>& runs, Summary& merged) {
  if (runs.empty()) return;
  for (const auto list : {&Summary::unused_waivers, &Summary::inapplicable_waivers}) {
    for (const std::string& waiver : runs[0].*list) {
      int64_t unused = 0;
      int64_t inapplicable = 0;
      for (const Summary& run : runs) {
        unused += std::ranges::count(run.unused_waivers, waiver) > 0 ? 1 : 0;
        inapplicable += std::ranges::count(run.inapplicable_waivers, waiver) > 0 ? 1 : 0;
      }
      if (unused + inapplicable < std::ssize(runs)) continue;
      (unused > 0 ? merged.unused_waivers : merged.inapplicable_waivers).push_back(waiver);
    }
  }
}

absl::Status FindMissingShards(const std::vector<Summary>& runs,
                               const std::vector<std::string>& names, Summary& merged) {
  // A campaign is a seed, a shard count and a list of backends, each with its groups of the suite.
  std::map<std::tuple<std::string, int64_t, std::string>, std::map<int64_t, size_t>> campaigns;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (!runs[i].plan) continue;
    const CampaignPlan& plan = *runs[i].plan;
    // Shards that differ in these run other cases.
    std::string backends =
        absl::StrCat(plan.starts, kScaleNames[plan.profile.scale], plan.profile.max_bytes, " ",
                     plan.profile.max_elements, " ", plan.variant, " ", plan.only);
    for (const BackendTally& tally : runs[i].backends) {
      absl::StrAppend(&backends, tally.named ? tally.identity.spec : "",
                      plan.shard_count == 1 ? names[i] : "");
      if (!tally.conformance) continue;
      for (const auto& entry : tally.conformance->groups) backends += kGroupNames[entry.first];
    }
    const std::string what =
        runs[i].command == "conform" ? "the suite" : absl::StrCat("seed ", plan.seed);
    auto& shards = campaigns[{what, plan.shard_count, backends}];
    const auto [earlier, added] = shards.emplace(plan.shard % plan.shard_count, i);
    if (!added) {
      return Invalid(names[earlier->second], " and ", names[i], " are the same shard of ", what);
    }
    const size_t first = std::ranges::min(std::views::values(shards));
    if (const std::string mismatch = Mismatch(runs[first], runs[i]); !mismatch.empty()) {
      merged.gaps.push_back(Printable(absl::StrCat(
          names[first], " and ", names[i], " are shards of ", what, " with different ", mismatch)));
    }
  }
  for (const auto& [campaign, shards] : campaigns) {
    const int64_t count = std::get<1>(campaign);
    // Shard N is shard 0, and goes by the name that the others suggest.
    const bool from_zero = std::ranges::any_of(runs, [&](const Summary& run) {
      return run.plan && run.plan->shard_count == count && run.plan->shard == 0;
    });
    const bool has_twin =
        std::ranges::count_if(campaigns, [&, &own = campaign](const auto& other) {
          return std::get<0>(other.first) == std::get<0>(own) && std::get<1>(other.first) == count;
        }) > 1;
    std::set<int64_t> missing;
    for (int64_t shard = from_zero ? 0 : 1; shard < count + (from_zero ? 0 : 1); ++shard) {
      if (!shards.contains(shard % count)) missing.insert(shard);
    }
    if (missing.empty()) continue;
    merged.gaps.push_back(absl::StrCat(
        ShardsText(missing, count), " of ", std::get<0>(campaign),
        missing.size() == 1 ? " is missing" : " are missing",
        has_twin ? absl::StrCat(" with the backends, variant, profile, --only and groups of ",
                                Printable(names[shards.begin()->second]))
                 : ""));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Summary> MergeSummaries(const std::vector<Summary>& runs,
                                       const std::vector<std::string>& names) {
  Summary merged = {.command = "report", .state = RunState::kFinished};
  RETURN_IF_ERROR(FindMissingShards(runs, names, merged));
  std::map<int64_t, std::set<std::string>> devices;  // By position among the merged backends.
  for (const Summary& run : runs) merged.cases += run.cases;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Summary& run = runs[i];
    if (run.state != RunState::kFinished) {
      merged.gaps.push_back(absl::StrCat(Printable(names[i]), run.state == RunState::kInterrupted
                                                                  ? " was interrupted"
                                                                  : " did not finish"));
    }
    if (const std::string lack = LackOf(run); !lack.empty()) {
      merged.gaps.push_back(Printable(absl::StrCat(names[i], ": ", lack)));
    }
    for (const auto& [waiver, cases] : run.waiver_cases) merged.waiver_cases[waiver] += cases;
    merged.cases_before_waivers += run.cases_before_waivers;
    merged.gaps.insert(merged.gaps.end(), run.gaps.begin(), run.gaps.end());
    merged.seconds += run.seconds;
    merged.filters.insert(run.filters.begin(), run.filters.end());
    merged.case_digest += run.case_digest;
    merged.guessed_failures += run.guessed_failures;
    merged.unplaced_failures += run.unplaced_failures;
    merged.cut_short += run.cut_short;
    std::map<std::string, std::string> new_names;
    for (const Finding& finding : run.findings)
      new_names[finding.name] = MergeFinding(finding, merged.findings);
    merged.discovery.Merge(run.discovery, merged.cases, new_names);
    for (BackendTally tally : run.backends) {
      if (tally.conformance) {
        tally.conformance->RenameFindings(new_names);
        tally.conformance->some_cases |= run.plan && !run.plan->variant.empty();
      }
      const auto same = std::ranges::find_if(merged.backends, [&](const BackendTally& known) {
        return IsOneBackend(known.identity, tally.identity, run.IsShard());
      });
      if (same == merged.backends.end()) {
        merged.backends.push_back(std::move(tally));
        continue;
      }
      RETURN_IF_ERROR(InContext(names[i], same->Merge(tally)));
      if (same->identity.options != tally.identity.options) same->identity.options.erase("device");
      std::set<std::string>& seen = devices[same - merged.backends.begin()];
      if (seen.empty()) seen = {same->identity.info.device};
      seen.insert(tally.identity.info.device);
      same->identity.info.device = absl::StrJoin(seen, " and ");
    }
    for (const std::string& skipped : run.skipped) {
      if (std::ranges::count(merged.skipped, skipped) == 0) merged.skipped.push_back(skipped);
    }
  }
  MergeUnusedWaivers(runs, merged);
  return merged;
}

}  // namespace convcheck

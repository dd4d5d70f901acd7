#include "triage/replay.h"

#include <algorithm>

#include "backends/passes.h"
#include "generators/data.h"
#include "generators/extreme_data.h"
#include "isolation/strict_runner.h"
#include "triage/chain_parts.h"

namespace convcheck {

namespace {

std::vector<Case> CasesOf(const Reproducer& reproducer) {
  if (reproducer.has_data()) {
    return std::vector(FindNote(reproducer.notes, "flaky").empty() ? 1 : kFlakyTries,
                       reproducer.test_case);
  }
  std::vector<Case> cases;
  const Module& module = reproducer.test_case.module();
  for (const DataKind kind : kDataKindNames.Values()) {
    // Each kind is of several sorts, and a small case is cheap.
    const int seeds = InputElements(module) <= 4096 ? 4 : kind == DataKind::kSpecial ? 0 : 1;
    for (int seed = 0; seed < seeds; ++seed) {
      cases.push_back({module,
                       ChooseData(module, kind, seed),
                       {.backward_passes = seed != 1, .runs = kind == DataKind::kReal ? 2 : 1}});
    }
  }
  for (std::vector<Data>& data : ExtremeData(module)) {
    cases.push_back({module, std::move(data), {.backward_passes = true}});
  }
  return cases;
}

std::vector<std::string> Differences(const BackendIdentity& recorded, const BackendIdentity& here) {
  std::vector<std::string> differences;
  const auto compare = [&](const std::string& what, const std::string& then,
                           const std::string& now) {
    const auto shown = [](const std::string& text) { return text.empty() ? "none" : text; };
    if (then != now) {
      differences.push_back(absl::StrCat(what, ": recorded ", shown(then), ", here ", shown(now)));
    }
  };
  compare("backend", recorded.info.name, here.info.name);
  compare("version", recorded.info.version, here.info.version);
  compare("device", recorded.info.device, here.info.device);
  compare("flags", recorded.info.flags, here.info.flags);
  auto then = recorded.options;
  auto now = here.options;
  for (const auto& [key, value] : here.options) then[key];
  for (const auto& [key, value] : then) compare("option " + key, value, now[key]);
  return differences;
}

Replayed Classify(const Replay& replay, const CheckResult& recorded) {
  if (!replay.failures.empty()) {
    if (!IsFailure(recorded.outcome)) return Replayed::kFails;
    return SameFailure(recorded, replay.failures[0].result) ? Replayed::kReproduced
                                                            : Replayed::kFailsDifferently;
  }
  const auto has = [&](Outcome outcome) {
    return std::ranges::count(replay.results, outcome, &CheckResult::outcome) > 0;
  };
  if (replay.results.empty()) return Replayed::kVariantMissing;
  return has(Outcome::kPass)      ? Replayed::kPasses
         : has(Outcome::kPlanned) ? Replayed::kPlanned
                                  : Replayed::kNotChecked;
}

// The failure as a waiver covers it, as those of the parts of a chain that have it, or as it is.
std::vector<Finding> FindingsOf(CaseRunner& runner, const BackendIdentity& identity,
                                const Failure& failure, const std::vector<Waiver>& waivers) {
  const Finding whole = MakeFinding(identity, failure.test_case, failure.result, "");
  if (waivers.empty() && !IsPassName(identity.info.name)) return {whole};
  std::vector<Finding> findings;
  for (auto& [part, waived] : FailingParts(runner, waivers, identity, failure)) {
    if (waived || part.result.variant == failure.result.variant) {
      findings.push_back(std::move(waived).value_or(whole));
      continue;
    }
    const CheckRequest diagnose = {part.backend, part.result.variant, /*diagnose=*/true};
    for (const Results& results : runner.Check(part.test_case, diagnose).value_or(CaseResults())) {
      if (!results.empty() && SameFailure(results[0], part.result)) part.result = results[0];
    }
    findings.push_back(
        MakeFinding(identity, std::move(part.test_case), std::move(part.result), ""));
  }
  return findings;
}

// Only a finding that is not reduced can stand for failures on other data.
bool Repeats(const Finding& finding, const Finding& seen) {
  return !seen.reduced && !finding.reduced && seen.result.variant == finding.result.variant &&
         SameClass(seen, finding) && SameInWords(seen.result, finding.result);
}

// Returns whether the waivers cover all of it.
bool AddFailure(CaseRunner& runner, const BackendIdentity& identity,
                const std::vector<Waiver>& waivers, const Failure& failure, Replay& replay) {
  replay.failures.push_back(failure);
  bool waived = true;
  for (Finding& finding : FindingsOf(runner, identity, failure, waivers)) {
    waived &= IsWaived(waivers, finding, finding.result.variant);
    if (std::ranges::none_of(replay.findings,
                             [&](const Finding& seen) { return Repeats(finding, seen); })) {
      replay.findings.push_back(std::move(finding));
    }
  }
  return waived;
}

// Of a variant's results on several kinds of data, the heaviest stands for it. A waived error on
// one kind leaves the values of the others checked.
int Weight(const CheckResult& result) {
  if (result.outcome == Outcome::kWrongResult) return 3;
  return result.outcome == Outcome::kPass ? 2 : IsFailure(result.outcome) ? 1 : 0;
}

}  // namespace

absl::StatusOr<Replay> ReplayOn(CaseRunner& runner, const BackendIdentity& identity,
                                const Reproducer& reproducer, const std::string& variant,
                                const std::vector<Waiver>& waivers,
                                const std::optional<Case>& last) {
  const Finding recorded = RecordedFinding(reproducer);
  const bool same_backend =
      recorded.backend.spec == identity.spec || recorded.backend.info.name == identity.info.name;
  const CheckRequest request = {
      .variant = variant.empty() && same_backend ? recorded.result.variant : variant,
      .diagnose = true};
  StrictRunner strict(runner);
  CaseRunner& checker = IsStrictFailure(recorded.result) ? strict : runner;
  Replay replay;
  if (!recorded.backend.spec.empty()) replay.differences = Differences(recorded.backend, identity);
  std::vector<Case> cases = CasesOf(reproducer);
  if (last) cases.push_back(*last);
  bool fails = false;
  for (const Case& test_case : cases) {
    if (fails) {
      replay.cut_short = !reproducer.has_data();
      break;
    }
    ASSIGN_OR_RETURN(const CaseResults results, checker.Check(test_case, request));
    for (const CheckResult& result : results[0]) {
      // A file with data of its own has no other kind to go on to.
      const bool is_final =
          IsFailure(result.outcome) &&
          (!AddFailure(checker, identity, waivers, {test_case, 0, result}, replay) ||
           reproducer.has_data());
      fails |= is_final;
      const auto earlier = std::ranges::find(replay.results, result.variant, &CheckResult::variant);
      if (earlier == replay.results.end()) {
        replay.results.push_back(result);
      } else if (is_final || Weight(result) > Weight(*earlier)) {
        *earlier = result;
      }
    }
  }
  std::ranges::stable_partition(replay.failures, [&](const Failure& failure) {
    return SameFailure(recorded.result, failure.result);
  });
  std::ranges::stable_partition(replay.findings, [&](const Finding& finding) {
    return SameFailure(recorded.result, finding.result);
  });
  replay.verdict = Classify(replay, recorded.result);
  return replay;
}

}  // namespace convcheck

#include "campaign/version_history.h"

#include <algorithm>

#include "isolation/strict_runner.h"
#include "triage/replay.h"

namespace convcheck {

namespace {

History::Row Unchecked(const std::string& why) {
  return {.result = {.outcome = Outcome::kUnsupported, .message = why}};
}

absl::StatusOr<History::Row> RowOf(const Version& version, Reproducer reproducer,
                                   const std::string& variant, std::vector<Failure>& failures) {
  failures.clear();
  if (version.runner == nullptr) return Unchecked("it is unavailable");
  ASSIGN_OR_RETURN(Replay replay, ReplayOn(*version.runner, version.identity, reproducer, variant));
  History::Row row = {.without_variant = replay.verdict == Replayed::kVariantMissing};
  if (row.without_variant) {
    std::erase_if(reproducer.notes, [](const auto& note) { return note.first == "variant"; });
    ASSIGN_OR_RETURN(replay, ReplayOn(*version.runner, version.identity, reproducer, ""));
  }
  failures = std::move(replay.failures);
  if (!failures.empty()) {
    row.evidence = Evidence::kFails;
    row.result = failures[0].result;
  } else if (IsClean(replay.verdict)) {
    row.evidence = Evidence::kPasses;
    row.result.outcome = replay.verdict == Replayed::kPasses ? Outcome::kPass : Outcome::kPlanned;
  } else {
    row.result = replay.results.empty() ? Unchecked("no variant").result : replay.results[0];
  }
  return row;
}

// Goes back from the newest version to the first that does not have its failure.
absl::Status FindLastGood(const std::vector<Version>& versions, const Failure& failure,
                          History& history) {
  const Version& newest = versions.back();
  for (size_t i = versions.size() - 1; i-- > 0;) {
    History::Row& row = history.rows[i];
    if (row.evidence == Evidence::kNone) continue;
    StrictRunner strict_old(*versions[i].runner);
    StrictRunner strict_new(*newest.runner);
    const bool strict = IsStrictFailure(failure.result);
    SidePair pair(strict ? strict_old : *versions[i].runner, strict ? strict_new : *newest.runner,
                  versions[i].identity.info.name == newest.identity.info.name);
    std::optional<Results> all;
    ASSIGN_OR_RETURN(Evidence evidence,
                     pair.Consult(Side::kOld, failure.test_case, failure.result, all));
    if (evidence == Evidence::kPasses) {
      ASSIGN_OR_RETURN(
          evidence, pair.Confirm(Side::kNew, failure.test_case, failure.result, /*thorough=*/true));
      history.unsteady |= evidence == Evidence::kNone;
      if (evidence == Evidence::kPasses) history.last_good = i;
      if (evidence != Evidence::kFails) break;
    }
    if (evidence == Evidence::kFails && row.evidence == Evidence::kPasses) {
      row.evidence = Evidence::kFails;
      row.result = {.outcome = Outcome::kNondeterministic, .message = "only some runs fail"};
    }
  }
  return absl::OkStatus();
}

}  // namespace

size_t History::FirstBad() const {
  size_t i = *last_good + 1;
  while (rows[i].evidence != Evidence::kFails) ++i;
  return i;
}

bool History::Compared() const {
  return rows.back().evidence != Evidence::kNone &&
         std::ranges::count(rows, Evidence::kNone, &Row::evidence) < std::ssize(rows) - 1;
}

absl::StatusOr<History> TraceHistory(const std::vector<Version>& versions,
                                     const Reproducer& reproducer, const std::string& variant) {
  History history;
  std::vector<Failure> failures;  // In the end, those of the newest.
  bool offered = false;
  for (const Version& version : versions) {
    ASSIGN_OR_RETURN(history.rows.emplace_back(), RowOf(version, reproducer, variant, failures));
    offered |= version.runner != nullptr && !history.rows.back().without_variant;
  }
  if (!offered &&
      std::ranges::count(history.rows, Evidence::kFails, &History::Row::evidence) == 0) {
    const std::string wanted = variant.empty() ? FindNote(reproducer.notes, "variant") : variant;
    for (History::Row& row : history.rows) {
      if (row.without_variant) row = Unchecked("it does not offer " + wanted);
    }
  }
  for (size_t i = 0; i < failures.size() && !history.last_good; ++i) {
    RETURN_IF_ERROR(FindLastGood(versions, failures[i], history));
  }
  return history;
}

}  // namespace convcheck

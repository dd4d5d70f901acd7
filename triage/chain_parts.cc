#include "triage/chain_parts.h"

#include <algorithm>

#include "backends/pass_chain.h"
#include "generators/shrinker.h"
#include "triage/received_case.h"

namespace convcheck {

namespace {

bool HasOutcome(const std::vector<Failure>& failures, const Failure& like) {
  return std::ranges::any_of(
      failures, [&](const Failure& each) { return each.result.outcome == like.result.outcome; });
}

std::vector<Failure> WithoutLibrary(CaseRunner& runner, Failure failure,
                                    const std::string& variant) {
  const absl::StatusOr<CaseResults> results =
      runner.Check(failure.test_case, {.backend = failure.backend, .variant = variant});
  if (!results.ok() || (*results)[failure.backend].empty()) return {};
  failure.result = (*results)[failure.backend][0];
  if (!IsFailure(failure.result.outcome)) return {};
  return {failure};
}

// Each way in which the forms of one case fail, on the first form that fails so.
std::vector<Failure> FailuresOf(CaseRunner& runner, const Failure& like,
                                const std::vector<Case>& forms) {
  std::vector<Failure> failures;
  for (const Case& form : forms) {
    for (const CheckResult& result : RunAgain(runner, like, form).value_or(Results())) {
      const auto is_same = [&](const Failure& seen) { return SameInWords(seen.result, result); };
      if (IsFailure(result.outcome) && std::ranges::none_of(failures, is_same)) {
        failures.push_back({form, like.backend, result});
      }
    }
  }
  return failures;
}

// The distinct failures of `cases`, in the first round in which one has the outcome of `like`. A
// fault may come and go, or show only in a new process, which the last of several rounds gets.
std::vector<Failure> FailuresAmong(CaseRunner& runner, const Failure& like,
                                   const std::vector<std::vector<Case>>& cases, int rounds) {
  for (int round = 0; round < rounds && !cases.empty(); ++round) {
    if (round > 0 && round == rounds - 1) runner.Reset();
    std::vector<Failure> failures;
    for (const std::vector<Case>& forms : cases) {
      for (Failure& failure : FailuresOf(runner, like, forms)) {
        const auto is_same = [&](const Failure& seen) {
          return seen.test_case.program == failure.test_case.program &&
                 SameInWords(seen.result, failure.result);
        };
        if (std::ranges::none_of(failures, is_same)) failures.push_back(std::move(failure));
      }
    }
    if (HasOutcome(failures, like)) return failures;
  }
  return {};
}

// The library is judged against the rewritten module, so a mistake of the rewrite does not show.
std::vector<Failure> WithoutRewrite(CaseRunner& runner, Failure failure,
                                    const std::string& unchanged, int rounds) {
  const absl::StatusOr<CaseResults> listed = runner.Check(
      failure.test_case,
      {.backend = failure.backend, .variant = failure.result.variant, .list_only = true});
  if (!listed.ok() || (*listed)[failure.backend].empty()) return {};
  const std::optional<Module>& rewritten = (*listed)[failure.backend][0].rewritten;
  if (!rewritten) return {};

  failure.test_case.program = *rewritten;
  failure.result.variant = unchanged;
  const std::vector<Failure> whole = FailuresAmong(runner, failure, {{failure.test_case}}, rounds);
  if (whole.empty()) return {};
  // With data moved around it, or beside others, a convolution has no class.
  std::vector<Failure> alone =
      FailuresAmong(runner, failure, ConvolutionsAlone(failure.test_case), rounds);
  // An error that no convolution has by itself is that of their combination. A wrong result can
  // change its symptom on the way through later instructions.
  for (const Failure& together : whole) {
    const auto explains = [&](const Failure& part) {
      return together.result.outcome == Outcome::kWrongResult
                 ? part.result.outcome == Outcome::kWrongResult
                 : SameFailure(part.result, together.result);
    };
    if (std::ranges::none_of(alone, explains)) alone.push_back(together);
  }
  return alone;
}

}  // namespace

std::vector<Failure> PartsAlone(CaseRunner& runner, const std::string& backend,
                                const Failure& failure) {
  const std::string& variant = failure.result.variant;
  const std::string rewrite_alone = VariantWithoutLibrary(backend, variant);
  const std::string unchanged = UnchangedVariant(backend, variant);
  if (rewrite_alone == kNoLibrary || rewrite_alone == variant) return {failure};
  // With no variant, the failure came before any was listed.
  std::vector<Failure> parts;
  if (variant.empty() || unchanged != variant) {
    parts = WithoutLibrary(runner, failure, rewrite_alone);
  }
  if (unchanged != variant) {
    const int rounds = HasOutcome(parts, failure)    ? 1
                       : IsCostly(failure.test_case) ? 2
                                                     : kFlakyTries;
    std::ranges::move(WithoutRewrite(runner, failure, unchanged, rounds),
                      std::back_inserter(parts));
  }
  if (!HasOutcome(parts, failure)) parts.push_back(failure);
  return parts;
}

std::vector<FailingPart> FailingParts(CaseRunner& runner, const std::vector<Waiver>& waivers,
                                      const BackendIdentity& backend, const Failure& failure) {
  std::vector<FailingPart> parts;
  for (Failure& alone : PartsAlone(runner, backend.info.name, failure)) {
    FailingPart& part = parts.emplace_back(FailingPart{std::move(alone)});
    while (!(part.waived = FindWaiver(runner, waivers, backend, part.failure))) {
      Failure received = AsTheBackendSawIt(runner, backend.info, part.failure);
      if (received.test_case == part.failure.test_case) break;
      part.failure = std::move(received);
    }
  }
  return parts;
}

}  // namespace convcheck

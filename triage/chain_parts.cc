#include "triage/chain_parts.h"

#include "backends/pass_chain.h"
#include "generators/shrinker.h"

namespace convcheck {

namespace {

std::optional<Failure> WithoutLibrary(CaseRunner& runner, Failure failure,
                                      const std::string& variant) {
  const absl::StatusOr<CaseResults> results =
      runner.Check(failure.test_case, {.backend = failure.backend, .variant = variant});
  if (!results.ok() || (*results)[failure.backend].empty()) return std::nullopt;
  failure.result = (*results)[failure.backend][0];
  return IsFailure(failure.result.outcome) ? std::optional(failure) : std::nullopt;
}

// The library is judged against the rewritten module, so a mistake of the rewrite does not show.
std::optional<Failure> WithoutRewrite(CaseRunner& runner, const Failure& failure,
                                      const std::string& unchanged) {
  const std::string& variant = failure.result.variant;
  const absl::StatusOr<CaseResults> listed = runner.Check(
      failure.test_case, {.backend = failure.backend, .variant = variant, .list_only = true});
  if (!listed.ok() || (*listed)[failure.backend].empty()) return std::nullopt;
  const std::optional<Module>& rewritten = (*listed)[failure.backend][0].rewritten;
  if (!rewritten) return std::nullopt;

  Failure whole = failure;
  whole.test_case.program = *rewritten;
  whole.result.variant = unchanged;
  if (!FailsAlike(runner, whole, whole.test_case, &whole.result)) return std::nullopt;
  if (IsCostly(failure.test_case)) return whole;
  // With data moved around it, or beside others, a convolution has no class.
  for (Case& alone : ConvolutionsAlone(whole.test_case)) {
    Failure one = {std::move(alone), failure.backend};
    if (FailsAlike(runner, whole, one.test_case, &one.result)) return one;
    const bool wrong = whole.result.outcome == Outcome::kWrongResult;
    if (wrong && FailsAlike(runner, WithOtherSymptom(whole), one.test_case, &one.result))
      return one;
  }
  return whole;
}

}  // namespace

std::vector<Failure> PartsAlone(CaseRunner& runner, const std::string& backend,
                                const Failure& failure) {
  const std::string& variant = failure.result.variant;
  const std::string rewrite_alone = VariantWithoutLibrary(backend, variant);
  const std::string unchanged = UnchangedVariant(backend, variant);
  std::vector<Failure> parts;
  if (rewrite_alone == kNoLibrary || rewrite_alone == variant) return parts;
  // With no variant, the failure came before any was listed.
  if (variant.empty() || unchanged != variant) {
    if (auto own = WithoutLibrary(runner, failure, rewrite_alone)) parts.push_back(*std::move(own));
  }
  if (unchanged != variant) {
    if (auto own = WithoutRewrite(runner, failure, unchanged)) parts.push_back(*std::move(own));
  }
  return parts;
}

}  // namespace convcheck

#include "properties/check.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "oracle/verdict.h"
#include "oracle/zeros.h"
#include "properties/diagnosis.h"

namespace convcheck {

namespace {

// Two NaNs agree whatever their payloads, and the two zeros do not.
int64_t CountDifferences(const Tensor& a, const Tensor& b, int64_t& first) {
  if (a == b) return 0;
  int64_t count = 0;
  for (int64_t i = a.size() - 1; i >= 0; --i) {
    const double x = a.Get(i);
    const double y = b.Get(i);
    if ((x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y))) {
      continue;
    }
    first = i;
    ++count;
  }
  return count;
}

}  // namespace

std::vector<CheckResult> Checker::Check(Backend& backend, const CheckOptions& options) {
  const auto with_output = [&](CheckResult result) {
    if (!options.end_output) return result;
    const int64_t part = options.end_output();
    if (IsFailure(result.outcome) && result.outcome != Outcome::kWrongResult) {
      result.output_part = part;
    }
    return result;
  };
  std::optional<Turn> turn = options.variant.empty() ? options.turn : std::nullopt;
  absl::StatusOr<std::vector<Variant>> listed = options.InBackend({.name = options.variant}, [&] {
    return turn ? backend.SampleVariants(case_.program, case_.conditions)
                : backend.ListVariants(case_.program, case_.conditions, options.variant);
  });
  if (!listed.ok()) {
    CheckResult result = FromStatus(listed.status());
    if (IsFailure(result.outcome)) result.variant = options.variant;
    return {with_output(result)};
  }
  if (turn) turn->Order(*listed);
  VariantQueue queue(*std::move(listed), options);
  std::vector<CheckResult> results;
  std::optional<CheckResult> prerequisite;
  std::vector<Variant> left_out;
  while (!poisoned_) {
    std::optional<Variant> variant = queue.Next();
    if (!variant) break;
    if (turn && turn->LeavesOut(*variant)) {
      left_out.push_back(*std::move(variant));
      continue;
    }
    CheckResult result = with_output(CheckVariant(*variant, options));
    if (turn) turn->Note(*variant, result.outcome);
    if (IsFailure(result.outcome)) queue.Prepend(std::exchange(left_out, {}));
    result.variant = variant->name;
    result.engine = variant->engine;
    result.contract = DescribeWeaknesses(variant->contract);
    result.steps = variant->steps;
    if (IsFailure(result.outcome) && variant->find_pass) NamePass(*variant, options, result);
    if (!variant->prerequisite || variant->name == options.variant) {
      results.push_back(std::move(result));
    } else if (IsFailure(result.outcome)) {
      return {result};
    } else if (options.variant.empty()) {
      prerequisite = std::move(result);
    }
  }
  if (results.empty() && options.skip.empty() && !queue.refusal().ok()) {
    return {with_output(FromStatus(queue.refusal()))};
  }
  // By itself it is no pass of the backend that follows.
  const auto was_reached = [](const CheckResult& r) { return r.outcome != Outcome::kUnsupported; };
  if (prerequisite && std::ranges::any_of(results, was_reached)) {
    results.insert(results.begin(), *std::move(prerequisite));
  }
  return results;
}

Oracle& Checker::oracle() {
  if (!oracle_) {
    inputs_.clear();
    inputs_ = MakeInputs(case_);
    oracle_.emplace(case_.module(), inputs_);
  }
  return *oracle_;
}

void Checker::NamePass(const Variant& variant, const CheckOptions& options, CheckResult& result) {
  Oracle& judge = oracle();
  const std::optional<WrongPass> pass = options.InBackend(variant, [&] {
    return variant.find_pass(inputs_, [&](const Tensor& value) {
      return judge.Judge(variant.contract, value, /*count_wrong=*/false).wrong.empty();
    });
  });
  if (!pass) return;
  result.pass = pass->name;
  if (!options.diagnose) return;
  if (!pass->before.empty()) result.details.emplace_back(kBeforePass, pass->before);
  if (!pass->after.empty()) result.details.emplace_back(kAfterPass, pass->after);
}

CheckResult Checker::CheckVariant(const Variant& variant, const CheckOptions& options) {
  if (options.list_only && variant.rewritten && !options.variant.empty()) {
    return {.outcome = Outcome::kPlanned, .rewritten = *variant.rewritten};
  }
  if (!variant.run || options.list_only) return {.outcome = Outcome::kPlanned};
  oracle();
  std::optional<Tensor> first_result;
  bool inconclusive = false;
  for (int run = 0; run < case_.conditions.runs; ++run) {
    absl::StatusOr<Tensor> result =
        options.InBackend(variant, [&] { return variant.run(inputs_); });
    if (!result.ok()) {
      // A huge input is lent to the backend, which may have changed it.
      if (!absl::IsUnimplemented(result.status())) oracle_.reset();
      return FromStatus(result.status());
    }
    Verdict verdict = oracle_->Judge(variant.contract, *result, /*count_wrong=*/options.diagnose);
    const bool like_zeros =
        verdict.inconclusive() &&
        IsNoNearerThanZeros(case_.program, oracle_->reference(), inputs_, *result);
    if (like_zeros) verdict = oracle_->Judge(ExactSums(), *result);
    if (!verdict.wrong.empty()) {
      CheckResult wrong = {
          .outcome = Outcome::kWrongResult,
          .message = absl::StrCat(verdict.unlisted ? "" : "at least ",
                                  Grouped(std::ssize(verdict.wrong) + verdict.unlisted.value_or(0)),
                                  " of ", Counted(verdict.elements, "element"),
                                  like_zeros ? ", and no nearer the truth than zeros" : ""),
          .symptom = verdict.rounding_sized && !like_zeros ? kLostPrecision : kWrongValues};
      if (options.diagnose) {
        wrong.first = MismatchAt(*result, verdict.wrong[0]);
        wrong.details = Diagnose({case_.program, inputs_, oracle_->reference(),
                                  like_zeros ? ExactSums() : variant.contract, *result, verdict,
                                  variant.poisons_result});
      }
      return wrong;
    }
    inconclusive = verdict.inconclusive();
    if (!first_result) {
      first_result = *std::move(result);
      continue;
    }
    int64_t at = 0;
    const int64_t differences =
        variant.contract.nondeterministic ? 0 : CountDifferences(*first_result, *result, at);
    if (differences == 0) continue;
    return {.outcome = Outcome::kNondeterministic,
            .message = absl::StrCat(Grouped(differences), " of ",
                                    Counted(verdict.elements, "element"), " changed between runs"),
            .details = {
                {"first", absl::StrCat(ToString(MismatchAt(*first_result, at), result->type()),
                                       ", then ", FormatValue(result->type(), result->Get(at)))}}};
  }
  return {.outcome = inconclusive ? Outcome::kInconclusive : Outcome::kPass};
}

CheckResult Checker::FromStatus(const absl::Status& status) {
  const std::string message = Printable(Abbreviate(status.message(), 2000));
  if (absl::IsUnimplemented(status) || absl::IsResourceExhausted(status)) {
    return {.outcome = Outcome::kUnsupported, .message = message, .refusal = RefusalOf(status)};
  }
  poisoned_ |= IsFatal(status);
  if (absl::IsAborted(status)) {
    return {.outcome = Outcome::kCrash, .message = message, .symptom = message};
  }
  return {.outcome = absl::IsDataLoss(status) ? Outcome::kMemoryDamage : Outcome::kError,
          .message = message,
          .symptom = SymptomOf(message)};
}

}  // namespace convcheck

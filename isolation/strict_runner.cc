#include "isolation/strict_runner.h"

#include <algorithm>

namespace convcheck {

absl::StatusOr<CaseResults> StrictRunner::Check(const Case& test_case,
                                                const CheckRequest& request) {
  ASSIGN_OR_RETURN(CaseResults all, runner_.Check(test_case, request));
  const Conv* conv = test_case.program.first_conv();
  if (conv != nullptr && conv->highest_precision()) return all;
  for (std::vector<CheckResult>& results : all) {
    const auto declined = std::ranges::find(results, Refusal::kDeclined, &CheckResult::refusal);
    if (declined == results.end() ||
        std::ranges::count(results, Outcome::kUnsupported, &CheckResult::outcome) <
            std::ssize(results)) {
      continue;
    }
    const std::string message = absl::StrCat(kDeclinedMessage, ": ", declined->message);
    results = {{.variant = request.variant,
                .outcome = Outcome::kError,
                .message = message,
                .symptom = SymptomOf(message),
                .refusal = Refusal::kDeclined}};
  }
  return all;
}

bool IsStrictFailure(const CheckResult& result) {
  return result.outcome == Outcome::kError && result.refusal == Refusal::kDeclined;
}

}  // namespace convcheck

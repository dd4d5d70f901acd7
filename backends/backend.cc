#include "backends/backend.h"

#include "absl/strings/cord.h"

namespace convcheck {
namespace {

constexpr const char* kDeclinedKey = "convcheck/declined";
constexpr const char* kTooLargeKey = "convcheck/too-large";
constexpr const char* kReplacedKey = "convcheck/replaced";

}  // namespace

absl::Status Declined(absl::string_view why) {
  absl::Status status = Unsupported(why);
  status.SetPayload(kDeclinedKey, absl::Cord());
  return status;
}

absl::Status TooLarge(absl::string_view context) {
  absl::Status status = Unsupported(context, "the case is too large for --memory-limit");
  status.SetPayload(kTooLargeKey, absl::Cord());
  return status;
}

Refusal RefusalOf(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? Refusal::kOwnError
         : status.GetPayload(kDeclinedKey) ? Refusal::kDeclined
         : status.GetPayload(kTooLargeKey) ? Refusal::kTooLarge
                                           : Refusal::kNone;
}

absl::Status Crashed(absl::string_view how) {
  absl::Status status = absl::AbortedError(how);
  status.SetPayload(kReplacedKey, absl::Cord());
  return status;
}

bool IsFatal(const absl::Status& status) {
  return absl::IsFailedPrecondition(status) ||
         (absl::IsAborted(status) && !status.GetPayload(kReplacedKey).has_value());
}

const char* ConvcheckVersion() { return CONVCHECK_VERSION; }

}  // namespace convcheck

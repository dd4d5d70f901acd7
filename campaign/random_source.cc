#include "campaign/random_source.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

// A filter must admit one case in about this many.
constexpr uint64_t kTrials = 30000;
constexpr int64_t kMaxInspected = 1 << 20;
constexpr int64_t kPilotCases = 768;
// A shorter campaign does not pay for the pilot.
constexpr int64_t kFirstSteered = 2048;
constexpr uint64_t kVariations = 16;

bool HoldsItsValues(const Capabilities& capabilities, const Case& test_case) {
  const Conv& conv = *test_case.conv();
  return std::ranges::all_of(conv.Roles(), [&](Role role) {
    if (!capabilities.LimitsValues(role) || conv.ShapeOf(role).size() > kMaxInspected) return true;
    return capabilities.TakesValues(
        role, MakeInput(test_case.data[test_case.program.ParameterOf(role)], conv.ShapeOf(role)));
  });
}

}  // namespace

absl::Status RandomSource::Aim(const CampaignPlan& plan, const std::vector<BackendInfo>& backends,
                               bool steers) {
  absl::StatusOr<CaseFilter> filter = CaseFilter::Parse(plan.only);
  if (!filter.ok()) return InContext("--only", filter.status());
  filter_ = *std::move(filter);
  if (!FindsAny()) {
    return Invalid("--only: none of ", Grouped(kTrials), " generated cases has '",
                   Printable(plan.only), "'");
  }
  // For a backend that declares nothing, listing a case's variants may mean compiling it.
  if (backends.empty() ||
      std::ranges::any_of(backends, [](const BackendInfo& b) { return b.capabilities.empty(); })) {
    return absl::OkStatus();
  }
  for (const BackendInfo& backend : backends) capabilities_.push_back(backend.capabilities);
  // The campaign then says, case by case, what the backend lacks.
  if (!FindsAny()) capabilities_.clear();
  steers_ =
      steers && !capabilities_.empty() && profile_.scale == Scale::kSmall && plan.variant.empty();
  return absl::OkStatus();
}

bool RandomSource::FindsAny() const {
  for (uint64_t attempt = 0; attempt < kTrials; ++attempt) {
    if (Admits(GenerateCase(seed_, 0, profile_, attempt))) return true;
  }
  return false;
}

bool RandomSource::Admits(const Case& test_case) const {
  if (!filter_.Admits(test_case)) return false;
  if (capabilities_.empty()) return true;
  return std::ranges::any_of(capabilities_, [&](const std::vector<Capabilities>& choices) {
    const absl::StatusOr<Lowered> lowered =
        LowerToBest(test_case.module(), choices, test_case.conditions.backward_passes);
    return lowered.ok() && HoldsItsValues(choices[lowered->choice], test_case);
  });
}

Case RandomSource::Aimed(int64_t index) const {
  for (uint64_t attempt = 0;; ++attempt) {
    Case test_case = GenerateCase(seed_, index, profile_, attempt);
    if (Admits(test_case)) return test_case;
  }
}

absl::Status RandomSource::Prepare(int64_t index, CaseRunner& runner, double deadline) const {
  if (!steers_ || index < kFirstSteered) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  if (steering_) return absl::OkStatus();
  Steering steering;
  for (int64_t i = 0; i < kPilotCases; ++i) {
    if (Now() > deadline) return absl::CancelledError();
    const Case test_case = Aimed(i);
    ASSIGN_OR_RETURN(const CaseResults listed, runner.Check(test_case, {.list_only = true}));
    steering.Add(test_case, listed);
  }
  steering_ = std::move(steering);
  return absl::OkStatus();
}

CaseSource::Sourced RandomSource::Make(int64_t index) const {
  const std::string origin = absl::StrCat("seed ", seed_, ", case ", index);
  const uint64_t key = Mix(~seed_, index);
  for (uint64_t attempt = 0;
       steers_ && index >= kFirstSteered && key % 2 == 0 && attempt < kVariations; ++attempt) {
    std::optional<Case> varied = steering_->Vary(Mix(key, attempt), profile_);
    if (varied && Admits(*varied)) return {*std::move(varied), origin};
  }
  return {Aimed(index), origin};
}

}  // namespace convcheck

#include "campaign/random_source.h"

#include <ranges>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "isolation/stop_signal.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

// A filter must admit one case in about this many.
constexpr uint64_t kTrials = 30000;
constexpr int64_t kMaxInspected = 1 << 20;
// A short campaign pays for no pilot, and a long one for a fixed number.
constexpr auto kRoundStarts =
    std::to_array<int64_t>({2048, 2560, 3072, 4096, 5120, 6144, 8192, 12288, 16384, 32768});
// A later round's pilot is the steered cases among so many at the start of the round before. The
// first round's is the campaign's first cases, and a few of them once more at a large size.
constexpr int64_t kPilotSpan = 512;
constexpr int64_t kGrownPilotCases = 128;
constexpr uint64_t kVariations = 16;

size_t RoundsUpTo(int64_t index) {
  return std::ranges::upper_bound(kRoundStarts, index) - kRoundStarts.begin();
}

int64_t PilotSize(size_t round) { return kPilotSpan + (round == 0 ? kGrownPilotCases : 0); }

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
  if (backends.empty() || std::ranges::any_of(backends, [](const BackendInfo& b) {
        return b.capabilities.empty() || b.rewrites;
      })) {
    return absl::OkStatus();
  }
  for (const BackendInfo& backend : backends) capabilities_.push_back(backend.capabilities);
  // The campaign then says, case by case, what the backend lacks.
  if (!FindsAny()) capabilities_.clear();
  steers_ =
      steers && !capabilities_.empty() && profile_.scale == Scale::kSmall && plan.variant.empty();
  StartPilot();
  return absl::OkStatus();
}

bool RandomSource::FindsAny() const {
  for (uint64_t attempt = 0; attempt < kTrials; ++attempt) {
    if (StopSignal() != 0 || Admits(GenerateCase(seed_, 0, profile_, attempt))) return true;
  }
  return false;
}

bool RandomSource::Admits(const Case& test_case) const {
  if (!filter_.Admits(test_case)) return false;
  if (capabilities_.empty()) return true;
  return std::ranges::any_of(capabilities_, [&](const std::vector<Capabilities>& choices) {
    const absl::StatusOr<Lowered> lowered =
        LowerToBest(test_case.program, choices, test_case.conditions.backward_passes);
    return lowered.ok() && HoldsItsValues(choices[lowered->choice], test_case);
  });
}

std::optional<Case> RandomSource::Aimed(int64_t index, Stops stops) const {
  for (uint64_t attempt = 0; !stops(); ++attempt) {
    Case test_case = GenerateCase(seed_, index, profile_, attempt);
    if (Admits(test_case)) return test_case;
  }
  return std::nullopt;
}

std::optional<Steering::Probe> RandomSource::Steered(int64_t index) const {
  const uint64_t key = Mix(~seed_, index);
  if (!steers_ || RoundsUpTo(index) == 0 || key % 2 != 0) return std::nullopt;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Steering> steering = rounds_.at(RoundsUpTo(index) - 1);
  lock.unlock();
  for (uint64_t attempt = 0; attempt < kVariations && steering->HasRareVariant(); ++attempt) {
    std::optional<Steering::Probe> varied = steering->Vary(Mix(key, attempt));
    if (varied && Admits(varied->test_case)) return varied;
  }
  return std::nullopt;
}

std::optional<Case> RandomSource::FromPilots(int64_t index) const {
  {
    const std::lock_guard lock(mutex_);
    const int64_t position = index - kRoundStarts[0];
    if (position >= 0 && position < std::ssize(failed_)) return failed_[position];
  }
  std::optional<Steering::Probe> steered = Steered(index);
  return steered ? std::optional(std::move(steered->test_case)) : std::nullopt;
}

std::optional<Steering::Probe> RandomSource::PilotCase(size_t round, int64_t position,
                                                       Stops stops) const {
  if (round > 0) return Steered(kRoundStarts[round - 1] + position);
  std::optional<Case> test_case = Aimed(position % kPilotSpan, stops);
  if (test_case && position >= kPilotSpan) {
    Steps steps;
    if (test_case->conditions.backward_passes) steps.Add(Step::kBackwardPass);
    Variation variation(CallWithoutData(*test_case, steps), profile_);
    Draw draw(rc::Random({seed_, static_cast<uint64_t>(position), 4, 0}));
    test_case = variation.Grow(draw) ? variation.Finish(DataKind::kExact, draw) : std::nullopt;
    if (test_case && !Admits(*test_case)) return std::nullopt;
  }
  if (!test_case) return std::nullopt;
  return Steering::Probe{*std::move(test_case), /*generated=*/position < kPilotSpan};
}

void RandomSource::StartPilot() const {
  listed_.clear();
  for (int64_t position = 0; position < PilotSize(rounds_.size()); ++position)
    unlisted_.insert(position);
}

absl::Status RandomSource::ListPilots(size_t rounds, CaseRunner& runner, Stops stops) const {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return rounds_.size() >= rounds || !unlisted_.empty(); });
    const size_t round = rounds_.size();
    if (round >= rounds) return absl::OkStatus();
    const int64_t position = unlisted_.extract(unlisted_.begin()).value();
    lock.unlock();
    std::optional<Steering::Probe> probe = PilotCase(round, position, stops);
    absl::StatusOr<CaseResults> results = CaseResults();
    if (stops()) {
      results = absl::CancelledError();
    } else if (probe) {
      results = runner.Check(probe->test_case, {.list_only = true});
    }
    lock.lock();
    changed_.notify_all();
    if (!results.ok()) {
      unlisted_.insert(position);
      return results.status();
    }
    auto& listed = listed_[position];
    if (probe) listed.emplace(*std::move(probe), *std::move(results));
    if (std::ssize(listed_) < PilotSize(round)) continue;
    // In the order of their positions, whichever thread came first.
    Steering steering = round == 0 ? Steering(profile_) : *rounds_.back();
    for (const auto& [unused, entry] : listed_) {
      if (!entry) continue;
      const auto& [pilot, offers] = *entry;
      steering.Add(pilot, offers);
      if (round == 0 && !pilot.generated &&
          std::ranges::any_of(std::views::join(offers), IsFailure, &CheckResult::outcome)) {
        failed_.push_back(pilot.test_case);
      }
    }
    rounds_.push_back(std::make_shared<Steering>(std::move(steering)));
    StartPilot();
  }
}

absl::Status RandomSource::Prepare(int64_t index, CaseRunner& runner, double deadline) const {
  const auto stops = [&] { return StopSignal() != 0 || Now() > deadline; };
  if (steers_) RETURN_IF_ERROR(ListPilots(RoundsUpTo(index), runner, stops));
  if (filter_.empty()) return absl::OkStatus();
  // Under a narrow filter one case can take seconds to find, and Make cannot be cancelled.
  std::optional<Case> test_case = FromPilots(index);
  if (!test_case) test_case = Aimed(index, stops);
  if (!test_case) return absl::CancelledError();
  const std::lock_guard lock(mutex_);
  prepared_.emplace(index, *std::move(test_case));
  return absl::OkStatus();
}

CaseSource::Sourced RandomSource::Make(int64_t index) const {
  const std::string origin = absl::StrCat("seed ", seed_, ", case ", index);
  std::unique_lock lock(mutex_);
  if (auto prepared = prepared_.extract(index)) return {std::move(prepared.mapped()), origin};
  lock.unlock();
  std::optional<Case> test_case = FromPilots(index);
  if (!test_case) test_case = Aimed(index, [] { return false; });
  return {*std::move(test_case), origin};
}

}  // namespace convcheck

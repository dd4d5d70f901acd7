#include "runner/triage.h"

#include <algorithm>
#include <bit>

#include "absl/strings/match.h"
#include "base/hash.h"
#include "generators/shrinker.h"
#include "hlo/conv_spec.h"

#include "rewrites/lowering.h"

namespace convcheck {

namespace {

// By likeness: the checks that may go into reductions which end at a known finding, at the start
// and for each case run.
constexpr std::array<double, 3> kInitialBudget = {2000, 2000, 0};
constexpr std::array<double, 3> kBudgetPerCase = {0.15, 0.15, 0.05};
constexpr size_t kMaxCachedProjections = 1 << 14;
constexpr size_t kMaxWaivedFindings = 1000;

// The two 16-bit types count as one: kernels treat them alike.
bool SameTypes(const Case& a, const Case& b) {
  const auto types = [](const Case& c) {
    const ConvSpec spec = PrincipalSpec(c.module).value_or(ConvSpec());
    const auto family = [](ElementType type) {
      return type == ElementType::kBF16 ? ElementType::kF16 : type;
    };
    return std::pair(family(spec.input_type), family(spec.ResultType()));
  };
  return types(a) == types(b);
}

// Whether the move only widens the operands to the result type, as the lowering may have done.
bool WidensOperands(const Case& from, const Case& to) {
  const ConvSpec before = PrincipalSpec(from.module).value_or(ConvSpec());
  return before.input_type != before.output_type &&
         PrincipalSpec(to.module).value_or(ConvSpec()).input_type == before.output_type;
}

constexpr const char* kSomeData = "only some data shows it";

bool Fails(CaseRunner& runner, const Failure& failure, const Case& test_case) {
  return RetryOn(runner, failure, test_case).value_or(Retry::kOther) == Retry::kFails;
}

bool NeedsParticularData(CaseRunner& runner, const Failure& failure) {
  if (failure.result.outcome != Outcome::kWrongResult) return false;
  const Case& test_case = failure.test_case;
  return failure.result.symptom == kLostPrecision ||
         std::ranges::count_if(OnSmallIntegers(test_case.module, test_case.conditions),
                               [&](const Case& c) { return !Fails(runner, failure, c); }) > 1;
}

// Whether the finding's own case fails on the failure's variant too.
bool ShowsOnVariant(CaseRunner& runner, const Finding& finding, const Failure& failure) {
  Failure there = {.backend = failure.backend, .result = finding.result};
  there.result.variant = failure.result.variant;
  return failure.result.variant == finding.result.variant ||
         Fails(runner, there, finding.test_case);
}

}  // namespace

// A case as the backend saw it. Where that was as a backward pass, a finding that needs no such
// pass is about the forward convolution that the backend was told of, not about the module's.
class Triage::View {
 public:
  View(const Failure& failure, const Case& test_case)
      : case_(test_case),
        forward_(absl::StrContains(failure.result.steps, kBackwardStep) ? ForwardForm(test_case)
                                                                        : std::nullopt),
        traits_(TraitsOf(test_case)) {
    if (forward_) forward_->data = test_case.data;  // Only its kind is looked at.
    forward_traits_ = forward_ ? TraitsOf(*forward_) : traits_;
  }

  const Case& For(const Known& known) const { return TakesForward(known) ? *forward_ : case_; }
  bool HasTraitsOf(const Known& known) const {
    return known.finding.reproducible &&
           Includes(TakesForward(known) ? forward_traits_ : traits_, known.traits);
  }

 private:
  bool TakesForward(const Known& known) const {
    return forward_ && !known.finding.test_case.conditions.backward_passes;
  }

  const Case& case_;
  std::optional<Case> forward_;
  Traits traits_;
  Traits forward_traits_;
};

Triage::Triage(TriageOptions options, const std::vector<Finding>& known)
    : options_(std::move(options)) {
  for (const Finding& finding : known) {
    Append(finding);
    unwaived_ += IsWaived(finding, finding.result.variant) ? 0 : 1;
  }
}

void Triage::Append(const Finding& finding) {
  known_.push_back(std::make_shared<Known>(Known{static_cast<int>(known_.size()), finding,
                                                 NecessaryTraits(finding.test_case),
                                                 Projectable(finding.test_case)}));
}

std::vector<Finding> Triage::FindingsFrom(size_t first) const {
  const std::lock_guard lock(mutex_);
  std::vector<Finding> findings;
  for (size_t i = first; i < known_.size(); ++i) findings.push_back(known_[i]->finding);
  return findings;
}

// The findings that fail in the same way, the most specific first.
Triage::KnownList Triage::Candidates(const Failure& failure, bool any_symptom) const {
  const std::lock_guard lock(mutex_);
  KnownList candidates;
  for (const auto& known : known_) {
    if (known->finding.backend.spec == options_.backends[failure.backend].spec &&
        known->finding.result.outcome == failure.result.outcome &&
        (any_symptom || SameFailure(failure.result, known->finding.result))) {
      candidates.push_back(known);
    }
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const auto& known) { return std::popcount(known->traits); });
  return candidates;
}

bool Triage::IsWaived(const Finding& finding, const std::string& variant) const {
  return std::ranges::any_of(
      options_.waivers, [&](const Waiver& waiver) { return Matches(waiver, finding, variant); });
}

// Whether the finding's cause is at work, on the failure's variant, in a case like `other`.
bool Triage::Explains(CaseRunner& runner, const Known& known, const Failure& failure,
                      const Case& other, Projection projection) {
  const Finding& finding = known.finding;
  const auto cached = [&](uint64_t what, const auto& fails) {
    const uint64_t key = Mix(Mix(known.position, HashText(failure.result.variant)), what);
    std::unique_lock lock(mutex_);
    if (const auto found = projections_.find(key); found != projections_.end()) {
      return found->second;
    }
    lock.unlock();
    const bool result = fails();
    lock.lock();
    if (projections_.size() >= kMaxCachedProjections) projections_.clear();
    return projections_[key] = result;
  };
  const std::optional<ConvSpec> other_spec = PrincipalSpec(other.module);
  if (!known.spec || !other_spec) {
    // It needs its own data, which says nothing of other types.
    return (projection == Projection::kAtLeast || !HasOwnData(known.traits) ||
            SameTypes(finding.test_case, other)) &&
           cached(0, [&] { return ShowsOnVariant(runner, finding, failure); });
  }
  return std::ranges::all_of(
      Project(*known.spec, *other_spec, projection), [&](const ConvSpec& spec) {
        return cached(HashProjection(spec), [&] {
          return std::ranges::any_of(
              OnSmallIntegers(BuildModule(spec), finding.test_case.conditions),
              [&](const Case& c) { return Fails(runner, failure, c); });
        });
      });
}

int Triage::FindSameCause(CaseRunner& runner, const Reduction& reduction, bool particular_data) {
  const Failure& failure = reduction.failure;
  const Traits traits = NecessaryTraits(failure.test_case);
  const bool narrow = ByteWidth(failure.test_case.module.entry.result_shape().type) == 2;
  const auto same_cause = [&](const Known& known) {
    const Finding& finding = known.finding;
    const bool same_symptom = SameFailure(failure.result, finding.result);
    const bool flaky = !FindNote(finding.result.details, "flaky").empty();
    // Of a failure that never came back, only the symptom is known.
    if (!reduction.reproducible || !finding.reproducible) {
      return same_symptom && !reduction.reproducible && flaky;
    }
    // Lost precision can look gross: in 16 bits, after cancellation, or at the ends of a range.
    if (particular_data && FindNote(finding.result.details, "data") == kSomeData &&
        SameTypes(finding.test_case, failure.test_case) &&
        (same_symptom || narrow || (HasOwnData(traits) && HasOwnData(known.traits))) &&
        AlikeButForStranded(traits, known.traits)) {
      return ShowsOnVariant(runner, finding, failure);
    }
    // A small error is a gross one that a loose bound nearly hides.
    const bool minimal = reduction.finished && !flaky && same_symptom;
    if (!same_symptom && failure.result.symptom != kLostPrecision) return false;
    if (minimal ? traits != known.traits : !Includes(traits, known.traits)) return false;
    const Failure alike = {
        .backend = failure.backend,
        .result = {failure.result.variant, finding.result.outcome, "", finding.result.symptom}};
    return flaky || ((same_symptom || known.spec) &&
                     Explains(runner, known, alike, failure.test_case, Projection::kAtLeast));
  };
  for (const auto& known :
       Candidates(failure, /*any_symptom=*/failure.result.outcome == Outcome::kWrongResult)) {
    if (same_cause(*known)) return known->position;
  }
  return -1;
}

Triage::Placement Triage::Add(Finding finding) {
  const bool waived = IsWaived(finding, finding.result.variant);

  const std::lock_guard lock(mutex_);
  for (const auto& known : known_) {
    if (known->finding.name != finding.name) continue;
    if (known->finding.backend.spec == finding.backend.spec) return {.finding = known->position};
    finding.name += "b";  // Two backends that give themselves one name.
  }
  if (waived ? known_.size() >= kMaxWaivedFindings : unwaived_ >= options_.max_findings) return {};
  unwaived_ += waived ? 0 : 1;
  Append(finding);
  return {.finding = known_.back()->position, .is_new = true};
}

Triage::Placement Triage::Place(CaseRunner& runner, const Failure& failure,
                                const std::string& origin, int64_t cases_run) {
  const KnownList candidates = Candidates(failure);
  const View view(failure, failure.test_case);
  const auto has_its_traits = [&](const auto& known) { return view.HasTraitsOf(*known); };
  Likeness likeness = kExplained;
  auto nearest = std::ranges::find_if(candidates, [&](const auto& known) {
    return has_its_traits(known) &&
           Explains(runner, *known, failure, view.For(*known), Projection::kExact);
  });
  if (nearest == candidates.end()) {
    nearest = std::ranges::find_if(candidates, has_its_traits);
    likeness = nearest == candidates.end() ? kUnlike : kHasItsTraits;
    if (likeness == kUnlike) nearest = candidates.begin();
  }

  // A guess must not turn a failure that may be new into a waived one.
  const bool may_skip =
      !candidates.empty() &&
      (likeness == kExplained || !IsWaived((*nearest)->finding, failure.result.variant));
  {
    const std::lock_guard lock(mutex_);
    const bool full = unwaived_ >= options_.max_findings;
    const double budget =
        kInitialBudget[likeness] + kBudgetPerCase[likeness] * static_cast<double>(cases_run);
    if (full && likeness != kExplained) return {};
    if (may_skip && (full || static_cast<double>(wasted_checks_[likeness]) >= budget)) {
      return {.finding = (*nearest)->position, .guessed = likeness != kExplained};
    }
  }

  // A smaller or plainer case may wake a known fault that this one lacks, and then lose its own.
  const auto is_awake = [&](const std::shared_ptr<const Known>& known, const View& in) {
    return in.HasTraitsOf(*known) &&
           Explains(runner, *known, failure, in.For(*known), Projection::kAtLeast);
  };
  KnownList dormant;
  std::ranges::copy_if(candidates, std::back_inserter(dormant), [&](const auto& known) {
    return has_its_traits(known) && !is_awake(known, view);
  });
  const auto slid = [&](const Case& from, const Case& to) {
    if (dormant.empty()) return false;
    const View smaller(failure, to);
    const auto woken = [&](const auto& known) { return is_awake(known, smaller); };
    if (WidensOperands(from, to)) std::erase_if(dormant, woken);
    return std::ranges::any_of(dormant, woken);
  };
  Reduction reduction = Reduce(runner, failure, {options_.reduce_seconds, slid});

  const bool particular_data =
      reduction.reproducible && NeedsParticularData(runner, reduction.failure);
  Placement placement = {.finding = FindSameCause(runner, reduction, particular_data)};
  if (placement.finding < 0) {
    Characterize(runner, reduction, options_.reduce_seconds / 2);
    if (particular_data) reduction.failure.result.details.emplace_back("data", kSomeData);
    placement.finding =
        FindSameCause(runner, reduction, particular_data);  // Another thread may have been faster.
  }
  if (placement.finding < 0) {
    Finding finding =
        MakeFinding(options_.backends[failure.backend], std::move(reduction.failure.test_case),
                    std::move(reduction.failure.result), origin);
    finding.reproducible = reduction.reproducible;
    placement = Add(std::move(finding));
  }
  const std::lock_guard lock(mutex_);
  if (!placement.is_new) wasted_checks_[likeness] += reduction.checks;
  return placement;
}

}  // namespace convcheck

#include "triage/class_bounds.h"

#include <algorithm>

namespace convcheck {

namespace {

// Calls that are tried inside the class: at first, and after each new bound.
constexpr int kFirstTries = 128;
constexpr int kFurtherTries = 48;
// Calls that are tried outside a bound before it stands.
constexpr int kTriesOutside = 40;
constexpr int kSporadicFactor = 4;
// Inside a bound, a sporadic failure must be this much likelier than a pass. Otherwise small calls
// may pass only because they give it fewer chances.
constexpr int kSporadicOdds = 4;
constexpr int kDrawsPerTry = 32;
constexpr int kMaxProposals = 40;
// A bound must leave out this many calls that passed.
constexpr int kLeastExcluded = 2;
// A lower bound on a product would say only that not every size is 1.
constexpr int64_t kLeastProductBound = 4;
// An upper bound that had to be raised this often is none.
constexpr int kMaxRaises = 3;

struct Bound {
  size_t quantity = 0;
  ValueSet values;
  bool upper = false;
  int excluded = 0;
};

class BoundSearch {
 public:
  BoundSearch(CallTrials& trials, const std::vector<Call>& failing, bool sporadic, CaseClass cases)
      : trials_(trials),
        sporadic_(sporadic),
        cases_(std::move(cases)),
        features_(WithFeaturesOf(failing[0])),
        max_work_(std::max(4 * CostOf(failing[0].conv), 0x1p14)),
        quantities_(QuantitiesFor(failing[0])),
        raises_(quantities_.size()) {
    for (const Call& call : failing) Record({call, true});
  }

  CaseClass Run() && {
    Explore(kFirstTries, nullptr);
    for (int proposals = 0; proposals < kMaxProposals; ++proposals) {
      const Bound best = BestBound();
      if (best.excluded < kLeastExcluded) break;
      // Where time has run out, a bound stands untried: too narrow a class is the safer error.
      if (Explore(kTriesOutside * (sporadic_ ? kSporadicFactor : 1), &best)) {
        raises_[best.quantity] += best.upper ? 1 : 0;
        continue;
      }
      if (FailsWithMoreGeometry(best)) {
        refuted_.insert(best.quantity);
        continue;
      }
      bounds_.push_back(best);
      Explore(kFurtherTries, nullptr);
    }
    DropImplied();
    for (const Bound& bound : bounds_) cases_.Restrict(quantities_[bound.quantity], bound.values);
    return std::move(cases_);
  }

 private:
  using Values = std::vector<Dims>;  // By quantity.

  bool Holds(const Bound& bound, const Call& call) const {
    return bound.values.ContainsAny(quantities_[bound.quantity].Of(call));
  }

  bool WithinBounds(const Values& values) const {
    return std::ranges::all_of(
        bounds_, [&](const Bound& b) { return b.values.ContainsAny(values[b.quantity]); });
  }

  void Record(const CallTrial& trial) {
    Values& values = (trial.fails ? failing_ : passing_).emplace_back();
    for (const Quantity& quantity : quantities_) values.push_back(quantity.Of(trial.call));
    if (trial.fails) starts_.push_back(trial.call);
  }

  // Mostly a small one, or the walk would drift away from the lower bounds.
  const Call& DrawStart() {
    const Call* start = &starts_[draw_.Between(0, std::ssize(starts_) - 1)];
    for (int rivals = draw_.OneOf({0, 2, 8}); rivals > 0; --rivals) {
      const Call& rival = starts_[draw_.Between(0, std::ssize(starts_) - 1)];
      if (CostOf(rival.conv) < CostOf(start->conv)) start = &rival;
    }
    return *start;
  }

  // Tries calls of the class, which with a bound lie outside that. Returns whether one of those
  // failed.
  bool Explore(int tries, const Bound* outside) {
    for (; tries > 0 && !trials_.stopped(); --tries) {
      for (int draws = 0; draws < kDrawsPerTry; ++draws) {
        const Call call = Nearby(DrawStart(), draw_);
        if (!IsValid(call.conv) || CostOf(call.conv) > max_work_ ||
            (outside != nullptr && Holds(*outside, call)) || !cases_.Contains(call) ||
            !std::ranges::all_of(bounds_, [&](const Bound& b) { return Holds(b, call); }) ||
            WithFeaturesOf(call) != features_) {
          continue;
        }
        const std::optional<CallTrial> trial = trials_.Try(call);
        if (trial) Record(*trial);
        if (trial && trial->fails && outside != nullptr) return true;
        break;
      }
    }
    return false;
  }

  // Padding gives an input of one position many results, and cropping does the reverse. So a bound
  // that leaves out only a size of 1 may be on the wrong one of the two. A new feature may also
  // bring in another fault, which is why it refutes no other bound.
  bool FailsWithMoreGeometry(const Bound& bound) {
    if (bound.values.ranges() != std::map<int64_t, int64_t>{{2, ValueSet::kNoEnd}}) return false;
    for (int draws = 0, tries = 0; draws < kTriesOutside * kDrawsPerTry && tries < kTriesOutside;
         ++draws) {
      Call call = Nearby(DrawStart(), draw_);
      AddGeometry(draw_, call);
      if (!IsValid(call.conv) || CostOf(call.conv) > max_work_ || !cases_.Contains(call) ||
          Holds(bound, call)) {
        continue;
      }
      ++tries;
      if (trials_.Try(call).value_or(CallTrial()).fails) return true;
    }
    return false;
  }

  // Those that hold every call which failed. Only a single attribute gets an upper one.
  std::vector<Bound> BoundsOn(size_t i) const {
    const Attribute& first = Attributes()[quantities_[i].factors[0]];
    if (refuted_.contains(i)) return {};
    std::vector<Bound> bounds = {{i}};
    int64_t least = ValueSet::kNoEnd;
    int64_t most = 0;
    for (const Values& values : failing_) {
      least = std::min(least, std::ranges::max(values[i]));
      most = std::max(most, std::ranges::min(values[i]));
      if (!first.words.empty()) bounds[0].values.Add(values[i][0], values[i][0]);
    }
    if (!first.words.empty()) return bounds;
    // Between the two, nothing is known.
    int64_t passes_up_to = first.steps[0] - 1;
    for (const Values& values : passing_) {
      const int64_t value = std::ranges::max(values[i]);
      if (value < least) passes_up_to = std::max(passes_up_to, value);
    }
    if (quantities_[i].factors.size() > 1 && passes_up_to < kLeastProductBound) return {};
    bounds[0].values.Add(passes_up_to + 1, ValueSet::kNoEnd);
    if (quantities_[i].is_attribute() && first.steps.size() == 1 &&
        first.kind != Attribute::Kind::kTotal && raises_[i] < kMaxRaises) {
      bounds.emplace_back(Bound{.quantity = i, .upper = true}).values.Add(first.steps[0], most);
    }
    return bounds;
  }

  Bound BestBound() const {
    std::vector<const Values*> inside;
    for (const Values& values : passing_) {
      if (WithinBounds(values)) inside.push_back(&values);
    }
    Bound best;
    for (size_t i = 0; i < quantities_.size() && !inside.empty(); ++i) {
      for (Bound& bound : BoundsOn(i)) {
        for (const Values* values : inside)
          bound.excluded += bound.values.ContainsAny((*values)[i]) ? 0 : 1;
        const bool dense =
            std::ssize(failing_) >= kSporadicOdds * (std::ssize(inside) - bound.excluded);
        if (bound.excluded > best.excluded && (dense || !sporadic_)) best = bound;
      }
    }
    return best;
  }

  // A later bound may leave out all that an earlier one does.
  void DropImplied() {
    const auto passing_inside = [&] {
      return std::ranges::count_if(passing_, [&](const Values& v) { return WithinBounds(v); });
    };
    const int64_t with_all = passing_inside();
    for (size_t left = bounds_.size(); left > 0; --left) {
      const Bound bound = bounds_.front();
      bounds_.erase(bounds_.begin());
      if (passing_inside() >= with_all + kLeastExcluded) bounds_.push_back(bound);
    }
  }

  CallTrials& trials_;
  const bool sporadic_;
  CaseClass cases_;
  const CaseClass features_;
  const double max_work_;
  const std::vector<Quantity> quantities_;
  std::vector<int> raises_;   // By quantity.
  std::set<size_t> refuted_;  // Quantities that get no bound.
  std::vector<Bound> bounds_;
  std::vector<Call> starts_;  // The calls that failed.
  std::vector<Values> failing_;
  std::vector<Values> passing_;
  Draw draw_{rc::Random({0, 0, 0, 0})};
};

}  // namespace

CaseClass WithBounds(CallTrials& trials, const std::vector<Call>& failing, bool sporadic,
                     CaseClass cases) {
  return BoundSearch(trials, failing, sporadic, std::move(cases)).Run();
}

}  // namespace convcheck

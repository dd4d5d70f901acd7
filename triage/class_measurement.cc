#include "triage/class_measurement.h"

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "generators/shrinker.h"
#include "isolation/stop_signal.h"
#include "rewrites/steps.h"
#include "triage/class_bounds.h"
#include "triage/class_generalization.h"
#include "triage/membership.h"
#include "triage/size_scan.h"

namespace convcheck {

namespace {

using Kind = Attribute::Kind;

// How often a range must pass to be left out, and how often it may be declined before it is given
// up. A failure that needs particular values passes by chance more often.
constexpr int kRounds = 24;
constexpr int kSporadicRounds = 96;
constexpr int kMaxUndecided = 6;
constexpr int kDraws = 12;
// The reduced case is a corner of its class, where much passes that fails elsewhere. So the first
// rounds also take steps from one failing case to another.
constexpr int kWalkingRounds = 8;
constexpr int kStepsPerRound = 6;
// A feature hides the failure only if this many of its tries should have failed.
constexpr int kLeastExpectedFailures = 6;

// One range of one attribute's values.
struct Cell {
  size_t attribute;
  int64_t first;
  int64_t last;
  bool fails = false;
  int passes = 0;
  int undecided = 0;
  bool known_fails = false;  // A known fault failed it in the same way.

  bool Holds(const Call& call) const {
    return std::ranges::any_of(Attributes()[attribute].get(call),
                               [&](int64_t value) { return first <= value && value <= last; });
  }
};

// Setting either type picks a usual pair. But a layer on 8-bit operands rounds to other small types
// too, so there the type that was not set can stay.
void KeepOtherType(const Conv& before, bool result_was_set, Conv& conv) {
  const ElementType input = (result_was_set ? before : conv).input.type;
  const ElementType result = (result_was_set ? conv : before).ResultType();
  if (!IsNarrow(input) || result == ElementType::kPred || ByteWidth(result) > 2 ||
      IsFloat(input) != IsFloat(result)) {
    return;
  }
  if (result_was_set) conv = before;
  PostOp convert = RoundTo(result);
  if (before.ResultZeroPoint() != 0) convert.constant = before.ResultZeroPoint();
  conv.post_ops.Set(convert);
  conv.output.type = AccumulatorType(input);
  if (!result_was_set) conv.kernel.type = UsualKernelType(conv);
}

class Measurement {
 public:
  Measurement(CaseRunner& runner, const Failure& failure, const Call& reduced, bool sporadic,
              const CaseClass& sizes, const ReduceOptions& options)
      : runner_(runner),
        failure_(failure),
        reduced_(reduced),
        sporadic_(sporadic),
        sizes_(sizes),
        options_(options),
        features_(WithFeaturesOf(reduced)),
        max_work_(std::max(4 * CostOf(reduced.conv), 0x1p17)),
        bases_{WithPlainLabels(reduced)} {
    for (size_t i = 0; i < Attributes().size(); ++i) AddCells(i);
    MarkFailing(reduced);
  }

  std::optional<CaseClass> Run() {
    const double deadline = Now() + options_.seconds;
    const int rounds = IsCostly(failure_.test_case) ? 1 : sporadic_ ? kSporadicRounds : kRounds;
    for (int round = 0; round < rounds; ++round) {
      for (Cell& cell : cells_) {
        if (!cell.fails && cell.undecided < kMaxUndecided + cell.passes && Now() < deadline &&
            StopSignal() == 0) {
          if (!Try(cell, round).ok()) return std::nullopt;
        }
      }
      if (round < kWalkingRounds && rounds > 1 && !Walk(round, deadline).ok()) return std::nullopt;
    }
    CaseClass cases = features_;
    for (size_t i = 0; i < Attributes().size(); ++i) Conclude(i, cases);
    cases.computed = sizes_.computed;
    // A post-op may have seemed needless only because another fault failed the case without it.
    const auto is_alike = [&](const CheckResult& r) { return SameFailure(r, failure_.result); };
    if (!FailureInClass(runner_, failure_, reduced_, cases, is_alike)) {
      for (const auto& [position, present] : features_.allowed) {
        if (!cases.Requires(position)) cases.allowed[position] = present;
      }
    }
    return cases;
  }

  const std::vector<Call>& failing() const { return bases_; }

 private:
  void AddCells(size_t position) {
    const Attribute& attribute = Attributes()[position];
    const bool required = features_.Requires(position);
    if (attribute.kind == Kind::kDerived) return;
    // One NaN hides any fault of a tiny case, and none of a larger one.
    if (!required && attribute.optional() && position >= PositionOf("wide_data")) return;
    std::vector<int64_t> steps = attribute.steps;
    // A failure that needs a stride of 64 says nothing of one of 4.
    while (required && attribute.words.empty() &&
           2 * std::bit_floor<uint64_t>(steps.back()) <=
               std::ranges::max(attribute.get(reduced_))) {
      steps.push_back(2 * std::bit_floor<uint64_t>(steps.back()));
    }
    // Of a feature that the failure does not need, the question is only whether it hides it.
    const size_t count =
        attribute.optional() && !required && attribute.words.empty() ? 2 : steps.size();
    // Another post-op may do in place of one that is required.
    for (size_t i = required && attribute.kind != Kind::kPostOp ? 1 : 0; i < count; ++i) {
      Cell& cell = cells_.emplace_back(
          Cell{position, steps[i], i + 1 < count ? steps[i + 1] - 1 : ValueSet::kNoEnd});
      cell.fails = attribute.kind == Kind::kTotal && cell.first > attribute.get(reduced_)[0];
    }
  }

  void MarkFailing(const Call& call) {
    for (Cell& cell : cells_) {
      // Of several values, any one may be the one that matters.
      const Dims values = Attributes()[cell.attribute].get(call);
      const bool one = std::ranges::count(values, values[0]) == std::ssize(values);
      cell.fails |= (one || call == reduced_) && cell.Holds(call);
    }
  }

  void Set(const Cell& cell, bool plainly, Call& call) {
    const Attribute& attribute = Attributes()[cell.attribute];
    int64_t value = attribute.kind == Kind::kTotal ? cell.last : cell.first;
    if (!plainly && attribute.words.empty() && attribute.kind != Kind::kTotal) {
      const int64_t last = attribute.kind == Kind::kChoice ? value : std::min(cell.last, 2 * value);
      value = draw_.Between(value, last);
      // Libraries tell channels apart by their remainder.
      const int64_t alike = value - ((value - attribute.get(call)[0]) & 3);
      if (alike >= cell.first && draw_.Percent(50)) value = alike;
    }
    const Conv before = call.conv;
    attribute.set(value, draw_, call);
    if ((attribute.name == "type" || attribute.name == "result") && draw_.Percent(50)) {
      KeepOtherType(before, attribute.name == "result", call.conv);
    }
    if (!plainly && draw_.Percent(60)) KeepRelations(before, draw_, call.conv);
    const bool same_outputs = attribute.name != "input_size" && draw_.Percent(50);
    if (Product(before.OutputDims()) > 0) FitInput(before, same_outputs, call.conv);
  }

  // A failing call with the cell's value. After the first round, other sizes vary too.
  std::optional<Case> DrawCase(const Cell& cell, int round, Call& call) {
    for (int draws = 0; draws < kDraws; ++draws) {
      const bool plainly = round == 0 && draws < kDraws / 2;
      call = bases_[plainly && draws == 0 ? 0 : draw_.Between(0, std::ssize(bases_) - 1)];
      for (int64_t& size : call.conv.input_sizes) {
        size += plainly || draw_.Percent(60) ? 0 : draw_.Between(1, 3);
      }
      // More sums, and longer ones, give rare data more chances.
      for (int64_t* size : {&call.conv.input_features, &call.conv.batch}) {
        if (sporadic_ && !plainly && draw_.Percent(30)) *size *= draw_.Between(2, 8);
      }
      Set(cell, plainly, call);
      RestoreFeatures(features_, reduced_, cell.attribute, draw_, call);
      if (!cell.Holds(call) || !HasFeatures(cell, call) || CostOf(call.conv) > max_work_) continue;
      const uint64_t seed = round % 4 == 0 ? 0 : draw_.Bits() | 1;
      if (std::optional<Case> made = CaseOf(call, failure_.test_case, seed)) return made;
    }
    return std::nullopt;
  }

  bool HasFeatures(const Cell& cell, const Call& call) const {
    CaseClass others = features_;
    others.allowed.erase(cell.attribute);
    return others.Contains(call) && sizes_.Contains(call);
  }

  // An error means that the backend no longer starts.
  absl::Status Try(Cell& cell, int round) {
    Call intended;
    const std::optional<Case> test_case = DrawCase(cell, round, intended);
    absl::StatusOr<Results> run = test_case ? RunAgain(runner_, failure_, *test_case) : Results();
    if (absl::IsUnavailable(run.status())) return run.status();
    const Results results = std::move(run).value_or(Results());
    const std::optional<Call> call =
        results.empty() ? std::nullopt : CallOf(*test_case, results[0].steps);
    if (!call || !cell.Holds(*call) || !HasFeatures(cell, *call)) {
      ++cell.undecided;
    } else if (IsFailure(results[0].outcome) && options_.is_known &&
               options_.is_known({*test_case, failure_.backend, results[0]})) {
      ++cell.undecided;
      cell.known_fails |= SameFailure(results[0], failure_.result);
    } else if (IsOverflow(cell, results[0])) {
      cell.fails = true;
    } else if (SameFailure(results[0], failure_.result)) {
      cell.fails = true;
      MarkFailing(*call);
      if (IsBase(cell, *call)) bases_.push_back(intended);
    } else {
      const bool unseen = Attributes()[cell.attribute].kind == Kind::kPostOp && cell.first > 0 &&
                          results[0].steps.Has(Step::kPostOps);
      ++(IsClean(results[0].outcome) && !unseen ? cell.passes : cell.undecided);
    }
    return absl::OkStatus();
  }

  absl::Status Walk(int round, double deadline) {
    for (int steps = 0; steps < kStepsPerRound && Now() < deadline && StopSignal() == 0;) {
      Cell& cell = cells_[draw_.Between(0, std::ssize(cells_) - 1)];
      if (!cell.fails || !IsSize(cell)) continue;
      ++steps;
      RETURN_IF_ERROR(Try(cell, round + 1));
    }
    return absl::OkStatus();
  }

  // A fault that loses precision may make an infinity of the largest float.
  bool IsOverflow(const Cell& cell, const CheckResult& result) const {
    return failure_.result.symptom == kLostPrecision && result.symptom == kWrongValues &&
           cell.attribute == PositionOf("wide_data") &&
           cell.first == WideValue(ValueKind::kExtremes);
  }

  bool IsSize(const Cell& cell) const {
    const Attribute& attribute = Attributes()[cell.attribute];
    return attribute.kind == Kind::kSize || attribute.name == "rank" ||
           (attribute.of_window && features_.Requires(cell.attribute));
  }

  // Other types or features could carry another fault into the measurement.
  bool IsBase(const Cell& cell, const Call& call) const {
    const Attribute& attribute = Attributes()[cell.attribute];
    return (attribute.words.empty() || features_.Requires(cell.attribute)) &&
           WithFeaturesOf(call) == features_ &&
           CostOf(call.conv) <= std::max(2 * CostOf(reduced_.conv), 0x1p13);
  }

  // In the ranges that fail at all.
  double FailureRate() const {
    double fails = 0;
    double passes = 0;
    for (const Cell& cell : cells_) {
      fails += cell.fails ? 1 : 0;
      passes += cell.fails ? cell.passes : 0;
    }
    return fails / (fails + passes);
  }

  // Such a value is left out already, and need not split a range.
  bool HasWrongRemainder(const Cell& cell) const {
    const std::string& name = Attributes()[cell.attribute].name;
    return cell.first == cell.last && std::ranges::any_of(sizes_.computed, [&](const auto& term) {
             const auto& [factors, modulus] = term.first;
             return (factors == std::vector{cell.attribute} ||
                     factors == std::vector{PositionOf("total_" + name)}) &&
                    !term.second.Contains(cell.first % modulus, cell.first % modulus);
           });
  }

  void Conclude(size_t position, CaseClass& cases) const {
    const Attribute& attribute = Attributes()[position];
    // With rare failures or few tries, a size that passed above one that failed may have been luck.
    const bool bound_only =
        (sporadic_ || IsCostly(failure_.test_case)) && attribute.kind == Kind::kSize;
    // Where time ran out, what was never tried is left out; but no feature is thought to hide it.
    const bool must_try = !attribute.optional() || features_.Requires(position);
    ValueSet failing;
    bool matters = false;
    for (const Cell& cell : cells_) {
      if (cell.attribute != position) continue;
      const bool fails = cell.fails || (cell.known_fails && cell.passes == 0) ||
                         ((bound_only || HasWrongRemainder(cell)) && !failing.ranges().empty());
      if (fails) failing.Add(cell.first, cell.last);
      matters |= !fails && (must_try ? cell.passes > 0 || cell.undecided == 0
                                     : cell.passes * FailureRate() >= kLeastExpectedFailures);
    }
    const int64_t none = attribute.steps[0];
    if (matters) {
      cases.allowed[position] = failing;
    } else if (failing.Contains(none, none)) {
      cases.allowed.erase(position);
    }
  }

  CaseRunner& runner_;
  const Failure& failure_;
  const Call reduced_;
  const bool sporadic_;     // It shows on some data only, or in some runs.
  const CaseClass& sizes_;  // Outside these terms, that a call passes says nothing of its cell.
  const ReduceOptions& options_;
  const CaseClass features_;
  const double max_work_;
  std::vector<Call> bases_;  // Failing calls that differ from the reduced one in sizes only.
  std::vector<Cell> cells_;
  Draw draw_{rc::Random({0, 0, 0, 0})};
};

// A class says nothing of magnitudes among small integers, so that of a sum which saturates would
// hold every fault of the same shapes. Post-ops have constants, which make large values of any
// data.
bool NeedsLargerValues(CaseRunner& runner, const Failure& failure, Call call,
                       const CaseClass& cases) {
  if (failure.result.outcome != Outcome::kWrongResult || !call.values.empty() ||
      cases.Requires(PositionOf("fused")) || IsCostly(failure.test_case) ||
      FailsOnOnes(runner, failure, kRounds)) {
    return false;
  }
  // A few elements may come out right by chance.
  call.conv.batch *= 8;
  const std::optional<Case> larger = CaseOf(call, failure.test_case, /*seed=*/1);
  return !larger || !FailsOnOnes(runner, {*larger, failure.backend, failure.result}, kRounds / 4);
}

}  // namespace

std::optional<CaseClass> MeasureClass(CaseRunner& runner, const Reduction& reduction,
                                      const ReduceOptions& options) {
  const Failure& failure = reduction.failure;
  if (!reduction.reproducible || failure.test_case.conv() == nullptr) return std::nullopt;
  const bool sporadic =
      reduction.particular_data || failure.result.outcome == Outcome::kNondeterministic;
  const Call reduced = *CallOf(failure.test_case, failure.result.steps);
  const double deadline = Now() + options.seconds;
  const bool varies_sizes = !IsCostly(failure.test_case) && !reduced.conv.IsEmpty();
  const auto share = [&](double part) {
    return ReduceOptions{part * (deadline - Now()), options.is_known};
  };
  CallTrials scanning(runner, failure, share(0.25));
  const SizeScan scan = varies_sizes ? ScanSizes(scanning, reduced) : SizeScan();
  if (!scanning.backend_starts()) return std::nullopt;
  const ReduceOptions for_ranges = share(varies_sizes ? 0.7 : 1);
  Measurement measurement(runner, failure, reduced, sporadic, scan.terms, for_ranges);
  std::optional<CaseClass> cases = measurement.Run();
  if (cases && varies_sizes) cases = Generalized(runner, failure, reduced, *cases, share(0.5));
  if (cases) cases->not_on_ones = NeedsLargerValues(runner, failure, reduced, *cases);
  if (cases && varies_sizes) {
    const bool by_chance = sporadic || cases->not_on_ones;
    CallTrials bounding(runner, failure, share(1));
    cases = WithBounds(bounding, measurement.failing(), by_chance, *std::move(cases));
    if (!by_chance) cases->not_on_all = scan.Unexplained(*cases);
  }
  // After a stop signal no check runs, so nothing was seen to pass.
  return StopSignal() == 0 ? cases : std::nullopt;
}

void AdmitOrigin(CaseRunner& runner, const Failure& origin, const CheckResult& reduced,
                 CaseClass& cases) {
  const std::optional<Call> call = CallOf(origin.test_case, origin.result.steps);
  if (!call || cases.Contains(*call)) return;
  const auto admit = [](const Dims& values, ValueSet& allowed) {
    const int64_t value = std::ranges::max(values);
    if (!allowed.ContainsAny(values)) allowed.Add(value, value);
  };
  CaseClass wider = cases;
  for (auto& [position, allowed] : wider.allowed) {
    const Attribute& attribute = Attributes()[position];
    if (attribute.optional() && !(attribute.IsIn(*call) && cases.Requires(position))) continue;
    admit(attribute.get(*call), allowed);
  }
  for (auto& [quantity, allowed] : wider.computed) admit(quantity.Of(*call), allowed);
  const auto is_alike = [&](const CheckResult& result) { return SameFailure(reduced, result); };
  if (FailureInClass(runner, origin, *call, wider, is_alike, /*quickly=*/true)) cases = wider;
}

}  // namespace convcheck

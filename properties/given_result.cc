#include "properties/given_result.h"

#include "conv/calls.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "hlo/cudnn_call.h"
#include "oracle/fast/evaluate.h"
#include "oracle/zeros.h"
#include "properties/diagnosis.h"
#include "properties/sharpness.h"

namespace convcheck {

namespace {

// The errors of rounding to nearest have a standard deviation of at most a quarter of the root of K
// roundings. Those of like terms, or of truncation, add up to half a rounding each.
constexpr double kRandomError = 2;
constexpr double kDrift = 0.5;
// Fewer elements than this may fit an explanation by chance.
constexpr int64_t kLeastElements = 64;
constexpr size_t kFewValues = 16;

// What decides which contracts bear on a case.
struct Traits {
  std::set<int64_t> operands;    // Parameters that a convolution may narrow.
  std::set<int64_t> multiplied;  // The same, whether or not it may.
  std::set<int64_t> floats;      // All parameters of a float type.
  int operand_bits = 0;          // The widest significand that it may narrow.
  int result_bits = 0;           // Operands may be rounded to the result's type under any contract.
  bool float_sums = false;
  bool half_operands = false;
  bool integers = false;
  bool approximates = false;
  bool non_finite = false;
  bool one_sign = true;
  bool like_terms = true;      // So few distinct values that roundings do not average out.
  bool plain_operand = false;  // One has so few values that the sums nearly just add the other's.
};

void AddConvolution(const Computation& entry, const Instruction& conv, Traits& traits) {
  const ElementType result = ViewConvolution(entry, conv)->result().type;
  (IsFloat(result) ? traits.float_sums : traits.integers) = true;
  if (IsFloat(result)) {
    traits.result_bits = std::max(traits.result_bits, FormatOf(result).significand_bits);
  }
  const bool highest = conv.conv.highest_precision();
  for (Id id : {conv.operands[0], conv.operands[1]}) {
    const ElementType type = entry[id].shape.type;
    traits.half_operands |= ByteWidth(type) == 2;
    traits.integers |= !IsFloat(type);
    while (IsMovement(entry[id].opcode)) id = entry[id].operands[0];
    const bool is_parameter = entry[id].opcode == Opcode::kParameter;
    if (is_parameter) traits.multiplied.insert(entry[id].index);
    if (highest || !IsFloat(type)) continue;
    traits.operand_bits = std::max(traits.operand_bits, FormatOf(type).significand_bits);
    if (is_parameter) traits.operands.insert(entry[id].index);
  }
  if (conv.target != kPassTargets[Pass::kFused]) return;
  for (const Conv call = MatchCall(entry, conv); const PostOp& op : call.post_ops.list) {
    traits.approximates |= Info(op.kind).approximate;
  }
}

Traits TraitsOf(const Computation& entry, absl::Span<const Tensor> inputs) {
  constexpr std::array kTranscendental = {Opcode::kExp, Opcode::kExpm1, Opcode::kTanh,
                                          Opcode::kLogistic, Opcode::kErf};
  Traits traits;
  for (const Instruction& instruction : entry.instructions) {
    if (ViewConvolution(entry, instruction)) AddConvolution(entry, instruction, traits);
    traits.approximates |= std::ranges::count(kTranscendental, instruction.opcode) > 0;
  }
  traits.integers |= IsInteger(entry.result_shape().type);
  for (int64_t number = 0; number < std::ssize(inputs); ++number) {
    const Tensor& input = inputs[number];
    if (IsFloat(input.type())) traits.floats.insert(number);
    std::set<double> values;
    for (int64_t i = 0; i < input.size(); ++i) {
      const bool finite = std::isfinite(input.Get(i));
      traits.non_finite |= !finite;
      traits.one_sign &= !(input.Get(i) < 0);
      if (finite && values.size() <= kFewValues) values.insert(input.Get(i));
    }
    traits.like_terms &= values.size() <= kFewValues;
    traits.plain_operand |= values.size() <= kFewValues && traits.operands.contains(number);
  }
  return traits;
}

bool BearsOn(const Contract& named, const Traits& traits) {
  if (named.operand_format) return traits.operand_bits > named.operand_format->significand_bits;
  if (named.accumulator_format) return traits.float_sums && traits.half_operands;
  if (named.truncating_sums || named.transform_gain > 0) return traits.float_sums;
  if (named.integers_through_f32) return traits.integers;
  if (named.may_lose_nan) return traits.non_finite;
  return named.activation_error > Contract().activation_error && traits.approximates;
}

enum class Way : uint8_t { kNearestEven, kTiesAway, kTruncated };

// The parameters to narrow. Software may round one before the hardware truncates the other.
struct Choice {
  std::set<int64_t> parameters;
  std::optional<int64_t> always_truncated;
  bool operator==(const Choice&) const = default;
};

struct Narrowing {
  const NamedContract* named = nullptr;  // Null for whole operands.
  Way way = Way::kNearestEven;
  Choice choice;
  Errors errors;  // Of the result, against the exact one from such operands.

  double Apply(int64_t parameter, double value) const {
    const FloatFormat& format = *named->contract.operand_format;
    if (way == Way::kTruncated || parameter == choice.always_truncated)
      return format.Truncate(value);
    return format.Round(way == Way::kTiesAway ? std::nextafter(value, 2 * value) : value);
  }
};

// FP8's subnormals are never flushed.
std::vector<Tensor> Flushed(std::vector<Tensor> inputs) {
  for (Tensor& input : inputs) {
    if (!IsFloat(input.type()) || IsNarrow(input.type())) continue;
    const double smallest = FormatOf(input.type()).SmallestNormal();
    for (int64_t i = 0; i < input.size(); ++i) {
      if (std::abs(input.Get(i)) < smallest) input.Set(i, 0);
    }
  }
  return inputs;
}

class Assessor {
 public:
  Assessor(const Module& module, absl::Span<const Tensor> inputs, const Tensor& result,
           const Contract& contract)
      : module_(module),
        inputs_(inputs),
        result_(result),
        contract_(contract),
        traits_(TraitsOf(module.entry, inputs)),
        sharpness_(module, inputs, traits_.multiplied, result) {
    assessment_.errors = ErrorsOf(result, sharpness_.truth());
  }

  Assessment Run() && {
    const Trial worst_case = On(inputs_, contract_);
    assessment_.visible_error = worst_case.visible_error;
    if (const std::optional<Answer> answer = FitArithmetic(worst_case)) {
      assessment_.answer = *answer;
    } else if (worst_case.vouches) {
      assessment_.answer = Answer::kWithinRounding;
    } else {
      Reject(worst_case.verdict);
    }
    return std::move(assessment_);
  }

 private:
  // Bounds are large, so none are kept.
  Trial On(absl::Span<const Tensor> inputs, const Contract& contract) const {
    Reference reference(module_, inputs);
    return sharpness_.Try(reference, contract);
  }

  std::vector<Tensor> Narrowed(const Narrowing& narrowing) const {
    std::vector<Tensor> inputs(inputs_.begin(), inputs_.end());
    for (const int64_t number : narrowing.choice.parameters) {
      Tensor& operand = inputs[number];
      for (int64_t i = 0; i < operand.size(); ++i)
        operand.Set(i, narrowing.Apply(number, operand.Get(i)));
    }
    return inputs;
  }

  // Truncating sums shrink all results alike, which could drown what narrowing adds.
  bool FitsBetter(const Errors& a, const Errors& b) const {
    if (result_.size() >= kLeastElements && a.scatter * 1.25 < b.scatter) return true;
    return FitsFarBetter(a, b);
  }

  bool FitsFarBetter(const Errors& a, const Errors& b) const {
    return a.rms * (result_.size() < kLeastElements / 4 ? 64 : 4) < b.rms;
  }

  // Hardware narrows its operands in one of a few ways, and each leaves only the error of the sum.
  // A bound on any narrowing would be too wide for a real layer. Returns the one that clearly fits
  // best, or else whole operands; and then the nearest.
  std::array<Narrowing, 2> BestNarrowings(const Choice& choice) const {
    Narrowing best = {.errors = assessment_.errors};
    Narrowing nearest = best;
    for (const NamedContract& named : NamedContracts()) {
      if (!named.contract.operand_format || !BearsOn(named.contract, traits_)) continue;
      for (const Way way : {Way::kNearestEven, Way::kTiesAway, Way::kTruncated}) {
        Narrowing one = {&named, way, choice};
        one.errors = ErrorsOf(result_, fast::EvaluateQuickly(module_, Narrowed(one)));
        if (FitsBetter(one.errors, best.errors)) best = one;
        if (one.errors.rms < nearest.errors.rms) nearest = one;
      }
    }
    return {best, nearest};
  }

  // The bounds that a long sum keeps with high probability, once its operands are known.
  Contract Likely(bool drifts) const {
    Contract likely = contract_;
    likely.operand_format.reset();
    likely.truncating_sums = false;
    likely.random_error = drifts ? 2 * kRandomError : kRandomError;
    likely.drift = drifts ? kDrift : 0;
    return likely;
  }

  // Nothing if the result is not that of whole or narrowed operands with the errors of rounding.
  std::optional<Answer> FitArithmetic(const Trial& worst_case) {
    if (!traits_.float_sums) return std::nullopt;
    std::vector<Choice> choices = {{traits_.operands}};
    for (const int64_t one : traits_.operands) choices.push_back({{one}});
    // Automatic mixed precision narrows the bias too.
    if (traits_.floats != traits_.operands) choices.push_back({traits_.floats});
    for (const int64_t one : traits_.operands) choices.push_back({traits_.operands, one});
    // Loose bounds fit much, so a later choice may yet be conclusive.
    std::optional<Assessment> inconclusive;
    for (const Choice& choice : choices) {
      for (const Narrowing& narrowing : BestNarrowings(choice)) {
        if (narrowing.named == nullptr && choice != choices[0]) continue;
        // Where one operand is all ones, a long sum rounds the other much as narrowing would.
        if (traits_.plain_operand && narrowing.named != nullptr &&
            !FitsFarBetter(narrowing.errors, assessment_.errors) &&
            Fit({.errors = assessment_.errors}, worst_case) == Answer::kWithinRounding) {
          return Answer::kWithinRounding;
        }
        const std::optional<Answer> answer = Fit(narrowing, worst_case);
        if (answer && answer != Answer::kInconclusive) return answer;
        if (answer && !inconclusive) inconclusive = assessment_;
      }
    }
    if (!inconclusive) return std::nullopt;
    assessment_ = *std::move(inconclusive);
    return Answer::kInconclusive;
  }

  // Trained f16 weights are often subnormal, and bounds that allow for their loss would hide much.
  // So the operands are tried whole, and then flushed.
  Trial WholeOrFlushed(const std::vector<Tensor>& inputs, const Contract& contract) const {
    Contract keeping = contract;
    keeping.keeps_subnormals = true;
    Trial trial = On(inputs, keeping);
    if (trial.verdict.wrong.empty() || contract.keeps_subnormals) return trial;
    return On(Flushed(inputs), contract);
  }

  std::string Describe(const Narrowing& narrowing) const {
    const Choice& choice = narrowing.choice;
    const bool truncated = narrowing.way == Way::kTruncated;
    return absl::StrCat(choice.parameters == traits_.operands ? "operands "
                        : choice.parameters.size() == 1       ? "one operand "
                                                              : "all inputs ",
                        truncated ? "truncated" : "rounded", " to ",
                        FormatName(*narrowing.named->contract.operand_format),
                        choice.always_truncated && !truncated ? ", but one truncated" : "");
  }

  std::optional<Answer> Fit(const Narrowing& narrowing, const Trial& worst_case) {
    assessment_.contracts.clear();
    const std::vector<Tensor> inputs = Narrowed(narrowing);
    Trial trial = WholeOrFlushed(inputs, Likely(/*drifts=*/false));
    const bool drifts = !trial.verdict.wrong.empty();
    if (drifts) trial = WholeOrFlushed(inputs, Likely(/*drifts=*/true));
    if (!trial.verdict.wrong.empty()) return std::nullopt;

    const bool truncates = narrowing.errors.lean_to_zero && !traits_.like_terms;
    Contract needed = {.truncating_sums =
                           drifts && !worst_case.verdict.passed() && !traits_.like_terms};
    std::string& arithmetic = assessment_.arithmetic;
    arithmetic = "whole operands";
    if (narrowing.named != nullptr) {
      const FloatFormat& format = *narrowing.named->contract.operand_format;
      if (format.significand_bits < traits_.result_bits) needed.operand_format = format;
      arithmetic = Describe(narrowing);
    }
    if (truncates) arithmetic += ", and sums that truncate, as in tensor cores";
    if (drifts && !truncates) arithmetic += ", and sums of many like terms";
    assessment_.visible_error = trial.visible_error;
    if (!(worst_case.vouches || trial.sharp) || (needed.truncating_sums && !truncates)) {
      return IsLikeZeros() ? std::nullopt : std::optional(Answer::kInconclusive);
    }
    if (Weakest(contract_, needed) == contract_) return Answer::kWithinRounding;
    assessment_.contracts = {needed.operand_format ? narrowing.named->name : "matrix-unit"};
    return Answer::kCoarserRounding;
  }

  // Rounding errs differently from one element to the next.
  bool IsOneFactor() const {
    const Errors& errors = assessment_.errors;
    return traits_.float_sums && result_.size() >= kLeastElements &&
           errors.rms > 1e-3 * errors.rms_of_truth && errors.scatter * 1000 < errors.rms &&
           !errors.lean_to_zero;
  }

  bool IsLikeZeros() const {
    Reference reference(module_, inputs_);
    return IsNoNearerThanZeros(module_, reference, inputs_, result_);
  }

  // Where the worst case does not rule the result out, the likely bounds do.
  void Reject(const Verdict& worst_case) {
    Contract rejecting = contract_;
    if (worst_case.wrong.empty() && traits_.float_sums) {
      rejecting = IsLikeZeros() ? ExactSums() : Likely(/*drifts=*/true);
    }
    Reference reference(module_, inputs_);
    Trial trial = sharpness_.Try(reference, rejecting);
    assessment_.arithmetic.clear();
    assessment_.visible_error = trial.visible_error;
    const Verdict& verdict = assessment_.verdict = std::move(trial.verdict);
    assessment_.answer = verdict.wrong.empty() ? Answer::kInconclusive : Answer::kBug;
    if (verdict.wrong.empty()) return;
    assessment_.diagnosis = Diagnose({module_, inputs_, reference, rejecting, result_, verdict});
    for (const NamedContract& named : NamedContracts()) {
      const Contract looser = Weakest(contract_, named.contract);
      if (looser == contract_ || !BearsOn(named.contract, traits_)) continue;
      const Trial loose = On(inputs_, looser);
      const Verdict& other = assessment_.others.emplace_back(&named, loose.verdict).second;
      if (IsOneFactor()) continue;
      if (loose.vouches) {
        assessment_.answer = Answer::kCoarserRounding;
        assessment_.contracts.emplace_back(named.name);
      }
      // A narrow sum of terms of one sign stops growing.
      const Errors& errors = assessment_.errors;
      const bool stalls = named.contract.accumulator_format && traits_.one_sign &&
                          errors.lean_to_zero && errors.rms < errors.rms_of_truth;
      if (other.wrong.empty() && (verdict.rounding_sized || stalls)) {
        assessment_.answer = std::min(assessment_.answer, Answer::kRoundingOrBug);
      }
    }
  }

  const Module& module_;
  absl::Span<const Tensor> inputs_;
  const Tensor& result_;
  const Contract& contract_;
  const Traits traits_;
  const Sharpness sharpness_;
  Assessment assessment_;
};

}  // namespace

Errors ErrorsOf(const Tensor& result, const Tensor& truth) {
  Errors errors;
  double finite = 0;
  double differing = 0;
  double lean = 0;
  double along_truth = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    const double exact = truth.Get(i);
    const double error = result.Get(i) - exact;
    if (!std::isfinite(error)) continue;
    ++finite;
    errors.rms += error * error;
    errors.rms_of_truth += exact * exact;
    along_truth += error * exact;
    if (std::abs(error) > errors.largest) {
      errors.largest = std::abs(error);
      errors.largest_at = i;
    }
    if (error * exact == 0) continue;
    ++differing;
    lean += error * exact < 0 ? 1 : -1;
  }
  const double of_factor = along_truth == 0 ? 0 : along_truth / errors.rms_of_truth * along_truth;
  errors.scatter = std::sqrt(std::max(errors.rms - of_factor, 0.0) / std::max(finite, 1.0));
  errors.rms = std::sqrt(errors.rms / std::max(finite, 1.0));
  errors.rms_of_truth = std::sqrt(errors.rms_of_truth / std::max(finite, 1.0));
  errors.lean_to_zero = lean > std::max(5 * std::sqrt(differing), differing / 4);
  return errors;
}

Assessment Assess(const Module& module, absl::Span<const Tensor> inputs, const Tensor& result,
                  const Contract& contract) {
  Assessment assessment = Assessor(module, inputs, result, contract).Run();
  const bool explained =
      assessment.answer != Answer::kRoundingOrBug && assessment.answer != Answer::kBug;
  if (explained || result.type() != ElementType::kF32) {
    return assessment;
  }
  // Mixed-precision frameworks narrow the result too, and save it as f32.
  for (const ElementType type : {ElementType::kBF16, ElementType::kF16}) {
    bool fits = true;
    for (int64_t i = 0; fits && i < result.size(); ++i) {
      fits = std::isnan(result.Get(i)) || ConvertTo(type, result.Get(i)) == result.Get(i);
    }
    if (!fits) continue;
    Module narrowing = module;
    Computation& entry = narrowing.entry;
    for (const ElementType to : {type, ElementType::kF32}) {
      entry.instructions.push_back(
          {.opcode = Opcode::kConvert, .shape = entry.result_shape(), .operands = {entry.root}});
      entry.instructions.back().shape.type = to;
      entry.root = static_cast<Id>(entry.instructions.size()) - 1;
    }
    Assessment other = Assessor(narrowing, inputs, result, contract).Run();
    if (other.answer != Answer::kWithinRounding && other.answer != Answer::kCoarserRounding)
      continue;
    other.answer = Answer::kCoarserRounding;
    other.errors = assessment.errors;
    other.contracts.clear();
    absl::StrAppend(&other.arithmetic, ", and a result rounded to ", kTypeNames[type]);
    return other;
  }
  return assessment;
}

}  // namespace convcheck

#include "oracle/elementwise_bounds.h"

#include <algorithm>

namespace convcheck {

namespace {

using enum Opcode;

Interval Truth(bool may_be_false, bool may_be_true) {
  return {may_be_false ? 0.0 : 1.0, may_be_true ? 1.0 : 0.0};
}

Interval Compare(Direction direction, const Interval& a, const Interval& b) {
  const bool numbers = a.has_numbers() && b.has_numbers();
  const bool less = numbers && a.low < b.high;
  const bool equal = numbers && a.low <= b.high && b.low <= a.high;
  const bool greater = numbers && a.high > b.low;
  const bool unordered = a.nan || b.nan;
  switch (direction) {
    case Direction::kEq:
      return Truth(less || greater || unordered, equal);
    case Direction::kNe:
      return Truth(equal, less || greater || unordered);
    case Direction::kLt:
      return Truth(equal || greater || unordered, less);
    case Direction::kLe:
      return Truth(greater || unordered, less || equal);
    case Direction::kGt:
      return Truth(less || equal || unordered, greater);
    case Direction::kGe:
      break;
  }
  return Truth(less || unordered, greater || equal);
}

Interval Abs(const Interval& a) { return Maximum(Maximum(a, Negate(a)), Interval::Point(0)); }

Bounds Negated(Bounds a) {
  a.values = Negate(a.values);
  return a;
}

double Nearest(double value) { return std::nearbyint(value); }

// The integers within half and `slack` of the interval.
Interval Within(const Interval& a, double slack) {
  return a.has_numbers()
             ? Interval{std::ceil(a.low - 0.5 - slack), std::floor(a.high + 0.5 + slack), a.nan}
             : a;
}

Interval Rounded(const Bounds& bounds, IntegerRounding rounding) {
  const Interval& a = bounds.values;
  const auto down = [](double v) { return std::floor(v); };
  switch (rounding) {
    case IntegerRounding::kNearestAway:
      return MapEnds(a, [](double v) { return std::round(v); });
    case IntegerRounding::kNearestUp:
      return MapEnds(
          a, [](double v) { return v - std::floor(v) >= 0.5 ? std::ceil(v) : std::floor(v); });
    case IntegerRounding::kTowardZero:
      return MapEnds(a, [](double v) { return std::trunc(v); });
    case IntegerRounding::kDown:
      return MapEnds(a, down);
    case IntegerRounding::kEitherNeighbour:
      return Hull(MapEnds(a, down), MapEnds(a, [](double v) { return std::ceil(v); }));
    case IntegerRounding::kNearestAnyTie:
      return Within(a, 0x1p-15);  // Half a unit of an f32 below 512.
    case IntegerRounding::kFixedPoint: {
      // The factor is m * 2^-shift, with m from 1/2 to 1. The first rounding is to 2^-shift.
      const double factor = std::abs(bounds.last_factor);
      return Within(a, factor > 0 && factor < 0.5 ? PowerOfTwo(ExponentOf(factor)) : 0);
    }
    case IntegerRounding::kNearestEven:
      break;
  }
  return MapEnds(a, Nearest);
}

Interval AfterFourRoundings(const Interval& values, ElementType type) {
  const double error = std::ldexp(4, -FormatOf(type).significand_bits);
  return Multiply(values, Widen(Interval::Point(1), error));
}

// A limit on `value`, which may be divided by its scale and multiplied again.
Interval LimitOn(const Bounds& value, const Bounds& limit, ElementType type) {
  return value.divided ? AfterFourRoundings(limit.values, type) : limit.values;
}

double Logistic(double value) { return 1 / (1 + std::exp(-value)); }

}  // namespace

ElementwiseBounds::ElementwiseBounds(const Instruction& instruction, const Contract& contract,
                                     ElementType operand_type)
    : instruction_(instruction), contract_(contract), operand_type_(operand_type) {
  if (IsFloat(operand_type)) operand_rounding_.emplace(contract, operand_type);
  if (IsFloat(instruction.shape.type)) rounding_.emplace(contract, instruction.shape.type);
}

Bounds ElementwiseBounds::Apply(const Bounds& a, const Bounds& b, const Bounds& c) const {
  const Opcode opcode = instruction_.opcode;
  if (const std::optional<Rounding>& read = operand_rounding_;
      read && (read->MayFlush(a.values) || read->MayFlush(b.values) || read->MayFlush(c.values))) {
    std::array flushed = {a, b, c};
    for (Bounds& operand : flushed) read->Flush(operand);
    return Apply(flushed[0], flushed[1], flushed[2]);
  }
  const bool weak = a.weak || b.weak || c.weak;
  switch (opcode) {
    case kConvert: {
      Bounds result = Convert(a);
      result.quantized = a.quantized;
      return result;
    }
    case kRoundNearestEven: {
      Bounds result =
          Closed(Hull(MapEnds(a.values, Nearest), Rounded(a, contract_.rounding)), weak);
      result.rounded = true;
      result.quantized =
          a.values.Reach() > 0.25 && (!a.values.is_point() || a.values.low != result.values.low);
      return result;
    }
    case kExpm1:
      return Approximate(a, std::expm1);
    case kExp:
      return Approximate(a, std::exp);
    case kDivide:
      return Quotient(a, b);
    case kTanh:
      return Approximate(a, std::tanh);
    case kErf:
      return Approximate(a, std::erf);
    case kLogistic:
      return Approximate(a, Logistic);
    case kMaximum: {
      Bounds result =
          Closed(Maximum(LimitOn(b, a, operand_type_), LimitOn(a, b, operand_type_)), weak);
      result.divided = a.divided || b.divided;
      result.values.nan |=
          contract_.loose_relu && std::min(a.values.low, b.values.low) == -kInfinity;
      if (ByteWidth(operand_type_) > 2) result.last_factor = std::min(a.last_factor, b.last_factor);
      return UnderCeiling(result);
    }
    case kMinimum: {
      Bounds result =
          Closed(Minimum(LimitOn(b, a, operand_type_), LimitOn(a, b, operand_type_)), weak);
      result.divided = a.divided || b.divided;
      return result;
    }
    case kClamp: {
      Interval values =
          Minimum(Maximum(LimitOn(b, a, operand_type_), b.values), LimitOn(b, c, operand_type_));
      // A hard-sigmoid clamps a quotient plus 1/2. Libraries also clamp first and divide last, and
      // then the error of a quotient applies to the whole, even where that is 1.
      if (rounding_ && a.values.low == 0 && c.values.high == 1 && b.products == 0 && b.steps == 1) {
        values = AfterFourRoundings(values, operand_type_);
      }
      Bounds result = Closed(values, weak);
      result.clamped = true;
      result.divided = b.divided;
      result.quantized =
          b.quantized && b.values.high >= a.values.low && b.values.low <= c.values.high;
      if (ByteWidth(operand_type_) > 2) result.last_factor = b.last_factor;
      return result;
    }
    case kCompare:
      return Bounds::Of(Compare(instruction_.direction, a.values, b.values),
                        weak || a.values.nan || b.values.nan);
    case kSelect:
      // PReLU of 0 is 0 times the slope to some libraries, and 0 whatever the slope to others.
      // It is a select between a value and the next step of that value's sum, its product.
      if (a.values.high == 0 && b.values.Contains(0) && c.values.nan && c.products == b.products &&
          c.steps == b.steps + 1) {
        return Closed(Hull(c.values, Interval::Point(0)), weak);
      }
      if (a.values.is_point()) return UnderCeiling(a.values.low != 0 ? b : c);
      return UnderCeiling(Closed(Hull(b.values, c.values), weak));
    default:
      break;
  }
  if (!rounding_) return IntegerArithmetic(a, b);
  if (opcode == kNegate) return Negated(a);
  if (opcode == kAbs) return Closed(Abs(a.values), weak);
  if (opcode == kMultiply) {
    Bounds product = a.products + a.steps >= b.products + b.steps ? Scale(a, b) : Scale(b, a);
    // Hard-swish of -Inf is NaN by its formula, and 0 as a limit. Libraries give either.
    if (b.clamped && a.values.low == -kInfinity && b.values.Contains(0))
      product.values = Hull(product.values, Interval::Point(0));
    // Computed as x * relu6(x + 3) / 6, it overflows early. So does GELU as x * (1 + erf) / 2.
    const bool is_gelu = b.products == 0 && b.values.low < 2 && 2 <= b.values.high;
    const double growth = b.clamped && b.values.high > 0 ? 6 : is_gelu ? 2 * b.values.high : 0;
    const ElementType wide = ByteWidth(operand_type_) == 8 ? operand_type_ : ElementType::kF32;
    if (growth * a.values.high > FormatOf(wide).Largest())
      product.values = Hull(product.values, Interval::Point(kInfinity));
    return product;
  }
  return Sum(a, opcode == kAdd ? b : Negated(b));
}

Bounds ElementwiseBounds::Closed(const Interval& values, bool weak) const {
  Bounds result = Bounds::Of(values, weak);
  if (rounding_) rounding_->Settle(result);
  return result;
}

Bounds ElementwiseBounds::UnderCeiling(Bounds relu) const {
  if (contract_.loose_relu && relu.values.high == kInfinity) {
    relu.values.low = std::min(relu.values.low, FormatOf(instruction_.shape.type).Largest());
  }
  return relu;
}

Bounds ElementwiseBounds::Convert(const Bounds& a) const {
  const ElementType type = instruction_.shape.type;
  if (rounding_) {
    Bounds result = a;
    if (ByteWidth(type) == 2 && ByteWidth(operand_type_) > 2) result.last_factor = 1;
    rounding_->Settle(result);
    return result;
  }
  if (type == ElementType::kPred) {
    return Bounds::Of(Compare(Direction::kNe, a.values, Interval::Point(0)), a.weak);
  }
  Interval values = MapEnds(a.values, [](double v) { return std::trunc(v); });
  if (contract_.may_round_to_integer) values = Hull(values, MapEnds(a.values, Nearest));
  if (values.nan) return Bounds::Unknown(type);
  if (values.low >= Lowest(type) && values.high <= Highest(type)) return Bounds::Of(values, a.weak);
  if (contract_.integer_overflow == Overflow::kSaturate) {
    values = MapEnds(values, [&](double v) { return ConvertTo(type, v); });
    if (IsFloat(operand_type_)) return Bounds::Of(values, a.weak);
  }
  // HLO's convert between integers wraps, while that of a float out of range is left open.
  if (IsFloat(operand_type_) || !a.values.is_point()) return Bounds::Unknown(type);
  return NarrowInteger(static_cast<int64_t>(a.values.low), type, Overflow::kWrap);
}

Bounds ElementwiseBounds::Sum(const Bounds& a, const Bounds& b) const {
  // Adding a zero point is exact, whichever integer the rounding gave. Any slack here would become
  // a whole unit when the result is truncated.
  if (a.rounded && b.values.is_point() && b.quantum >= 0 &&
      a.magnitude + b.magnitude <= PowerOfTwo(FormatOf(instruction_.shape.type).significand_bits)) {
    Bounds shifted = Closed(Add(a.values, b.values), a.weak || b.weak);
    shifted.quantized = a.quantized;
    return shifted;
  }
  Bounds result = {.values = Add(a.values, b.values),
                   .weak = a.weak || b.weak,
                   .exact = a.exact && b.exact,
                   .divided = a.divided || b.divided,
                   .magnitude = a.magnitude + b.magnitude,
                   .sum_error = a.sum_error + b.sum_error,
                   .operand_error = a.operand_error + b.operand_error,
                   .mean_product = std::max(a.mean_product, b.mean_product),
                   .products = std::min<int64_t>(a.products + b.products, kMaxElements),
                   .steps = std::max(a.steps, b.steps) + 1,
                   .quantum = std::min(a.quantum, b.quantum),
                   .has_addend = a.products + b.products > 0};
  // A kernel may add the side input before the bias, and store that sum in 16 bits.
  if (const ElementType type = instruction_.shape.type;
      (a.has_addend || b.has_addend) && ByteWidth(type) == 2) {
    const FloatFormat format = FormatOf(type);
    const double unit = std::ldexp(result.magnitude, -format.significand_bits);
    if (!result.exact || unit > std::ldexp(1, result.quantum)) {
      result.values = Widen(result.values, unit);
    }
  }
  rounding_->Accumulate(result);
  // A bias may be added before the inverse transform, as NNPACK does, which is for finite data.
  if (contract_.transform_gain > 0 && result.has_addend &&
      (result.values.Contains(kInfinity) || result.values.Contains(-kInfinity))) {
    result.values.nan = result.weak = true;
  }
  return result;
}

Bounds ElementwiseBounds::Scale(const Bounds& sum, const Bounds& factor) const {
  const double size = factor.values.Reach();
  const bool known = !(factor.values.low < factor.values.high);
  const bool divides = contract_.divides_by_scales && known && QuantumOf(size) < ExponentOf(size);
  Bounds result = {.values = Multiply(sum.values, factor.values),
                   .weak = sum.weak || factor.weak,
                   .exact = sum.exact && known && !divides,
                   .divided = sum.divided || divides,
                   .magnitude = sum.magnitude * size,
                   .sum_error = known ? sum.sum_error * size : 0,
                   .operand_error = sum.operand_error * size,
                   .mean_product = sum.mean_product * size,
                   .products = sum.products,
                   // Two reciprocals and the quotient of an addend round too.
                   .steps = sum.steps + (divides ? 4 : 1),
                   .quantum = std::min(sum.quantum + QuantumOf(factor.values.low), kNoQuantum)};
  // A compiler may fold two factors into one, and store that in 16 bits.
  if (const ElementType type = instruction_.shape.type; known && ByteWidth(type) == 2) {
    const double folded = sum.last_factor * factor.values.low;
    const double ratio = ConvertTo(type, folded) / folded;
    result.last_factor = static_cast<float>(ConvertTo(type, folded));
    if (std::isfinite(ratio) && ratio != 1) {
      const Interval moved = Multiply(result.values, Widen(Interval::Point(ratio), 0x1p-52));
      result.values = Hull(result.values, moved);
    }
  } else if (known) {
    result.last_factor = static_cast<float>(factor.values.low);
  }
  rounding_->Accumulate(result);
  return result;
}

Bounds ElementwiseBounds::IntegerArithmetic(const Bounds& a, const Bounds& b) const {
  const Opcode opcode = instruction_.opcode;
  const ElementType type = instruction_.shape.type;
  const Interval addend = opcode == kAdd ? b.values : Negate(b.values);
  const Interval values = opcode == kNegate     ? Negate(a.values)
                          : opcode == kAbs      ? Abs(a.values)
                          : opcode == kMultiply ? Multiply(a.values, b.values)
                                                : Add(a.values, addend);
  const bool adds_bias = opcode == kAdd && a.products + b.products > 0;
  if (values.low >= Lowest(type) && values.high <= Highest(type)) {
    Bounds result = Bounds::Of(values, a.weak || b.weak);
    if (!adds_bias) return result;
    // A kernel may scale the sum and its integer bias apart, as floats.
    result.magnitude = a.magnitude + b.magnitude;
    result.quantum = std::min(a.quantum, b.quantum);
    result.steps = 1;
    return result;
  }
  if ((adds_bias || (contract_.integers_through_f32 && opcode == kAdd)) &&
      type == ElementType::kS32) {
    // A sum and its integer bias may wrap, saturate, or be added as floats, which do neither.
    const Interval unwrapped = Widen(values, std::ldexp(values.Reach(), -22));
    return Bounds::Of(Hull(Bounds::Unknown(type).values, unwrapped), /*weak=*/true);
  }
  if (!a.values.is_point() || !b.values.is_point()) return Bounds::Unknown(type);
  const int64_t exact =
      opcode == kMultiply ? static_cast<int64_t>(a.values.low) * static_cast<int64_t>(b.values.low)
                          : static_cast<int64_t>(values.low);
  return NarrowInteger(exact, type, Overflow::kWrap);
}

Bounds ElementwiseBounds::Quotient(const Bounds& a, const Bounds& b) const {
  const ElementType type = instruction_.shape.type;
  const Interval reciprocal = {1 / b.values.high, 1 / b.values.low, b.values.nan};
  // It may be computed as a product with an approximate reciprocal, which must be a normal number.
  const double tiny = FormatOf(type).SmallestNormal();
  if (!b.values.has_numbers() || b.values.Contains(0) || reciprocal.Reach() > 1 / tiny ||
      b.values.Reach() > 1 / tiny) {
    return Bounds::Unknown(type);
  }
  const Interval values = Multiply(a.values, reciprocal);
  const double error = std::ldexp(4 * values.Reach(), -FormatOf(type).significand_bits);
  return Closed(Widen(values, error), a.weak || b.weak);
}

Bounds ElementwiseBounds::Approximate(const Bounds& a, double (*function)(double)) const {
  const Interval values = MapEnds(a.values, function);
  const double unit = instruction_.shape.type == ElementType::kF64 ? 0x1p-53 : 0x1p-24;
  // Absolute below 1, since kernels form exp(x) - 1. The second term is the error of `function`.
  double error = (contract_.activation_error * unit + 0x1p-51) * std::max(1.0, values.Reach());
  // Unfused, a 16-bit function is composed of 16-bit steps (XLA's expm1 is), so the default error
  // also applies in the type's own units.
  if (const ElementType type = instruction_.shape.type; ByteWidth(type) == 2) {
    error +=
        std::ldexp(Contract().activation_error * values.Reach(), -FormatOf(type).significand_bits);
  }
  return Closed(Widen(values, error), a.weak);
}

}  // namespace convcheck

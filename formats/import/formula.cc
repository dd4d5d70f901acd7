#include "formats/import/formula.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace convcheck {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Stands for each element of a tensor. No formula has this constant.
constexpr double kTensorValue = 0x1.5a3cp-2;

using Three = std::array<double, 3>;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Clip(double x, double low, double high) { return std::min(std::max(x, low), high); }
double HardSigmoid(double x, double alpha, double beta) { return Clip(alpha * x + beta, 0, 1); }
double LeakyRelu(double x, double slope) { return x > 0 ? x : slope * x; }
double Elu(double x, double alpha) { return x > 0 ? x : alpha * std::expm1(x); }
double GeluErf(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }
double GeluTanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

struct Primitive {
  absl::string_view name;
  size_t arity;
  double (*apply)(const Three& v);
};

constexpr auto kPrimitives = std::to_array<Primitive>({
    {"identity", 1, [](const Three& v) { return v[0]; }},
    {"add", 2, [](const Three& v) { return v[0] + v[1]; }},
    {"subtract", 2, [](const Three& v) { return v[0] - v[1]; }},
    {"multiply", 2, [](const Three& v) { return v[0] * v[1]; }},
    {"divide", 2, [](const Three& v) { return v[0] / v[1]; }},
    {"maximum", 2, [](const Three& v) { return std::max(v[0], v[1]); }},
    {"minimum", 2, [](const Three& v) { return std::min(v[0], v[1]); }},
    {"power", 2, [](const Three& v) { return std::pow(v[0], v[1]); }},
    {"clamp", 3, [](const Three& v) { return Clip(v[1], v[0], v[2]); }},
    {"select", 3, [](const Three& v) { return v[0] != 0 ? v[1] : v[2]; }},
    {"compare-EQ", 2, [](const Three& v) { return v[0] == v[1] ? 1.0 : 0.0; }},
    {"compare-NE", 2, [](const Three& v) { return v[0] != v[1] ? 1.0 : 0.0; }},
    {"compare-LT", 2, [](const Three& v) { return v[0] < v[1] ? 1.0 : 0.0; }},
    {"compare-LE", 2, [](const Three& v) { return v[0] <= v[1] ? 1.0 : 0.0; }},
    {"compare-GT", 2, [](const Three& v) { return v[0] > v[1] ? 1.0 : 0.0; }},
    {"compare-GE", 2, [](const Three& v) { return v[0] >= v[1] ? 1.0 : 0.0; }},
    {"negate", 1, [](const Three& v) { return -v[0]; }},
    {"abs", 1, [](const Three& v) { return std::abs(v[0]); }},
    {"sqrt", 1, [](const Three& v) { return std::sqrt(v[0]); }},
    {"rsqrt", 1, [](const Three& v) { return 1 / std::sqrt(v[0]); }},
    {"square", 1, [](const Three& v) { return v[0] * v[0]; }},
    {"exponential", 1, [](const Three& v) { return std::exp(v[0]); }},
    {"exponential-minus-one", 1, [](const Three& v) { return std::expm1(v[0]); }},
    {"tanh", 1, [](const Three& v) { return std::tanh(v[0]); }},
    {"logistic", 1, [](const Three& v) { return Sigmoid(v[0]); }},
    {"erf", 1, [](const Three& v) { return std::erf(v[0]); }},
    {"erfc", 1, [](const Three& v) { return std::erfc(v[0]); }},
    {"relu", 1, [](const Three& v) { return std::max(v[0], 0.0); }},
    {"leaky-relu", 2, [](const Three& v) { return LeakyRelu(v[0], v[1]); }},
    {"elu", 2, [](const Three& v) { return Elu(v[0], v[1]); }},
    {"swish", 2, [](const Three& v) { return v[0] * Sigmoid(v[1] * v[0]); }},
    {"gelu-erf", 1, [](const Three& v) { return GeluErf(v[0]); }},
    {"gelu-tanh", 1, [](const Three& v) { return GeluTanh(v[0]); }},
    {"hard-sigmoid", 3, [](const Three& v) { return HardSigmoid(v[0], v[1], v[2]); }},
    {"hard-swish", 3, [](const Three& v) { return v[0] * HardSigmoid(v[0], v[1], v[2]); }},
});

const Primitive* FindPrimitive(absl::string_view name) {
  const auto found = std::ranges::find(kPrimitives, name, &Primitive::name);
  return found == kPrimitives.end() ? nullptr : &*found;
}

double Reference(const Recognized& f, double x) {
  using enum PostOpKind;
  if (!f.kind) return x;
  switch (*f.kind) {
    case kMultiply:
      return f.a * x;
    case kAdd:
      return f.a + x;
    case kClip:
      return Clip(x, f.a, f.b);
    case kLeakyRelu:
      return LeakyRelu(x, f.a);
    case kElu:
      return Elu(x, 1);
    case kTanh:
      return std::tanh(x);
    case kSigmoid:
      return Sigmoid(x);
    case kSilu:
      return x * Sigmoid(x);
    case kGelu:
      return GeluErf(x);
    case kGeluTanh:
      return GeluTanh(x);
    case kHardSigmoid:
      return HardSigmoid(x, 1.0 / 6, 0.5);
    case kHardSwish:
      return x * HardSigmoid(x, 1.0 / 6, 0.5);
    default:
      return NAN;
  }
}

class Formula {
 public:
  Formula(const std::vector<Operation>& operations, int first)
      : operations_(operations), first_(first) {}

  // False if the next operation cannot be part of it.
  bool Extend(ElementType type) {
    const Operation& operation = operations_[first_ + 1 + steps_.size()];
    // A wider type between the first and the last operation changes only the rounding.
    const bool widens =
        operation.name == "convert" && IsFloat(operation.type) && Holds(operation.type, type);
    if (widens) wider_ = operation.type != type;
    const Primitive* primitive = FindPrimitive(widens ? "identity" : operation.name);
    if (primitive == nullptr || primitive->arity != operation.arguments.size()) return false;
    uses_tanh_ |= operation.name == "tanh" || operation.name == "gelu-tanh";
    for (const Argument& argument : operation.arguments) {
      if (argument.kind == Argument::kValue && argument.value < first_) return false;
      if (argument.kind == Argument::kTensor && std::exchange(tensor_, &argument) != nullptr) {
        return false;
      }
      // A piecewise function may bend at any of its constants.
      if (argument.kind == Argument::kScalar && std::isfinite(argument.scalar)) {
        probes_.insert(probes_.end(), {argument.scalar, -argument.scalar, 1.5 * argument.scalar});
      }
    }
    steps_.push_back(primitive);
    return true;
  }

  std::optional<Recognized> Recognize(ElementType type) {
    using enum PostOpKind;
    if (wider_) return std::nullopt;
    for (int i = -24; i <= 24; ++i) probes_.push_back(0.27 * i);
    for (const double far : {1e-3, 9.0, 20.0, 100.0, 1e4, 1e9}) {
      probes_.insert(probes_.end(), {far, -far});
    }
    constexpr double kHuge = 1e300;
    const double low = At(-kHuge);
    const double high = At(kHuge);
    // These take their constants from the formula, so they must fit it exactly.
    for (Recognized fitted : std::initializer_list<Recognized>{
             {},
             {kMultiply, At(1)},
             {kAdd, At(0)},
             {kClip, low == -kHuge ? -kInfinity : low, high == kHuge ? kInfinity : high},
             {kLeakyRelu, -At(-1)}}) {
      const bool sound = fitted.kind == kClip ? fitted.a < fitted.b : std::isfinite(fitted.a);
      if (!sound || !Fits(fitted, 1e-12)) continue;
      if (tensor_ == nullptr) return fitted;
      fitted.tensor = tensor_;
      return fitted.a == kTensorValue && fitted.kind != kClip ? std::optional(fitted)
                                                              : std::nullopt;
    }
    if (tensor_ != nullptr) return std::nullopt;
    const double rounding = IsFloat(type) ? std::ldexp(1, -FormatOf(type).significand_bits) : 0;
    // In bf16 the two kinds of GELU differ by less than their constants' rounding.
    for (const Recognized& fixed :
         std::initializer_list<Recognized>{{kElu},
                                           {kTanh},
                                           {kSigmoid},
                                           {kSilu},
                                           {uses_tanh_ ? kGeluTanh : kGelu},
                                           {kGeluTanh},
                                           {kHardSigmoid},
                                           {kHardSwish}}) {
      if (Fits(fixed, std::clamp(rounding, 1e-5, 0x1p-8))) return fixed;
    }
    return std::nullopt;
  }

 private:
  double At(double x) {
    values_.assign(1, x);
    for (const Primitive* step : steps_) {
      Three arguments = {};
      size_t count = 0;
      for (const Argument& argument : operations_[first_ + values_.size()].arguments) {
        arguments[count++] = argument.kind == Argument::kValue    ? values_[argument.value - first_]
                             : argument.kind == Argument::kScalar ? argument.scalar
                                                                  : kTensorValue;
      }
      values_.push_back(step->apply(arguments));
    }
    return values_.back();
  }

  // Where a function falls towards 0, the error is set against its size on the other side.
  bool Fits(const Recognized& known, double tolerance) {
    return std::ranges::all_of(probes_, [&](double x) {
      const double due = Reference(known, x);
      const double size = std::max(std::abs(due), std::abs(Reference(known, std::abs(x))));
      const double got = At(x);
      return got == due || std::abs(got - due) <= tolerance * size;
    });
  }

  const std::vector<Operation>& operations_;
  const int first_;
  std::vector<const Primitive*> steps_;
  std::vector<double> probes_;
  std::vector<double> values_;
  const Argument* tensor_ = nullptr;
  bool uses_tanh_ = false;
  bool wider_ = false;
};

}  // namespace

bool IsFormulaFunction(absl::string_view name) { return FindPrimitive(name) != nullptr; }

std::optional<double> Calculate(absl::string_view name, absl::Span<const double> arguments) {
  const Primitive* primitive = FindPrimitive(name);
  if (primitive == nullptr || primitive->arity != arguments.size()) return std::nullopt;
  Three three = {};
  std::ranges::copy(arguments, three.begin());
  return primitive->apply(three);
}

std::optional<Recognized> Recognize(const std::vector<Operation>& operations, int first, int last,
                                    ElementType type) {
  Formula formula(operations, first);
  for (int i = first; i < last; ++i) {
    if (!formula.Extend(type)) return std::nullopt;
  }
  return formula.Recognize(type);
}

}  // namespace convcheck

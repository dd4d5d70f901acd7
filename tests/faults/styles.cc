#include <cmath>
#include <numbers>

#include "tests/faults/conditions.h"
#include "tests/faults/int8_arithmetic.h"

namespace convcheck::zoo {
namespace {

std::function<void(Job&)> With(const Arithmetic& arithmetic) {
  return [=](Job& j) { j.arithmetic = arithmetic; };
}

bool MayNarrow(const Job& j) {
  return j.x_type == kF32 && j.y_type == kF32 && j.problem.highest_precision == 0;
}
bool Integers(const Job& j) { return IsInteger(j.x_type); }

// Under the contracts that gpu/contract.cc gives to cuDNN's engines, but with NaN kept strictly.
void AddTensorCore(const std::string& card, const TensorCore& core, std::vector<Style>& styles) {
  styles.push_back({card + "-16-bit", Declared({.flags = CONVCHECK_TRUNCATING_SUMS}),
                    With({.bias_first = true, .tensor_core = &core}), [](const Job& j) {
                      return Floats(j) && ByteWidth(j.x_type) == 2 && j.w_type == j.x_type &&
                             Holds(j.y_type, j.x_type) && j.y_type != ElementType::kF64;
                    }});
  styles.push_back({card + "-tf32",
                    Declared({.operand_type = CONVCHECK_TF32, .flags = CONVCHECK_TRUNCATING_SUMS}),
                    [&core](Job& j) {
                      // Some kernels round their operands, and the others leave them to be cut.
                      EditOperands(j, [cuts = j.batch % 2 == 0](double v) {
                        return cuts ? kTF32Format.Truncate(v) : kTF32Format.Round(v);
                      });
                      j.arithmetic.tensor_core = &core;
                    },
                    MayNarrow});
  styles.push_back(
      {card + "-f16-sums",
       Declared({.accumulator_type = CONVCHECK_F16, .flags = CONVCHECK_TRUNCATING_SUMS}),
       With({.accumulator = kF16Format, .tensor_core = &core}),
       [](const Job& j) { return j.x_type == kF16 && j.y_type == kF16; }});
}

void AddQuantized(std::vector<Style>& styles) {
  const auto fixed_point = [](Job& j) { j.rescale = FixedPointProduct; };
  styles.insert(
      styles.end(),
      {
          // Multiplies the stored integers, padding included, and then corrects for the zero
          // points.
          {"zero-point-compensation", Declared({.integer_overflow = CONVCHECK_WRAP}),
           [](Job& j) {
             j.arithmetic.multiplies_padding = true;
             j.integer_sum = [](Terms terms, I zx, I zw) {
               return StoredSums(terms).Compensated(zx, zw);
             };
           },
           EightBitSums},
          {"saturating-pairs",
           Declared({.flags = CONVCHECK_SATURATING_PAIRS, .integer_overflow = CONVCHECK_WRAP}),
           [](Job& j) { AddIn16Bits(j, 2); },
           [](const Job& j) { return EightBitSums(j) && j.w_type != kU8; }},
          {"fixed-point",
           Declared({.integer_overflow = CONVCHECK_WRAP, .rounding = CONVCHECK_FIXED_POINT}),
           fixed_point, OnlyRequantizes},
          {"zero-point-in-f32",
           Declared({.integer_overflow = CONVCHECK_WRAP, .rounding = CONVCHECK_NEAREST_ANY_TIE}),
           [](Job& j) {
             j.quantize = [&j](double v) {
               return std::nearbyint(kF32Format.Round(v + j.y_zero_point));
             };
           },
           ResultZeroPoint},
          {"ties-away",
           Declared({.integer_overflow = CONVCHECK_WRAP, .rounding = CONVCHECK_NEAREST_AWAY}),
           [](Job& j) { j.quantize = [&j](double v) { return std::round(v) + j.y_zero_point; }; },
           [](const Job& j) { return Fused(j) && IsInteger(j.y_type); }},
          {"bias-scaled-apart", Declared(), With({.scales_bias_apart = true}), HasIntegerBias},
          {"h100-fp8",
           Declared({.accumulator_type = CONVCHECK_TF32, .flags = CONVCHECK_TRUNCATING_SUMS}),
           With({.tensor_core = &kH100Float8}),
           [](const Job& j) { return Float8(j) && j.w_type == j.x_type; }},
      });
}

// A style whose formula(kind, v) replaces the activations in `kinds`. It is called with a float,
// or for f64 with a double.
template <typename Formula>
Style Activations(const char* name, uint32_t kinds, Formula formula,
                  const convcheck_contract& contract = Declared()) {
  return {name, contract,
          [=](Job& j) {
            j.edit_activation = [=, &j](uint32_t kind, double v, double& value) {
              if ((kind & kinds) == 0) return;
              value = j.y_type == kF64 ? formula(kind, v) : formula(kind, static_cast<float>(v));
            };
          },
          HasOp(kinds)};
}

// Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
float PolynomialErf(float v) {
  const float t = 1 / (1 + 0.3275911F * std::abs(v));
  float sum = 0;
  for (const float c : {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    sum = (sum + c) * t;
  }
  return std::copysign(1 - sum * std::exp(-v * v), v);
}

void AddActivations(std::vector<Style>& styles) {
  using std::numbers::inv_sqrtpi_v, std::numbers::sqrt2_v;
  constexpr uint32_t kHard = CONVCHECK_HARD_SWISH | CONVCHECK_HARD_SIGMOID;
  styles.insert(
      styles.end(),
      {
          Activations("hard-by-relu6", kHard,
                      []<typename T>(uint32_t kind, T v) -> T {
                        const T gate = std::clamp<T>(v + 3, 0, 6) * (T(1) / 6);
                        return kind == CONVCHECK_HARD_SWISH ? v * gate : gate;
                      }),
          Activations("hard-piecewise", kHard,
                      []<typename T>(uint32_t kind, T v) -> T {
                        const T factor = kind == CONVCHECK_HARD_SWISH ? v : 1;
                        return v <= -3 ? 0 : v >= 3 ? factor : factor * (v + 3) / 6;
                      }),
          Activations("silu-by-division", CONVCHECK_SILU,
                      []<typename T>(uint32_t, T v) -> T { return v / (1 + std::exp(-v)); }),
          Activations("sigmoid-by-tanh", CONVCHECK_SILU | CONVCHECK_SIGMOID,
                      []<typename T>(uint32_t kind, T v) -> T {
                        return (kind == CONVCHECK_SILU ? v : 1) * (std::tanh(v / 2) / 2 + T(0.5));
                      }),
          Activations(
              "gelu-by-erfc", CONVCHECK_GELU,
              []<typename T>(uint32_t, T v) -> T { return v * (std::erfc(-v / sqrt2_v<T>) / 2); }),
          Activations("gelu-by-sigmoid", CONVCHECK_GELU_TANH,
                      []<typename T>(uint32_t, T v) -> T {
                        const T c = 2 * sqrt2_v<T> * inv_sqrtpi_v<T>;
                        return v / (1 + std::exp(-v * std::fma(v * v, c * T(0.044715), c)));
                      }),
          Activations(
              "relu-by-maximum", CONVCHECK_RELU,
              []<typename T>(uint32_t, T v) -> T { return std::fmax(v, T(0)); },
              Declared({.may_lose_nan_in = CONVCHECK_RELU})),
          {"gelu-by-polynomial", Declared({.activation_error = 16}),
           [](Job& j) {
             j.edit_activation = [](uint32_t kind, double argument, double& value) {
               const auto v = static_cast<float>(argument);
               if (kind == CONVCHECK_GELU) value = v / 2 * (1 + PolynomialErf(v / sqrt2_v<float>));
             };
           },
           [](const Job& j) { return j.y_type != kF64 && HasOp(CONVCHECK_GELU)(j); }},
      });
}

// Keeps all that the header calls constant.
void UsePackedOperands(Job& j) {
  const RunState* first = j.first_run;
  if (first == nullptr) return;
  for (const auto member : {&RunState::w, &RunState::bias, &RunState::channel_scale,
                            &RunState::integer_bias, &RunState::w_zero_points}) {
    j.*member = first->*member;
  }
  for (size_t i = 0; i < j.post_ops.size(); ++i) {
    if (j.post_ops[i].dims == first->post_ops[i].dims) j.post_ops[i] = first->post_ops[i];
  }
}

void ReadMargins(Job& j) {
  Touch(j.buffers->x, SpanOf(*j.problem.x) + j.readable_margin - 1);
  Touch(j.buffers->w, SpanOf(*j.problem.w) + j.readable_margin - 1);
}

std::vector<Style> MakeStyles() {
  std::vector<Style> styles = {
      {"sequential", Declared(), With({})},
      {"reversed", Declared(), With({.order = Order::kReversed})},
      {"pairwise", Declared(), With({.order = Order::kPairwise})},
      {"split-sums", Declared(), With({.order = Order::kSplit})},
      {"fma", Declared({.flags = CONVCHECK_KEEPS_SUBNORMALS}), With({.fma = true})},
      {"bias-first", Declared(), With({.fma = true, .bias_first = true})},
      {"im2col", Declared(), With({.multiplies_padding = true})},
      {"flushing", Declared(), With({.flushes = true})},
      // XLA's evaluator converts the operands to the result type first.
      {"operands-in-result-type", Declared(),
       [](Job& j) { EditOperands(j, [&](double v) { return ConvertTo(j.y_type, v); }); },
       [](const Job& j) {
         return j.pass == CONVCHECK_FORWARD && IsFloat(j.y_type) && !Holds(j.y_type, j.x_type);
       }},
      {"truncating-sums", Declared({.flags = CONVCHECK_TRUNCATING_SUMS}),
       With({.order = Order::kMatrixUnit, .bias_first = true})},
      {"tf32", Declared({.operand_type = CONVCHECK_TF32, .flags = CONVCHECK_TRUNCATING_SUMS}),
       [](Job& j) {
         EditOperands(j, [](double v) { return kTF32Format.Truncate(v); });
         j.arithmetic.order = Order::kMatrixUnit;
       },
       MayNarrow},
      {"f16-operands", Declared({.operand_type = CONVCHECK_F16}),
       [](Job& j) { EditOperands(j, [](double v) { return kF16Format.Round(v); }); }, MayNarrow},
      {"f16-sums", Declared({.accumulator_type = CONVCHECK_F16}),
       With({.order = Order::kSplit, .accumulator = kF16Format}),
       [](const Job& j) { return j.x_type == kF16 && j.y_type == kF16; }},
      {"winograd", Declared({.transform_gain = 7}), With({.winograd = true}), WinogradApplies},
      {"wrapping", Declared({.integer_overflow = CONVCHECK_WRAP}), With({}), Integers},
      {"saturating", Declared({.integer_overflow = CONVCHECK_SATURATE}), With({.saturates = true}),
       Integers},
      {"saturating-undeclared", Declared(), With({.saturates = true}), Integers},
      {"integers-through-f32",
       Declared({.flags = CONVCHECK_INTEGERS_THROUGH_F32, .integer_overflow = CONVCHECK_SATURATE}),
       With({.integers_through_f32 = true}), Integers},
      {"packed-once", Declared(), UsePackedOperands, ConstantKernel},
      {"reads-its-margin", Declared(), ReadMargins,
       [](const Job& j) { return j.readable_margin > 0; }},
  };
  AddQuantized(styles);
  AddActivations(styles);
  AddTensorCore("a100", kA100, styles);
  AddTensorCore("h100", kH100, styles);
  AddTensorCore("b200", kB200, styles);
  return styles;
}

}  // namespace

const std::vector<Style>& Styles() {
  static const std::vector<Style> styles = MakeStyles();
  return styles;
}

}  // namespace convcheck::zoo

// Recognizes an elementwise function by its values, since every framework, exporter and compiler
// spells an activation in its own way. `x * logistic(x)`, `x / (1 + exp(-x))` and `silu(x)` all
// are PostOpKind::kSilu.
#ifndef CONVCHECK_FORMATS_IMPORT_FORMULA_H_
#define CONVCHECK_FORMATS_IMPORT_FORMULA_H_

#include <optional>

#include "conv/post_ops.h"
#include "formats/import/layer.h"

namespace convcheck {

// Whether a formula may use it: HLO's arithmetic by its opcode, a comparison as "compare-GT",
// "identity", and these activations:
//   relu(x)  leaky-relu(x, slope)  elu(x, alpha)  swish(x, beta)  gelu-erf(x)  gelu-tanh(x)
//   hard-sigmoid(x, alpha, beta)  hard-swish(x, alpha, beta)
bool IsFormulaFunction(absl::string_view name);
// Empty if there is no such function of that many arguments.
std::optional<double> Calculate(absl::string_view name, absl::Span<const double> arguments);

struct Recognized {
  // Nothing for the identity. kMultiply, kAdd and kLeakyRelu have the constant `a`. kClip is from
  // `a` to `b`, either of which may be infinite. The others are activations without a constant.
  std::optional<PostOpKind> kind;
  double a = 0;
  double b = 0;
  const Argument* tensor = nullptr;  // In place of `a`.
};

// What the operations after `first`, up to `last`, make of the value `first`, whose type is `type`.
// They must use no earlier value. Constants may be off by that type's rounding. NaN plays no part.
std::optional<Recognized> Recognize(const std::vector<Operation>& operations, int first, int last,
                                    ElementType type);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_FORMULA_H_

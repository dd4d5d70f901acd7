#include "oracle/evaluator.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "conv/calls.h"
#include "oracle/movement.h"
#include "oracle/taps.h"

namespace convcheck {

namespace {

using enum Opcode;

bool Holds(Direction direction, double a, double b) {
  switch (direction) {
    case Direction::kEq:
      return a == b;
    case Direction::kNe:
      return a != b;
    case Direction::kLt:
      return a < b;
    case Direction::kLe:
      return a <= b;
    case Direction::kGt:
      return a > b;
    case Direction::kGe:
      break;
  }
  return a >= b;
}

double Maximum(double a, double b) { return std::isnan(a) || a > b ? a : b; }
double Minimum(double a, double b) { return std::isnan(a) || a < b ? a : b; }

template <typename T>
T Arithmetic(Opcode opcode, T a, T b) {
  switch (opcode) {
    case kNegate:
      return -a;
    case kAbs:
      return std::abs(a);
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    default:
      return a;  // convert
  }
}

// One element of an elementwise instruction, still to be converted to its type.
double Apply(const Instruction& instruction, bool from_float, double a, double b, double c) {
  switch (instruction.opcode) {
    case kRoundNearestEven:
      return std::nearbyint(a);
    case kExpm1:
      return std::expm1(a);
    case kExp:
      return std::exp(a);
    case kDivide:
      return a / b;
    case kTanh:
      return std::tanh(a);
    case kErf:
      return std::erf(a);
    case kLogistic:
      return 1 / (1 + std::exp(-a));
    case kMaximum:
      return Maximum(a, b);
    case kMinimum:
      return Minimum(a, b);
    case kCompare:
      return Holds(instruction.direction, a, b) ? 1 : 0;
    case kSelect:
      return a != 0 ? b : c;
    case kClamp:
      return Minimum(Maximum(a, b), c);
    default:
      break;
  }
  const ElementType type = instruction.shape.type;
  if (from_float || IsFloat(type)) return Arithmetic(instruction.opcode, a, b);
  return WrapTo(type,
                Arithmetic(instruction.opcode, static_cast<int64_t>(a), static_cast<int64_t>(b)));
}

Tensor Elementwise(const Instruction& instruction, Operands operands) {
  Tensor result(instruction.shape.type, instruction.shape.dims);
  const bool from_float = IsFloat(operands[0]->type());
  const auto at = [&](size_t operand, int64_t i) {
    return operand < operands.size()
               ? operands[operand]->Get(operands[operand]->dims().empty() ? 0 : i)
               : 0;
  };
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    result.Set(i, Apply(instruction, from_float, at(0, i), at(1, i), at(2, i)));
  }
  return result;
}

Tensor ReduceWindow(const Module& module, const Instruction& instruction, Operands operands) {
  const Computation& reducer = module.called[instruction.to_apply];
  const Shape& shape = instruction.shape;
  const double initial = operands[1]->Get(0);
  std::vector<double> values(shape.size(), initial);
  ForEachWindowElement(operands[0]->shape(), instruction, [&](int64_t from, int64_t to) {
    const double next = from < 0 ? initial : operands[0]->Get(from);
    values[to] = ConvertTo(shape.type,
                           Apply(reducer[reducer.root], IsFloat(shape.type), values[to], next, 0));
  });
  return {shape.type, shape.dims, values};
}

Tensor MakeIota(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  Tensor result(shape.type, shape.dims);
  const int64_t stride = RowMajorStrides(shape.dims)[instruction.index];
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t value = i / stride % shape.dims[instruction.index];
    result.Set(i, IsFloat(shape.type) ? static_cast<double>(value) : WrapTo(shape.type, value));
  }
  return result;
}

// Hands custom-calls, and with `all` plain convolutions too, to `handler`.
absl::StatusOr<Tensor> Run(const Module& module, absl::Span<const Tensor> inputs, bool all,
                           CallHandler handler) {
  const Computation& entry = module.entry;
  std::deque<Tensor> storage;
  // An array is one tensor, a tuple several.
  std::vector<absl::InlinedVector<const Tensor*, 4>> values(entry.size());
  for (Id id = 0; id < entry.size(); ++id) {
    const Instruction& instruction = entry[id];
    absl::InlinedVector<const Tensor*, 4> operands;
    for (const Id operand : instruction.operands) {
      operands.insert(operands.end(), values[operand].begin(), values[operand].end());
    }
    if (instruction.opcode == kParameter) {
      values[id] = {&inputs[instruction.index]};
    } else if (instruction.opcode == kTuple) {
      values[id] = operands;
    } else if (instruction.opcode == kGetTupleElement) {
      values[id] = {operands[instruction.index]};
    } else if (instruction.opcode == kCustomCall) {
      ASSIGN_OR_RETURN(Tensor result, handler(instruction, operands));
      const Shape& scratch = instruction.shape.elements[1];
      values[id] = {&storage.emplace_back(std::move(result)),
                    &storage.emplace_back(scratch.type, scratch.dims)};
    } else if (all && instruction.opcode == kConvolution) {
      ASSIGN_OR_RETURN(Tensor result, handler(instruction, operands));
      values[id] = {&storage.emplace_back(std::move(result))};
    } else {
      values[id] = {&storage.emplace_back(EvaluateInstruction(module, instruction, operands))};
    }
  }
  const Tensor* result = values[entry.root][0];
  for (Tensor& own : storage) {
    if (&own == result) return std::move(own);
  }
  return *result;
}

}  // namespace

Tensor ConvolvePlainly(const ConvView& view, const ConvAttributes& conv, Operands operands) {
  const std::vector<double> a = operands[0]->ToDoubles();
  const std::vector<double> b = operands[1]->ToDoubles();
  const Shape& shape = view.result();
  if (IsFloat(shape.type)) {
    std::vector<double> sums(shape.size());
    ForEachProduct(view, conv,
                   [&](int64_t i, int64_t j, int64_t out) { sums[out] += a[i] * b[j]; });
    return {shape.type, shape.dims, sums};
  }
  std::vector<uint64_t> sums(shape.size());  // Unsigned, so that overflow wraps.
  ForEachProduct(view, conv, [&](int64_t i, int64_t j, int64_t out) {
    sums[out] += static_cast<int64_t>(a[i]) * static_cast<int64_t>(b[j]);
  });
  Tensor result(shape.type, shape.dims);
  for (size_t i = 0; i < sums.size(); ++i) {
    result.Set(i, WrapTo(shape.type, static_cast<int64_t>(sums[i])));
  }
  return result;
}

Tensor EvaluateInstruction(const Module& module, const Instruction& instruction,
                           Operands operands) {
  if (IsElementwise(instruction.opcode)) return Elementwise(instruction, operands);
  if (IsMovement(instruction.opcode)) {
    Tensor result(instruction.shape.type, instruction.shape.dims);
    for (const Move& move : MovesOf(module.entry, instruction)) {
      move.copy.Run(result.type(), operands[move.operand]->bytes().data(), result.bytes().data());
    }
    return result;
  }
  if (instruction.opcode == kConstant) return instruction.literal;
  if (instruction.opcode == kIota) return MakeIota(instruction);
  if (instruction.opcode == kReduceWindow) return ReduceWindow(module, instruction, operands);
  const std::optional<ConvView> view = ViewConvolution(module.entry, instruction);
  CONVCHECK_CHECK(view && view->pass != Pass::kFused);
  return ConvolvePlainly(*view, instruction.conv, operands);
}

absl::StatusOr<Tensor> Evaluate(const Module& module, absl::Span<const Tensor> inputs,
                                CallHandler handler) {
  return Run(module, inputs, /*all=*/false, handler);
}

Tensor EvaluateWith(const Module& module, absl::Span<const Tensor> inputs,
                    absl::FunctionRef<decltype(ConvolvePlainly)> convolve) {
  if (HasFusedCall(module.entry)) {
    return EvaluateWith({module.name, module.called, ExpandFusedCalls(module.entry)}, inputs,
                        convolve);
  }
  return ValueOrDie(
      Run(module, inputs, /*all=*/true, [&](const Instruction& conv, Operands operands) {
        return absl::StatusOr<Tensor>(
            convolve(*ViewConvolution(module.entry, conv), conv.conv, operands));
      }));
}

Tensor Evaluate(const Module& module, absl::Span<const Tensor> inputs) {
  return EvaluateWith(module, inputs, ConvolvePlainly);
}

}  // namespace convcheck

#include "oracle/reference.h"

#include <algorithm>

#include "hlo/epilogue.h"
#include "oracle/convolution_bounds.h"
#include "oracle/elementwise_bounds.h"
#include "oracle/evaluator.h"
#include "oracle/movement.h"

namespace convcheck {

using enum Opcode;

// One pass over the module under one contract, with one rule for integer overflow.
class Reference::Walk {
 public:
  Walk(Reference& reference, const Contract& contract)
      : reference_(reference),
        entry_(reference.module_.entry),
        contract_(contract),
        values_(entry_.size()) {}

  // The bounds of the result, with its last rounding applied.
  std::vector<Bounds> Run() {
    for (Id id = 0; id <= entry_.root; ++id) {
      if (reference_.fixed_[id] == nullptr) values_[id] = Compute(id);
    }
    std::vector<Bounds> result = std::move(values_[entry_.root]);
    if (const Tensor* fixed = reference_.fixed_[entry_.root]) {
      for (int64_t i = 0; i < fixed->size(); ++i) result.push_back(At(entry_.root, i));
    }
    const ElementType type = entry_.result_shape().type;
    for (Bounds& bounds : result) {
      Interval& values = bounds.values;
      values = MapEnds(values, [&](double v) { return ConvertTo(type, v); });
      const bool spread = values.low < values.high;
      bounds.weak = spread && (bounds.weak || std::isinf(values.low) || std::isinf(values.high));
    }
    return result;
  }

  bool met_overflow() const { return met_overflow_; }

 private:
  Bounds At(Id id, int64_t offset) const {
    if (entry_[id].shape.rank() == 0) offset = 0;
    const Tensor* fixed = reference_.fixed_[id];
    return fixed != nullptr ? Bounds::Of(Interval::Point(fixed->Get(offset))) : values_[id][offset];
  }

  std::vector<Interval> Intervals(Id id) const {
    std::vector<Interval> intervals(entry_[id].shape.size());
    const Tensor* fixed = reference_.fixed_[id];
    for (size_t i = 0; i < intervals.size(); ++i) {
      intervals[i] = fixed != nullptr ? Interval::Point(fixed->Get(i)) : values_[id][i].values;
    }
    return intervals;
  }

  std::vector<Bounds> Compute(Id id) {
    const Instruction& instruction = entry_[id];
    const std::vector<Id>& operands = instruction.operands;
    if (const std::optional<ConvView> view = ViewConvolution(entry_, instruction)) {
      return Convolve(id, *view);
    }
    if (instruction.opcode == kTuple) return {};
    std::vector<Bounds> result(instruction.shape.size());
    if (instruction.opcode == kGetTupleElement) {
      // A call's bounds are those of its first result; its scratch buffer may hold anything.
      const Instruction& tuple = entry_[operands[0]];
      const bool is_call = tuple.opcode == kCustomCall;
      for (size_t i = 0; i < result.size(); ++i) {
        result[i] = !is_call                 ? At(tuple.operands[instruction.index], i)
                    : instruction.index == 0 ? values_[operands[0]][i]
                                             : Bounds::Unknown(instruction.shape.type);
      }
    } else if (IsMovement(instruction.opcode)) {
      for (const Move& move : MovesOf(entry_, instruction)) {
        move.copy.ForEach(
            [&](int64_t from, int64_t to) { result[to] = At(operands[move.operand], from); });
      }
    } else if (instruction.opcode == kReduceWindow) {
      const Computation& reducer = reference_.module_.called[instruction.to_apply];
      // The order is open, and every partial sum may be rounded to the element type.
      Contract reduction = contract_;
      if (ByteWidth(instruction.shape.type) == 2) {
        reduction.accumulator_format = FormatOf(instruction.shape.type);
      }
      const ElementwiseBounds step(reducer[reducer.root], reduction, instruction.shape.type);
      std::ranges::fill(result, At(operands[1], 0));
      ForEachWindowElement(entry_[operands[0]].shape, instruction, [&](int64_t from, int64_t to) {
        result[to] =
            step.Apply(result[to], from < 0 ? At(operands[1], 0) : At(operands[0], from), zero_);
      });
    } else {
      const ElementType operand_type = entry_[operands.back()].shape.type;
      const ElementwiseBounds step(instruction, contract_, operand_type);
      for (size_t i = 0; i < result.size(); ++i) {
        result[i] = step.Apply(At(operands[0], i), operands.size() > 1 ? At(operands[1], i) : zero_,
                               operands.size() > 2 ? At(operands[2], i) : zero_);
      }
    }
    return result;
  }

  std::vector<Bounds> Convolve(Id id, const ConvView& view) {
    const Instruction& instruction = entry_[id];
    const Id first = instruction.operands[0];
    const Id second = instruction.operands[1];
    const bool fixed = reference_.fixed_[first] != nullptr && reference_.fixed_[second] != nullptr;
    const bool known = reference_.fixed_sums_.contains(id);
    ConvSums own;
    ConvSums& sums = fixed ? reference_.fixed_sums_[id] : own;
    if (!known) sums = ComputeSums(view, instruction.conv, Intervals(first), Intervals(second));
    const ElementType type = view.result().type;
    met_overflow_ |=
        IsInteger(type) && std::ranges::any_of(sums.elements, [&](const Sum& sum) {
          return sum.magnitude >= 0x1p53 || sum.high < Lowest(type) || sum.high > Highest(type);
        });
    return BoundConvolution(view, instruction.conv, sums, contract_);
  }

  Reference& reference_;
  const Computation& entry_;
  const Contract& contract_;
  const Bounds zero_ = Bounds::Of(Interval::Point(0));
  std::vector<std::vector<Bounds>> values_;
  bool met_overflow_ = false;
};

std::string Expected::Describe(int64_t offset) const {
  const std::string text = ToString(elements[offset].values, type);
  if (alternatives.empty() || alternatives[offset].values == elements[offset].values) return text;
  return absl::StrCat(text, " or ", ToString(alternatives[offset].values, type));
}

Reference::Reference(const Module& module, absl::Span<const Tensor> inputs)
    : module_(HasFusedCall(module.entry) ? expanded_ : module) {
  if (&module_ == &expanded_) {
    expanded_ = {module.name, module.called, ExpandFusedCalls(module.entry)};
  }
  for (const Instruction& instruction : module_.entry.instructions) {
    std::vector<const Tensor*> operands;
    operands.reserve(instruction.operands.size());
    for (const Id operand : instruction.operands) operands.push_back(fixed_[operand]);
    const bool moves_fixed_data =
        IsMovement(instruction.opcode) && std::ranges::count(operands, nullptr) == 0;
    if (instruction.opcode == kParameter) {
      fixed_.push_back(&inputs[instruction.index]);
    } else if (instruction.opcode <= kIota || moves_fixed_data) {
      fixed_.push_back(&storage_.emplace_back(EvaluateInstruction(module_, instruction, operands)));
    } else {
      fixed_.push_back(nullptr);
    }
  }
}

const Expected& Reference::Under(const Contract& contract) {
  for (const auto& [known, expected] : cache_) {
    if (known == contract) return expected;
  }
  const bool either = contract.integer_overflow == Overflow::kWrapOrSaturate;
  Contract one_rule = contract;
  if (either) one_rule.integer_overflow = Overflow::kWrap;
  Walk walk(*this, one_rule);
  Expected expected = {.type = module_.entry.result_shape().type, .elements = walk.Run()};
  if (either && walk.met_overflow()) {
    one_rule.integer_overflow = Overflow::kSaturate;
    expected.alternatives = Walk(*this, one_rule).Run();
  }
  return cache_.emplace_back(contract, std::move(expected)).second;
}

}  // namespace convcheck

#include "tests/support/ir_properties.h"

#include <algorithm>

#include "hlo/cudnn_call.h"

namespace convcheck {

namespace {

Id ConvolutionOf(const Module& module) {
  const std::vector<Instruction>& instructions = module.entry.instructions;
  return static_cast<Id>(
      std::ranges::find(instructions, Opcode::kConvolution, &Instruction::opcode) -
      instructions.begin());
}

// Up to the convolution, which is now a forward call.
Module AsCustomCall(Module module) {
  const Id id = ConvolutionOf(module);
  module.entry.instructions.resize(id + 1);
  Instruction& call = module.entry.instructions[id];
  const Shape result = call.shape;
  call.opcode = Opcode::kCustomCall;
  call.shape = TupleShape({result, ArrayShape(ElementType::kU8, {0})});
  call.target = kPassTargets[Pass::kForward];
  call.backend_config = ToJson(CudnnConfig());
  module.entry.instructions.push_back(
      {.opcode = Opcode::kGetTupleElement, .shape = result, .operands = {id}, .name = "result"});
  module.entry.root = id + 1;
  return module;
}

// Every integer that describes the instruction.
std::vector<int64_t*> Numbers(Instruction& instruction) {
  ConvAttributes& conv = instruction.conv;
  Shape& result = instruction.shape.is_tuple ? instruction.shape.elements[0] : instruction.shape;
  std::vector<int64_t*> numbers = {&conv.feature_group_count, &conv.batch_group_count,
                                   &instruction.index};
  for (Dims* dims : {&conv.labels.input, &conv.labels.kernel, &conv.labels.output, &result.dims,
                     &result.layout, &instruction.dimensions}) {
    for (int64_t& value : *dims) numbers.push_back(&value);
  }
  for (WindowDimension& w : conv.window) {
    numbers.insert(numbers.end(), {&w.size, &w.stride, &w.padding_low, &w.padding_high,
                                   &w.lhs_dilation, &w.rhs_dilation});
  }
  for (PadDimension& p : instruction.padding) {
    numbers.insert(numbers.end(), {&p.low, &p.high, &p.interior});
  }
  return numbers;
}

std::string Fields(Module module) {
  std::string text = absl::StrCat(module.name, " ", module.entry.name, " ", module.entry.root);
  for (Instruction& i : module.entry.instructions) {
    absl::StrAppend(&text, "\n", i.name, " ", i.target, " ", i.backend_config);
    for (const int64_t* number : Numbers(i)) absl::StrAppend(&text, " ", *number);
    for (const Id operand : i.operands) absl::StrAppend(&text, " %", operand);
    for (const WindowDimension& w : i.conv.window) text += w.reversal ? "r" : "-";
    for (const Precision precision : i.conv.precision) text += kPrecisionNames[precision];
    absl::StrAppend(&text, kOpcodeNames[i.opcode], kTypeNames[i.shape.type],
                    kDirectionNames[i.direction]);
    text.append(i.literal.bytes().begin(), i.literal.bytes().end());
  }
  return text;
}

std::vector<Module> SingleChanges(const Module& module, Id id) {
  std::vector<Module> changed;
  const auto fresh = [&]() -> Instruction& {
    return changed.emplace_back(module).entry.instructions[id];
  };
  Instruction original = module.entry[id];
  for (size_t i = 0; i < Numbers(original).size(); ++i) ++*Numbers(fresh())[i];
  for (size_t d = 0; d < original.conv.window.size(); ++d) fresh().conv.window[d].reversal ^= true;
  for (int i = 0; i < 2; ++i) {
    fresh().conv.precision[i] =
        original.conv.precision[i] == Precision::kHigh ? Precision::kDefault : Precision::kHigh;
  }
  fresh().target += "x";
  fresh().backend_config += " ";
  fresh().shape.type =
      original.shape.type == ElementType::kF32 ? ElementType::kF64 : ElementType::kF32;
  std::ranges::reverse(fresh().operands);
  return changed;
}

}  // namespace

bool KeepsEveryAttribute(const Module& module,
                         const std::function<Module(const Module&)>& transit) {
  return std::ranges::all_of(std::array{module, AsCustomCall(module)}, [&](const Module& form) {
    return Fields(transit(form)) == Fields(form);
  });
}

bool EqualityNoticesEveryChange(const Module& module,
                                const std::function<bool(const Module&, const Module&)>& equal) {
  return std::ranges::all_of(std::array{module, AsCustomCall(module)}, [&](const Module& form) {
    return equal(form, Module(form)) &&
           std::ranges::none_of(SingleChanges(form, ConvolutionOf(module)),
                                [&](const Module& changed) { return equal(form, changed); });
  });
}

bool RejectsIndivisibleFeatures(const Module& module,
                                const std::function<bool(const Module&)>& accepts) {
  Instruction conv = module.entry[ConvolutionOf(module)];
  if (conv.conv.feature_group_count == 1) return true;
  const Instruction input = {.shape = module.entry[conv.operands[0]].shape, .name = "input"};
  Instruction kernel = {
      .shape = module.entry[conv.operands[1]].shape, .name = "kernel", .index = 1};
  ++kernel.shape.dims[conv.conv.labels.kernel[kKernelOutput]];
  ++conv.shape.dims[conv.conv.labels.output[kFeature]];
  conv.operands = {0, 1};
  return !accepts({.name = "indivisible", .entry = {"main", {input, kernel, conv}, 2}});
}

bool KeepsPrecision(const Module& module, const std::function<void(Module&)>& pass) {
  Module rewritten = module;
  pass(rewritten);
  return std::ranges::all_of(rewritten.entry.instructions, [&](const Instruction& i) {
    return !ViewConvolution(rewritten.entry, i) ||
           i.conv.precision == module.entry[ConvolutionOf(module)].conv.precision;
  });
}

bool ReportsChangeTruly(const Module& module, const std::function<bool(Module&)>& pass) {
  Module before = module;
  Computation& entry = before.entry;
  const Id first = entry.size();
  const auto count = static_cast<int64_t>(entry.Parameters().size());
  const Shape row = ArrayShape(ElementType::kF32, {1, 2});
  entry.instructions.insert(
      entry.instructions.end(),
      {{.shape = row, .name = "x", .index = count},
       {.shape = ArrayShape(ElementType::kF32, {2, 1}), .name = "w", .index = count + 1},
       {.opcode = Opcode::kConvolution,
        .shape = row,
        .operands = {first, first + 1},
        .name = "y",
        .conv = {.labels = ChannelsFirstLabels(0), .feature_group_count = 2}},
       {.opcode = Opcode::kTuple,
        .shape = TupleShape({entry.result_shape(), row}),
        .operands = {entry.root, first + 2},
        .name = "both"}});
  entry.root = first + 3;
  Module after = before;
  const bool changed = pass(after);
  return changed == (after != before);
}

}  // namespace convcheck

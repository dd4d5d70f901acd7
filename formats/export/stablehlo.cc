// A StableHLO module that checks itself: @case is the module, and @main runs it on the data.
#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "formats/export/subject.h"
#include "formats/export/text.h"

namespace convcheck {

namespace {

using enum Opcode;

std::string TypeOf(ElementType type, const Dims& dims) {
  return absl::StrCat("tensor<", absl::StrJoin(dims, "x"), dims.empty() ? "" : "x",
                      kMlirTypeNames[type], ">");
}
std::string TypeOf(const Shape& shape) { return TypeOf(shape.type, shape.dims); }

std::string Hex(absl::Span<const uint8_t> bytes) {
  return absl::AsciiStrToUpper(
      absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

// MLIR wants a point in every float, and spells the others by their bits.
std::string MlirNumber(ElementType type, double value) {
  if (!std::isfinite(value)) {
    Tensor bits(type, {}, {value});
    std::ranges::reverse(bits.bytes());
    return "0x" + Hex(bits.bytes());
  }
  std::string text = FormatValue(type, value);
  if (IsFloat(type) && !absl::StrContains(text, '.')) {
    text.insert(std::min(text.find('e'), text.size()), ".0");
  }
  return text;
}

std::string Constant(const std::string& name, const Tensor& tensor) {
  std::string value;
  // Versions of MLIR differ in how they pack types of less than a byte.
  if (tensor.size() > kMaxInlineValues && Info(tensor.type()).bits >= 8) {
    value = absl::StrCat("\"0x", Hex(tensor.bytes()), "\"");
  } else if (tensor.size() > 0) {
    value = NestedList(tensor, [&](double v) { return MlirNumber(tensor.type(), v); });
  }
  return Wrapped(absl::StrCat("  ", name, " = stablehlo.constant dense<", value,
                              "> : ", TypeOf(tensor.shape())),
                 "      ") +
         "\n";
}

template <typename Items, typename Format>
std::string Join(const Items& items, const Format& format) {
  return absl::StrJoin(items, ", ", [&](std::string* out, const auto& item) {
    absl::StrAppend(out, std::invoke(format, item));
  });
}

std::string Paddings(const Window& window) {
  return Join(window, [](const WindowDimension& d) {
    return absl::StrCat("[", d.padding_low, ", ", d.padding_high, "]");
  });
}

std::string Labels(const Dims& axes, const char* first, const char* second) {
  std::vector<std::string> labels(axes.size());
  for (size_t role = 0; role < axes.size(); ++role) {
    labels[axes[role]] = role == 0 ? first : role == 1 ? second : absl::StrCat(role - kSpatial);
  }
  return absl::StrCat("[", absl::StrJoin(labels, ", "), "]");
}

std::string ConvolutionAttributes(const ConvAttributes& conv) {
  using W = WindowDimension;
  const Window& window = conv.window;
  const std::string precision = Join(conv.precision, [](Precision p) {
    return absl::StrCat("#stablehlo<precision ", absl::AsciiStrToUpper(kPrecisionNames[p]), ">");
  });
  return absl::StrCat("\n      dim_numbers = ", Labels(conv.labels.input, "b", "f"), "x",
                      Labels(conv.labels.kernel, "o", "i"), "->",
                      Labels(conv.labels.output, "b", "f"), ",\n      window = {stride = [",
                      Join(window, &W::stride), "], pad = [", Paddings(window), "], lhs_dilate = [",
                      Join(window, &W::lhs_dilation), "], rhs_dilate = [",
                      Join(window, &W::rhs_dilation), "], reverse = [",
                      Join(window, [](const W& d) { return d.reversal ? "true" : "false"; }),
                      "]}\n      {batch_group_count = ", conv.batch_group_count,
                      " : i64, feature_group_count = ", conv.feature_group_count, " : i64",
                      conv.precision == ConvAttributes().precision
                          ? ""
                          : ",\n       precision_config = [" + precision + "]",
                      "}\n     ");
}

std::string OpName(Opcode opcode) {
  if (opcode == kBroadcast) return "stablehlo.broadcast_in_dim";
  if (opcode == kErf) return "chlo.erf";
  if (opcode == kCopy) return "stablehlo.reshape";
  return "stablehlo." + absl::StrReplaceAll(kOpcodeNames[opcode], {{"-", "_"}});
}

std::string ReduceWindow(const Module& module, const Instruction& instruction,
                         const std::string& operands) {
  using W = WindowDimension;
  const Window& window = instruction.conv.window;
  const auto array = [&](int64_t W::* field) {
    return absl::StrCat("array<i64", window.empty() ? "" : ": ", Join(window, field), ">");
  };
  const Computation& reducer = module.called[instruction.to_apply];
  const std::string scalar = TypeOf(instruction.shape.type, {});
  return absl::StrCat(
      "\"stablehlo.reduce_window\"(", operands, ") ({\n    ^bb0(%$a: ", scalar, ", %$b: ", scalar,
      "):\n      %$c = ", OpName(reducer[reducer.root].opcode), " %$a, %$b : ", scalar,
      "\n      stablehlo.return %$c : ", scalar, "\n  }) {window_dimensions = ", array(&W::size),
      ", window_strides = ", array(&W::stride),
      ",\n      base_dilations = ", array(&W::lhs_dilation),
      ", window_dilations = ", array(&W::rhs_dilation), ",\n      padding = dense<",
      window.empty() ? "" : "[" + Paddings(window) + "]", "> : tensor<", window.size(), "x2xi64>}");
}

// All between the equals sign and the types.
std::string OperationText(const Module& module, const Instruction& instruction,
                          const std::string& operands) {
  const std::string name = OpName(instruction.opcode);
  const std::string head = absl::StrCat(name, " ", operands);
  const std::string dims = absl::StrJoin(instruction.dimensions, ", ");
  switch (instruction.opcode) {
    case kIota:
      return absl::StrCat(name, " dim = ", instruction.index);
    case kConvolution:
      return absl::StrCat(name, "(", operands, ")", ConvolutionAttributes(instruction.conv));
    case kReduceWindow:
      return ReduceWindow(module, instruction, operands);
    case kTranspose:
    case kBroadcast:
    case kReverse:
      return absl::StrCat(head, ", dims = [", dims, "]");
    case kConcatenate:
      return absl::StrCat(head, ", dim = ", dims);
    case kSlice:
      return absl::StrCat(head, " [",
                          Join(instruction.slice,
                               [](const SliceDimension& d) {
                                 return absl::StrCat(d.start, ":", d.limit, ":", d.stride);
                               }),
                          "]");
    case kPad:
      return absl::StrCat(head, ", low = [", Join(instruction.padding, &PadDimension::low),
                          "], high = [", Join(instruction.padding, &PadDimension::high),
                          "], interior = [", Join(instruction.padding, &PadDimension::interior),
                          "]");
    case kCompare:
      return absl::StrCat(name, " ", kDirectionNames[instruction.direction], ", ", operands);
    default:
      return head;
  }
}

std::string CaseFunction(const Module& module) {
  const Computation& entry = module.entry;
  // HLO's names are also MLIR's, unless they start with a digit.
  const auto name = [&](Id id) {
    return (absl::ascii_isdigit(entry[id].name[0]) ? "%$" : "%") + entry[id].name;
  };
  const auto type = [&](Id id) { return TypeOf(entry[id].shape); };
  std::string text = absl::StrCat(
      "func.func private @case(",
      Join(entry.Parameters(), [&](Id id) { return absl::StrCat(name(id), ": ", type(id)); }),
      ") -> ", type(entry.root), " {\n");
  for (Id id = 0; id < entry.size(); ++id) {
    const Instruction& instruction = entry[id];
    if (instruction.opcode == kConstant) text += Constant(name(id), instruction.literal);
    if (instruction.opcode == kParameter || instruction.opcode == kConstant) continue;
    const bool one_type =
        instruction.opcode == kIota ||
        (IsArithmetic(instruction.opcode) && instruction.opcode != kCompare &&
         instruction.opcode != kSelect &&
         std::ranges::all_of(instruction.operands, [&](Id o) { return type(o) == type(id); }));
    absl::StrAppend(&text, "  ", name(id), " = ",
                    OperationText(module, instruction, Join(instruction.operands, name)), " : ",
                    one_type ? "" : "(" + Join(instruction.operands, type) + ") -> ", type(id),
                    instruction.opcode == kErf ? " -> " + type(id) : "", "\n");
  }
  return absl::StrCat(text, "  return ", name(entry.root), " : ", type(entry.root), "\n}\n");
}

// Leaves in %wrong the number of elements of %got that are not acceptable.
std::string Check(const Acceptable& acceptable, const Shape& result) {
  const std::string mask = TypeOf(ElementType::kPred, result.dims);
  std::string text;
  int count = 0;
  const auto emit = [&](const auto&... parts) {
    const std::string name = absl::StrCat("%", count++);
    absl::StrAppend(&text, "  ", name, " = stablehlo.", parts..., "\n");
    return name;
  };
  const auto compare = [&](const char* direction, const std::string& other) {
    return emit("compare ", direction, ", %got, ", other, " : (", TypeOf(result), ", ",
                TypeOf(result), ") -> ", mask);
  };
  const auto combine = [&](const char* op, const std::string& a, const std::string& b) {
    return emit(op, " ", a, ", ", b, " : ", mask);
  };
  const auto within = [&](const std::string& prefix) {
    const std::string above = compare("GE", prefix + "low");
    return combine("and", above, compare("LE", prefix + "high"));
  };
  for (const auto& [name, tensor] : acceptable.Named()) text += Constant("%" + name, *tensor);
  if (acceptable.exact && acceptable.may_be_nan) {
    text += Constant("%may_be_nan", *acceptable.may_be_nan);
  }
  std::string ok = acceptable.exact ? compare("EQ", "%expected") : within("%");
  if (!acceptable.exact && acceptable.ranges.size() > 1) ok = combine("or", ok, within("%other_"));
  if (acceptable.may_be_nan) {
    ok = combine("or", ok, combine("and", compare("NE", "%got"), "%may_be_nan"));
  }
  const auto sum = [&](const std::string& values, ElementType type) {
    const std::string scalar = TypeOf(type, {});
    const std::string zero = emit("constant dense<", MlirNumber(type, 0), "> : ", scalar);
    return absl::StrCat("reduce(", values, " init: ", zero,
                        ") applies stablehlo.add across dimensions = [",
                        absl::StrJoin(Iota(result.rank()), ", "), "]\n      : (",
                        TypeOf(type, result.dims), ", ", scalar, ") -> ", scalar);
  };
  if (acceptable.truth) {
    text +=
        "  // No element counts as right unless the result is nearer the truth than zeros are.\n";
    const ElementType type = AccumulatorType(result.type);
    const std::string wide = TypeOf(type, result.dims);
    const std::string scalar = TypeOf(type, {});
    const std::string got = emit("convert %got : (", TypeOf(result), ") -> ", wide);
    const std::string truth = emit("convert %truth : (", TypeOf(result), ") -> ", wide);
    const std::string twice = emit("add ", truth, ", ", truth, " : ", wide);
    const std::string factor = emit("subtract ", got, ", ", twice, " : ", wide);
    const std::string excess = emit(sum(emit("multiply ", got, ", ", factor, " : ", wide), type));
    const std::string zero = emit("constant dense<0.0> : ", scalar);
    const std::string nearer =
        emit("compare LT, ", excess, ", ", zero, " : (", scalar, ", ", scalar, ") -> tensor<i1>");
    ok = combine("and", ok,
                 emit("broadcast_in_dim ", nearer, ", dims = [] : (tensor<i1>) -> ", mask));
  }
  const std::string counts = TypeOf(ElementType::kS32, result.dims);
  const std::string ones =
      emit("convert ", emit("not ", ok, " : ", mask), " : (", mask, ") -> ", counts);
  const std::string wrong = sum(ones, ElementType::kS32);
  return absl::StrCat(text, "  %wrong = stablehlo.", wrong, "\n");
}

}  // namespace

bool HasLayouts(const Computation& entry) {
  return std::ranges::any_of(entry.instructions, [](const Instruction& instruction) {
    return instruction.shape.layout != DefaultLayout(instruction.shape.rank());
  });
}

absl::StatusOr<std::string> WriteStableHlo(Subject& subject) {
  RETURN_IF_ERROR(KeepConditions(subject, {}));
  RETURN_IF_ERROR(RaiseCalls(subject));
  UnifyOperandTypes(subject);
  const Computation& entry = subject.module.entry;
  if (HasLayouts(entry)) {
    subject.out.remarks.emplace_back(
        "StableHLO cannot express the module's layouts, so they are left out. The jax format "
        "keeps them.");
  }
  if (std::ranges::count(entry.instructions, kErf, &Instruction::opcode) > 0) {
    subject.out.remarks.emplace_back(
        "StableHLO has no erf, so that is CHLO's, as in JAX's modules.");
  }
  if (subject.Runs() > 1) {
    subject.out.remarks.emplace_back("The failure comes and goes: run this many times.");
  }
  const Acceptable acceptable = AcceptableValues(subject);

  const std::string result = TypeOf(entry.result_shape());
  std::string main = absl::StrCat("func.func @main() -> (tensor<i32>, ", result, ") {\n");
  std::vector<std::string> arguments;
  std::vector<std::string> types;
  for (const Tensor& input : subject.inputs) {
    const std::string data = absl::StrCat("%data", arguments.size());
    arguments.push_back(absl::StrCat("%in", arguments.size()));
    types.push_back(TypeOf(input.shape()));
    absl::StrAppend(&main, Constant(data, input), "  ", arguments.back(),
                    " = stablehlo.optimization_barrier ", data, " : ", types.back(), "\n");
  }
  absl::StrAppend(&main, "  %result = func.call @case(", absl::StrJoin(arguments, ", "), ") : (",
                  absl::StrJoin(types, ", "), ") -> ", result,
                  "\n  %got = stablehlo.optimization_barrier %result : ", result, "\n",
                  Check(acceptable, entry.result_shape()), "  return %wrong, %got : tensor<i32>, ",
                  result, "\n}\n");
  return absl::StrCat(
      Preamble(subject, "//",
               "@main runs @case on its data. It returns the number of elements that no correct "
               "implementation can give, which must be 0, and the result. The barriers keep a "
               "compiler from folding constants."),
      "\n", CaseFunction(subject.module), "\n", main);
}

}  // namespace convcheck

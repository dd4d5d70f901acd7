// A Python script that needs only JAX.
#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "backends/companions.h"
#include "base/files.h"
#include "cases/npy.h"
#include "conv/conv.h"
#include "formats/export/subject.h"
#include "formats/export/text.h"
#include "hlo/printer.h"

namespace convcheck {

namespace {

using enum Opcode;

constexpr auto kDtypes = Column<ElementType>(kElementTypes, &TypeInfo::numpy);

constexpr const char* kRunHlo = R"(

def run(*arrays):
    parser = _jax if hasattr(_jax, "hlo_module_from_text") else jaxlib._hlo
    proto = parser.hlo_module_from_text(HLO).as_serialized_hlo_module_proto()
    computation = xla_client.XlaComputation(proto)
    device = jax.devices()[0]
    arrays = [jax.device_put(array, device) for array in arrays]
    options = xla_client.CompileOptions()
$layouts    stablehlo = _jax.mlir.xla_computation_to_mlir_module(computation)
    return device.client.compile_and_load(stablehlo, [device], options).execute(arrays)[0]
)";

constexpr const char* kLayouts = R"(    # StableHLO has no layouts, so they are passed beside it.
    options.argument_layouts = shapes = computation.program_shape().parameter_shapes()
    options.executable_build_options.result_layout = computation.program_shape().result_shape()
    for i, shape in enumerate(shapes):
        layout = Layout(major_to_minor=tuple(reversed(shape.layout().minor_to_major())))
        arrays[i] = jax.device_put(arrays[i], Format(layout, arrays[i].sharding))
)";

constexpr const char* kRunPasses = R"(

def run(*arrays):
    """Computes, in NumPy, the module that XLA's passes make. A crash is XLA's own."""
    with tempfile.TemporaryDirectory() as dump:
        text = optimize(HLO, open_target(TARGET), dump if STOP_AFTER else "")
        if STOP_AFTER:
            text = max(Path(dump).glob(f"*.after_{STOP_AFTER}.*txt")).read_text()
    print(text)
    return interpret(text, arrays)
)";

std::string PythonString(absl::string_view text) {
  return absl::StrCat("\"", absl::CHexEscape(text), "\"");
}

std::string HloAssignment(const Module& module) {
  return absl::StrCat("HLO = \"\"\"\n",
                      absl::StrReplaceAll(ToString(module), {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"\"\"\n");
}

// For a finding of xla-passes: compiles for the recorded target, and interprets the result.
absl::StatusOr<std::string> PassesRunner(const Subject& subject, absl::string_view target) {
  std::string text = absl::StrCat("TARGET = ", PythonString(target),
                                  "\nSTOP_AFTER = ", PythonString(RecordedStop(subject.notes)),
                                  "\n", HloAssignment(subject.module), kRunPasses);
  for (const char* name : {"xla_compile.py", "hlo_interpreter.py"}) {
    ASSIGN_OR_RETURN(const std::string path, FindCompanion(name));
    ASSIGN_OR_RETURN(const std::string script, ReadFile(path));
    absl::StrAppend(&text, "\n\n", script);
  }
  return text;
}

std::string Number(ElementType type, double value) {
  if (type == ElementType::kPred) return value != 0 ? "True" : "False";
  if (std::isfinite(value)) return FormatValue(type, value);
  return std::isnan(value) ? "np.nan" : value > 0 ? "np.inf" : "-np.inf";
}

template <typename Items, typename Format>
std::string Tuple(const Items& items, const Format& format) {
  const auto append = [&](std::string* out, const auto& item) {
    absl::StrAppend(out, format(item));
  };
  return absl::StrCat("(", absl::StrJoin(items, ", ", append), items.size() == 1 ? ",)" : ")");
}
std::string Tuple(const Dims& dims) { return Tuple(dims, std::identity()); }

// What jax.lax would not reproduce, or null.
const char* BeyondLax(const Computation& entry) {
  if (HasLayouts(entry)) return "layouts";
  for (const Instruction& instruction : entry.instructions) {
    const ElementType result = instruction.shape.type;
    if (instruction.shape.size() == 0) return "empty tensors";
    if (instruction.opcode == kReduceWindow || instruction.opcode == kIota ||
        (instruction.opcode == kConstant && instruction.shape.rank() > 0) ||
        (result == ElementType::kPred && IsElementwise(instruction.opcode) &&
         instruction.opcode != kCompare)) {
      return "instructions";
    }
    if (instruction.opcode != kConvolution) continue;
    if (std::ranges::any_of(instruction.conv.window, &WindowDimension::reversal)) return "reversal";
    const ElementType operand = entry[instruction.operands[0]].shape.type;
    if (operand == ElementType::kPred || ByteWidth(result) < ByteWidth(operand) ||
        (operand == ElementType::kU8 && result != operand)) {
      return "types";
    }
  }
  return nullptr;
}

// In letters, JAX orders the spatial dimensions as the kernel has them.
std::string DimensionNumbers(const DimensionLabels& labels) {
  const size_t rank = labels.kernel.size() - kSpatial;
  if (rank > 3 || !std::is_sorted(labels.kernel.begin() + kSpatial, labels.kernel.end())) {
    return absl::StrCat("lax.ConvDimensionNumbers(", Tuple(labels.input), ", ",
                        Tuple(labels.kernel), ", ", Tuple(labels.output), ")");
  }
  const auto spell = [&](const Dims& axes, const char* roles) {
    const std::string letters = roles + std::string("DHW").substr(3 - rank);
    std::string text = letters;
    for (size_t role = 0; role < axes.size(); ++role) text[axes[role]] = letters[role];
    return absl::StrCat("\"", text, "\"");
  };
  return absl::StrCat("(", spell(labels.input, "NC"), ", ", spell(labels.kernel, "OI"), ", ",
                      spell(labels.output, "NC"), ")");
}

// The entry computation as a function, one statement for each instruction.
class LaxWriter {
 public:
  LaxWriter(const Computation& entry, const std::vector<std::string>& parameters) : entry_(entry) {
    text_ = absl::StrCat("@jax.jit\ndef run(", absl::StrJoin(parameters, ", "), "):\n");
    int values = 0;
    for (Id id = 0; id <= entry.root; ++id) {
      const Instruction& instruction = entry[id];
      if (instruction.opcode == kParameter) {
        names_.push_back(parameters[instruction.index]);
      } else if (instruction.opcode == kConstant || IsSplat(id) || id == entry.root) {
        names_.push_back(Expression(instruction));
      } else {
        const std::string expression = Expression(instruction);
        absl::StrAppend(&text_, "    ", names_.emplace_back(absl::StrCat("y", ++values)), " = ",
                        expression, "\n");
      }
    }
    absl::StrAppend(&text_, "    return ", names_.back(), "\n");
  }

  const std::string& text() const { return text_; }

 private:
  bool IsSplat(Id id) const {
    return entry_[id].opcode == kBroadcast && entry_[entry_[id].operands[0]].opcode == kConstant;
  }

  std::string Convolution(const Instruction& instruction) const {
    const ConvAttributes& conv = instruction.conv;
    const auto each = [&](int64_t WindowDimension::* field) {
      return Tuple(conv.window, [&](const WindowDimension& d) { return d.*field; });
    };
    std::vector<std::string> arguments = {
        absl::StrCat(names_[instruction.operands[0]], ", ", names_[instruction.operands[1]]),
        "window_strides=" + each(&WindowDimension::stride),
        "padding=" + Tuple(conv.window, [](const WindowDimension& d) {
          return Tuple({d.padding_low, d.padding_high});
        })};
    for (const auto& [name, field] : {std::pair("lhs_dilation=", &WindowDimension::lhs_dilation),
                                      {"rhs_dilation=", &WindowDimension::rhs_dilation}}) {
      if (std::ranges::count(conv.window, 1, field) < conv.spatial_rank()) {
        arguments.push_back(name + each(field));
      }
    }
    arguments.push_back("dimension_numbers=" + DimensionNumbers(conv.labels));
    if (conv.groups() > 1) {
      arguments.push_back(absl::StrCat(conv.batch_group_count > 1 ? "batch" : "feature",
                                       "_group_count=", conv.groups()));
    }
    if (conv.precision != ConvAttributes().precision) {
      arguments.push_back("precision=" + Tuple(conv.precision, [](Precision precision) {
                            return "lax.Precision." +
                                   absl::AsciiStrToUpper(kPrecisionNames[precision]);
                          }));
    }
    if (instruction.shape.type != entry_[instruction.operands[0]].shape.type) {
      arguments.push_back(absl::StrCat("preferred_element_type=", kDtypes[instruction.shape.type]));
    }
    return absl::StrCat("lax.conv_general_dilated(\n        ",
                        absl::StrJoin(arguments, ",\n        "), ",\n    )");
  }

  // Where lax would broadcast a scalar itself, a splat is written as one.
  std::string Elementwise(const Instruction& instruction) const {
    const std::vector<Id>& ids = instruction.operands;
    const Id main = ids[instruction.opcode == kClamp ? 1 : 0];
    std::vector<std::string> operands;
    for (const Id id : ids) {
      const bool scalar = IsSplat(id) && !IsSplat(main) && instruction.opcode != kSelect;
      operands.push_back(names_[scalar ? entry_[id].operands[0] : id]);
    }
    const std::string list = absl::StrJoin(operands, ", ");
    switch (instruction.opcode) {
      case kConvert:
        return absl::StrCat("lax.convert_element_type(", list, ", ",
                            kDtypes[instruction.shape.type], ")");
      case kRoundNearestEven:
        return absl::StrCat("lax.round(", list, ", lax.RoundingMethod.TO_NEAREST_EVEN)");
      case kCompare:
        return absl::StrCat("lax.", absl::AsciiStrToLower(kDirectionNames[instruction.direction]),
                            "(", list, ")");
      case kExpm1:
        return absl::StrCat("lax.expm1(", list, ")");
      case kExp:
      case kDivide:
      case kNegate:
      case kSubtract:
      case kMultiply:
      case kMaximum:
      case kMinimum:
        return absl::StrCat("lax.", std::string(kOpcodeNames[instruction.opcode], 3), "(", list,
                            ")");
      default:
        return absl::StrCat("lax.", kOpcodeNames[instruction.opcode], "(", list, ")");
    }
  }

  std::string Expression(const Instruction& instruction) const {
    const ElementType type = instruction.shape.type;
    if (instruction.opcode == kConstant) {
      return absl::StrCat(kDtypes[type], "(", Number(type, instruction.literal.Get(0)), ")");
    }
    const std::string& first = names_[instruction.operands[0]];
    const auto call = [&](const char* name, const auto&... arguments) {
      return absl::StrCat("lax.", name, "(", first, absl::StrCat(", ", arguments)..., ")");
    };
    const auto slice = [&](int64_t SliceDimension::* field) {
      return Tuple(instruction.slice, [&](const SliceDimension& d) { return d.*field; });
    };
    switch (instruction.opcode) {
      case kConvolution:
        return Convolution(instruction);
      case kCopy:
        return first;
      case kReshape:
        return call("reshape", Tuple(instruction.shape.dims));
      case kTranspose:
        return call("transpose", Tuple(instruction.dimensions));
      case kReverse:
        return call("rev", Tuple(instruction.dimensions));
      case kBroadcast:
        return call("broadcast_in_dim", Tuple(instruction.shape.dims),
                    Tuple(instruction.dimensions));
      case kSlice:
        return call("slice", slice(&SliceDimension::start), slice(&SliceDimension::limit),
                    slice(&SliceDimension::stride));
      case kPad:
        return call("pad", names_[instruction.operands[1]],
                    Tuple(instruction.padding, [](const PadDimension& d) {
                      return Tuple({d.low, d.high, d.interior});
                    }));
      case kConcatenate:
        return absl::StrCat("lax.concatenate(",
                            Tuple(instruction.operands, [&](Id id) { return names_[id]; }), ", ",
                            instruction.dimensions[0], ")");
      default:
        return Elementwise(instruction);
    }
  }

  const Computation& entry_;
  std::vector<std::string> names_;  // For each instruction, a variable or an expression.
  std::string text_;
};

std::vector<std::string> ParameterNames(const Module& module) {
  std::vector<std::string> names(module.entry.Parameters().size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = absl::StrCat("arg", i);
  if (const Program program = module; program.conv() != nullptr) {
    for (const Role role : program.conv()->Roles()) {
      names[program.ParameterOf(role)] = role == Role::kChannelScale ? "scale" : kTensorNames[role];
    }
  }
  return names;
}

// The others come from JAX. NumPy's files and functions do not all take them.
bool IsInNumpy(ElementType type) { return absl::StartsWith(kDtypes[type], "np."); }

absl::StatusOr<std::string> Assignment(Subject& subject, const std::string& name,
                                       const Tensor& tensor) {
  const ElementType type = tensor.type();
  if (tensor.size() == 0) {
    return absl::StrCat(name, " = np.zeros(", Tuple(tensor.dims()), ", ", kDtypes[type], ")\n");
  }
  if (subject.IsLarge()) {
    ASSIGN_OR_RETURN(const std::string file, subject.AddFile(name + ".npy", EncodeNpy(tensor)));
    return absl::StrCat(
        name, " = np.load(Path(__file__).with_name(\"", file, "\"))",
        IsInNumpy(type) ? ""
                        : absl::StrCat(IsFloat(type) ? ".view(" : ".astype(", kDtypes[type], ")"),
        "\n");
  }
  const std::string list = NestedList(tensor, [&](double value) { return Number(type, value); });
  return Wrapped(absl::StrCat(name, " = np.array(", list, ", ", kDtypes[type], ")"), "    ") + "\n";
}

Tensor Comparable(const Tensor& tensor) {
  if (IsInNumpy(tensor.type())) return tensor;
  return {ElementType::kF32, tensor.dims(), tensor.ToDoubles()};
}

std::string Check(const Subject& subject, const Acceptable& acceptable,
                  const std::string& arguments) {
  const bool plain = IsInNumpy(subject.module.entry.result_shape().type);
  const std::string result =
      absl::StrCat("np.asarray(run(", arguments, "))", plain ? "" : ".astype(np.float32)");
  std::string text = absl::StrCat("got = ", result, "\n");
  text += acceptable.exact ? "np.testing.assert_array_equal(got, expected)\n"
                           : PythonRangeCheck(acceptable);
  if (subject.Runs() > 1 && subject.contract.nondeterministic) {
    text.pop_back();
    text = absl::StrCat("for _ in range(", subject.Runs(), "):\n    ",
                        absl::StrReplaceAll(text, {{"\n", "\n    "}}), "\n");
  } else if (subject.Runs() > 1) {
    absl::StrAppend(&text, "for _ in range(", subject.Runs(),
                    "):\n    np.testing.assert_array_equal(", result, ", got, \"runs differ\")\n");
  }
  return absl::StrCat(text, "print(\"OK", subject.OtherLibraryNote(),
                      " with JAX\", jax.__version__, \"on\", jax.devices()[0].device_kind)\n");
}

}  // namespace

absl::StatusOr<std::string> WriteJax(Subject& subject) {
  RETURN_IF_ERROR(KeepConditions(subject, {}));
  RETURN_IF_ERROR(RaiseCalls(subject));
  UnifyOperandTypes(subject);
  const Computation& entry = subject.module.entry;
  const std::vector<std::string> names = ParameterNames(subject.module);
  const Acceptable acceptable = AcceptableValues(subject);

  std::string body;
  const char* beyond = BeyondLax(entry);
  absl::string_view target = subject.library;
  const bool passes = absl::ConsumePrefix(&target, "xla-passes:");
  if (passes) {
    ASSIGN_OR_RETURN(body, PassesRunner(subject, target));
  } else if (beyond == nullptr) {
    body = "\n" + LaxWriter(entry, names).text();
  } else {
    body = absl::StrCat(
        "# jax.lax cannot express this module's ", beyond, ", so XLA is given its text.\n",
        HloAssignment(subject.module),
        absl::StrReplaceAll(kRunHlo, {{"$layouts", HasLayouts(entry) ? kLayouts : ""}}));
  }
  body += "\n\n";
  for (size_t i = 0; i < names.size(); ++i) {
    ASSIGN_OR_RETURN(const std::string line, Assignment(subject, names[i], subject.inputs[i]));
    body += line;
  }
  for (const auto& [name, tensor] : acceptable.Named()) {
    ASSIGN_OR_RETURN(const std::string line, Assignment(subject, name, Comparable(*tensor)));
    body += line;
  }
  absl::StrAppend(&body, "\n", Check(subject, acceptable, absl::StrJoin(names, ", ")));

  const std::string preamble =
      Preamble(subject, "#",
               "It fails unless every element is a value that a correct implementation can give.");
  if (passes) {
    return absl::StrCat(preamble,
                        "import os\nimport tempfile\nfrom pathlib import Path\n\n"
                        "os.environ[\"JAX_PLATFORMS\"] = \"cpu\"  # No GPU is needed.\n"
                        "import jax.numpy as jnp\n\n",
                        body);
  }
  const bool has_f64 = std::ranges::any_of(entry.instructions, [](const Instruction& instruction) {
    return instruction.shape.type == ElementType::kF64;
  });
  // Small integers are the same in TF32.
  const bool needs_whole_f32 =
      !subject.contract.operand_format &&
      std::ranges::any_of(subject.inputs, [](const Tensor& input) {
        return input.type() == ElementType::kF32 &&
               std::ranges::any_of(input.ToDoubles(), [](double v) {
                 return std::isfinite(v) && ConvertTo(ElementType::kF16, v) != v;
               });
      });
  const auto when = [&](const char* used, const char* line) {
    return body.find(used) != std::string::npos ? line : "";
  };
  return absl::StrCat(
      preamble, needs_whole_f32 ? "import os\n" : "", when("Path(", "from pathlib import Path\n\n"),
      "import jax\n", when("jnp.", "import jax.numpy as jnp\n"),
      beyond != nullptr ? "import jaxlib\n" : "", "import numpy as np\n",
      beyond == nullptr ? "from jax import lax\n" : "",
      when("Layout(", "from jax.experimental.layout import Format, Layout\n"),
      beyond != nullptr ? "from jaxlib import _jax, xla_client\n" : "",
      needs_whole_f32
          ? "\nos.environ.setdefault(\"NVIDIA_TF32_OVERRIDE\", \"0\")  # Or a GPU narrows f32.\n"
          : "",
      has_f64 ? "\njax.config.update(\"jax_enable_x64\", True)\n" : "", "\n", body);
}

}  // namespace convcheck

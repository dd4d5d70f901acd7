#include "cases/size_limits.h"

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "hlo/cudnn_call.h"

namespace convcheck {

namespace {

// How many (output, tap) pairs the naive loops visit.
double Steps(const Computation& computation, const Instruction& instruction) {
  const std::optional<ConvView> view = ViewConvolution(computation, instruction);
  double steps = static_cast<double>(view ? view->y->size() : instruction.shape.size());
  for (const WindowDimension& window : instruction.conv.window) {
    steps *= static_cast<double>(window.size);
  }
  return view ? steps *
                    static_cast<double>(view->w->dims[instruction.conv.labels.kernel[kKernelInput]])
              : steps;
}

double BytesOf(const Shape& shape) {
  double bytes = shape.is_tuple ? 0 : static_cast<double>(shape.size()) * ByteWidth(shape.type);
  for (const Shape& element : shape.elements) bytes += BytesOf(element);
  return bytes;
}

absl::Status VerifyMeaning(const Computation& entry) {
  if (entry.result_shape().is_tuple) {
    return Invalid("the module must have one array result, not a tuple");
  }
  for (const Instruction& instruction : entry.instructions) {
    if (instruction.opcode == Opcode::kCustomCall && !ViewConvolution(entry, instruction)) {
      return Invalid("'", instruction.name, "' calls ", instruction.target,
                     ", whose meaning is unknown");
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyAtMost(double count, int exponent, const char* what) {
  if (count <= std::ldexp(1, exponent)) return absl::OkStatus();
  return Invalid(
      absl::StrFormat("the module has %.3g %s, above the limit of 2^%d", count, what, exponent));
}

}  // namespace

double MultiplyAdds(const Module& module) {
  double count = 0;
  for (const Instruction& instruction : module.entry.instructions) {
    if (ViewConvolution(module.entry, instruction)) count += Steps(module.entry, instruction);
  }
  return count;
}

double ValueBytes(const Module& module) {
  double bytes = 0;
  for (const Instruction& instruction : module.entry.instructions) {
    const bool holds_nothing =
        instruction.opcode == Opcode::kTuple || instruction.opcode == Opcode::kGetTupleElement;
    if (!holds_nothing) bytes += BytesOf(instruction.shape);
  }
  return bytes;
}

double TensorBytes(const Module& module) {
  double bytes = BytesOf(module.entry.result_shape());
  for (const Id id : module.entry.Parameters()) bytes += BytesOf(module.entry[id].shape);
  return bytes;
}

absl::Status VerifyEvaluable(const Module& module) {
  const Computation& entry = module.entry;
  RETURN_IF_ERROR(VerifyMeaning(entry));
  double elements = 0;
  double steps = 0;
  for (const Instruction& instruction : entry.instructions) {
    elements += static_cast<double>(instruction.shape.size());
    for (const Shape& element : instruction.shape.elements) {
      elements += static_cast<double>(element.size());
    }
    steps += Steps(entry, instruction);
  }
  RETURN_IF_ERROR(VerifyAtMost(elements, 27, "elements in its values"));
  return VerifyAtMost(steps, 37, "multiply-adds");
}

absl::Status VerifyRunnable(const Program& program) {
  const Module& module = program.module();
  absl::Status evaluable = VerifyEvaluable(module);
  if (evaluable.ok() || program.whole_conv() == nullptr) return evaluable;
  RETURN_IF_ERROR(VerifyMeaning(module.entry));
  RETURN_IF_ERROR(VerifyAtMost(TensorBytes(module), 38, "bytes in its tensors"));
  RETURN_IF_ERROR(VerifyAtMost(ValueBytes(module), 43, "bytes in its values"));
  return VerifyAtMost(MultiplyAdds(module), 42, "multiply-adds");
}

}  // namespace convcheck

#include "cases/case.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "hlo/cudnn_call.h"

namespace convcheck {

namespace {

constexpr double kMaxTotalElements = 0x1p27;
constexpr double kMaxSteps = 0x1p37;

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

}  // namespace

Tensor MakeInput(const Data& data, const Shape& shape) {
  const Recipe* recipe = std::get_if<Recipe>(&data);
  return recipe != nullptr ? MakeTensor(*recipe, shape.type, shape.dims) : std::get<Tensor>(data);
}

std::vector<Tensor> MakeInputs(const Case& test_case) {
  std::vector<Tensor> inputs;
  for (const Id id : test_case.module.entry.Parameters()) {
    inputs.push_back(MakeInput(test_case.data[inputs.size()], test_case.module.entry[id].shape));
  }
  return inputs;
}

int64_t InputElements(const Module& module) {
  int64_t count = 0;
  for (const Id id : module.entry.Parameters()) count += module.entry[id].shape.size();
  return count;
}

absl::Status VerifyRunnable(const Module& module) {
  const Computation& entry = module.entry;
  if (entry.result_shape().is_tuple) {
    return Invalid("the module must have one array result, not a tuple");
  }
  double elements = 0;
  double steps = 0;
  for (const Instruction& instruction : entry.instructions) {
    const std::optional<ConvView> view = ViewConvolution(entry, instruction);
    if (instruction.opcode == Opcode::kCustomCall && !view) {
      return Invalid("'", instruction.name, "' calls ", instruction.target,
                     ", whose meaning is unknown");
    }
    elements += static_cast<double>(view ? view->result().size() : instruction.shape.size());
    for (const Shape& element : instruction.shape.elements) {
      elements += static_cast<double>(element.size());
    }
    steps += Steps(entry, instruction);
  }
  if (elements > kMaxTotalElements) {
    return Invalid(absl::StrFormat(
        "the module's values have %.3g elements, above the limit of 2^27", elements));
  }
  if (steps > kMaxSteps) {
    return Invalid(
        absl::StrFormat("the module needs %.3g multiply-adds, above the limit of 2^37", steps));
  }
  return absl::OkStatus();
}

}  // namespace convcheck

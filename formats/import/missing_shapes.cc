// InferOperands of extractor.h. XLA's logs name an instruction's operands, and no longer give their
// shapes. Most sizes follow from the result and the window.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "formats/import/extractor.h"

namespace convcheck {

namespace {

// So that no arithmetic below overflows. Verification checks the rest.
bool IsModest(const ConvAttributes& conv, const std::array<std::optional<Shape>, 3>& known) {
  const size_t rank = conv.window.size() + kSpatial;
  const auto within = [](const Dims& values, int64_t least, int64_t most) {
    return std::ranges::all_of(values,
                               [&](int64_t value) { return value >= least && value <= most; });
  };
  const std::array labels = {&conv.labels.input, &conv.labels.kernel, &conv.labels.output};
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i]->size() != rank || !IsPermutation(*labels[i]) ||
        (known[i] &&
         (known[i]->dims.size() != rank || !within(known[i]->dims, 0, kMaxDeclaredSize)))) {
      return false;
    }
  }
  return within({conv.feature_group_count, conv.batch_group_count}, 1, kMaxDeclaredStep) &&
         std::ranges::all_of(conv.window, [&](const WindowDimension& w) {
           return within({w.stride, w.lhs_dilation, w.rhs_dilation}, 1, kMaxDeclaredStep) &&
                  within({w.size, w.padding_low, w.padding_high}, -kMaxDeclaredSize,
                         kMaxDeclaredSize);
         });
}

// The least and the greatest input size that give `output`.
std::pair<int64_t, int64_t> InputSizes(const WindowDimension& window, int64_t output) {
  const int64_t least =
      (output - 1) * window.stride + window.Extent() - window.padding_low - window.padding_high;
  return {std::max<int64_t>(least - 1 + window.lhs_dilation - 1, 0) / window.lhs_dilation + 1,
          std::max<int64_t>(least + window.stride - 2, 0) / window.lhs_dilation + 1};
}

class Inference {
 public:
  Inference(const Instruction& instruction, Sizes& sizes)
      : instruction_(instruction), conv_(instruction.conv), sizes_(sizes) {}

  // The sizes of the forward convolution's input, kernel and output, in canonical order.
  absl::StatusOr<std::array<Dims, 3>> Infer(const std::array<std::optional<Shape>, 3>& known) {
    const auto& [x, w, y] = known;
    const DimensionLabels& labels = conv_.labels;
    const int64_t batch = x   ? x->dims[labels.input[kBatch]]
                          : y ? y->dims[labels.output[kBatch]] * conv_.batch_group_count
                              : Ask("batch");
    const int64_t inputs = x   ? x->dims[labels.input[kFeature]]
                           : w ? w->dims[labels.kernel[kKernelInput]] * conv_.feature_group_count
                               : Ask("input_features");
    const int64_t outputs = y   ? y->dims[labels.output[kFeature]]
                            : w ? w->dims[labels.kernel[kKernelOutput]]
                                : Ask("output_features");
    std::array<Dims, 3> dims = {Dims{batch, inputs},
                                Dims{outputs, inputs / conv_.feature_group_count},
                                Dims{batch / conv_.batch_group_count, outputs}};
    for (int d = 0; d < conv_.spatial_rank(); ++d) {
      const WindowDimension& window = conv_.window[d];
      const std::string name = absl::StrCat("input_size", d);
      int64_t size = 0;
      if (x || !y) {
        size = x ? x->dims[labels.input[kSpatial + d]] : Ask(name);
      } else {
        const auto [least, most] = InputSizes(window, y->dims[labels.output[kSpatial + d]]);
        size = least >= most ? least : Ask(name, absl::StrCat(least, "..", most));
      }
      dims[0].push_back(size);
      dims[1].push_back(window.size);
      dims[2].push_back(InferWindowedSize(window, size).value_or(0));
    }
    if (lacking_.empty()) return dims;
    return Invalid("the line names its operands without their shapes: add ",
                   absl::StrJoin(lacking_, " "),
                   ", or import the dump that XLA_FLAGS=--xla_dump_to=DIR writes");
  }

 private:
  int64_t Ask(const std::string& name, const std::string& range = "N") {
    std::optional<int64_t> size = sizes_.Use(absl::StrCat(instruction_.name, ":", name));
    if (!size) size = sizes_.Use(name);
    if (!size) lacking_.push_back(absl::StrCat("--size ", name, "=", range));
    return size.value_or(1);
  }

  const Instruction& instruction_;
  const ConvAttributes& conv_;
  Sizes& sizes_;
  std::vector<std::string> lacking_;
};

}  // namespace

absl::Status InferOperands(const Instruction& instruction,
                           std::vector<std::optional<Shape>>& operands, Sizes& sizes,
                           std::vector<std::string>& notes) {
  const bool is_call = instruction.opcode == Opcode::kCustomCall;
  const Pass pass = is_call ? *kPassTargets.Find(instruction.target) : Pass::kForward;
  const absl::Status hopeless = Invalid(
      "the text does not give its operands' shapes, and they do not follow from the rest of it");
  if (operands.size() < 2 || (is_call && instruction.shape.elements.empty())) return hopeless;
  const Shape& result = is_call ? instruction.shape.elements[0] : instruction.shape;
  // Which of the forward convolution's tensors the two operands and the result are.
  const std::array<int, 3> roles = pass == Pass::kBackwardInput    ? std::array{2, 1, 0}
                                   : pass == Pass::kBackwardFilter ? std::array{0, 2, 1}
                                                                   : std::array{0, 1, 2};
  std::array<std::optional<Shape>, 3> known;
  known[roles[0]] = operands[0];
  known[roles[1]] = operands[1];
  known[roles[2]] = result;
  if (!IsModest(instruction.conv, known)) return hopeless;
  ASSIGN_OR_RETURN(const auto dims, Inference(instruction, sizes).Infer(known));

  const DimensionLabels& labels = instruction.conv.labels;
  const std::array parts = {labels.input, labels.kernel, labels.output};
  const Dims minor_to_major = Gather(Scatter(Iota(result.rank()), parts[roles[2]]), result.layout);
  const ElementType type = operands[0]            ? operands[0]->type
                           : operands[1]          ? operands[1]->type
                           : IsFloat(result.type) ? result.type
                                                  : ElementType::kS8;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]) continue;
    if (i < 2) {
      operands[i] = ArrayShape(type, Scatter(dims[roles[i]], parts[roles[i]]));
      if (is_call) operands[i]->layout = Gather(parts[roles[i]], minor_to_major);
    } else {
      operands[i] = i == 2 ? ArrayShape(BiasType(type, result.type), {dims[2][kFeature]}) : result;
    }
    RETURN_IF_ERROR(VerifyShape(*operands[i]));
  }
  notes.push_back(absl::StrCat("the line lacks operands' shapes: their type is taken to be ",
                               kTypeNames[type], ", and their layout the ",
                               is_call ? "result's" : "default"));
  return absl::OkStatus();
}

}  // namespace convcheck

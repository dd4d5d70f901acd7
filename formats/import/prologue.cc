// AddPrologue of extractor.h: a pad of the input, a reverse of the kernel, and the narrow tensors
// that the operands were converted or dequantized from.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/import/operand_source.h"
#include "formats/import/stablehlo_ops.h"
#include "hlo/shape_inference.h"

namespace convcheck {

namespace {

constexpr int kMaxSteps = 6;

// An operand as scale * (stored - zero_point).
struct Stored {
  int id;
  ElementType type;
  double scale = 1;
  double zero_point = 0;
  // In place of those, one for each output feature, or one that is known only at run time.
  bool scales = false;
  bool zero_points = false;
};

class Prologue {
 public:
  Prologue(Extractor& values, Layer& layer) : values_(values), layer_(layer), conv_(layer.conv) {}

  absl::Status Add(int id) {
    if (values_[id].node->reverses_kernel) {
      // The parser has said so in the window. A reverse is how the module had it before.
      for (WindowDimension& window : conv_.window) window.reversal = !window.reversal;
      conv_.reversed_kernel = Iota(conv_.spatial_rank());
    }
    int input = values_[id].operands[0];
    int kernel = values_[id].operands[1];
    const bool typed = IsQuantized(input) || IsQuantized(kernel);
    if (!typed) input = TakePad(input, 0);
    kernel = TakeReverse(kernel);
    ASSIGN_OR_RETURN(const std::optional<Stored> x, StoredAs(input, Role::kInput));
    ASSIGN_OR_RETURN(const std::optional<Stored> w, StoredAs(kernel, Role::kKernel));
    if (x && w && IsFloat(x->type) == IsFloat(w->type)) {
      ASSIGN_OR_RETURN(const bool in_result, TypeHasScales(id, *x, *w));
      Quantize(*x, *w, in_result);
      input = TakePad(x->id, x->zero_point);
      kernel = TakeReverse(w->id);
    } else if (!x && w && !typed && IsOnlyWidened(*w)) {
      conv_.kernel.type = w->type;
      conv_.quantization.widened = true;
      kernel = TakeReverse(w->id);
    } else {
      CutNarrow(x, input, Role::kInput);
      CutNarrow(w, kernel, Role::kKernel);
    }
    for (const int operand : {input, kernel}) {
      const std::optional<OperandSource> source = SourceOf(values_, operand);
      if (source && !source->note.empty()) layer_.notes.push_back(source->note);
    }
    return absl::OkStatus();
  }

 private:
  bool IsQuantized(int id) const { return IsQuantizedType(values_[id].node->shape); }

  // Each returns the operand of what it takes, or else `id`.
  int TakePad(int id, double filler) {
    const Value& value = values_[id];
    if (!conv_.input_padding.empty() || !Is(value, "pad", 2) ||
        ConstantOf(values_, value.operands[1]) != filler) {
      return id;
    }
    absl::StatusOr<Instruction> pad = values_.Read(id);
    const absl::StatusOr<Shape> operand = values_.ShapeOf(value.operands[0]);
    if (!pad.ok() || !operand.ok() || operand->is_tuple) return id;
    pad->operands = {0, 1};
    const Computation operands = {
        .instructions = {{.shape = *operand}, {.shape = ArrayShape(operand->type, {})}}};
    const absl::StatusOr<Shape> padded = InferShape(operands, *pad);
    const Dims& labels = conv_.labels.input;
    if (!padded.ok() || padded->dims != conv_.ShapeOf(Role::kInput).dims ||
        pad->padding[labels[kBatch]] != PadDimension() ||
        pad->padding[labels[kFeature]] != PadDimension()) {
      return id;
    }
    for (int d = 0; d < conv_.spatial_rank(); ++d) {
      conv_.input_padding.push_back(pad->padding[labels[kSpatial + d]]);
      conv_.input_sizes[d] = operand->dims[labels[kSpatial + d]];
    }
    return value.operands[0];
  }

  int TakeReverse(int id) {
    if (!conv_.reversed_kernel.empty() || !Is(values_[id], "reverse", 1)) return id;
    const absl::StatusOr<Instruction> reverse = values_.Read(id);
    if (!reverse.ok()) return id;
    Dims reversed;
    for (int d = 0; d < conv_.spatial_rank(); ++d) {
      if (std::ranges::count(reverse->dimensions, conv_.labels.kernel[kSpatial + d]) > 0) {
        reversed.push_back(d);
      }
    }
    if (reversed.size() != reverse->dimensions.size()) return id;
    conv_.reversed_kernel = reversed;
    return values_[id].operands[0];
  }

  // The dimensions of the operand along which its scale may vary.
  Axes ScaleAxes(Role role) const {
    return role == Role::kKernel ? Axes{1} << conv_.labels.kernel[kKernelOutput] : 0;
  }

  absl::StatusOr<std::optional<Stored>> ByType(int id, ElementType storage, Role role) {
    const absl::string_view text = values_[id].node->shape;
    ASSIGN_OR_RETURN(const QuantizedType type, ReadQuantizedType(values_.source(), text));
    if (!IsNarrow(storage) ||
        (type.axis && (role != Role::kKernel || type.axis != conv_.labels.kernel[kKernelOutput]))) {
      return values_.source().ErrorAt(
          text,
          "a quantized operand must have 8 bits or fewer, and only the kernel a scale for "
          "each output feature");
    }
    return Stored{id,
                  storage,
                  type.axis ? 1 : type.scale,
                  type.zero_points_differ ? 0 : type.zero_point,
                  type.axis.has_value(),
                  type.zero_points_differ};
  }

  // Empty unless it comes from a narrow tensor.
  absl::StatusOr<std::optional<Stored>> StoredAs(int id, Role role) {
    Stored stored = {};
    bool shifted = false;
    for (int step = 0; step < kMaxSteps; ++step) {
      const absl::StatusOr<Shape> shape = values_.ShapeOf(id);
      if (!shape.ok() || shape->is_tuple) {
        if (step == 0 || values_[id].node->shape.empty()) break;
        layer_.cuts.push_back(absl::StrCat("the ", kRoleNames[role], "'s conversion from ",
                                           Abbreviate(values_[id].node->shape, 60)));
        break;
      }
      if (IsQuantized(id)) {
        return stored.scale == 1 && !stored.scales && !shifted ? ByType(id, shape->type, role)
                                                               : std::optional<Stored>();
      }
      stored.id = id;
      stored.type = shape->type;
      if (IsNarrow(shape->type)) return stored;
      const Value& value = values_[id];
      if (Is(value, "convert", 1) || Is(value, "uniform-dequantize", 1)) {
        id = value.operands[0];
        continue;
      }
      const bool scales = Is(value, "multiply", 2) && !shifted;
      const bool subtracts = Is(value, "subtract", 2);
      if (!scales && (shifted || !(subtracts || Is(value, "add", 2)))) break;
      int other = 1;
      std::optional<OperandSource> source = SourceOf(values_, value.operands[1]);
      if (!subtracts && !(source && (source->constant || source->axes != kAllAxes))) {
        source = SourceOf(values_, value.operands[other = 0]);
      }
      if (!source) break;
      if (const std::optional<double> constant = source->constant) {
        if (!std::isfinite(*constant) || (!scales && *constant != std::round(*constant))) break;
        stored.scale *= scales ? *constant : 1;
        if (!scales) stored.zero_point = subtracts ? *constant : -*constant;
      } else if ((source->axes & ~ScaleAxes(role)) == 0 &&
                 (scales || (subtracts && role == Role::kKernel))) {
        (scales ? stored.scales : stored.zero_points) = true;
      } else {
        break;
      }
      shifted = !scales;
      id = value.operands[1 - other];
    }
    return std::optional<Stored>();
  }

  // Whether the kernel is just converted to the type of the input and the sums, as narrow weights
  // are that save only memory.
  bool IsOnlyWidened(const Stored& w) const {
    const ElementType sums = conv_.output.type;
    return conv_.types() == Types{sums, sums, sums} && IsFloat(sums) && Holds(sums, w.type) &&
           !IsQuantized(w.id) && w.scale == 1 && w.zero_point == 0 && !w.scales && !w.zero_points;
  }

  // The case keeps the type that the convolution itself was given.
  void CutNarrow(const std::optional<Stored>& stored, int id, Role role) {
    if (!stored || (stored->id == id && !IsQuantized(id))) return;
    layer_.cuts.push_back(absl::StrCat("the ", kRoleNames[role], "'s dequantization from ",
                                       kTypeNames[stored->type]));
    if (!IsQuantized(id)) return;
    const ElementType sums = conv_.output.type;
    (role == Role::kInput ? conv_.input : conv_.kernel).type =
        IsFloat(sums) ? sums : ElementType::kF32;
    if (!IsFloat(sums)) conv_.output.type = ElementType::kF32;
  }

  // Whether the result has a quantized type that holds the sums as they are.
  absl::StatusOr<bool> TypeHasScales(int id, const Stored& x, const Stored& w) {
    if (!IsQuantized(id) || conv_.output.type != ElementType::kS32) return false;
    ASSIGN_OR_RETURN(const QuantizedType result,
                     ReadQuantizedType(values_.source(), values_[id].node->shape));
    // A type's scale is printed in full, but may have been computed in f32.
    return result.zero_point == 0 && !result.zero_points_differ &&
           result.axis.has_value() == w.scales &&
           (w.scales || std::abs(x.scale * w.scale / result.scale - 1) < 1e-6);
  }

  void Quantize(const Stored& x, const Stored& w, bool scales_in_result) {
    const ElementType given = conv_.output.type;
    const auto whole = [](double value) {
      return static_cast<int64_t>(ConvertTo(ElementType::kS32, value));
    };
    const bool converted = conv_.input.type != x.type || conv_.kernel.type != w.type;
    const bool shifted = x.zero_point != 0 || w.zero_point != 0 || w.zero_points;
    const bool scaled = x.scale * w.scale != 1 || x.scales || w.scales;
    if (!converted && !shifted && !scaled && !IsQuantized(x.id)) return;
    const ElementType sums =
        IsFloat(x.type) ? (IsFloat(given) ? given : ElementType::kF32) : ElementType::kS32;
    conv_.set_types({x.type, w.type, sums});
    conv_.quantization = {.widened = converted && !scaled && sums == given,
                          .input_zero_point = whole(x.zero_point),
                          .kernel_zero_point = whole(w.zero_point),
                          .per_channel = w.zero_points};
    if (scales_in_result || (sums == given && !scaled && !IsQuantized(x.id))) return;
    if (IsInteger(sums)) layer_.Then("convert").label = "";
    if (IsInteger(sums) && IsFloat(given) && given != ElementType::kF32) {
      layer_.cuts.push_back(
          absl::StrCat("rounding to ", kTypeNames[given], " (it is done in f32)"));
    }
    if (x.scales || w.scales) {
      layer_.Then("multiply", {AlongFeatures(PostOpType(sums))}).label = "the scales";
    } else if (scaled) {
      layer_.Then("multiply", {Constant(x.scale * w.scale)}).label = "the scales";
    }
  }

  Extractor& values_;
  Layer& layer_;
  Conv& conv_;
};

}  // namespace

absl::Status AddPrologue(Extractor& values, int id, Layer& layer) {
  return Prologue(values, layer).Add(id);
}

}  // namespace convcheck

// One convolution with its post-ops: what a case holds and a backend receives. Sizes are per group,
// so any values give matching shapes, and a generator or shrinker may change each by itself.
//
//   Conv conv = {.input_features = 3, .input_sizes = {5}, .post_ops = {{PostOpKind::kBias}}};
//   conv.window = {{.size = 2}};
//   conv.labels = ChannelsLastLabels(1);
#ifndef CONVCHECK_CONV_CONV_H_
#define CONVCHECK_CONV_CONV_H_

#include <array>
#include <optional>
#include <vector>

#include "conv/post_ops.h"
#include "hlo/cudnn_call.h"

namespace convcheck {

// How one tensor of a convolution is stored. Its sizes are the convolution's.
struct Operand {
  ElementType type = ElementType::kF32;
  Dims layout;  // Minor to major. Empty is row-major.
  bool operator==(const Operand&) const = default;
};

// A stored integer q stands for q - zero_point. Scales and the result's zero point are post-ops.
struct Quantization {
  // Instructions in front convert the narrow operands to the type of the sums, as zero points need.
  bool widened = false;
  int64_t input_zero_point = 0;
  int64_t kernel_zero_point = 0;
  bool per_channel = false;  // The kernel has a zero point for each output feature instead.

  bool has_zero_points() const {
    return input_zero_point != 0 || kernel_zero_point != 0 || per_channel;
  }
  bool operator==(const Quantization&) const = default;
};

// Of the input, the kernel and the output.
using Types = std::array<ElementType, 3>;

struct Conv : ConvAttributes {
  Operand input;
  Operand kernel;
  Operand output;  // Its type is that of the sums, before any post-op; in a call, the result's.
  int64_t batch = 1;
  int64_t input_features = 1;
  int64_t output_features = 1;
  Dims input_sizes;

  // A pad instruction in front of the input: none, or one entry per spatial dimension.
  std::vector<PadDimension> input_padding;
  // A reverse instruction in front of the kernel: spatial dimensions, ascending.
  Dims reversed_kernel;
  PostOps post_ops;
  Quantization quantization;

  // Set if this is one call of a library, rather than HLO instructions. A gradient call is
  // described by its forward convolution; that of the input may add a bias, and that of the filter
  // gives the bias gradient instead if it has that post-op. A fused call rounds once, at its end,
  // and keeps a convert only for its zero point.
  std::optional<Pass> call;

  Types types() const { return {input.type, kernel.type, output.type}; }
  void set_types(const Types& types);
  std::array<Operand*, 3> operands() { return {&input, &kernel, &output}; }
  bool has_layouts() const;
  void ClearLayouts();

  // In canonical order. The input's are those of the parameter, before `input_padding`.
  Dims InputDims() const;
  Dims KernelDims() const;
  Dims OutputDims() const;
  // The size of a spatial dimension as the convolution sees it.
  int64_t PaddedInputSize(int d) const;
  bool IsEmpty() const { return Product(InputDims()) == 0 || Product(OutputDims()) == 0; }
  // The length of each sum of the forward convolution, counting taps that meet padding.
  int64_t ProductsPerSum() const;
  // In doubles, and with a size of 0 as 1: an empty tensor may have other sizes that overflow.
  double LargestTensor() const;
  double MultiplyAdds() const;

  // Of the module's parameters or the call's operands, in order.
  std::vector<Role> Roles() const;
  Role ResultRole() const;
  // For kOutput, the shape after the post-ops. `Labels` gives its dimensions in canonical order.
  Shape ShapeOf(Role role) const;
  Dims Labels(Role role) const;
  ElementType ResultType() const;
  int64_t ResultZeroPoint() const {
    return static_cast<int64_t>(post_ops.ConstantOr(Slot::kConvert, 0));
  }

  bool operator==(const Conv&) const = default;
};

// Whether no padding crops too much, and the types and post-ops go together. A call's types are not
// checked.
bool IsValid(const Conv& conv);

// Without what has no effect on its HLO, such as a pad of nothing, or what its types cannot have,
// such as a zero point of floats. It may then have fewer roles.
Conv Normalized(Conv conv);

}  // namespace convcheck

#endif  // CONVCHECK_CONV_CONV_H_

#include "formats/import/layer_gradients.h"

#include <algorithm>

#include "conv/calls.h"
#include "conv/gradients.h"

namespace convcheck {

namespace {

bool AnyAbove1(const Conv& conv, int64_t WindowDimension::* field) {
  return std::ranges::any_of(conv.window, [&](const WindowDimension& d) { return d.*field > 1; });
}

// The strided convolution whose input gradient this is.
Conv Untransposed(const Conv& transposed) {
  Conv conv = InputGradient(transposed);
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    // InputGradient pads as for an input that is not dilated.
    const int64_t size = transposed.input_sizes[d];
    WindowDimension& window = conv.window[d];
    const int64_t least = window.padding_high + transposed.window[d].DilatedSize(size) - size;
    window.padding_high = std::clamp(window.padding_low, least, least + window.stride - 1);
  }
  return conv;
}

}  // namespace

std::optional<std::array<Conv, 2>> GradientsOf(const Conv& layer) {
  const bool transposed = AnyAbove1(layer, &WindowDimension::lhs_dilation);
  if (layer.call == Pass::kBackwardInput || layer.call == Pass::kBackwardFilter ||
      !IsFloat(layer.input.type) || IsNarrow(layer.input.type) || layer.IsEmpty() ||
      layer.batch_group_count > 1 || (transposed && AnyAbove1(layer, &WindowDimension::stride))) {
    return std::nullopt;
  }
  Conv forward = layer;
  for (int d = 0; d < layer.spatial_rank(); ++d) forward.input_sizes[d] = layer.PaddedInputSize(d);
  forward.input_padding.clear();
  forward.post_ops = {};
  forward.quantization = {};
  forward.call.reset();
  forward.set_types({layer.input.type, layer.input.type, layer.input.type});
  // The input gradient of a transposed convolution is the one that it is the transpose of.
  if (transposed) forward = Untransposed(forward);
  forward.reversed_kernel.clear();
  std::array gradients = {forward, forward};
  if (!transposed) gradients[0].call = Pass::kBackwardInput;
  gradients[1].call = Pass::kBackwardFilter;
  return IsValid(forward) ? std::optional(gradients) : std::nullopt;
}

std::optional<Conv> AsInstructions(const Conv& call) {
  if (!call.call) return std::nullopt;
  Conv conv = Raised(call);
  if (call.call == Pass::kBackwardInput || call.call == Pass::kBackwardFilter) {
    if (call.batch_group_count > 1 || call.IsEmpty() ||
        AnyAbove1(call, &WindowDimension::lhs_dilation)) {
      return std::nullopt;
    }
    const auto [x, w, y] = call.types();
    // A flipped kernel only reorders the data.
    for (WindowDimension& window : conv.window) window.reversal = false;
    conv = call.call == Pass::kBackwardInput ? InputGradient(conv) : FilterGradient(conv);
    conv.set_types(call.call == Pass::kBackwardInput ? Types{y, w, x} : Types{x, y, w});
  }
  return IsValid(conv) ? std::optional(conv) : std::nullopt;
}

}  // namespace convcheck

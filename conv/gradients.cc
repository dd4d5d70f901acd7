#include "conv/gradients.h"
#include <algorithm>

namespace convcheck {

Conv InputGradient(const Conv& forward) {
  Conv conv = forward;
  const Dims output = forward.OutputDims();
  std::swap(conv.input_features, conv.output_features);
  std::swap(conv.labels.input, conv.labels.output);
  std::swap(conv.input.layout, conv.output.layout);
  std::swap(conv.labels.kernel[kKernelInput], conv.labels.kernel[kKernelOutput]);
  for (int d = 0; d < forward.spatial_rank(); ++d) {
    WindowDimension& window = conv.window[d];
    conv.input_sizes[d] = output[kSpatial + d];
    std::swap(window.stride, window.lhs_dilation);
    window.padding_low = window.Extent() - 1 - window.padding_low;
    window.padding_high = forward.input_sizes[d] + window.Extent() - 1 -
                          window.DilatedSize(conv.input_sizes[d]) - window.padding_low;
    conv.reversed_kernel.push_back(d);
  }
  return conv;
}

Conv FilterGradient(const Conv& forward) {
  Conv conv = forward;
  const Dims output = forward.OutputDims();
  DimensionLabels& labels = conv.labels;
  std::swap(conv.batch, conv.input_features);
  std::swap(conv.batch_group_count, conv.feature_group_count);
  std::swap(labels.kernel, labels.output);
  std::swap(conv.kernel.layout, conv.output.layout);
  for (Dims* part : {&labels.input, &labels.kernel, &labels.output}) {
    std::swap((*part)[0], (*part)[1]);
  }
  for (int d = 0; d < forward.spatial_rank(); ++d) {
    WindowDimension& window = conv.window[d];
    window.size = output[kSpatial + d];
    std::swap(window.stride, window.rhs_dilation);
    window.padding_high =
        forward.window[d].Extent() + window.Extent() - 1 - conv.input_sizes[d] - window.padding_low;
  }
  return conv;
}

Form FormOf(const Conv& conv) {
  const auto any = [&](auto predicate) { return std::ranges::any_of(conv.window, predicate); };
  const bool strided = any([](const WindowDimension& d) { return d.stride > 1; });
  const bool dilated = any([](const WindowDimension& d) { return d.lhs_dilation > 1; });
  const bool reversed = any([](const WindowDimension& d) { return d.reversal; });
  if (conv.window.empty()) return Form::kForward;
  if (!strided && !reversed && conv.batch_group_count == 1 &&
      conv.reversed_kernel.size() == conv.window.size()) {
    return Form::kInputGradient;
  }
  if (!strided && dilated) return Form::kTransposed;
  const Dims kernel = conv.KernelDims();
  const Dims output = conv.OutputDims();
  const bool image_as_kernel = Product({kernel.begin() + kSpatial, kernel.end()}) >
                               Product({output.begin() + kSpatial, output.end()});
  const bool batch_is_summed = conv.labels.input[kFeature] < conv.labels.input[kBatch];
  return image_as_kernel && batch_is_summed && !dilated && !reversed &&
                 conv.feature_group_count == 1
             ? Form::kFilterGradient
             : Form::kForward;
}

}  // namespace convcheck

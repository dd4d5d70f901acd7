#include "hlo/convolution.h"

#include <algorithm>
#include <cstdlib>

namespace convcheck {

namespace {

absl::Status VerifyRanks(const Dims& lhs, const Dims& rhs, const ConvAttributes& conv) {
  const DimensionLabels& labels = conv.labels;
  if (labels.input.size() < 2) return Invalid("a convolution needs dim_labels");
  if (labels.kernel.size() != labels.input.size() || labels.output.size() != labels.input.size()) {
    return Invalid("the three parts of dim_labels differ in their number of spatial dimensions");
  }
  if (!IsPermutation(labels.input) || !IsPermutation(labels.kernel) ||
      !IsPermutation(labels.output)) {
    return Invalid("dim_labels must name each dimension once");
  }
  const size_t rank = labels.input.size();
  if (lhs.size() != rank) {
    return Invalid("the input has rank ", lhs.size(), " but dim_labels has ", rank);
  }
  if (rhs.size() != rank) {
    return Invalid("the kernel has rank ", rhs.size(), " but dim_labels has ", rank);
  }
  if (conv.window.size() != rank - 2) {
    return Invalid("the window has ", conv.window.size(), " dimensions but dim_labels has ",
                   rank - 2, " spatial ones");
  }
  return absl::OkStatus();
}

absl::Status VerifyGroups(const Dims& input, const Dims& kernel, const ConvAttributes& conv) {
  const int64_t features = conv.feature_group_count;
  const int64_t batches = conv.batch_group_count;
  if (features < 1) return Invalid("feature_group_count must be at least 1, not ", features);
  if (batches < 1) return Invalid("batch_group_count must be at least 1, not ", batches);
  if (features > 1 && batches > 1) {
    return Invalid("feature_group_count and batch_group_count cannot both be above 1");
  }
  if (input[kFeature] % features != 0 || input[kFeature] / features != kernel[kKernelInput]) {
    return Invalid("the input has ", input[kFeature], " features, but feature_group_count (",
                   features, ") times the kernel's input features (", kernel[kKernelInput],
                   ") must equal that");
  }
  if (kernel[kKernelOutput] % features != 0) {
    return Invalid("the kernel's output features (", kernel[kKernelOutput],
                   ") must be divisible by feature_group_count (", features, ")");
  }
  if (kernel[kKernelOutput] % batches != 0) {
    return Invalid("the kernel's output features (", kernel[kKernelOutput],
                   ") must be divisible by batch_group_count (", batches, ")");
  }
  if (input[kBatch] % batches != 0) {
    return Invalid("the input's batch (", input[kBatch],
                   ") must be divisible by batch_group_count (", batches, ")");
  }
  return absl::OkStatus();
}

}  // namespace

DimensionLabels ChannelsFirstLabels(int spatial_rank) {
  const Dims order = Iota(spatial_rank + 2);
  return {order, order, order};
}

DimensionLabels ChannelsLastLabels(int spatial_rank) {
  Dims order = {0, spatial_rank + 1};
  for (int d = 0; d < spatial_rank; ++d) order.push_back(d + 1);
  return {order, order, order};
}

absl::StatusOr<int64_t> InferWindowedSize(const WindowDimension& window, int64_t n) {
  if (window.size < 1) return Invalid("window size must be at least 1, not ", window.size);
  if (window.stride < 1) return Invalid("stride must be at least 1, not ", window.stride);
  if (window.lhs_dilation < 1) {
    return Invalid("lhs_dilate must be at least 1, not ", window.lhs_dilation);
  }
  if (window.rhs_dilation < 1) {
    return Invalid("rhs_dilate must be at least 1, not ", window.rhs_dilation);
  }
  const auto too_large = [](int64_t a, int64_t b) {
    return a > kMaxElements / b || a < -kMaxElements;
  };
  if (too_large(std::max<int64_t>(n, 1), window.lhs_dilation) ||
      too_large(window.size, window.rhs_dilation) || too_large(window.stride, 1) ||
      too_large(window.padding_low, 1) || too_large(window.padding_high, 1)) {
    return Invalid("the window's arithmetic overflows the limit of 2^56");
  }
  if (window.PaddedSize(n) < 0) {
    return Invalid("negative padding (", window.padding_low, "_", window.padding_high,
                   ") crops more than the dilated input's ", window.DilatedSize(n), " elements");
  }
  return window.OutputSize(n);
}

absl::StatusOr<Dims> InferConvolutionDims(const Dims& lhs, const Dims& rhs,
                                          const ConvAttributes& conv) {
  RETURN_IF_ERROR(VerifyRanks(lhs, rhs, conv));
  const Dims input = Gather(lhs, conv.labels.input);
  const Dims kernel = Gather(rhs, conv.labels.kernel);
  RETURN_IF_ERROR(VerifyGroups(input, kernel, conv));
  Dims output = {input[kBatch] / conv.batch_group_count, kernel[kKernelOutput]};
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    absl::StatusOr<int64_t> size = InferWindowedSize(conv.window[d], input[kSpatial + d]);
    if (size.ok() && conv.window[d].size != kernel[kSpatial + d]) {
      size = Invalid("window size ", conv.window[d].size, " differs from the kernel's size ",
                     kernel[kSpatial + d]);
    }
    if (!size.ok()) return InContext(absl::StrCat("spatial dimension ", d), size.status());
    output.push_back(*size);
  }
  return Scatter(output, conv.labels.output);
}

ElementType DefaultResultType(ElementType lhs, ElementType rhs) {
  if (IsInteger(lhs) && IsInteger(rhs) && Info(lhs).bits == Info(rhs).bits) {
    return std::min(lhs, rhs);
  }
  return std::max(lhs, rhs);
}

absl::Status VerifyConvolutionTypes(ElementType lhs, ElementType rhs, ElementType result) {
  if (IsFloat(result) || (Holds(result, lhs) && Holds(result, rhs))) return absl::OkStatus();
  return Invalid("the result type ", kTypeNames[result], " cannot hold the operand types ",
                 kTypeNames[lhs], " and ", kTypeNames[rhs]);
}

}  // namespace convcheck

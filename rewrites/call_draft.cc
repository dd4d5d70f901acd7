#include "rewrites/call_draft.h"

#include <algorithm>

namespace convcheck {

namespace {

// Any high padding from `least` to `least + stride - 1` gives the same output size.
int64_t NearestHighPadding(int64_t low, int64_t least, int64_t stride) {
  return std::clamp(low, least, least + stride - 1);
}

Id ReverseSpatial(const CallDraft& draft, Id kernel, const Dims& labels, const Dims& spatial) {
  Dims axes;
  for (const int64_t d : spatial) {
    if (draft.builder.shape(kernel).dims[labels[kSpatial + d]] > 1) {
      axes.push_back(labels[kSpatial + d]);
    }
  }
  return draft.InLayoutOf(kernel, draft.builder.Reverse(kernel, axes));
}

void LegalizeReversal(CallDraft& draft) {
  Window& window = draft.conv.window;
  if (draft.capabilities.TakesReversal(window)) return;
  Dims reversed;
  for (size_t d = 0; d < window.size(); ++d) {
    if (window[d].reversal && window[d].size > 1) reversed.push_back(d);
  }
  // Where the size is 1, either flag means the same.
  const bool full = draft.capabilities.full_reversal && !reversed.empty() &&
                    std::ranges::all_of(
                        window, [](const WindowDimension& d) { return d.reversal || d.size == 1; });
  for (WindowDimension& dim : window) dim.reversal = full;
  if (full || reversed.empty()) return;
  draft.second = ReverseSpatial(draft, draft.second, draft.conv.labels.kernel, reversed);
  draft.steps.Add(Step::kReversal);
}

void LegalizeKernelDilation(CallDraft& draft) {
  if (draft.capabilities.rhs_dilation) return;
  std::vector<PadDimension> padding(draft.conv.labels.kernel.size());
  for (int d = 0; d < draft.conv.spatial_rank(); ++d) {
    WindowDimension& window = draft.conv.window[d];
    if (window.size > 1 && window.rhs_dilation > 1) {
      padding[draft.conv.labels.kernel[kSpatial + d]].interior = window.rhs_dilation - 1;
      draft.inserted_zeros = true;
      draft.steps.Add(Step::kKernelDilation);
    }
    window.size = window.Extent();
    window.rhs_dilation = 1;
  }
  draft.second = draft.InLayoutOf(
      draft.second, draft.builder.Pad(draft.second, padding,
                                      static_cast<double>(draft.quantization.kernel_zero_point)));
}

}  // namespace

Id MoveGroups(Builder& b, Id operand, int64_t groups, int64_t from, int64_t to) {
  Dims dims = b.shape(operand).dims;
  dims[from] /= groups;
  Dims split = dims;
  split.insert(split.begin() + from, groups);
  Dims order = Iota(std::ssize(split));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  dims[to] *= groups;
  return b.Reshape(b.Transpose(b.Reshape(operand, split), order), dims);
}

Id CallDraft::InLayoutOf(Id source, Id made) const {
  builder.SetLayout(made, Dims(builder.shape(source).layout));
  return made;
}

Id CallDraft::RaiseRank(Id operand, int rank) const {
  Shape shape = builder.shape(operand);
  while (shape.rank() < rank) {
    shape.layout.insert(shape.layout.begin(), shape.rank());
    shape.dims.push_back(1);
  }
  const Id raised = builder.Reshape(operand, shape.dims);
  builder.SetLayout(raised, shape.layout);
  return raised;
}

void CallDraft::RaiseSpatialRank() {
  while (conv.spatial_rank() < capabilities.min_spatial_rank) {
    for (Dims* labels : {&conv.labels.input, &conv.labels.kernel, &conv.labels.output}) {
      labels->insert(labels->begin() + kSpatial, result.rank());
    }
    conv.window.insert(conv.window.begin(), WindowDimension());
    result.layout.insert(result.layout.begin(), result.rank());
    result.dims.push_back(1);
    steps.Add(Step::kRank);
  }
  first = RaiseRank(first, result.rank());
  second = RaiseRank(second, result.rank());
}

bool CallDraft::TryBackwardInput(Id unreversed, const Dims& reversed) {
  const TypeSupport types = {result.type, builder.shape(second).type, builder.shape(first).type,
                             Pass::kBackwardInput};
  if (conv.batch_group_count > 1 || !capabilities.types.contains(types)) return false;
  ConvAttributes forward = conv;
  std::swap(forward.labels.input, forward.labels.output);
  std::swap(forward.labels.kernel[kKernelInput], forward.labels.kernel[kKernelOutput]);
  bool dilated = false;
  Dims to_reverse;  // The call itself reads the kernel backwards.
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    const WindowDimension& window = conv.window[d];
    if (window.stride != 1) return false;
    dilated |= window.lhs_dilation > 1;
    if (window.size > 1 && window.reversal == (std::ranges::count(reversed, d) > 0)) {
      to_reverse.push_back(d);
    }
    const int64_t low = window.Extent() - 1 - window.padding_low;
    forward.window[d] = {.size = window.size,
                         .stride = window.lhs_dilation,
                         .padding_low = low,
                         .padding_high = NearestHighPadding(
                             low, window.Extent() - 1 - window.padding_high, window.lhs_dilation),
                         .rhs_dilation = window.rhs_dilation};
  }
  if ((!dilated && (reversed.empty() || !to_reverse.empty())) ||
      capabilities.Lacks(forward) != nullptr) {
    return false;
  }

  second = ReverseSpatial(*this, unreversed, conv.labels.kernel, to_reverse);
  if (!to_reverse.empty()) steps.Add(Step::kReversal);
  if (conv.feature_group_count > 1) {
    second = InLayoutOf(
        second, MoveGroups(builder, second, conv.feature_group_count,
                           conv.labels.kernel[kKernelOutput], conv.labels.kernel[kKernelInput]));
    steps.Add(Step::kRegroup);
  }
  pass = Pass::kBackwardInput;
  conv = forward;
  return true;
}

bool CallDraft::TryBackwardFilter() {
  const TypeSupport types = {builder.shape(first).type, result.type, builder.shape(second).type,
                             Pass::kBackwardFilter};
  if (conv.feature_group_count > 1 || !capabilities.types.contains(types)) return false;
  const DimensionLabels& labels = conv.labels;
  ConvAttributes forward = {.labels = {labels.input, labels.output, labels.kernel},
                            .feature_group_count = conv.batch_group_count,
                            .precision = conv.precision};
  for (Dims* part : {&forward.labels.input, &forward.labels.kernel, &forward.labels.output}) {
    std::swap((*part)[0], (*part)[1]);
  }
  ConvAttributes unpadded = forward;  // Padding can be stood in for.
  int64_t window_size = 1;
  int64_t output_size = 1;
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    const WindowDimension& window = conv.window[d];
    if (window.lhs_dilation != 1 || window.reversal) return false;
    WindowDimension dim = {.size = result.dims[labels.output[kSpatial + d]],
                           .stride = window.rhs_dilation,
                           .rhs_dilation = window.stride};
    unpadded.window.push_back(dim);
    const int64_t needed = window.Extent() + dim.Extent() - 1;
    const int64_t present =
        builder.shape(first).dims[labels.input[kSpatial + d]] + window.padding_low;
    dim.padding_low = window.padding_low;
    dim.padding_high = NearestHighPadding(dim.padding_low, needed - present, dim.stride);
    forward.window.push_back(dim);
    window_size *= window.size;
    output_size *= dim.size;
  }
  // A gradient's "kernel" is an image, and its result a filter.
  if (window_size <= output_size || capabilities.Lacks(unpadded) != nullptr) return false;
  pass = Pass::kBackwardFilter;
  conv = forward;
  return true;
}

void CallDraft::LegalizePadding() {
  std::vector<PadDimension> padding(conv.labels.input.size());
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    WindowDimension& window = conv.window[d];
    const bool takes_padding = capabilities.TakesPadding(window.padding_low, window.padding_high);
    if (takes_padding && (window.lhs_dilation == 1 || capabilities.lhs_dilation)) continue;
    // The call keeps what it can of padding that only adds.
    const int64_t common = std::min(window.padding_low, window.padding_high);
    const int64_t kept = common > 0 && capabilities.TakesPadding(common, common) ? common : 0;
    const bool keeps_all = takes_padding && common >= 0;
    const int64_t low = keeps_all ? window.padding_low : kept;
    const int64_t high = keeps_all ? window.padding_high : kept;
    padding[conv.labels.input[kSpatial + d]] = {
        window.padding_low - low, window.padding_high - high, window.lhs_dilation - 1};
    if (window.lhs_dilation > 1) steps.Add(Step::kInputDilation);
    if (!keeps_all) steps.Add(Step::kPadding);
    window.padding_low = low;
    window.padding_high = high;
    window.lhs_dilation = 1;
  }
  first = InLayoutOf(
      first, builder.Pad(first, padding, static_cast<double>(quantization.input_zero_point)));
}

void CallDraft::LegalizeForward() {
  if (conv.batch_group_count > 1 && !capabilities.batch_groups) {
    first = InLayoutOf(first, MoveGroups(builder, first, conv.batch_group_count,
                                         conv.labels.input[kBatch], conv.labels.input[kFeature]));
    std::swap(conv.batch_group_count, conv.feature_group_count);
    steps.Add(Step::kBatchGroups);
  }
  LegalizeReversal(*this);
  LegalizeKernelDilation(*this);
  LegalizePadding();
}

}  // namespace convcheck

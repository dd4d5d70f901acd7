#include "formats/import/layer.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "conv/gradients.h"

namespace convcheck {

namespace {

Dims ChannelsLastOrder(int64_t rank) {
  Dims order = Iota(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

// The stride of a dimension of size 1 says nothing.
bool IsDenseIn(const DeclaredTensor& tensor, Dims order) {
  std::ranges::reverse(order);
  const Dims dense = Strides(tensor.dims, order);
  for (size_t d = 0; d < dense.size(); ++d) {
    if (tensor.dims[d] > 1 && tensor.strides[d] != dense[d]) return false;
  }
  return true;
}

// The order that the tensor states, or `usual` if that fits it too.
Dims OrderOf(const DeclaredTensor& tensor, const Dims& usual) {
  if (!tensor.order.empty()) return tensor.order;
  if (tensor.strides.empty()) return usual;
  Dims order = Iota(std::ssize(usual));
  for (const Dims& known : {usual, order, ChannelsLastOrder(std::ssize(usual))}) {
    if (IsDenseIn(tensor, known)) return known;
  }
  std::ranges::stable_sort(order, std::greater(), [&](int64_t d) { return tensor.strides[d]; });
  return order;
}

absl::Status VerifyRange(const char* what, const Dims& values, size_t count, int64_t least,
                         int64_t most) {
  if (values.size() != count) {
    return Invalid("expected ", count, " numbers for ", what, ", found ", values.size());
  }
  for (const int64_t value : values) {
    if (value < least) return Invalid(what, " must be at least ", least, ", not ", value);
    if (value > most) return Invalid(value, " in ", what, " is above the limit of ", most);
  }
  return absl::OkStatus();
}

absl::Status VerifyTensor(const char* what, const DeclaredTensor& tensor, size_t rank) {
  RETURN_IF_ERROR(VerifyRange(what, tensor.dims, rank, 0, kMaxDeclaredSize));
  if ((!tensor.order.empty() && (tensor.order.size() != rank || !IsPermutation(tensor.order))) ||
      (!tensor.strides.empty() && tensor.strides.size() != rank)) {
    return Invalid("the layout does not fit ", what);
  }
  return InContext(what, VerifyShape(ArrayShape(tensor.type, tensor.dims)));
}

// Fills in the lists that were left empty, but for the high padding.
absl::Status Complete(Declaration& d) {
  const size_t rank = d.input.dims.size();
  if (rank < kSpatial || rank > kSpatial + kMaxSpatialRank) {
    return Invalid("the input has rank ", rank, ", outside the limit of 2 and ", kMaxSpatialRank,
                   " spatial dimensions");
  }
  const size_t spatial = rank - kSpatial;
  if (d.stride.empty()) d.stride.assign(spatial, 1);
  if (d.dilation.empty()) d.dilation.assign(spatial, 1);
  if (d.padding_low.empty()) d.padding_low.assign(spatial, 0);
  if (d.padding_high.empty() && d.output.dims.empty()) d.padding_high = d.padding_low;
  RETURN_IF_ERROR(VerifyTensor("the input's sizes", d.input, rank));
  RETURN_IF_ERROR(VerifyTensor("the kernel's sizes", d.kernel, rank));
  if (!d.output.dims.empty()) RETURN_IF_ERROR(VerifyTensor("the output's sizes", d.output, rank));
  RETURN_IF_ERROR(VerifyRange("the stride", d.stride, spatial, 1, kMaxDeclaredStep));
  RETURN_IF_ERROR(VerifyRange("the dilation", d.dilation, spatial, 1, kMaxDeclaredStep));
  RETURN_IF_ERROR(
      VerifyRange("the padding", d.padding_low, spatial, -kMaxDeclaredSize, kMaxDeclaredSize));
  if (d.padding_high.empty()) return absl::OkStatus();
  return VerifyRange("the padding", d.padding_high, spatial, -kMaxDeclaredSize, kMaxDeclaredSize);
}

int64_t KernelExtent(const Declaration& d, size_t i) {
  return (d.kernel.dims[kSpatial + i] - 1) * d.dilation[i] + 1;
}

// Turns a transposed convolution into the forward one whose input gradient it is.
absl::Status Untranspose(Declaration& d) {
  if (d.output.dims.empty()) {
    const int64_t groups = d.groups.value_or(1);
    RETURN_IF_ERROR(VerifyRange("the groups", {groups}, 1, 1, kMaxDeclaredStep));
    d.output.dims = {d.input.dims[kBatch], d.kernel.dims[1] * groups};
    for (size_t i = 0; i < d.stride.size(); ++i) {
      d.output.dims.push_back((d.input.dims[kSpatial + i] - 1) * d.stride[i] + KernelExtent(d, i) -
                              d.padding_low[i] - d.padding_high[i]);
    }
    RETURN_IF_ERROR(VerifyTensor("the output's sizes", d.output, d.input.dims.size()));
  }
  if (std::count(d.input.dims.begin() + kSpatial, d.input.dims.end(), 0) > 0) {
    return Invalid("a transposed convolution's input has a spatial size of 0");
  }
  std::swap(d.input, d.output);
  d.padding_high.clear();
  return absl::OkStatus();
}

// With canonical labels. It completes the output's sizes.
absl::StatusOr<Conv> ForwardConv(Declaration& d) {
  const Dims& x = d.input.dims;
  const Dims& w = d.kernel.dims;
  Dims& y = d.output.dims;
  Conv conv;
  conv.labels = ChannelsFirstLabels(static_cast<int>(d.stride.size()));
  conv.feature_group_count = d.groups.value_or(
      w[kKernelInput] == 0 ? 1 : std::max<int64_t>(x[kFeature] / w[kKernelInput], 1));
  if (d.highest_precision) conv.precision = {Precision::kHighest, Precision::kHighest};
  for (size_t i = 0; i < d.stride.size(); ++i) {
    WindowDimension window = {.size = w[kSpatial + i],
                              .stride = d.stride[i],
                              .padding_low = d.padding_low[i],
                              .rhs_dilation = d.dilation[i],
                              .reversal = d.flips_kernel};
    if (d.padding_high.empty()) {
      // Any high padding in this range gives the output's size. Most sources have it symmetric.
      const int64_t least = (y[kSpatial + i] - 1) * window.stride + KernelExtent(d, i) -
                            x[kSpatial + i] - window.padding_low;
      window.padding_high = std::clamp(window.padding_low, least, least + window.stride - 1);
    } else {
      window.padding_high = d.padding_high[i];
    }
    conv.window.push_back(window);
  }
  ASSIGN_OR_RETURN(const Dims due, InferConvolutionDims(x, w, conv));
  if (!y.empty() && y != due) {
    return Invalid("the sizes do not go together: the convolution gives [", absl::StrJoin(due, ","),
                   "], not [", absl::StrJoin(y, ","), "]");
  }
  y = due;
  RETURN_IF_ERROR(VerifyTensor("the output's sizes", d.output, x.size()));
  conv.set_types({d.input.type, d.kernel.type, d.output.type});
  conv.batch = x[kBatch];
  conv.input_features = w[kKernelInput];
  conv.output_features = w[kKernelOutput] / conv.groups();
  conv.input_sizes.assign(x.begin() + kSpatial, x.end());
  return conv;
}

void SetLabels(const Declaration& d, Layer& layer) {
  const Dims first = Iota(std::ssize(d.input.dims));
  const Dims last = ChannelsLastOrder(std::ssize(first));
  const bool any_last = OrderOf(d.input, first) == last || OrderOf(d.kernel, first) == last ||
                        OrderOf(d.output, first) == last;
  DimensionLabels& labels = layer.conv.labels;
  for (const auto& [tensor, part] : {std::pair(&d.input, &labels.input),
                                     {&d.kernel, &labels.kernel},
                                     {&d.output, &labels.output}}) {
    const Dims order = OrderOf(*tensor, any_last ? last : first);
    *part = Scatter(first, order);
    if (!tensor->strides.empty() && !IsDenseIn(*tensor, order)) {
      layer.cuts.push_back(
          absl::StrCat("the gaps of the strides [", absl::StrJoin(tensor->strides, ","), "]"));
    }
  }
}

ElementType SumType(const Types& types) {
  if (!IsFloat(types[0]) && !IsFloat(types[1])) return ElementType::kS32;
  return IsFloat(types[2]) && !IsNarrow(types[2]) ? types[2] : ElementType::kF32;
}

}  // namespace

Operation& Layer::Then(const std::string& name, const std::vector<Argument>& more) {
  const int last = static_cast<int>(epilogue.size()) - 1;
  Operation operation = {.name = name, .arguments = {ValueOf(last)}, .label = name};
  operation.arguments.insert(operation.arguments.end(), more.begin(), more.end());
  return epilogue.emplace_back(std::move(operation));
}

void Layer::StoreAs(ElementType type, double scale, double zero_point) {
  if (conv.call) return;
  const ElementType held = epilogue.size() == 1 ? conv.output.type : PostOpType(conv.output.type);
  if (held == type && scale == 1 && zero_point == 0) return;
  if (IsInteger(type) || IsFloat8(type)) {
    Then("quantize", {Constant(scale), Constant(zero_point)}).type = type;
    return;
  }
  if (scale != 1) Then("divide", {Constant(scale)});
  if (zero_point != 0) Then("add", {Constant(zero_point)});
  Then("convert").type = type;
}

absl::StatusOr<Layer> Declare(const Declaration& declaration) {
  Declaration d = declaration;
  RETURN_IF_ERROR(Complete(d));
  if (d.transposed) RETURN_IF_ERROR(Untranspose(d));
  Layer layer;
  Conv& conv = layer.conv;
  ASSIGN_OR_RETURN(conv, ForwardConv(d));
  SetLabels(d, layer);
  const Types types = conv.types();
  if (d.pass == Pass::kBackwardFilter) {
    conv.call = d.pass;
    RETURN_IF_ERROR(VerifyConvolutionTypes(types[0], types[2], types[1]));
  } else if (d.pass == Pass::kBackwardInput && !d.transposed) {
    conv.call = d.pass;
    RETURN_IF_ERROR(VerifyConvolutionTypes(types[2], types[1], types[0]));
  } else {
    if (d.transposed && d.pass == Pass::kForward) {
      conv = InputGradient(conv);
      conv.set_types({types[2], types[1], types[0]});
    }
    conv.output.type = SumType(conv.types());
    if (!IsValid(conv)) return Invalid("its padding crops more than there is, or it is too large");
  }
  return layer;
}

std::optional<int64_t> Sizes::Use(const std::string& name) {
  const auto found = given.find(name);
  if (found == given.end()) return std::nullopt;
  used.insert(name);
  return found->second;
}

}  // namespace convcheck

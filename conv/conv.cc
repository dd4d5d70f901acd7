#include "conv/conv.h"

#include <algorithm>
#include <set>

namespace convcheck {

namespace {

double Volume(const Dims& dims) {
  double volume = 1;
  for (const int64_t size : dims) volume *= static_cast<double>(std::max<int64_t>(size, 1));
  return volume;
}

// A tensor that a bias, side input or channel scale could hold is theirs, unless they are taken.
// Each list then has one spelling in HLO.
bool AreValid(const PostOps& ops, int spatial_rank) {
  std::set<Role> taken;
  for (const PostOp& op : ops.list) {
    const PostOpInfo& info = Info(op.kind);
    const bool adds = op.kind == PostOpKind::kAdd;
    const Extent extent = {op.extent.batch, op.extent.feature,
                           op.extent.spatial && spatial_rank > 0};
    const bool whole = extent == Extent{true, true, spatial_rank > 0};
    if ((info.operand && !taken.insert(*info.operand).second) ||
        op.axis >= spatial_rank + kSpatial ||
        (info.slot == Slot::kBinary && extent == Extent() &&
         !taken.contains(adds ? Role::kBias : Role::kChannelScale)) ||
        (adds && whole && !taken.contains(Role::kSide)) ||
        (info.slot == Slot::kIntegerBias && &op != &ops.list.front()) ||
        (info.slot == Slot::kConvert && &op != &ops.list.back()) ||
        (info.slot == Slot::kBiasGradient && ops.list.size() > 1)) {
      return false;
    }
  }
  return true;
}

void NormalizeQuantization(Conv& conv) {
  const ElementType sums = conv.output.type;
  const auto widens = [&](ElementType type) {
    return type == sums || (IsNarrow(type) && Holds(sums, type));
  };
  const bool possible = widens(conv.input.type) && widens(conv.kernel.type) &&
                        conv.types() != Types{sums, sums, sums};
  const auto may_have = [&](ElementType type) {
    return possible && sums == ElementType::kS32 && IsNarrow(type);
  };
  const auto held = [&](ElementType type, int64_t zero_point) {
    return may_have(type) ? static_cast<int64_t>(ConvertTo(type, static_cast<double>(zero_point)))
                          : 0;
  };
  Quantization& q = conv.quantization;
  q.per_channel &= may_have(conv.kernel.type);
  q.input_zero_point = held(conv.input.type, q.input_zero_point);
  q.kernel_zero_point = q.per_channel ? 0 : held(conv.kernel.type, q.kernel_zero_point);
  q.widened = possible && (q.widened || q.has_zero_points());
  if (sums != ElementType::kS32) conv.post_ops.Remove(Slot::kIntegerBias);
}

void NormalizePostOp(const Conv& conv, PostOp& op) {
  const ElementType type =
      op.kind == PostOpKind::kQuantize ? op.type : PostOpType(conv.output.type);
  for (std::optional<double>* constant : {&op.constant, &op.ceiling}) {
    if (*constant) *constant = ConvertTo(type, **constant);
  }
  if (op.kind == PostOpKind::kQuantize && (op.constant == 0 || IsFloat(type))) op.constant.reset();
  if (op.kind == PostOpKind::kClip && op.constant == 0) op = {PostOpKind::kRelu6, op.ceiling};
  op.extent.spatial &= conv.spatial_rank() > 0;
}

}  // namespace

void Conv::set_types(const Types& types) {
  for (size_t i = 0; i < types.size(); ++i) operands()[i]->type = types[i];
}

bool Conv::has_layouts() const {
  return !input.layout.empty() || !kernel.layout.empty() || !output.layout.empty();
}

void Conv::ClearLayouts() {
  for (Operand* operand : operands()) operand->layout.clear();
}

Dims Conv::InputDims() const {
  Dims dims = {batch * batch_group_count, input_features * feature_group_count};
  dims.insert(dims.end(), input_sizes.begin(), input_sizes.end());
  return dims;
}

Dims Conv::KernelDims() const {
  Dims dims = {output_features * groups(), input_features};
  for (const WindowDimension& dimension : window) dims.push_back(dimension.size);
  return dims;
}

Dims Conv::OutputDims() const {
  Dims dims = {batch, output_features * groups()};
  for (int d = 0; d < spatial_rank(); ++d) dims.push_back(window[d].OutputSize(PaddedInputSize(d)));
  return dims;
}

int64_t Conv::PaddedInputSize(int d) const {
  return input_padding.empty() ? input_sizes[d] : input_padding[d].PaddedSize(input_sizes[d]);
}

int64_t Conv::ProductsPerSum() const {
  int64_t products = input_features;
  for (const WindowDimension& dimension : window) products *= dimension.size;
  return products;
}

double Conv::LargestTensor() const {
  Dims padded = InputDims();
  for (int d = 0; d < spatial_rank(); ++d) padded[kSpatial + d] = PaddedInputSize(d);
  return std::max(
      {Volume(InputDims()), Volume(padded), Volume(KernelDims()), Volume(OutputDims())});
}

double Conv::MultiplyAdds() const {
  Dims taps = KernelDims();
  taps[kKernelOutput] = 1;
  return Volume(OutputDims()) * Volume(taps);
}

std::vector<Role> Conv::Roles() const {
  using enum Role;
  std::vector<Role> roles = {call == Pass::kBackwardInput ? kOutput : kInput,
                             call == Pass::kBackwardFilter ? kOutput : kKernel};
  for (const PostOp& op : post_ops.list) {
    if (const std::optional<Role> role = Info(op.kind).operand) roles.push_back(*role);
  }
  if (quantization.per_channel) roles.push_back(kKernelZeroPoints);
  std::sort(roles.begin() + 2, roles.end());
  // XLA's fused call has the bias before the side input.
  if (call)
    std::reverse(roles.begin() + 2, std::upper_bound(roles.begin() + 2, roles.end(), kBias));
  return roles;
}

Role Conv::ResultRole() const {
  if (call && post_ops.Has(Slot::kBiasGradient)) return Role::kBias;
  return call == Pass::kBackwardInput    ? Role::kInput
         : call == Pass::kBackwardFilter ? Role::kKernel
                                         : Role::kOutput;
}

ElementType Conv::ResultType() const {
  if (call || post_ops.empty() || post_ops.list.back().kind == PostOpKind::kIntegerBias)
    return output.type;
  const PostOp* convert = post_ops.Find(Slot::kConvert);
  return convert != nullptr ? convert->type : PostOpType(output.type);
}

Dims Conv::Labels(Role role) const {
  using enum Role;
  if (role == kInput) return labels.input;
  if (role == kKernel) return labels.kernel;
  return role == kOutput || role == kSide || role == kAddend || role == kFactor ? labels.output
                                                                                : Dims{0};
}

Shape Conv::ShapeOf(Role role) const {
  const auto laid_out = [&](ElementType type, const Dims& canonical, const Dims& layout) {
    Shape shape = ArrayShape(type, Scatter(canonical, Labels(role)));
    if (!layout.empty()) shape.layout = layout;
    return shape;
  };
  if (role == Role::kInput) return laid_out(input.type, InputDims(), input.layout);
  if (role == Role::kKernel) return laid_out(kernel.type, KernelDims(), kernel.layout);
  if (role == Role::kOutput || role == Role::kSide) {
    return laid_out(ResultType(), OutputDims(), output.layout);
  }
  Dims dims = OutputDims();
  if (role == Role::kKernelZeroPoints) return ArrayShape(kernel.type, {dims[kFeature]});
  if (role == Role::kIntegerBias) return ArrayShape(ElementType::kS32, {dims[kFeature]});
  if (call == Pass::kBackwardInput) return ArrayShape(input.type, {InputDims()[kFeature]});
  if (call == Pass::kBackwardFilter) return ArrayShape(kernel.type, {dims[kFeature]});
  const ElementType type = call ? BiasType(input.type, output.type) : PostOpType(output.type);
  const PostOp& op = *post_ops.Find(role);
  if (Info(op.kind).slot != Slot::kBinary) return ArrayShape(type, {dims[op.axis]});
  for (size_t d = 0; d < dims.size(); ++d) dims[d] = op.extent.Has(d) ? dims[d] : 1;
  return laid_out(type, dims, {});
}

bool IsValid(const Conv& conv) {
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    if (conv.input_sizes[d] < 0 || conv.PaddedInputSize(d) < 0 ||
        !InferWindowedSize(conv.window[d], conv.PaddedInputSize(d)).ok()) {
      return false;
    }
  }
  // The bias gradient's own convolution reads the kernel as it is.
  if (conv.post_ops.Has(Slot::kBiasGradient) &&
      (!IsFloat(conv.output.type) || conv.kernel.type != conv.output.type))
    return false;
  return conv.batch >= 0 && conv.input_features >= 0 && conv.output_features >= 0 &&
         conv.groups() >= 1 && std::min(conv.feature_group_count, conv.batch_group_count) == 1 &&
         AreValid(conv.post_ops, conv.spatial_rank()) &&
         (conv.call ||
          VerifyConvolutionTypes(conv.input.type, conv.kernel.type, conv.output.type).ok());
}

Conv Normalized(Conv conv) {
  if (std::ranges::count(conv.input_padding, PadDimension()) == conv.spatial_rank()) {
    conv.input_padding.clear();
  }
  for (Operand* operand : conv.operands()) {
    if (operand->layout == DefaultLayout(conv.spatial_rank() + kSpatial)) operand->layout.clear();
  }
  if (conv.call) return conv;
  NormalizeQuantization(conv);
  for (PostOp& op : conv.post_ops.list) NormalizePostOp(conv, op);
  // Integer sums are converted before the first post-op on floats, so alone this one has an effect.
  const bool alone = conv.post_ops.list.size() == (conv.post_ops.Has(Slot::kIntegerBias) ? 2 : 1);
  if (conv.post_ops.Has(PostOpKind::kConvert) &&
      conv.ResultType() == PostOpType(conv.output.type) && (IsFloat(conv.output.type) || !alone)) {
    conv.post_ops.Remove(Slot::kConvert);
  }
  return conv;
}

}  // namespace convcheck

#include "backends/problem.h"

#include "backends/plugin_types.h"

namespace convcheck {

StridedCopy InFeatureBlocks(StridedCopy copy, int64_t block) {
  copy.counts[1] /= block;
  copy.counts.push_back(block);
  copy.from_strides.push_back(int64_t{copy.from_strides[1]});
  copy.from_strides[1] *= block;
  copy.to_strides = RowMajorStrides(copy.counts);
  return copy;
}

Problem::Problem(const Capabilities& capabilities, Conv call, const Conditions& conditions,
                 uint32_t layout)
    : capabilities_(capabilities),
      call_(std::move(call)),
      conditions_(conditions),
      operands_(call_.Roles()) {
  KeepDeclaredConditions();
  const PostOps fixed = call_.post_ops.Fixed();
  const PostOp* activation = fixed.Find(Slot::kActivation);
  problem_ = {
      .struct_size = sizeof problem_,
      .pass = kPluginPasses[static_cast<size_t>(*call_.call)],
      .highest_precision = std::ranges::count(call_.precision, Precision::kHighest) > 0 ? 1 : 0,
      .feature_groups = call_.feature_group_count,
      .batch_groups = call_.batch_group_count,
      .scale = fixed.ConstantOr(Slot::kScale, 1),
      .side_scale = fixed.SideScale(),
      .leaky_relu_alpha = fixed.Has(PostOpKind::kLeakyRelu) ? *activation->constant : 0,
      .activation = activation != nullptr ? Info(activation->kind).abi : 0,
      .alignment = 256,
      .x_zero_point = static_cast<int32_t>(call_.quantization.input_zero_point),
      .w_zero_point = static_cast<int32_t>(call_.quantization.kernel_zero_point),
      .y_zero_point = static_cast<int32_t>(call_.ResultZeroPoint()),
      .constant_kernel = conditions_.constant_kernel ? 1 : 0,
      .dynamic_shapes = ChangesSizes(conditions_.warm_up) ? 1 : 0};
  ChooseLayout(layout);
  DescribeWindow();
  DescribePostOps();
  for (const auto& [role, field] : {std::pair(Role::kInput, &problem_.x),
                                    {Role::kKernel, &problem_.w},
                                    {Role::kOutput, &problem_.y},
                                    {Role::kBias, &problem_.bias},
                                    {Role::kSide, &problem_.side},
                                    {Role::kChannelScale, &problem_.channel_scale},
                                    {Role::kIntegerBias, &problem_.integer_bias},
                                    {Role::kKernelZeroPoints, &problem_.w_zero_points}}) {
    const bool present =
        IsMain(role) || role == result() || std::ranges::count(operands_, role) > 0;
    if (present && !IsListed(role)) *field = Describe(role);
  }
}

void Problem::KeepDeclaredConditions() {
  Conditions& c = conditions_;
  c.side_in_place &= capabilities_.side_in_place && call_.post_ops.Fixed().Has(Slot::kSide);
  if (c.view != View::kDense && !capabilities_.views) {
    c.view = View::kDense;
    steps_.Add(Step::kDenseTensors);
  }
  if (c.constant_kernel &&
      (!capabilities_.constant_kernel || call_.call == Pass::kBackwardFilter)) {
    c.constant_kernel = false;
    steps_.Add(Step::kVariableKernel);
  }
  if (ChangesSizes(c.warm_up) && !capabilities_.dynamic_shapes) {
    c.warm_up = WarmUp::kOtherData;
    steps_.Add(Step::kFixedSizes);
  }
}

// Takes the declared layout that most of the module's tensors already have.
void Problem::ChooseLayout(uint32_t layout) {
  const bool has_first = capabilities_.channels_first;
  const bool has_last = capabilities_.channels_last;
  const bool last = has_last && (!has_first || PrefersChannelsLast(call_));
  problem_.layout = last ? CONVCHECK_CHANNELS_LAST : CONVCHECK_CHANNELS_FIRST;
  if (!(has_first || has_last) || CountLaidOutAs(call_, last) < 3) {
    if (capabilities_.any_layout) problem_.layout = CONVCHECK_ANY_LAYOUT;
    if (!capabilities_.any_layout) steps_.Add(Step::kLayout);
  }
  if (layout != 0) problem_.layout = layout;
}

bool Problem::IsListed(Role role) const {
  return std::ranges::any_of(call_.post_ops.Listed(),
                             [&](const PostOp& op) { return Info(op.kind).operand == role; });
}

// Whether it has the layout that the problem names, and may be a view or in blocks.
bool Problem::IsImage(Role role) const {
  return IsMain(role) || (role == Role::kSide && !IsListed(role));
}

void Problem::DescribePostOps() {
  for (const PostOp& op : call_.post_ops.Listed()) {
    const PostOpInfo& info = Info(op.kind);
    const uint32_t arithmetic = info.slot == Slot::kScale ? CONVCHECK_MULTIPLY : CONVCHECK_ADD;
    const uint32_t kind =
        info.slot == Slot::kActivation || info.slot == Slot::kBinary ? info.abi : arithmetic;
    post_op_pointers_.push_back(&post_ops_.emplace_back(convcheck_post_op{
        sizeof(convcheck_post_op), kind, op.constant.value_or(1), op.ceiling.value_or(0),
        info.operand ? Describe(*info.operand) : nullptr}));
  }
  problem_.post_op_count = static_cast<int32_t>(post_ops_.size());
  problem_.post_ops = post_op_pointers_.data();
}

const convcheck_tensor* Problem::Describe(Role role) {
  auto& [shape, dims, own_strides, strides, span, tensor] = tensors_[role];
  shape = call_.ShapeOf(role);
  const Dims labels = call_.Labels(role);
  dims = Gather(shape.dims, labels);
  own_strides = Gather(RowMajorStrides(shape.dims), labels);
  const bool vector = dims.size() == 1;
  for (Dims* list : {&dims, &own_strides}) {
    if (!vector || !IsListed(role)) break;
    list->insert(list->begin(), 1);
    list->resize(call_.spatial_rank() + kSpatial, 1);
  }
  const View view = IsImage(role) && role != Role::kKernel ? conditions_.view : View::kDense;
  Dims outer = dims;
  if (view == View::kChannelSlice) outer[kFeature] += 3;
  for (int64_t& size : outer) size += view == View::kCrop ? 1 : 0;
  strides = problem_.layout == CONVCHECK_ANY_LAYOUT && !vector
                ? Gather(Strides(Scatter(outer, labels), shape.layout), labels)
                : LayoutStrides(problem_.layout == CONVCHECK_CHANNELS_LAST, outer);
  const int64_t step = view == View::kEveryOther ? 2 : 1;
  for (int64_t& stride : strides) stride *= step;
  span = Product(outer) * step;
  tensor = {sizeof tensor, Info(shape.type).abi, static_cast<int32_t>(dims.size()), dims.data(),
            strides.data()};
  problem_.alignment = std::min(problem_.alignment, AlignmentOf(role));
  return &tensor;
}

void Problem::DescribeWindow() {
  for (const WindowDimension& d : call_.window) {
    const std::array<int64_t, 6> values = {d.stride,       d.padding_low,  d.padding_high,
                                           d.lhs_dilation, d.rhs_dilation, d.reversal ? 1 : 0};
    for (size_t field = 0; field < values.size(); ++field) window_[field].push_back(values[field]);
  }
  const std::array fields = {&problem_.stride,          &problem_.padding_low,
                             &problem_.padding_high,    &problem_.input_dilation,
                             &problem_.kernel_dilation, &problem_.reversed};
  for (size_t field = 0; field < fields.size(); ++field) *fields[field] = window_[field].data();
  problem_.spatial_rank = call_.spatial_rank();
}

uint32_t Problem::AlignmentOf(Role role) const {
  // A buffer can end at a page only if little is asked of its start.
  if (!conditions_.least_alignment && conditions_.guard_page == GuardPage::kNone) return 256;
  return std::max<uint32_t>(capabilities_.alignment, ByteWidth(shape(role).type));
}

StridedCopy Problem::Packing(Role role, int64_t block) const {
  const Described& d = tensors_[role];
  StridedCopy copy = {d.dims, d.own_strides, d.strides};
  return block > 1 && IsImage(role) ? InFeatureBlocks(copy, block) : copy;
}

bool Problem::TakesAsItIs(Role role, int64_t feature_block) const {
  const StridedCopy copy = Packing(role, feature_block);
  return !HasGaps(role) && SameOrder(copy.counts, copy.from_strides, copy.to_strides);
}

void Problem::Pack(Role role, const Tensor& tensor, int64_t feature_block, uint8_t* to) const {
  Packing(role, feature_block).Run(tensor.type(), tensor.bytes().data(), to);
}

absl::StatusOr<Tensor> Problem::Unpack(Role role, const uint8_t* from, int64_t feature_block,
                                       uint8_t gap) const {
  Tensor tensor(shape(role).type, shape(role).dims);
  StridedCopy copy = Packing(role, feature_block);
  std::swap(copy.from_strides, copy.to_strides);
  copy.Run(tensor.type(), from, tensor.bytes().data());
  if (!HasGaps(role)) return tensor;
  std::vector<uint8_t> untouched(span(role) * ByteWidth(tensor.type()), gap);
  Pack(role, tensor, feature_block, untouched.data());
  const int64_t same = std::mismatch(untouched.begin(), untouched.end(), from).second - from;
  if (same == std::ssize(untouched)) return tensor;
  return absl::DataLossError(absl::StrCat("wrote into a gap of the result, at byte ", same));
}

}  // namespace convcheck

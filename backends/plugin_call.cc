#include "backends/plugin_call.h"

#include <optional>

#include "backends/guarded_buffer.h"
#include "backends/plugin_types.h"
#include "hlo/strided_copy.h"

namespace convcheck {

namespace {

constexpr std::array kSlotNames = {"x", "w", "y", "the bias", "the side input"};
constexpr uint64_t kMaxWorkspaceBytes = uint64_t{1} << 30;

// Strides of a tensor with canonical `dims`.
Dims LayoutStrides(uint32_t layout, const Dims& dims) {
  Dims order = DefaultLayout(static_cast<int>(dims.size()));
  if (layout == CONVCHECK_CHANNELS_LAST && dims.size() > 2) {
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  }
  return Strides(dims, order);
}

bool SameOrder(const Dims& dims, const Dims& a, const Dims& b) {
  for (size_t d = 0; d < dims.size(); ++d) {
    if (dims[d] > 1 && a[d] != b[d]) return false;
  }
  return true;
}

// From a Tensor's logical order into the plugin's buffer.
StridedCopy Packing(const Dims& logical_strides, const Dims& dims, const Dims& strides,
                    int64_t block) {
  StridedCopy copy = {dims, logical_strides, strides};
  if (block <= 1 || dims.size() < 2) return copy;
  copy.counts[1] /= block;
  copy.counts.push_back(block);
  copy.from_strides.push_back(logical_strides[1]);
  copy.from_strides[1] *= block;
  copy.to_strides = RowMajorStrides(copy.counts);
  return copy;
}

}  // namespace

PluginCall::PluginCall(Plugin& plugin, const Computation& computation, const Instruction& call,
                       const Conditions& conditions)
    : plugin_(plugin), conditions_(conditions), operand_slots_{kX, kW, kBias, kSide} {
  const ConvView view = *ViewConvolution(computation, call);
  const ConvAttributes& conv = call.conv;
  tensors_ = {
      {*view.x, conv.labels.input}, {*view.w, conv.labels.kernel}, {*view.y, conv.labels.output}};
  if (call.operands.size() > 2) tensors_.push_back({computation[call.operands[2]].shape, {0}});
  if (call.operands.size() > 3) tensors_.push_back(tensors_[kY]);
  if (view.pass == Pass::kBackwardInput) std::swap(operand_slots_[0], result_slot_);
  if (view.pass == Pass::kBackwardFilter) std::swap(operand_slots_[1], result_slot_);
  for (Described& described : tensors_) {
    described.dims = Gather(described.shape.dims, described.labels);
    described.strides =
        Gather(Strides(described.shape.dims, described.shape.layout), described.labels);
  }
  ChooseLayout();
  const std::array slots = {&problem_.x, &problem_.w, &problem_.y, &problem_.bias, &problem_.side};
  problem_.alignment = 256;
  for (size_t slot = 0; slot < tensors_.size(); ++slot) {
    Described& described = tensors_[slot];
    described.tensor = {sizeof(convcheck_tensor), ToPluginType(described.shape.type),
                        described.shape.rank(), described.dims.data(), described.strides.data()};
    *slots[slot] = &described.tensor;
    problem_.alignment = std::min(problem_.alignment, AlignmentOf(static_cast<Slot>(slot)));
  }
  DescribeWindow(conv.window);
  const CudnnConfig config =
      view.pass == Pass::kFused ? ValueOrDie(ParseCudnnConfig(call.backend_config)) : CudnnConfig();
  problem_.struct_size = sizeof problem_;
  problem_.pass = ToPluginPass(view.pass);
  problem_.highest_precision = std::ranges::count(conv.precision, Precision::kHighest) > 0 ? 1 : 0;
  problem_.feature_groups = conv.feature_group_count;
  problem_.batch_groups = conv.batch_group_count;
  problem_.scale = config.conv_result_scale;
  problem_.side_scale = config.side_input_scale;
  problem_.leaky_relu_alpha = config.leakyrelu_alpha;
  problem_.activation = ToPluginActivation(config.activation);
}

// Takes the declared layout that most of the module's tensors already have.
void PluginCall::ChooseLayout() {
  const uint32_t declared = plugin_.declared().layouts;
  const bool features_minor = tensors_[kX].strides[kFeature] == 1;
  int best = -1;
  for (const uint32_t layout : {CONVCHECK_CHANNELS_FIRST, CONVCHECK_CHANNELS_LAST}) {
    if ((declared & layout) == 0) continue;
    const auto matches = static_cast<int>(
        std::count_if(tensors_.begin(), tensors_.begin() + kBias, [&](const Described& d) {
          return SameOrder(d.dims, d.strides, LayoutStrides(layout, d.dims));
        }));
    if (matches > best || (matches == best && features_minor)) {
      best = matches;
      problem_.layout = layout;
    }
  }
  if (best < kBias && (declared & CONVCHECK_ANY_LAYOUT) != 0) {
    problem_.layout = CONVCHECK_ANY_LAYOUT;
    return;
  }
  repacks_ = best < kBias;
  for (Described& described : tensors_) {
    described.strides = LayoutStrides(problem_.layout, described.dims);
  }
}

void PluginCall::DescribeWindow(const Window& window) {
  for (const WindowDimension& d : window) {
    const std::array<int64_t, 6> values = {d.stride,       d.padding_low,  d.padding_high,
                                           d.lhs_dilation, d.rhs_dilation, d.reversal ? 1 : 0};
    for (size_t field = 0; field < values.size(); ++field) window_[field].push_back(values[field]);
  }
  const std::array fields = {&problem_.stride,          &problem_.padding_low,
                             &problem_.padding_high,    &problem_.input_dilation,
                             &problem_.kernel_dilation, &problem_.reversed};
  for (size_t field = 0; field < fields.size(); ++field) *fields[field] = window_[field].data();
  problem_.spatial_rank = static_cast<int32_t>(window.size());
}

uint32_t PluginCall::AlignmentOf(Slot slot) const {
  if (!conditions_.least_alignment) return 256;
  return std::max<uint32_t>(plugin_.declared().alignment, ByteWidth(tensors_[slot].shape.type));
}

absl::StatusOr<Tensor> PluginCall::Run(const PluginVariant& variant, Operands operands) const {
  if (variant.workspace_bytes > kMaxWorkspaceBytes) {
    return Unsupported("the workspace is above the limit of 1 GiB");
  }
  const auto packing = [&](Slot slot) {
    const Described& d = tensors_[slot];
    return Packing(Gather(RowMajorStrides(d.shape.dims), d.labels), d.dims, d.strides,
                   variant.feature_block);
  };
  const bool in_place = problem_.side != nullptr && conditions_.side_in_place &&
                        (plugin_.declared().features & CONVCHECK_SIDE_IN_PLACE) != 0;
  std::array<std::optional<GuardedBuffer>, kSide + 2> buffers;  // The last is the workspace.
  for (size_t slot = 0; slot < tensors_.size() - (in_place ? 1 : 0); ++slot) {
    const Described& d = tensors_[slot];
    if (slot < kBias && variant.feature_block > 1 && d.dims[1] % variant.feature_block != 0) {
      return absl::InternalError(absl::StrCat(
          "the variant's feature_block does not divide the features of ", kSlotNames[slot]));
    }
    buffers[slot].emplace(
        plugin_, kSlotNames[slot],
        slot == result_slot_ ? GuardedBuffer::Use::kWrite : GuardedBuffer::Use::kRead,
        d.shape.size() * ByteWidth(d.shape.type), AlignmentOf(static_cast<Slot>(slot)));
  }
  buffers.back().emplace(plugin_, "the workspace", GuardedBuffer::Use::kWrite,
                         variant.workspace_bytes, 256);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Slot slot = operand_slots_[i];
    packing(slot).Run(operands[i]->type(), operands[i]->bytes().data(),
                      buffers[slot == kSide && in_place ? kY : slot]->content());
  }

  convcheck_buffers pointers = {.struct_size = sizeof pointers,
                                .workspace_bytes = variant.workspace_bytes};
  const std::array targets = {&pointers.x,    &pointers.w,    &pointers.y,
                              &pointers.bias, &pointers.side, &pointers.workspace};
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (!buffers[i]) continue;
    ASSIGN_OR_RETURN(*targets[i], buffers[i]->Upload());
  }
  if (in_place) pointers.side = pointers.y;
  const convcheck_plugin& functions = plugin_.functions();
  RETURN_IF_ERROR(
      plugin_.Result(functions.run(functions.context, &problem_, variant.name.c_str(), &pointers)));
  for (std::optional<GuardedBuffer>& buffer : buffers) {
    if (buffer) RETURN_IF_ERROR(buffer->Check());
  }

  Tensor result(tensors_[result_slot_].shape.type, tensors_[result_slot_].shape.dims);
  StridedCopy unpacking = packing(result_slot_);
  std::swap(unpacking.from_strides, unpacking.to_strides);
  unpacking.Run(result.type(), buffers[result_slot_]->content(), result.bytes().data());
  return result;
}

}  // namespace convcheck

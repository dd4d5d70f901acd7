#include "rewrites/group_strategies.h"

#include <algorithm>

namespace convcheck {

namespace {

using enum Opcode;

// Which half of a split dimension becomes the new, last spatial dimension.
enum class Spatial { kOuter, kInner };

// Splits the dimension that has `role` into [outer, inner], and updates `labels`.
Dims Split(Dims dims, Dims& labels, int role, int64_t outer, int64_t inner, Spatial spatial) {
  const int64_t axis = labels[role];
  dims[axis] = inner;
  dims.insert(dims.begin() + axis, outer);
  for (int64_t& label : labels) label += label > axis ? 1 : 0;
  labels[role] = spatial == Spatial::kOuter ? axis + 1 : axis;
  labels.push_back(spatial == Spatial::kOuter ? axis : axis + 1);
  return dims;
}

class Rewriter {
 public:
  Rewriter(const Instruction& convolution, Id lhs, Id rhs, Builder& builder)
      : b_(builder),
        result_(convolution.shape),
        conv_(convolution.conv),
        lhs_(lhs),
        rhs_(rhs),
        groups_(conv_.groups()),
        inputs_(b_.shape(rhs).dims[conv_.labels.kernel[kKernelInput]]),
        outputs_(b_.shape(rhs).dims[conv_.labels.kernel[kKernelOutput]] / groups_) {}

  Id ExpandFilter() {
    const int64_t input_axis = conv_.labels.kernel[kKernelInput];
    Dims dims = b_.shape(rhs_).dims;
    Dims kept_dims = dims;
    Dims kept_axes = Iota(std::ssize(dims));
    kept_dims.erase(kept_dims.begin() + input_axis);
    kept_axes.erase(kept_axes.begin() + input_axis);
    dims[input_axis] = groups_;
    const Id mask = SameGroupMask(dims, input_axis, conv_.labels.kernel[kKernelOutput]);
    const Id spread = b_.Broadcast(b_.Reshape(rhs_, kept_dims), dims, kept_axes);
    return ConvolveUngrouped(lhs_, b_.Select(mask, spread, b_.Splat(0, spread)));
  }

  Id MultiplierAsSpace() {
    SplitInput(kFeature, groups_, 1, Spatial::kInner);
    SplitKernel(kKernelOutput, groups_, outputs_, Spatial::kInner);
    // The lone input position meets tap M - 1 - p at output position p, hence the reversal.
    return ConvolveSplit({.size = outputs_,
                          .padding_low = outputs_ - 1,
                          .padding_high = outputs_ - 1,
                          .reversal = true},
                         Spatial::kInner);
  }

  Id SliceAndConcatenate() {
    const auto block = [&](Id operand, int64_t axis, int64_t group, int64_t size) {
      std::vector<SliceDimension> slice = FullSlice(b_.shape(operand).dims);
      slice[axis] = {group * size, (group + 1) * size, 1};
      return b_.Slice(operand, std::move(slice));
    };
    std::vector<Id> parts;
    for (int64_t group = 0; group < groups_; ++group) {
      const Id input = block(lhs_, conv_.labels.input[kFeature], group, inputs_);
      parts.push_back(ConvolveUngrouped(
          input, block(rhs_, conv_.labels.kernel[kKernelOutput], group, outputs_)));
    }
    return b_.Concatenate(std::move(parts), conv_.labels.output[kFeature]);
  }

  Id ToDepthwise() {
    SplitInput(kFeature, groups_, inputs_, Spatial::kInner);
    SplitKernel(kKernelInput, 1, inputs_, Spatial::kInner);
    return ConvolveSplit({.size = inputs_}, Spatial::kInner);
  }

  // `role` is the input dimension that is grouped.
  Id GroupAsSpace(int role) {
    SplitInput(role, groups_, b_.shape(lhs_).dims[conv_.labels.input[role]] / groups_,
               Spatial::kOuter);
    SplitKernel(kKernelOutput, groups_, outputs_, Spatial::kOuter);
    conv_.feature_group_count = conv_.batch_group_count = 1;
    // Output position p meets real data only at tap p.
    return ConvolveSplit({.size = groups_, .stride = groups_ - 1, .lhs_dilation = groups_},
                         Spatial::kOuter);
  }

  Id MaskAndReduce(std::vector<Computation>& called) {
    const int64_t batch_axis = conv_.labels.output[kBatch];
    const Id all_pairs = ConvolveUngrouped(lhs_, rhs_);
    const Id mask =
        SameGroupMask(b_.shape(all_pairs).dims, batch_axis, conv_.labels.output[kFeature]);
    // Selecting, unlike multiplying, discards another group's infinities.
    const Id masked = b_.Select(mask, all_pairs, b_.Splat(0, all_pairs));
    const ElementType type = ByteWidth(result_.type) < 4 ? ElementType::kF32 : result_.type;

    Instruction reduce = {.opcode = kReduceWindow,
                          .operands = {b_.Convert(masked, type), b_.Scalar(type, 0)},
                          .conv = {.window = Window(result_.rank())},
                          .to_apply = AddReducer(type, called)};
    reduce.conv.window[batch_axis] = {.size = groups_, .stride = groups_};
    return b_.Infer(
        {.opcode = kConvert, .shape = result_, .operands = {b_.Infer(std::move(reduce))}});
  }

 private:
  void SplitInput(int role, int64_t outer, int64_t inner, Spatial spatial) {
    lhs_ = b_.Reshape(lhs_,
                      Split(b_.shape(lhs_).dims, conv_.labels.input, role, outer, inner, spatial));
  }

  void SplitKernel(int role, int64_t outer, int64_t inner, Spatial spatial) {
    rhs_ = b_.Reshape(rhs_,
                      Split(b_.shape(rhs_).dims, conv_.labels.kernel, role, outer, inner, spatial));
  }

  // Convolves the split operands into output features [G, M], and merges those again.
  Id ConvolveSplit(const WindowDimension& window, Spatial spatial) {
    Split(result_.dims, conv_.labels.output, kFeature, groups_, outputs_, spatial);
    conv_.window.push_back(window);
    return b_.Reshape(b_.Convolution(result_.type, lhs_, rhs_, conv_), result_.dims);
  }

  Id ConvolveUngrouped(Id lhs, Id rhs) {
    conv_.feature_group_count = conv_.batch_group_count = 1;
    return b_.Convolution(result_.type, lhs, rhs, conv_);
  }

  // True where the indices along the two axes lie in the same group.
  // NOLINTNEXTLINE: `dims` is copied, as building moves shapes.
  Id SameGroupMask(Dims dims, int64_t first_axis, int64_t second_axis) {
    const auto group_ids = [&](int64_t axis) {
      Tensor ids(ElementType::kS32, {dims[axis]});
      for (int64_t i = 0; i < dims[axis]; ++i) {
        const int64_t group = i / (dims[axis] / groups_);
        ids.Set(i, static_cast<double>(group));
      }
      return b_.Broadcast(b_.Constant(std::move(ids)), dims, {axis});
    };
    const Id first = group_ids(first_axis);
    return b_.Compare(Direction::kEq, first, group_ids(second_axis));
  }

  static int AddReducer(ElementType type, std::vector<Computation>& called) {
    Builder b;
    const Id left = b.Parameter(ArrayShape(type, {}), "left");
    const Id sum = b.Binary(kAdd, left, b.Parameter(ArrayShape(type, {}), "right"));
    std::string name = absl::StrCat("add_groups.", called.size());
    while (std::ranges::count(called, name, &Computation::name) > 0) name += "_";
    called.push_back(std::move(b).Finish(name, sum));
    return static_cast<int>(called.size()) - 1;
  }

  Builder& b_;
  const Shape& result_;
  ConvAttributes conv_;
  Id lhs_;
  Id rhs_;
  int64_t groups_;
  int64_t inputs_;
  int64_t outputs_;
};

}  // namespace

bool Applies(Strategy strategy, const Computation& computation, const Instruction& instruction) {
  if (instruction.opcode != kConvolution) return false;
  const ConvAttributes& conv = instruction.conv;
  const bool of_batch = strategy == Strategy::kB1 || strategy == Strategy::kB2;
  if ((of_batch ? conv.batch_group_count : conv.feature_group_count) == 1) {
    return false;
  }
  const Dims kernel = Gather(computation[instruction.operands[1]].shape.dims, conv.labels.kernel);
  const int64_t inputs = kernel[kKernelInput];
  const int64_t outputs = kernel[kKernelOutput] / conv.groups();
  const bool has_room = conv.spatial_rank() < kMaxSpatialRank;  // For one more spatial dimension.
  switch (strategy) {
    case Strategy::kF1:
      return inputs == 1;
    case Strategy::kF2:
      return inputs == 1 && outputs > 1 && has_room;
    case Strategy::kF3:
      return true;
    case Strategy::kF4:
      return inputs > 1 && outputs == 1 && has_room;
    case Strategy::kB1:
      return outputs == 1 && instruction.shape.dims[conv.labels.output[kBatch]] == 1;
    default:
      return has_room;
  }
}

Id BuildStrategy(Strategy strategy, const Instruction& convolution, Id lhs, Id rhs,
                 Builder& builder, std::vector<Computation>& called) {
  Rewriter rewriter(convolution, lhs, rhs, builder);
  switch (strategy) {
    case Strategy::kF1:
      return rewriter.ExpandFilter();
    case Strategy::kF2:
      return rewriter.MultiplierAsSpace();
    case Strategy::kF3:
      return rewriter.SliceAndConcatenate();
    case Strategy::kF4:
      return rewriter.ToDepthwise();
    case Strategy::kF5:
      return rewriter.GroupAsSpace(kFeature);
    case Strategy::kB1:
      return rewriter.MaskAndReduce(called);
    case Strategy::kB2:
      break;
  }
  return rewriter.GroupAsSpace(kBatch);
}

}  // namespace convcheck

// From convolutions to a library's call, and back.
#include <algorithm>

#include "conv/calls.h"
#include "formats/export/subject.h"
#include "oracle/evaluator.h"
#include "rewrites/call_draft.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

using enum Opcode;

// From [groups * outputs, inputs] to [outputs, groups * inputs].
Id RegroupKernel(Builder& b, Id kernel, const ConvAttributes& conv) {
  const int64_t groups = conv.feature_group_count;
  if (groups == 1) return kernel;
  const int64_t from = conv.labels.kernel[kKernelOutput];
  const int64_t to = conv.labels.kernel[kKernelInput];
  return MoveGroups(b, kernel, groups, from, to);
}

Id InputGradient(Builder& b, const ConvView& view, const ConvAttributes& forward, Id y, Id w) {
  ConvAttributes conv = forward;
  std::swap(conv.labels.input, conv.labels.output);
  std::swap(conv.labels.kernel[kKernelInput], conv.labels.kernel[kKernelOutput]);
  Dims reversed;
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    WindowDimension& window = conv.window[d];
    const int64_t x_span = window.DilatedSize(view.x->dims[forward.labels.input[kSpatial + d]]);
    std::swap(window.stride, window.lhs_dilation);
    const int64_t y_span = window.DilatedSize(view.y->dims[forward.labels.output[kSpatial + d]]);
    window.padding_low = window.Extent() - 1 - window.padding_low;
    window.padding_high = x_span + window.Extent() - 1 - y_span - window.padding_low;
    if (!std::exchange(window.reversal, false)) {
      reversed.push_back(conv.labels.kernel[kSpatial + d]);
    }
  }
  return b.Convolution(view.x->type, y, b.Reverse(RegroupKernel(b, w, forward), reversed), conv);
}

Id FilterGradient(Builder& b, const ConvView& view, const ConvAttributes& forward, Id x, Id y) {
  ConvAttributes conv = forward;
  std::swap(conv.feature_group_count, conv.batch_group_count);
  std::swap(conv.labels.kernel, conv.labels.output);
  for (Dims* part : {&conv.labels.input, &conv.labels.kernel, &conv.labels.output}) {
    std::swap((*part)[0], (*part)[1]);
  }
  Dims reversed;
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    WindowDimension& window = conv.window[d];
    const int64_t x_span = window.DilatedSize(view.x->dims[forward.labels.input[kSpatial + d]]);
    window.size = view.y->dims[forward.labels.output[kSpatial + d]];
    std::swap(window.stride, window.rhs_dilation);
    window.padding_high =
        forward.window[d].Extent() + window.Extent() - 1 - x_span - window.padding_low;
    if (std::exchange(window.reversal, false)) reversed.push_back(conv.labels.output[kSpatial + d]);
  }
  return b.Reverse(b.Convolution(view.w->type, x, y, conv), reversed);
}

// Whether nothing but reshaping follows the last call.
bool EndsInACall(const Computation& entry) {
  Id id = entry.root;
  while (entry[id].opcode == kReshape) id = entry[id].operands[0];
  return entry[id].opcode == kGetTupleElement && entry[entry[id].operands[0]].opcode == kCustomCall;
}

Conv WithoutPostOps(Conv call) {
  call.post_ops = {};
  return call;
}

// The sum of each feature of `y`, as a vector.
Id BiasGradient(Builder& b, const Conv& call, Id y) {
  Dims dims = call.OutputDims();
  ConvAttributes sum = {.labels = ChannelsFirstLabels(call.spatial_rank()),
                        .precision = call.precision};
  sum.labels.kernel = call.labels.output;
  sum.labels.kernel[kKernelOutput] = call.labels.output[kFeature];
  sum.labels.kernel[kKernelInput] = call.labels.output[kBatch];
  for (int d = 0; d < call.spatial_rank(); ++d) sum.window.push_back({dims[kSpatial + d]});
  const int64_t features = dims[kFeature];
  dims[kFeature] = std::exchange(dims[kBatch], 1);
  const Id ones = b.Broadcast(b.Scalar(call.output.type, 1), dims, {});
  return b.Reshape(b.Convolution(call.kernel.type, ones, y, sum), {features});
}

// XLA's own backward calls have no bias.
Module SpelledOutGradient(const Conv& call, bool both_gradients) {
  Builder b;
  ByRole<Id> ids;
  const std::vector<Role> roles = call.Roles();
  for (const Role role : roles) ids[role] = b.Parameter(call.ShapeOf(role), kRoleNames[role]);
  Id root = BuildCall(b, WithoutPostOps(call), {ids[roles[0]], ids[roles[1]]});
  if (call.post_ops.Has(Slot::kBiasGradient)) {
    const Id filter =
        b.Reshape(b.Transpose(root, call.labels.kernel), {Product(call.KernelDims())});
    const Id bias = BiasGradient(b, call, ids[Role::kOutput]);
    root = both_gradients ? b.Concatenate({filter, bias}, 0) : bias;
  } else {
    root = BuildPostOps(b, root, call.Labels(call.ResultRole()), call.post_ops, ids).back().root;
  }
  return {.entry = std::move(b).Finish("main", root)};
}

}  // namespace

absl::Status RaiseCalls(Subject& subject) {
  const Computation entry = ExpandFusedCalls(subject.module.entry);
  bool has_call = false;
  for (const Instruction& instruction : entry.instructions) {
    if (instruction.opcode != kCustomCall) continue;
    has_call = true;
    const ConvView view = *ViewConvolution(entry, instruction);
    if (view.pass != Pass::kForward &&
        (instruction.conv.batch_group_count > 1 || view.x->size() == 0 || view.y->size() == 0)) {
      return Unsupported("a backward cuDNN call with batch groups or an empty tensor");
    }
  }
  subject.module.entry =
      Rebuild(entry, [&](Builder& b, Id id, const std::vector<Id>& new_ids) -> std::optional<Id> {
        if (entry[id].opcode != kGetTupleElement) return std::nullopt;
        const Instruction source = b[new_ids[entry[id].operands[0]]];
        if (source.opcode == kTuple) return source.operands[entry[id].index];
        const Instruction& call = entry[entry[id].operands[0]];
        const std::optional<ConvView> view = ViewConvolution(entry, call);
        if (!view || entry[id].index != 0) return std::nullopt;
        const Id first = source.operands[0];
        const Id second = source.operands[1];
        if (view->pass == Pass::kForward) {
          return b.Convolution(view->y->type, first, second, call.conv);
        }
        return (view->pass == Pass::kBackwardInput ? InputGradient : FilterGradient)(
            b, *view, call.conv, first, second);
      });
  for (const Instruction& instruction : subject.module.entry.instructions) {
    if (instruction.shape.is_tuple) return Unsupported("the tuple '", instruction.name, "'");
  }
  if (has_call) {
    subject.out.remarks.emplace_back(
        "The cuDNN call is written as the convolution that it computes, which a compiler may "
        "lower in another way.");
  }
  return absl::OkStatus();
}

void UnifyOperandTypes(Subject& subject) {
  const Computation entry = subject.module.entry;
  subject.module.entry =
      Rebuild(entry, [&](Builder& b, Id id, const std::vector<Id>& new_ids) -> std::optional<Id> {
        if (entry[id].opcode != kConvolution) return std::nullopt;
        const Id lhs = new_ids[entry[id].operands[0]];
        const Id rhs = new_ids[entry[id].operands[1]];
        const ElementType left = b.shape(lhs).type;
        const ElementType right = b.shape(rhs).type;
        if (left == right) return std::nullopt;
        const ElementType result = entry[id].shape.type;
        const std::array choices = {left, right, IsFloat(left) ? ElementType::kF32 : result,
                                    ElementType::kF64};
        const ElementType wide = *std::ranges::find_if(
            choices, [&](ElementType type) { return Holds(type, left) && Holds(type, right); });
        subject.out.remarks.push_back(absl::StrCat(
            "StableHLO cannot express a convolution of ", kTypeNames[left], " by ",
            kTypeNames[right], ", so the operands are widened to ", kTypeNames[wide], "."));
        const Id wide_lhs = b.Convert(lhs, wide);
        return b.Convolution(result, wide_lhs, b.Convert(rhs, wide), entry[id].conv);
      });
}

absl::StatusOr<Conv> IsolateCall(Subject& subject, const Capabilities& capabilities,
                                 bool both_gradients) {
  absl::StatusOr<Lowered> lowered =
      Lower(subject.module, capabilities, subject.conditions.backward_passes);
  RETURN_IF_ERROR(lowered.status());
  const Conv& call = lowered->calls.back();
  both_gradients &= call.post_ops.Has(Slot::kBiasGradient);
  if (const size_t calls = lowered->calls.size(); calls > (both_gradients ? 2 : 1)) {
    return Unsupported("it is one call, and the module makes ", calls,
                       "; 'convcheck reduce' finds the one that fails");
  }
  // Only a backend can make sense of a call that gives the bias gradient.
  const Module alone = BuildModule(both_gradients ? WithoutPostOps(call) : call);
  if (const absl::Status size = VerifyEvaluable(both_gradients ? alone : lowered->module);
      subject.has_values && !size.ok()) {
    return Unsupported("once lowered, ", size.message());
  }
  for (const Step step : {Step::kPostOps, Step::kBiasGradient, Step::kWidenToF32}) {
    const bool recorded = subject.RecordedSteps().Has(step);
    // A failure before any variant was listed has no record of steps.
    if (!subject.RecordsFailure() || subject.other_library || subject.variant.empty() ||
        lowered->steps.Has(step) == recorded) {
      continue;
    }
    if (!recorded) {
      return Unsupported(step == Step::kWidenToF32 ? "types" : "post-ops",
                         " that the library computed itself when it failed");
    }
    subject.out.remarks.push_back(absl::StrCat("When this failed, convcheck ", kStepNames[step],
                                               ". Here the library is given that work too."));
  }
  subject.same_result = EndsInACall(lowered->module.entry);
  subject.contract.may_spread_nan |= lowered->inserted_zeros;
  if (!subject.same_result && FailedOnlyAsAWhole(subject)) {
    return Unsupported(
        "its result is wrong only in being no nearer the truth than zeros, and further steps lie "
        "between the library's call and that result; 'convcheck reduce' may remove them");
  }
  std::vector<Tensor> inputs;
  if (subject.has_values) {
    inputs = OperandsOfFirstCall(*lowered, subject.inputs);
  } else {
    for (const Role role : call.Roles()) inputs.emplace_back(call.ShapeOf(role).type, Dims{0});
  }

  subject.module = alone;
  subject.inputs = std::move(inputs);
  if (const std::string steps = ToString(lowered->steps.Assistance()); !steps.empty()) {
    subject.out.remarks.push_back(
        absl::StrCat("Only the library's call is here. Around it, convcheck ", steps, "."));
  }
  return call;
}

Acceptable AcceptableValuesOfCall(Subject& subject, const Conv& call, bool both_gradients) {
  if (subject.same_result) return AcceptableValues(subject);
  Subject judged = {.contract = subject.contract};
  if (call.ResultRole() == Role::kOutput) {
    judged.module = BuildModule(Raised(call));
    judged.inputs = RaisedOperands(call, subject.inputs);
  } else {
    judged.module = SpelledOutGradient(call, both_gradients);
    judged.inputs = subject.inputs;
    // For a gradient call, the oracle lets one infinity in the kernel make any element NaN. It is
    // stricter about the convolution that the call came from.
    if (RaiseCalls(judged).ok()) judged.out.remarks.clear();
  }
  Acceptable acceptable = AcceptableValues(judged);
  for (const std::string& remark : judged.out.remarks) {
    if (std::ranges::count(subject.out.remarks, remark) == 0) subject.out.remarks.push_back(remark);
  }
  return acceptable;
}

}  // namespace convcheck

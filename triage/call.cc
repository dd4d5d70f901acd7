#include "triage/call.h"

#include <algorithm>

#include "conv/calls.h"
#include "conv/conv_hlo.h"
#include "conv/gradients.h"
#include "generators/data.h"
#include "generators/shrinker.h"
#include "rewrites/steps.h"

namespace convcheck {

namespace {

// For a gradient, what automatic differentiation makes. Nothing if that is not valid.
std::optional<Conv> AsInstructions(const Conv& given) {
  const Conv conv = Raised(given);
  if (!IsValid(conv) || (conv.output.type == ElementType::kPred && !conv.post_ops.empty())) {
    return std::nullopt;
  }
  if (!given.call) return conv;
  const bool of_input = given.call == Pass::kBackwardInput;
  const PostOps own = {{of_input ? PostOpKind::kBias : PostOpKind::kBiasGradient}};
  const bool differentiable = (conv.post_ops.empty() || conv.post_ops == own) &&
                              !conv.quantization.has_zero_points() && conv.input_padding.empty() &&
                              conv.reversed_kernel.empty() && conv.batch_group_count == 1 &&
                              Product(conv.OutputDims()) > 0 &&
                              std::ranges::all_of(conv.window, [](const WindowDimension& window) {
                                return window.lhs_dilation == 1 && !window.reversal;
                              });
  if (!differentiable) return std::nullopt;
  Conv gradient = of_input ? InputGradient(conv) : FilterGradient(conv);
  std::swap(of_input ? gradient.input.type : gradient.kernel.type, gradient.output.type);
  return IsValid(gradient) ? std::optional(std::move(gradient)) : std::nullopt;
}

DataKind KindWith(const ValueKinds& values, uint64_t seed) {
  if (values.empty()) return DataKind::kExact;
  for (const ValueKind special :
       {ValueKind::kSubnormals, ValueKind::kInfinities, ValueKind::kNans}) {
    if (values.contains(special)) return DataKind::kSpecial;
  }
  if (values == ValueKinds{ValueKind::kExtremes} && seed % 2 == 0) return DataKind::kSpecial;
  return seed % 3 == 0 ? DataKind::kReal : DataKind::kProbe;
}

// The factors were fitted to other data, and may turn all of this into zeros or saturate it.
Conv WithFittingFactors(Conv conv, const std::vector<Data>& data) {
  const Recipe* input = std::get_if<Recipe>(&data[0]);
  const Recipe* kernel = std::get_if<Recipe>(&data[1]);
  const int shift = input && kernel && IsNarrow(conv.ResultType())
                        ? RequantizationShift(conv, *input, *kernel)
                        : 0;
  for (PostOp& op : conv.post_ops.list) {
    if (!op.constant || (op.kind != PostOpKind::kScale && op.kind != PostOpKind::kSide)) continue;
    int exponent = 0;
    const double significand = std::frexp(*op.constant, &exponent);
    op.constant = std::ldexp(significand, &op == conv.post_ops.Find(Slot::kScale) ? -shift : 0);
  }
  return conv;
}

void Widen(ElementType type, Conv& conv) {
  conv.input.type = conv.kernel.type = type;
  if (conv.output.type != ElementType::kF64) conv.output.type = type;
  conv.post_ops.Remove(Slot::kConvert);
  conv.quantization = {};
}

}  // namespace

std::optional<Call> CallOf(const Case& test_case, const Steps& steps) {
  const Conv* first = test_case.program.sole_conv();
  if (first == nullptr) return std::nullopt;
  std::optional<Conv> gradient =
      steps.Has(Step::kBackwardPass) ? GradientCallOf(test_case.program) : std::nullopt;
  // A class speaks of the operands and the result, whichever tensors of the forward call they are.
  if (gradient && !first->call) gradient->set_types(first->types());
  Conv conv = gradient                               ? *std::move(gradient)
              : first->ResultRole() == Role::kOutput ? Raised(*first)
                                                     : *first;
  if (steps.Has(Step::kBatchGroups) && conv.batch_group_count > 1) {
    std::swap(conv.batch_group_count, conv.feature_group_count);
  }
  if (steps.Has(Step::kWidenToF32)) Widen(ElementType::kF32, conv);
  if (steps.Has(Step::kWidenToF64)) Widen(ElementType::kF64, conv);
  Conditions conditions = test_case.conditions;
  conditions.side_in_place &= conv.post_ops.Has(Slot::kSide);
  if (steps.Has(Step::kDenseTensors)) conditions.view = View::kDense;
  if (steps.Has(Step::kVariableKernel)) conditions.constant_kernel = false;
  if (steps.Has(Step::kFixedSizes)) conditions.warm_up = WarmUp::kOtherData;
  if (steps.Has(Step::kNoGuardPages)) conditions.guard_page = GuardPage::kNone;
  return Call{std::move(conv), conditions, ValueKindsOf(test_case)};
}

void FitInput(const Conv& before, bool same_outputs, Conv& conv) {
  const int rank = conv.spatial_rank();
  for (int d = 0; d < rank; ++d) {
    const WindowDimension& window = conv.window[d];
    const int64_t wanted =
        same_outputs && rank == before.spatial_rank()
            ? std::max<int64_t>(before.window[d].OutputSize(before.PaddedInputSize(d)), 1)
            : 1;
    const int64_t outputs = window.OutputSize(conv.PaddedInputSize(d));
    if (same_outputs ? outputs == wanted : outputs > 0) continue;
    const int64_t span =
        (wanted - 1) * window.stride + window.Extent() - window.padding_low - window.padding_high;
    const int64_t size = (span + window.lhs_dilation - 2) / window.lhs_dilation + 1;
    conv.input_sizes[d] =
        std::max<int64_t>(conv.input_sizes[d] + size - conv.PaddedInputSize(d), 1);
  }
}

std::optional<Case> CaseOf(const Call& call, const Case& source, uint64_t seed) {
  const std::optional<Conv> conv = AsInstructions(call.conv);
  if (!conv) return std::nullopt;
  Case made = {.program = *conv};
  if (!VerifyRunnable(made.program).ok()) return std::nullopt;
  const std::optional<std::vector<Data>> own =
      seed == 0 ? DataInSameRoles(source, *conv) : std::nullopt;
  made.data = own ? *own : ChooseData(made.program, KindWith(call.values, seed), seed);
  // Dense sums saturate in some types, and then hide what went into them.
  if (Recipe* kernel = std::get_if<Recipe>(&made.data[1]); !own && kernel && seed % 4 == 3) {
    kernel->thinning = std::clamp<int64_t>(conv->ProductsPerSum(), 1, 1 << 16);
  }
  made.conditions = call.conditions;
  made.conditions.backward_passes = call.conv.call.has_value();
  SetValueKinds(call.values, seed, made);
  if (!own && seed % 8 >= 4) made.program = WithFittingFactors(*conv, made.data);
  return made;
}

}  // namespace convcheck

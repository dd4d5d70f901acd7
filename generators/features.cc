#include "generators/features.h"

#include <algorithm>

#include "generators/data.h"

namespace convcheck {

namespace {

using enum Feature;

Feature Nth(Feature first, int n) { return static_cast<Feature>(static_cast<int>(first) + n); }
bool Within(Feature feature, Feature first, Feature last) {
  return feature >= first && feature <= last;
}

Feature GroupingOf(const ConvSpec& spec) {
  if (spec.conv.groups() == 1) return kPlain;
  if (spec.conv.batch_group_count > 1) return kBatchGrouped;
  return spec.input_features != 1   ? kFeatureGrouped
         : spec.output_features > 1 ? kDepthwiseMultiplier
                                    : kDepthwise;
}

// By the marks that automatic differentiation leaves.
Feature FormOf(const ConvSpec& spec) {
  const ConvAttributes& conv = spec.conv;
  const auto any = [&](auto predicate) { return std::ranges::any_of(conv.window, predicate); };
  const bool strided = any([](const WindowDimension& d) { return d.stride > 1; });
  const bool dilated = any([](const WindowDimension& d) { return d.lhs_dilation > 1; });
  const bool reversed = any([](const WindowDimension& d) { return d.reversal; });
  if (conv.window.empty()) return kForward;
  if (!strided && !reversed && conv.batch_group_count == 1 &&
      spec.reversed_kernel.size() == conv.window.size()) {
    return kInputGradient;
  }
  if (!strided && dilated) return kTransposed;
  const Dims kernel = spec.KernelDims();
  const Dims output = spec.OutputDims();
  const bool image_as_kernel = Product({kernel.begin() + kSpatial, kernel.end()}) >
                               Product({output.begin() + kSpatial, output.end()});
  const bool batch_is_summed = conv.labels.input[kFeature] < conv.labels.input[kBatch];
  return image_as_kernel && batch_is_summed && !dilated && !reversed &&
                 conv.feature_group_count == 1
             ? kFilterGradient
             : kForward;
}

Feature LabelsOf(const ConvAttributes& conv) {
  const DimensionLabels& labels = conv.labels;
  if (labels == ChannelsFirstLabels(conv.spatial_rank())) return kChannelsFirst;
  return labels.input == ChannelsLastLabels(conv.spatial_rank()).input &&
                 labels.output == labels.input
             ? kChannelsLast
             : kOtherLabels;
}

// With a < b.
bool Excludes(Feature a, Feature b) {
  for (const auto& [first, last] : {std::pair(kPred, kF64),
                                    {k0D, k4D},
                                    {kPlain, kBatchGrouped},
                                    {kForward, kTransposed},
                                    {kChannelsFirst, kOtherLabels},
                                    {kExactData, kSpecialData},
                                    {kRelu, kSigmoid}}) {
    if (Within(a, first, last) && Within(b, first, last)) return true;
  }
  if (a == kPred && (Within(b, kRelu, kBias) || b == kMixedTypes)) return true;
  if (a == kS32 && b == kMixedTypes) return true;
  if (a <= kS32 && (b == kProbeData || b == kRealData)) return true;
  if (a == k0D) return Within(b, kInputGradient, kTransposed) || Within(b, kStride, kReversal);
  if (b == kFilterGradient) return Within(a, kFeatureGrouped, kDepthwiseMultiplier);
  if (a == kBatchGrouped) return b == kInputGradient;
  if (a == kFilterGradient) {
    return b == kChannelsFirst || b == kChannelsLast || b == kLhsDilation || b == kReversal;
  }
  if (a == kInputGradient) return b == kStride || b == kReversal || b == kEmpty;
  return a == kTransposed && b == kStride;
}

}  // namespace

Features FeaturesOf(const Case& test_case) {
  Features features;
  const std::optional<ConvSpec> spec = PrincipalSpec(test_case.module);
  if (!spec) return features;
  const auto set = [&](Feature feature, bool present = true) {
    if (present) features.set(static_cast<size_t>(feature));
  };
  const ConvAttributes& conv = spec->conv;
  const Epilogue& epilogue = spec->epilogue;
  set(Nth(kPred, static_cast<int>(spec->input_type)));
  set(Nth(k0D, std::min(conv.spatial_rank(), 4)));
  set(GroupingOf(*spec));
  set(FormOf(*spec));
  set(LabelsOf(conv));
  set(Nth(kExactData, static_cast<int>(KindOfData(test_case))));
  set(Nth(kRelu, static_cast<int>(epilogue.activation) - 1),
      epilogue.activation != Activation::kNone);
  set(kFused, !epilogue.empty());
  set(kScale, epilogue.scale || epilogue.channel_scale);
  set(kSideInput, epilogue.side);
  set(kBias, epilogue.bias_axis.has_value());
  for (const WindowDimension& d : conv.window) {
    set(kStride, d.stride > 1);
    set(kPadding, d.padding_low != 0 || d.padding_high != 0);
    set(kAsymmetricPadding, d.padding_low != d.padding_high);
    set(kNegativePadding, d.padding_low < 0 || d.padding_high < 0);
    set(kLhsDilation, d.lhs_dilation > 1);
    set(kRhsDilation, d.rhs_dilation > 1);
    set(kReversal, d.reversal);
  }
  set(kMixedTypes, spec->input_type != spec->kernel_type || spec->input_type != spec->output_type);
  set(kPermutedLayout, spec->layouts != std::array<Dims, 3>());
  set(kHighestPrecision, std::ranges::count(conv.precision, Precision::kHighest) == 2);
  set(kLeastAlignment, test_case.conditions.least_alignment);
  set(kManyChannels, std::max({spec->input_features, spec->output_features, conv.groups()}) >= 16);
  set(kLargeBatch, spec->batch >= 64);
  set(kEmpty, Product(spec->InputDims()) == 0 || Product(spec->OutputDims()) == 0);
  return features;
}

bool CanCoincide(Feature a, Feature b) {
  return a == b || !Excludes(std::min(a, b), std::max(a, b));
}

}  // namespace convcheck

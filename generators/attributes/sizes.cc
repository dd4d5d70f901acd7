// The rows for the batch, channels, groups, kernel and image.
#include <algorithm>

#include "generators/attributes/rows.h"

namespace convcheck::attributes {

namespace {

using enum Attribute::Kind;
using Value = int64_t;

Value KernelShape(const Call& c) {
  const Window& window = c.conv.window;
  if (window.size() < 2) return 0;
  return std::ranges::count(window, window[0].size, &WindowDimension::size) == std::ssize(window)
             ? 1
             : 2;
}

void SetKernelShape(Value shape, Draw& draw, Call& c) {
  Window& window = c.conv.window;
  if (shape == 0 || window.size() < 2 || KernelShape(c) == shape) return;
  const Value largest = std::ranges::max(window, {}, &WindowDimension::size).size;
  for (WindowDimension& w : window) w.size = largest;
  if (shape == 2) window[draw.Between(0, std::ssize(window) - 1)].size += draw.Between(1, 2);
}

// With its padding, since taking that away leaves an input of this size.
Value LongestSide(const Call& c) {
  Value longest = 1;
  for (int d = 0; d < c.conv.spatial_rank(); ++d) {
    const WindowDimension& w = c.conv.window[d];
    longest = std::max({longest, c.conv.input_sizes[d],
                        c.conv.PaddedInputSize(d) + w.padding_low + w.padding_high});
  }
  return longest;
}

void SetLongestSide(Value size, Draw& /*draw*/, Call& c) {
  Dims& sizes = c.conv.input_sizes;
  if (sizes.empty()) return;
  const Value change = size - LongestSide(c);
  Value& longest = *std::ranges::max_element(sizes);
  longest = std::max<Value>(longest + change, 1);
  for (Value& other : sizes) other = std::min(other, size);
}

template <Value Conv::* kField>
Attribute Size(const char* name, std::vector<Value> steps) {
  return Number(
      name, kSize, std::move(steps),
      [](const Call& c) { return std::max<Value>(c.conv.*kField, 1); },
      [](Value v, Draw&, Call& c) { c.conv.*kField = v; });
}

template <Value ConvAttributes::* kCount>
Attribute GroupCount(const char* name) {
  return Number(
      name, kOptional, {1, 2, 3, 4, 5, 16, 17}, [](const Call& c) { return c.conv.*kCount; },
      [](Value v, Draw&, Call& c) { c.conv.*kCount = v; });
}

bool HasManyChannels(const Call& c) {
  return std::max({c.conv.input_features, c.conv.output_features, c.conv.groups()}) >= 16;
}

enum class Grouping : uint8_t { kPlain, kByFeature, kDepthwise, kMultiplier, kByBatch };

Grouping GroupingOf(const Conv& conv) {
  if (conv.groups() == 1) return Grouping::kPlain;
  if (conv.batch_group_count > 1) return Grouping::kByBatch;
  if (conv.input_features != 1) return Grouping::kByFeature;
  return conv.output_features > 1 ? Grouping::kMultiplier : Grouping::kDepthwise;
}

FeatureInfo GroupingFeature(const char* name, Grouping grouping, const char* excludes,
                            std::vector<Step> replaced_by = {}) {
  return {.name = name,
          .topic = "grouping",
          .test = [=](const Call& c) { return GroupingOf(c.conv) == grouping; },
          .excludes = excludes,
          .replaced_by = std::move(replaced_by),
          .incidental = true};
}

}  // namespace

Rows Sizes() {
  const std::vector<Value> channels = {1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33};
  return {
      With(Size<&Conv::batch>("batch", {1, 2, 3, 4, 5, 8, 9, 17, 64, 1024}),
           {{.name = "large-batch", .test = [](const Call& c) { return c.conv.batch >= 64; }}}),
      With(ShownAs("input channels per group",
                   Size<&Conv::input_features>("input_features", channels)),
           {{.name = "many-channels", .test = HasManyChannels}}),
      ShownAs("output channels per group",
              Size<&Conv::output_features>("output_features", channels)),
      ShownAs("kernel size", InWindow<&WindowDimension::size>("kernel", kSize, {1, 2, 3, 4, 5, 7})),
      OfWindow(Named("kernel_shape", kChoice, std::array{"line", "square", "oblong"}, KernelShape,
                     SetKernelShape)),
      OfWindow(
          Number("input_size", kSize, {1, 5, 9, 17, 33, 65, 257}, LongestSide, SetLongestSide))};
}

Rows Groups() {
  return {
      With(ShownAs("groups", GroupCount<&ConvAttributes::feature_group_count>("feature_groups")),
           {GroupingFeature("plain", Grouping::kPlain, "grouping"),
            GroupingFeature("feature-grouped", Grouping::kByFeature, "grouping filter-gradient"),
            GroupingFeature("depthwise", Grouping::kDepthwise, "grouping filter-gradient"),
            GroupingFeature("depthwise-multiplier", Grouping::kMultiplier,
                            "grouping filter-gradient")}),
      With(GroupCount<&ConvAttributes::batch_group_count>("batch_groups"),
           {GroupingFeature("batch-grouped", Grouping::kByBatch, "grouping input-gradient",
                            {Step::kBatchGroups, Step::kBackwardPass})})};
}

}  // namespace convcheck::attributes

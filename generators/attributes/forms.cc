// The rows for the rank, the pass and the layout.
#include <algorithm>

#include "conv/gradients.h"
#include "conv/layouts.h"
#include "generators/attributes/rows.h"

namespace convcheck::attributes {

namespace {

using enum Attribute::Kind;
using Value = int64_t;

enum Layout : uint8_t { kChannelsFirst, kChannelsLast, kOtherLayout };

// By the order in memory, as a backend that has both is told it.
Value LayoutOf(const Call& c) {
  const bool last = PrefersChannelsLast(c.conv);
  return CountLaidOutAs(c.conv, last) < 3 ? kOtherLayout : last ? kChannelsLast : kChannelsFirst;
}

void SetLayout(Value layout, Draw& draw, Call& c) {
  const int rank = c.conv.spatial_rank();
  DimensionLabels& labels = c.conv.labels;
  c.conv.ClearLayouts();
  labels = layout == kChannelsFirst ? ChannelsFirstLabels(rank) : ChannelsLastLabels(rank);
  if (layout != kOtherLayout) return;
  for (Dims* part : {&labels.input, &labels.kernel, &labels.output}) *part = draw.Shuffled(*part);
}

void SetRank(Value rank, Draw& draw, Call& c) {
  const Value layout = LayoutOf(c);
  Conv& conv = c.conv;
  Window& window = conv.window;
  while (std::ssize(window) != rank) {
    const bool adds = std::ssize(window) < rank;
    const int64_t d = draw.Between(0, std::ssize(window) - (adds ? 0 : 1));
    const auto edit = [&](auto& list, const auto& added) {
      adds ? list.insert(list.begin() + d, added) : list.erase(list.begin() + d);
    };
    const Value size = draw.Between(1, 2);
    edit(window, WindowDimension{.size = size});
    edit(conv.input_sizes, size + draw.Between(0, 1));
    if (!conv.input_padding.empty()) edit(conv.input_padding, PadDimension());
  }
  if (!conv.reversed_kernel.empty()) conv.reversed_kernel = Iota(static_cast<int>(rank));
  if (PostOp* bias = conv.post_ops.Find(Slot::kBias); bias != nullptr && bias->axis >= kSpatial)
    bias->axis = kBatch;
  SetLayout(layout, draw, c);
}

FeatureInfos RankFeatures() {
  FeatureInfos features;
  for (int rank = 0; rank <= 4; ++rank) {
    features.push_back(
        {.name = absl::StrCat(rank, "d"),
         .topic = "rank",
         .test = [=](const Call& c) { return std::min(c.conv.spatial_rank(), 4) == rank; },
         .excludes = rank == 0 ? "rank window input-gradient filter-gradient transposed" : "rank",
         .replaced_by = {Step::kRank},
         .incidental = true});
  }
  return features;
}

// Any form of HLO may become a forward call, so that value has no feature.
FeatureInfos FormFeatures() {
  const auto of = [](const char* name, Form form, const char* excludes, std::optional<Pass> pass) {
    return FeatureInfo{.name = name,
                       .topic = "form",
                       .value = pass ? std::optional(static_cast<Value>(*pass)) : std::nullopt,
                       .test = [=](const Call& c) { return FormOf(c.conv) == form; },
                       .excludes = excludes,
                       .replaced_by = form == Form::kTransposed ? std::vector{Step::kInputDilation}
                                                                : std::vector<Step>(),
                       .incidental = true};
  };
  return {of("forward", Form::kForward, "form", std::nullopt),
          of("input-gradient", Form::kInputGradient, "form stride reversal empty",
             Pass::kBackwardInput),
          of("filter-gradient", Form::kFilterGradient,
             "form channels-first channels-last lhs-dilation reversal", Pass::kBackwardFilter),
          of("transposed", Form::kTransposed, "form stride", std::nullopt)};
}

// By the labels alone, whatever the order in memory.
Layout LabelsOf(const Conv& conv) {
  if (conv.labels == ChannelsFirstLabels(conv.spatial_rank())) return kChannelsFirst;
  return conv.labels.output == conv.labels.input &&
                 conv.labels.input == ChannelsLastLabels(conv.spatial_rank()).input
             ? kChannelsLast
             : kOtherLayout;
}

FeatureInfos LayoutFeatures() {
  const auto of = [](const char* name, Layout labels) {
    return FeatureInfo{.name = name,
                       .topic = "labels",
                       .test = [=](const Call& c) { return LabelsOf(c.conv) == labels; },
                       .excludes = "labels",
                       .replaced_by = {Step::kLayout},
                       .incidental = true};
  };
  return {of("channels-first", kChannelsFirst),
          of("channels-last", kChannelsLast),
          of("other-labels", kOtherLayout),
          {.name = "permuted-layout",
           .test = [](const Call& c) { return c.conv.has_layouts(); },
           .replaced_by = {Step::kLayout}}};
}

}  // namespace

Rows Forms() {
  return {With(ShownAs("spatial dimensions",
                       Number(
                           "rank", kChoice, {0, 1, 2, 3, 4},
                           [](const Call& c) -> Value { return c.conv.spatial_rank(); }, SetRank)),
               RankFeatures()),
          With(Named(
                   "direction", kChoice,
                   std::array{kPassNames[Pass::kForward], kPassNames[Pass::kBackwardInput],
                              kPassNames[Pass::kBackwardFilter]},
                   [](const Call& c) {
                     return static_cast<Value>(c.conv.call.value_or(Pass::kForward));
                   },
                   [](Value v, Draw&, Call& c) {
                     c.conv.call = v == 0 ? std::nullopt : std::optional(static_cast<Pass>(v));
                   }),
               FormFeatures()),
          With(Named("layout", kChoice, std::array{"channels-first", "channels-last", "other"},
                     LayoutOf, SetLayout),
               LayoutFeatures())};
}

}  // namespace convcheck::attributes

namespace convcheck {

Call WithPlainLabels(Call call) {
  Draw unused(rc::Random{});
  const int64_t layout = attributes::LayoutOf(call);
  if (layout != attributes::kOtherLayout) attributes::SetLayout(layout, unused, call);
  return call;
}

}  // namespace convcheck

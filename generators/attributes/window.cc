// The rows for strides, paddings, dilations and reversal.
#include <algorithm>

#include "generators/attributes/rows.h"

namespace convcheck::attributes {

namespace {

using enum Attribute::Kind;
using Value = int64_t;

// With a sign of -1, cropping.
template <int kSign>
Attribute Padding(const char* name) {
  return InWindow(
      name, kOptional, {0, 1, 2, 3},
      [](const WindowDimension& w) {
        return std::max({Value{0}, kSign * w.padding_low, kSign * w.padding_high});
      },
      [](Value v, WindowDimension& w) {
        const bool low = kSign * w.padding_low > 0;
        const bool high = kSign * w.padding_high > 0;
        if (high || (!low && v > 0 && w.padding_high == 0)) w.padding_high = kSign * v;
        if (low || (!high && v > 0 && w.padding_low == 0)) w.padding_low = kSign * v;
      });
}

// The setter moves padding that is there, and adds none to a dimension without.
template <int kSign>
Attribute Sides(const char* name) {
  const auto get = [](const Call& c) {
    Value sides = 0;
    for (const WindowDimension& w : c.conv.window) {
      sides |= (kSign * w.padding_low > 0 ? 1 : 0) | (kSign * w.padding_high > 0 ? 2 : 0);
    }
    return sides;
  };
  const auto set = [](Value sides, Draw& draw, Call& c) {
    for (WindowDimension& w : c.conv.window) {
      const Value width = std::max(kSign * w.padding_low, kSign * w.padding_high);
      if (width <= 0 || sides == 0) continue;
      if ((sides == 1 && kSign * w.padding_low <= 0) ||
          (sides == 2 && kSign * w.padding_high <= 0)) {
        std::swap(w.padding_low, w.padding_high);
      }
      for (const auto& [side, padding] : {std::pair(1, &w.padding_low), {2, &w.padding_high}}) {
        if (((sides & side) != 0) == (kSign * *padding > 0)) continue;
        *padding = (sides & side) != 0 ? kSign * draw.Between(1, width + 1) : 0;
      }
    }
  };
  return OfWindow(Named(name, kChoice, std::array{"none", "low", "high", "both"}, +get, set));
}

bool IsUneven(const WindowDimension& w) { return w.padding_low != w.padding_high; }

// It adds no padding to a dimension without.
void SetUneven(Value uneven, Draw& draw, Call& c) {
  for (WindowDimension& w : c.conv.window) {
    const bool low_is_wider = std::abs(w.padding_low) > std::abs(w.padding_high);
    const Value wider = low_is_wider ? w.padding_low : w.padding_high;
    if (wider == 0 || IsUneven(w) == (uneven != 0)) continue;
    w.padding_low = w.padding_high = wider;
    if (uneven != 0) (draw.Percent(50) ? w.padding_low : w.padding_high) += wider > 0 ? 1 : -1;
  }
}

bool HasUnevenMargins(const Call& c) { return std::ranges::any_of(c.conv.window, IsUneven); }

bool HasMargins(const Call& c) {
  return std::ranges::any_of(c.conv.window, [](const WindowDimension& w) {
    return w.padding_low != 0 || w.padding_high != 0;
  });
}

// A backward pass is told of the forward convolution, whose window is another.
FeatureInfo WindowFeature(Step step, FeatureInfo feature = {}) {
  feature.topic = "window";
  feature.replaced_by = {step, Step::kBackwardPass};
  return feature;
}

}  // namespace

Rows PaddedSides() { return {Sides<1>("padded_sides"), Sides<-1>("cropped_sides")}; }

Rows Windows() {
  return {
      With(InWindow<&WindowDimension::stride>("stride", kOptional, {1, 2, 3, 4}),
           {WindowFeature(Step::kStride)}),
      With(Padding<1>("padding"), {WindowFeature(Step::kPadding, {.test = HasMargins}),
                                   WindowFeature(Step::kPadding, {.name = "asymmetric-padding",
                                                                  .test = HasUnevenMargins,
                                                                  .incidental = true})}),
      With(ShownAs("negative padding", Padding<-1>("cropping")),
           {WindowFeature(Step::kPadding, {.name = "negative-padding"})}),
      With(ShownAs("input dilation", InWindow<&WindowDimension::lhs_dilation>(
                                         "lhs_dilation", kOptional, {1, 2, 3, 4})),
           {WindowFeature(Step::kInputDilation)}),
      With(ShownAs("dilation", InWindow<&WindowDimension::rhs_dilation>("rhs_dilation", kOptional,
                                                                        {1, 2, 3, 4})),
           {WindowFeature(Step::kKernelDilation)}),
      With(ShownAs("window reversal",
                   InWindow(
                       "reversal", kOptional, {0, 1},
                       [](const WindowDimension& w) -> Value { return w.reversal ? 1 : 0; },
                       [](Value v, WindowDimension& w) { w.reversal = v != 0; })),
           {WindowFeature(Step::kReversal)}),
      OfWindow(Flag(
          "pad_in_front", kOptional, [](const Call& c) { return !c.conv.input_padding.empty(); },
          [](bool on, Call& c) {
            Conv& conv = c.conv;
            for (int d = 0; d < conv.spatial_rank(); ++d) {
              conv.input_sizes[d] = conv.PaddedInputSize(d);
            }
            conv.input_padding.assign(on ? conv.spatial_rank() : 0, {.low = 1});
          })),
      Flag(
          "reverse_in_front", kOptional,
          [](const Call& c) { return !c.conv.reversed_kernel.empty(); },
          [](bool on, Call& c) { c.conv.reversed_kernel = Iota(on ? c.conv.spatial_rank() : 0); })};
}

Rows Margins() {
  return {OfWindow(Named(
      "margins", kChoice, std::array{"equal", "unequal"},
      [](const Call& c) -> Value { return HasUnevenMargins(c) ? 1 : 0; }, SetUneven))};
}

}  // namespace convcheck::attributes

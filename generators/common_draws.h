// Choices that new cases and the neighbours of given ones share.
#ifndef CONVCHECK_GENERATORS_COMMON_DRAWS_H_
#define CONVCHECK_GENERATORS_COMMON_DRAWS_H_

#include "generators/data.h"
#include "generators/draw.h"

namespace convcheck {

inline DataKind DrawDataKind(Draw& draw) {
  using enum DataKind;
  return draw.Weighted<DataKind>({{46, kExact}, {20, kProbe}, {22, kReal}, {12, kSpecial}});
}

inline Conditions DrawConditions(Draw& draw, bool has_side, DataKind data) {
  return {
      .least_alignment = draw.Percent(25),
      .side_in_place = has_side && draw.Percent(40),
      .backward_passes = draw.Percent(85),
      // Exact sums hide a changing order of summation, so real data is repeated most.
      .runs = draw.Percent(data == DataKind::kReal ? 50 : 3) ? 2 : 1,
      .view = draw.Weighted<View>(
          {{88, View::kDense}, {5, View::kChannelSlice}, {5, View::kCrop}, {2, View::kEveryOther}}),
      .constant_kernel = draw.Percent(20),
      .warm_up = draw.Weighted<WarmUp>({{88, WarmUp::kNone},
                                        {4, WarmUp::kOtherData},
                                        {4, WarmUp::kSmaller},
                                        {4, WarmUp::kLarger}}),
      .guard_page = draw.Weighted<GuardPage>(
          {{88, GuardPage::kNone}, {9, GuardPage::kAfter}, {3, GuardPage::kBefore}})};
}

// Empty for the default layout, as a Conv has it.
inline Dims DrawLayout(Draw& draw, int rank) {
  Dims layout = draw.Shuffled(Iota(rank));
  return layout == DefaultLayout(rank) ? Dims() : layout;
}

// 01io, as TensorFlow and JAX have it.
inline Dims FeaturesLastKernel(int spatial_rank) {
  Dims labels = Iota(spatial_rank);
  labels.insert(labels.begin(), {spatial_rank + 1, spatial_rank});
  return labels;
}

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_COMMON_DRAWS_H_

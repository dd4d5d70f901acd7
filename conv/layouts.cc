#include "conv/layouts.h"

#include <algorithm>

namespace convcheck {

Dims LayoutStrides(bool channels_last, const Dims& dims) {
  Dims order = DefaultLayout(static_cast<int>(dims.size()));
  if (channels_last && dims.size() > 2) {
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

Dims CanonicalStrides(const Shape& shape, const Dims& labels) {
  return Gather(Strides(shape.dims, shape.layout), labels);
}

bool IsLaidOutAs(const Conv& conv, Role role, bool channels_last) {
  const Shape shape = conv.ShapeOf(role);
  const Dims dims = Gather(shape.dims, conv.Labels(role));
  return SameOrder(dims, CanonicalStrides(shape, conv.Labels(role)),
                   LayoutStrides(channels_last, dims));
}

int CountLaidOutAs(const Conv& conv, bool channels_last) {
  return static_cast<int>(
      std::ranges::count_if(std::array{Role::kInput, Role::kKernel, Role::kOutput},
                            [&](Role role) { return IsLaidOutAs(conv, role, channels_last); }));
}

bool PrefersChannelsLast(const Conv& conv) {
  const int lead =
      CountLaidOutAs(conv, /*channels_last=*/true) - CountLaidOutAs(conv, /*channels_last=*/false);
  return lead != 0 ? lead > 0
                   : CanonicalStrides(conv.ShapeOf(Role::kInput), conv.labels.input)[kFeature] == 1;
}

}  // namespace convcheck

// Whether the tensors of a convolution lie channels-first or channels-last in memory.
#ifndef CONVCHECK_CONV_LAYOUTS_H_
#define CONVCHECK_CONV_LAYOUTS_H_

#include "conv/conv.h"

namespace convcheck {

// Of a dense tensor whose `dims` are in canonical order.
Dims LayoutStrides(bool channels_last, const Dims& dims);
// Those of `shape`, in canonical order.
Dims CanonicalStrides(const Shape& shape, const Dims& labels);
// Whether the strides are equal in each dimension of more than one element.
bool SameOrder(const Dims& dims, const Dims& a, const Dims& b);

// How many of the input, kernel and output lie so in memory. Dimensions of size 1 may lie anywhere.
int CountLaidOutAs(const Conv& conv, bool channels_last);
bool IsLaidOutAs(const Conv& conv, Role role, bool channels_last);
// Whether a library that has both layouts is handed the convolution as channels-last.
bool PrefersChannelsLast(const Conv& conv);

}  // namespace convcheck

#endif  // CONVCHECK_CONV_LAYOUTS_H_

// The double's arithmetic. It knows only what is in cuDNN's descriptors.
#ifndef CONVCHECK_TESTS_GPU_DOUBLE_MATH_H_
#define CONVCHECK_TESTS_GPU_DOUBLE_MATH_H_

#include <cstdint>

#include "tests/gpu/elements.h"

namespace convcheck::gpu {

struct Geometry {
  Dims x, w, y;
  Dims padding_low, stride, dilation;
  bool flipped = false;
};

Values Forward(const Geometry& geometry, const Values& x, const Values& w);
Values BackwardData(const Geometry& geometry, const Values& y, const Values& w);
Values BackwardFilter(const Geometry& geometry, const Values& x, const Values& y);

// Repeats the values along the dimensions in which `from` has size 1.
Values Broadcast(const Values& values, const Dims& from, const Dims& to);

// a_scale * a + b_scale * b, where `b` is broadcast along its dimensions of size 1. It multiplies
// by a scale of zero too, as an engine may.
Values AddScaled(long double a_scale, const Values& a, const Dims& a_dims, long double b_scale,
                 const Values& b, const Dims& b_dims);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_DOUBLE_MATH_H_

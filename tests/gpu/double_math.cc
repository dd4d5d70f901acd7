#include "tests/gpu/double_math.h"

namespace convcheck::gpu {
namespace {

Dims Spatial(const Dims& dims) { return {dims.begin() + 2, dims.end()}; }

// The flat position in x that output `position` meets through `tap`, or -1 in the padding.
int64_t InputPosition(const Geometry& geometry, const Dims& position, const Dims& tap) {
  int64_t flat = 0;
  for (size_t dim = 0; dim < tap.size(); ++dim) {
    const int64_t step = geometry.flipped ? geometry.w[dim + 2] - 1 - tap[dim] : tap[dim];
    const int64_t at = position[dim] * geometry.stride[dim] + step * geometry.dilation[dim] -
                       geometry.padding_low[dim];
    if (at < 0 || at >= geometry.x[dim + 2]) return -1;
    flat = flat * geometry.x[dim + 2] + at;
  }
  return flat;
}

// Calls visit(x index, w index, y index) for every product. The passes differ only in which of the
// three they write.
template <typename Visit>
void ForEachProduct(const Geometry& geometry, Visit visit) {
  const Dims positions = Spatial(geometry.y);
  const Dims taps = Spatial(geometry.w);
  const int64_t x_area = Product(Spatial(geometry.x));
  const int64_t w_area = Product(taps);
  const int64_t y_area = Product(positions);
  const int64_t inputs = geometry.w[1];
  const int64_t outputs_per_group = geometry.y[1] / (geometry.x[1] / inputs);

  Dims position(positions.size());
  Dims tap(taps.size());
  for (int64_t p = 0; p < y_area; ++p, Next(position, positions)) {
    for (int64_t t = 0; t < w_area; ++t, Next(tap, taps)) {
      const int64_t u = InputPosition(geometry, position, tap);
      if (u < 0) continue;
      for (int64_t n = 0; n < geometry.y[0]; ++n) {
        for (int64_t k = 0; k < geometry.y[1]; ++k) {
          const int64_t first = n * geometry.x[1] + k / outputs_per_group * inputs;
          for (int64_t c = 0; c < inputs; ++c) {
            visit((first + c) * x_area + u, (k * inputs + c) * w_area + t,
                  (n * geometry.y[1] + k) * y_area + p);
          }
        }
      }
    }
  }
}

}  // namespace

Values Forward(const Geometry& geometry, const Values& x, const Values& w) {
  Values y(Product(geometry.y));
  ForEachProduct(geometry, [&](int64_t i, int64_t j, int64_t k) { y[k] += x[i] * w[j]; });
  return y;
}

Values BackwardData(const Geometry& geometry, const Values& y, const Values& w) {
  Values x(Product(geometry.x));
  ForEachProduct(geometry, [&](int64_t i, int64_t j, int64_t k) { x[i] += y[k] * w[j]; });
  return x;
}

Values BackwardFilter(const Geometry& geometry, const Values& x, const Values& y) {
  Values w(Product(geometry.w));
  ForEachProduct(geometry, [&](int64_t i, int64_t j, int64_t k) { w[j] += x[i] * y[k]; });
  return w;
}

Values Broadcast(const Values& values, const Dims& from, const Dims& to) {
  Values repeated(Product(to));
  Dims index(to.size());
  for (long double& value : repeated) {
    int64_t flat = 0;
    for (size_t dim = 0; dim < index.size(); ++dim)
      flat = flat * from[dim] + index[dim] % from[dim];
    value = values[flat];
    Next(index, to);
  }
  return repeated;
}

Values AddScaled(long double a_scale, const Values& a, const Dims& a_dims, long double b_scale,
                 const Values& b, const Dims& b_dims) {
  Values sum = Broadcast(b, b_dims, a_dims);
  for (size_t i = 0; i < sum.size(); ++i) sum[i] = a_scale * a[i] + b_scale * sum[i];
  return sum;
}

}  // namespace convcheck::gpu

// Elements of cuDNN's types in host memory, and indices into tensors of them.
#ifndef CONVCHECK_TESTS_GPU_ELEMENTS_H_
#define CONVCHECK_TESTS_GPU_ELEMENTS_H_

#include <cudnn.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace convcheck::gpu {

using Dims = std::vector<int64_t>;
// Finer than f64, so that a result is rounded once. In the logical order of the dimensions.
using Values = std::vector<long double>;

// Where a tensor's elements lie. `dims` count elements; `strides` count blocks of dimension 1.
struct Layout {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  Dims dims;
  Dims strides;
  int64_t block = 1;
};

int64_t Product(const Dims& dims);

// Advances `index` in row-major order. Returns false when it wraps to all zeros.
bool Next(Dims& index, const Dims& dims);

// The bytes from the first element to the end of the last.
int64_t Extent(const Layout& layout);

Values Load(const Layout& layout, const std::byte* data);

// Rounds to nearest, ties to even. Integers and FP8 saturate.
void Store(const Layout& layout, const Values& values, std::byte* data);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_ELEMENTS_H_

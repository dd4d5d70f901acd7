// The order of an int8x32 filter and bias after cudnnReorderFilterAndBias. NVIDIA does not document
// it; this is the one that XLA writes as a transpose (CudnnInferTransposeForFilterReordering).
#ifndef CONVCHECK_TESTS_GPU_DOUBLE_REORDER_H_
#define CONVCHECK_TESTS_GPU_DOUBLE_REORDER_H_

#include <cstdint>

#include "tests/gpu/elements.h"

namespace convcheck::gpu {

// Of a filter [K, C, H, W] in int8, or a bias [1, K, 1, 1] in f32. Anything else throws.
Values ReadReordered(const Layout& layout, const void* pointer);

// For tests to look at.
int64_t FiltersReordered();

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_DOUBLE_REORDER_H_

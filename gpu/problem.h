// Facts about a problem, and how its types map to cuDNN's.
#ifndef CONVCHECK_GPU_PROBLEM_H_
#define CONVCHECK_GPU_PROBLEM_H_

#include <cudnn.h>

#include <cstdint>
#include <string>
#include <vector>

#include "convcheck/problem_view.h"

namespace convcheck::gpu {

// The feature block of int8x4.
inline constexpr int64_t kVectorWidth = 4;
// That of int8x32, whose filter and bias are reordered before the convolution.
inline constexpr int64_t kReorderedWidth = 32;

// The legacy calls take no alignment, and may launch kernels that load 16 bytes at once.
inline constexpr int64_t kLegacyAlignment = 16;

using plugin::CopyProblem;
using plugin::PostOp;
using plugin::Problem;
using plugin::Sizes;
using plugin::Tensor;

// Whether anything is done to the sums before they are rounded to the result's type.
bool HasPostOps(const Problem& problem);

// Whether it has what neither the precompiled engines nor the legacy API can be told.
bool NeedsGenericFusion(const Problem& problem);

// The union of the activation and the kinds in the list of post-ops.
uint32_t PostOpKinds(const Problem& problem);

// As cuDNN wants it: [1, K, 1, ...] in the problem's layout, or with C for the backward input. If
// the problem has no bias, the one that it would have.
Tensor BiasTensor(const Problem& problem);

// "backward input".
const char* PassName(uint32_t pass);

// The kind of problem without its sizes, so that refusals group well: "2-D fused s8->f32 with ELU".
std::string Summarize(const Problem& problem);

// The feature blocks to offer: 1, then kVectorWidth for int8 if it divides dims[1] of x, w and y.
std::vector<int64_t> FeatureBlocks(const Problem& problem);

// Whether to offer kReorderedWidth too. cudnnReorderFilterAndBias is a legacy call, takes a 2-D
// filter, and is told nothing of groups. No engine gives int8x32 a result other than int8.
bool FitsReordering(const Problem& problem);

// The strides of a dense tensor in CONVCHECK_CHANNELS_FIRST or CONVCHECK_CHANNELS_LAST.
Sizes DenseStrides(const Sizes& dims, uint32_t layout);

int64_t ElementBytes(convcheck_type type);
bool IsFloat8(convcheck_type type);
// From the first element to the end of the last.
int64_t SpanBytes(const Tensor& tensor);
bool HasGaps(const Tensor& tensor);

cudnnDataType_t DataType(convcheck_type type);
// The type of the sums: INT32 for int8, DOUBLE for f64, else FLOAT.
cudnnDataType_t AccumulatorType(const Problem& problem);
// The type of the scales and of the post-ops' arithmetic: DOUBLE for f64, else FLOAT.
cudnnDataType_t PostOpType(const Problem& problem);
cudnnConvolutionMode_t ConvolutionMode(const Problem& problem);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_PROBLEM_H_

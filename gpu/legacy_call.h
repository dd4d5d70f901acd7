// One convolution through cuDNN's legacy API: cudnnConvolutionForward and its siblings.
#ifndef CONVCHECK_GPU_LEGACY_CALL_H_
#define CONVCHECK_GPU_LEGACY_CALL_H_

#include <cudnn.h>

#include <cstddef>
#include <cstdint>

#include "convcheck/plugin.h"
#include "gpu/device.h"
#include "gpu/problem.h"
#include "gpu/status.h"

namespace convcheck::gpu {

// Whether the legacy API is documented to take the problem with some algorithm. The rest is not
// tried, since it may be answered with BAD_PARAM or with a wrong result.
bool FitsLegacyApi(const Problem& problem, int64_t feature_block);

// Owns the descriptors of a problem that fits. An `algorithm` is a value of the pass's own enum.
class LegacyCall {
 public:
  LegacyCall(const Problem& problem, int64_t feature_block, cudnnMathType_t math);
  LegacyCall(const LegacyCall&) = delete;
  LegacyCall& operator=(const LegacyCall&) = delete;
  ~LegacyCall();

  // Fails if the descriptors could not be set, or the algorithm declines them.
  Status WorkspaceBytes(const Device& device, int algorithm, size_t& bytes) const;

  // A fused call is given zeros for a side input or bias that the problem lacks. A backward pass
  // leaves its bias to the functions below.
  Status Launch(const Device& device, int algorithm, const convcheck_buffers& buffers,
                Scratch& scratch) const;

 private:
  Status DescribeTensors(int64_t feature_block);
  Status DescribeConvolution(cudnnMathType_t math);
  Status DescribeActivation();

  Problem problem_;
  cudnnTensorDescriptor_t x_ = nullptr;
  cudnnFilterDescriptor_t w_ = nullptr;
  cudnnTensorDescriptor_t y_ = nullptr;
  cudnnTensorDescriptor_t bias_ = nullptr;
  cudnnConvolutionDescriptor_t convolution_ = nullptr;
  cudnnActivationDescriptor_t activation_ = nullptr;
  Status described_;
};

// Adds the bias to the x that a backward-input pass wrote, by cudnnAddTensor as frameworks do.
Status LaunchTransposedBias(const Problem& problem, const Device& device,
                            const convcheck_buffers& buffers);

// Sums the y of a backward-filter problem into its bias, by cudnnConvolutionBackwardBias.
Status LaunchBiasGradient(const Problem& problem, const Device& device,
                          const convcheck_buffers& buffers);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_LEGACY_CALL_H_

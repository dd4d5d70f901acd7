// What goes with a convolution besides x, w and y: its bias, scales, zero points and post-ops.
#ifndef CONVCHECK_BACKENDS_ONEDNN_ATTRIBUTES_H_
#define CONVCHECK_BACKENDS_ONEDNN_ATTRIBUTES_H_

#include <optional>
#include <vector>

#include "backends/onednn/descriptors.h"

namespace convcheck::onednn {

// A scale or zero point that oneDNN reads as an argument of one element.
struct Scalar {
  int argument;
  Desc desc;
  uint32_t bits;
};

struct Attributes {
  dnnl::primitive_attr attr;
  Desc bias;  // oneDNN's own. Empty if there is none, or if it is a post-op.
  std::vector<Operand> operands;
  std::vector<Scalar> scalars;
  // What a sum post-op is to find in the result's buffer.
  std::optional<Operand> summand;
};

// Whether the values of the problem's channel scale become a part of the primitive.
bool HasConstantScales(const Problem& problem);

// Nothing if this version cannot express the problem. `constant_scales` holds those values, or is
// empty if there are none or nothing is to be run.
std::optional<Attributes> DescribeAttributes(const Problem& problem, std::string_view layout,
                                             const std::vector<float>& constant_scales);

}  // namespace convcheck::onednn

#endif  // CONVCHECK_BACKENDS_ONEDNN_ATTRIBUTES_H_

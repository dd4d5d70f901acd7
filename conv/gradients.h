// The convolutions that automatic differentiation makes of a forward one, which has no post-ops,
// input dilation, reversal or batch groups.
#ifndef CONVCHECK_CONV_GRADIENTS_H_
#define CONVCHECK_CONV_GRADIENTS_H_

#include "conv/conv.h"

namespace convcheck {

Conv InputGradient(const Conv& forward);
Conv FilterGradient(const Conv& forward);

enum class Form : uint8_t { kForward, kInputGradient, kFilterGradient, kTransposed };

// By the marks that automatic differentiation leaves.
Form FormOf(const Conv& conv);

}  // namespace convcheck

#endif  // CONVCHECK_CONV_GRADIENTS_H_

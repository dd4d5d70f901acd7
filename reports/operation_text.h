// A finding's operation, and what it needs in order to fail, in the words of the field.
#ifndef CONVCHECK_REPORTS_OPERATION_TEXT_H_
#define CONVCHECK_REPORTS_OPERATION_TEXT_H_

#include <string>

#include "triage/finding.h"

namespace convcheck {

// Of the call that the backend received, as in "2-D f32 convolution, NHWC, 3x3, stride 2, 4 groups,
// bias and ReLU". Empty if the module has no convolution.
std::string DescribeOperation(const Finding& finding);

// "batch 2, 8 to 16 channels, 9x7 to 5x4 positions", or empty as above.
std::string DescribeSizes(const Finding& finding);

// The finding's measured class, as in "type f16 or bf16; stride 3; no padding". Empty if it has
// none.
std::string DescribeNeeds(const Finding& finding);

}  // namespace convcheck

#endif  // CONVCHECK_REPORTS_OPERATION_TEXT_H_

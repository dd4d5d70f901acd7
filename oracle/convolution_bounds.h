// The bounds of a convolution's result under a contract.
#ifndef CONVCHECK_ORACLE_CONVOLUTION_BOUNDS_H_
#define CONVCHECK_ORACLE_CONVOLUTION_BOUNDS_H_

#include <vector>

#include "oracle/sums.h"

namespace convcheck {

// The contract's integer_overflow must not be kWrapOrSaturate.
std::vector<Bounds> BoundConvolution(const ConvView& view, const ConvAttributes& conv,
                                     const ConvSums& sums, const Contract& contract);

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_CONVOLUTION_BOUNDS_H_

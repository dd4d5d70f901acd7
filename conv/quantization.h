// Quantized operands in HLO. They are converted to the type of the sums, and their zero points are
// subtracted, in front of the convolution. Its padding therefore stands for the zero point.
//
//   x = s32[1,5,5,3] subtract(convert(input), broadcast(constant(128)))
#ifndef CONVCHECK_CONV_QUANTIZATION_H_
#define CONVCHECK_CONV_QUANTIZATION_H_

#include "conv/conv.h"

namespace convcheck {

// The operands of a convolution instruction as a library would be handed them.
struct StoredOperands {
  Id input;
  Id kernel;
  Quantization quantization;
  Id kernel_zero_points = -1;  // A vector, if quantization.per_channel.

  bool operator==(const StoredOperands&) const = default;
};

// The two operands of `conv`'s instruction.
std::array<Id, 2> BuildWidened(Builder& b, const Conv& conv, Id input, Id kernel,
                               Id kernel_zero_points);

// The instruction's own operands, unless it has the form above.
StoredOperands MatchStoredOperands(const Computation& computation, const Instruction& conv);

}  // namespace convcheck

#endif  // CONVCHECK_CONV_QUANTIZATION_H_

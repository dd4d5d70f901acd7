// The sums of a convolution in higher precision, with what the error bounds need to know of their
// terms. They do not depend on a contract, so all variants share them.
#ifndef CONVCHECK_ORACLE_SUMS_H_
#define CONVCHECK_ORACLE_SUMS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "hlo/cudnn_call.h"
#include "oracle/bounds.h"

namespace convcheck {

// One result element. Only products of two finite operands that are not zero count as its terms.
struct Sum {
  double high = 0;  // The sum is high + low.
  double low = 0;
  double magnitude = 0;    // The sum of |x| |w|.
  double spread = 0;       // How far operands that are intervals may move the sum.
  double operand_sum = 0;  // The sum of |x| + |w|.
  double smallest_operand = kInfinity;
  int64_t products = 0;
  int quantum = kNoQuantum;  // Every product is a multiple of 2^quantum.
  int operand_bits = 0;      // The longest significand of an operand.
  // The sum of the other products: 0, or what infinities and NaN make of it.
  Interval special = Interval::Point(0);
  int64_t non_finite_kernel_taps = 0;
};

struct OperandSummary {
  double largest = 0;  // Finite absolute value.
  int quantum = kNoQuantum;
  bool non_finite = false;
};

struct ConvSums {
  std::vector<Sum> elements;
  std::array<OperandSummary, 2> operands;
};

// `first` and `second` are the values of the operands' elements.
ConvSums ComputeSums(const ConvView& view, const ConvAttributes& conv,
                     absl::Span<const Interval> first, absl::Span<const Interval> second);

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_SUMS_H_

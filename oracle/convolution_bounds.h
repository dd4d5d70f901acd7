// The bounds of a convolution's result under a contract.
#ifndef CONVCHECK_ORACLE_CONVOLUTION_BOUNDS_H_
#define CONVCHECK_ORACLE_CONVOLUTION_BOUNDS_H_

#include <array>
#include <optional>

#include "oracle/rounding.h"
#include "oracle/sums.h"

namespace convcheck {

class ConvolutionBounds {
 public:
  // Keeps a reference to the contract, whose integer_overflow must not be kWrapOrSaturate.
  // `stored` describes operands that were widened in front as a library multiplies them: unsigned,
  // for the input, and before their zero points are subtracted.
  ConvolutionBounds(const ConvView& view, const ConvAttributes& conv,
                    const OperandSummaries& operands, const Contract& contract,
                    const std::optional<OperandSummaries>& stored = std::nullopt);

  // All that Apply asks of a sum's terms.
  const SumDetail& detail() const { return detail_; }

  // Sets bounds[i] from sums[i].
  void Apply(absl::Span<const Sum> sums, Bounds* bounds) const;

 private:
  void BoundFloat(const Sum& sum, Bounds& bounds) const;

  const Contract& contract_;
  ElementType type_;
  std::optional<Rounding> rounding_;  // Empty for integers.
  bool non_finite_;
  bool unknown_;
  SumDetail detail_;
  // Of a product whose operands are longer than each of detail_.operand_bits.
  std::array<double, 2> growths_ = {1, 1};
  // A transform mixes distant elements, so its bound is the same for all.
  int64_t transform_products_ = 0;
  double transform_magnitude_ = 0;
  double transform_operand_sum_ = 0;
};

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_CONVOLUTION_BOUNDS_H_

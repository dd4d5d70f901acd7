// The ways of rewriting one grouped convolution. G is the group count, I the input features and M
// the output features of a group.
#ifndef CONVCHECK_REWRITES_GROUP_STRATEGIES_H_
#define CONVCHECK_REWRITES_GROUP_STRATEGIES_H_

#include <vector>

#include "hlo/builder.h"

namespace convcheck {

enum class Strategy : uint8_t {
  kF1,  // I = 1: expands the kernel to all input features, masked with zeros.
  kF2,  // I = 1, M > 1: the multiplier becomes a spatial dimension. Stays depthwise.
  kF3,  // One convolution per feature group, concatenated.
  kF4,  // I > 1, M = 1: a group's features become a spatial dimension. Becomes depthwise.
  kF5,  // The feature group becomes a spatial dimension.
  kB1,  // Batch and output features both G: convolves ungrouped, then masks and reduces.
  kB2,  // The batch group becomes a spatial dimension.
};
inline constexpr Names<Strategy, 7> kStrategyNames = {{"F1", "F2", "F3", "F4", "F5", "B1", "B2"}};

// Whether the strategy multiplies data by zeros of its own, so that an infinity or NaN in one
// group may make another group's results NaN.
constexpr bool InsertsZeros(Strategy strategy) {
  return strategy != Strategy::kF3 && strategy != Strategy::kB1;
}

// `instruction` may be of any opcode.
bool Applies(Strategy strategy, const Computation& computation, const Instruction& instruction);

// Builds what replaces `convolution`, whose operands are `lhs` and `rhs` in the builder. The
// strategy must apply. B1 adds its reducer to `called`.
Id BuildStrategy(Strategy strategy, const Instruction& convolution, Id lhs, Id rhs,
                 Builder& builder, std::vector<Computation>& called);

}  // namespace convcheck

#endif  // CONVCHECK_REWRITES_GROUP_STRATEGIES_H_

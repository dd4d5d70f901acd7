// A result held against what was expected.
#ifndef CONVCHECK_ORACLE_VERDICT_H_
#define CONVCHECK_ORACLE_VERDICT_H_

#include <cstdint>
#include <vector>

#include "oracle/reference.h"

namespace convcheck {

struct Verdict {
  int64_t elements = 0;
  int64_t weak = 0;            // Elements so loosely bounded that a dropped product might pass.
  int64_t vacuous = 0;         // Others that say nothing of the sums, such as zeros after a ReLU.
  std::vector<int64_t> wrong;  // Row-major offsets.
  // Every error is a small part of its sum, and less than a product: what lost precision does.
  bool rounding_sized = true;

  // Only for a large result: the wrong elements beyond those listed, if they were counted; the
  // offset of the last; and what the first should be, if one set says it.
  std::optional<int64_t> unlisted = 0;
  int64_t last_wrong = -1;
  std::optional<Interval> first_expected;

  bool mostly_weak() const { return 2 * weak > elements - vacuous; }
  bool inconclusive() const { return wrong.empty() && mostly_weak(); }
  bool passed() const { return wrong.empty() && !inconclusive(); }
};

// A NaN that merely may stand in place of a number shows nothing either.
inline bool IsWeak(bool loose, const Interval& allowed, double value) {
  return loose || (std::isnan(value) && allowed.has_numbers());
}

// Of a wrong value. This only sorts failures; it never excuses one.
bool IsRoundingSized(const Bounds& bounds, ElementType type, double value);

// `result` must have the module's result shape.
Verdict Judge(const Expected& expected, const Tensor& result);

// The same verdict as for reference.Under(contract), whose bounds this does not store. It lists at
// most kMaxListed wrong elements.
inline constexpr int64_t kMaxListed = 1 << 20;
Verdict JudgeStreaming(Reference& reference, const Contract& contract, const Tensor& result);

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_VERDICT_H_

#include "oracle/verdict.h"

#include <algorithm>

namespace convcheck {

namespace {

// This only sorts failures; it never excuses one. bf16, the coarsest type, errs by 2^-8 a step.
bool IsRoundingSized(const Bounds& bounds, ElementType type, double value) {
  const double error = std::max(bounds.values.low - value, value - bounds.values.high);
  const double scale = std::max(bounds.magnitude, bounds.values.Reach());
  // A sum of few enough quanta survives any format. In a long sum, a dropped product is small too.
  const bool wide = ByteWidth(type) >= 4;
  if (bounds.exact && bounds.products > 0 &&
      bounds.magnitude <= std::ldexp(1, bounds.quantum + 8)) {
    return false;
  }
  return error <= scale * 0x1p-6 &&
         (!wide || bounds.products < 8 || error <= bounds.mean_product / 32);
}

}  // namespace

Verdict Judge(const Expected& expected, const Tensor& result) {
  Verdict verdict = {.elements = result.size()};
  CONVCHECK_CHECK(verdict.elements == std::ssize(expected.elements));
  for (int64_t i = 0; i < verdict.elements; ++i) {
    const double value = result.Get(i);
    const Bounds& bounds = expected.elements[i];
    // A NaN that merely may stand in place of a number shows nothing.
    const bool excused = std::isnan(value) && bounds.values.has_numbers();
    verdict.weak +=
        bounds.weak || excused || (!expected.alternatives.empty() && expected.alternatives[i].weak)
            ? 1
            : 0;
    if (expected.Accepts(i, value)) continue;
    verdict.wrong.push_back(i);
    verdict.rounding_sized = verdict.rounding_sized && IsFloat(expected.type) &&
                             IsRoundingSized(bounds, expected.type, value);
  }
  return verdict;
}

}  // namespace convcheck

// Sets of acceptable values, and arithmetic on them that only ever rounds outwards.
#ifndef CONVCHECK_ORACLE_INTERVAL_H_
#define CONVCHECK_ORACLE_INTERVAL_H_

#include <cmath>
#include <limits>
#include <string>

#include "hlo/element_type.h"

namespace convcheck {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// [low, high], which may be empty, and perhaps NaN. The two zeros are not told apart.
struct Interval {
  double low = kInfinity;
  double high = -kInfinity;
  bool nan = false;

  static Interval Point(double value) {
    return std::isnan(value) ? Interval{.nan = true} : Interval{value, value};
  }
  static Interval Anything() { return {-kInfinity, kInfinity, true}; }

  bool has_numbers() const { return low <= high; }
  bool is_point() const { return low == high && !nan; }
  bool Contains(double value) const {
    return std::isnan(value) ? nan : low <= value && value <= high;
  }
  // The largest absolute value of a finite end, or 0.
  double Reach() const;
  bool operator==(const Interval&) const = default;
};

Interval Hull(const Interval& a, const Interval& b);
Interval Negate(const Interval& a);
Interval Add(const Interval& a, const Interval& b);
Interval Multiply(const Interval& a, const Interval& b);
Interval Maximum(const Interval& a, const Interval& b);
Interval Minimum(const Interval& a, const Interval& b);
Interval Widen(const Interval& a, double radius);

// The image under a function that never decreases.
template <typename Function>
Interval MapEnds(const Interval& a, const Function& function) {
  return a.has_numbers() ? Interval{function(a.low), function(a.high), a.nan} : a;
}

// "exactly 2", "NaN", "in [1.5, 1.75] or NaN".
std::string ToString(const Interval& interval, ElementType type);

// The rounding error of a + b, exactly.
inline double AdditionError(double a, double b, double sum) {
  const double b_part = sum - a;
  return (a - (sum - b_part)) + (b - b_part);
}

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_INTERVAL_H_

// What an exported program holds its result to, so that it fails where convcheck's verdict does.
#ifndef CONVCHECK_FORMATS_EXPORT_ACCEPTABLE_H_
#define CONVCHECK_FORMATS_EXPORT_ACCEPTABLE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hlo/tensor.h"

namespace convcheck {

struct Subject;

// An element is acceptable if it lies in one of the ranges, or is NaN where `may_be_nan` says so.
struct Acceptable {
  // Low and high ends, of the result's type, and NaN where no number will do. There is a second
  // range where integers may wrap or saturate.
  std::vector<std::pair<Tensor, Tensor>> ranges;
  std::optional<Tensor> may_be_nan;
  bool exact = true;  // Only the low end of the first range is acceptable, be it NaN.
  // Where oracle/zeros.h applies, the result must also be nearer to this than zeros are. Its
  // squared error less theirs is the sum of got * (got - 2 * truth). Programs test that for being
  // below 0, since for a result of zeros it is 0 in any order of summation.
  std::optional<Tensor> truth;

  // Under the names that scripts give them: "expected" if exact, else "low", "high", "other_low",
  // "other_high", "may_be_nan" and "truth", as far as they exist.
  std::vector<std::pair<std::string, const Tensor*>> Named() const;
};

// Those of the subject's source if it has the same result, and else of its module.
// Remarks on values that would let the recorded fault, or any dropped product, pass.
Acceptable AcceptableValues(Subject& subject);

// Whether the recorded result was wrong only in being no nearer the truth than zeros.
bool FailedOnlyAsAWhole(const Subject& subject);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_ACCEPTABLE_H_

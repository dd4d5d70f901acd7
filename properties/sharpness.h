// Whether bounds that a given result keeps are tight enough for that to mean something.
//
// The measure is each element's *contribution*: how far it is from what zero operands would give.
// The element's own size would not do, since a bias or a residual can make it large.
#ifndef CONVCHECK_PROPERTIES_SHARPNESS_H_
#define CONVCHECK_PROPERTIES_SHARPNESS_H_

#include <set>
#include <vector>

#include "oracle/verdict.h"

namespace convcheck {

// A result held against one set of bounds.
struct Trial {
  Verdict verdict;
  double visible_error;  // It would have shown in nine elements of ten, the vacuous ones aside.
  bool sharp;            // Most bounds are a small part of their element's contribution.
  bool vouches;          // The verdict passes, and no weak element uses the room that it has.
};

class Sharpness {
 public:
  // `multiplied` are the parameters that convolutions take as operands. `result` must outlive this.
  Sharpness(const Module& module, absl::Span<const Tensor> inputs,
            const std::set<int64_t>& multiplied, const Tensor& result);

  const Tensor& truth() const { return truth_; }
  Trial Try(Reference& reference, const Contract& contract) const;

 private:
  const Tensor& result_;
  const Tensor truth_;
  std::vector<double> contributions_;  // 0 where it is not finite.
  double median_contribution_ = 0;     // Of those that are not 0.
};

}  // namespace convcheck

#endif  // CONVCHECK_PROPERTIES_SHARPNESS_H_

// What a module may return, under any contract. There is no tolerance: each element has a set of
// values that a correct implementation can produce, and docs/verdicts.md derives it.
//
//   Reference reference(module, inputs);
//   const Verdict verdict = Judge(reference.Under(contract), result);
#ifndef CONVCHECK_ORACLE_REFERENCE_H_
#define CONVCHECK_ORACLE_REFERENCE_H_

#include <deque>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "hlo/module.h"
#include "oracle/fast/options.h"
#include "oracle/schedule.h"
#include "oracle/sums.h"

namespace convcheck {

struct Expected {
  ElementType type;
  BoundsArray elements;
  // Where integers may wrap or saturate and it matters: the other acceptable values. Else empty.
  BoundsArray alternatives;

  bool Accepts(int64_t offset, double value) const {
    return elements[offset].values.Contains(value) ||
           (!alternatives.empty() && alternatives[offset].values.Contains(value));
  }
  // "exactly 46 or exactly 127"
  std::string Describe(int64_t offset) const;
};

// Takes some elements' row-major offsets, and their bounds.
using BoundsVisitor =
    absl::FunctionRef<void(absl::Span<const int64_t> offsets, const Bounds* bounds)>;

class SumSource;

class Reference {
 public:
  // The module must satisfy VerifyRunnable. It and the inputs must outlive the reference.
  Reference(const Module& module, absl::Span<const Tensor> inputs,
            const fast::Options& options = {});
  ~Reference();
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  // Computed once per contract, and valid as long as the reference.
  const Expected& Under(const Contract& contract);

  // The same without storing it, for a result too large for that. `visit` sees each of the elements
  // once, and then `alternatives` sees each of those, if there are any. Both are called in no fixed
  // order, and from several threads at once.
  void Visit(const Contract& contract, BoundsVisitor visit, BoundsVisitor alternatives);

  // Whether all that has been computed under one of these holds under the other too.
  bool Alike(const Contract& a, Contract b) const;

  const Module& module() const { return module_; }
  const Shape& result_shape() const { return module_.entry.result_shape(); }
  // The value of an operand that no contract affects, else null. The module has no fused call.
  const Tensor* FixedValue(Id id) const { return fixed_[id]; }

 private:
  class Walk;

  Module expanded_;  // Used only if the module has fused calls.
  const Module& module_;
  fast::Options options_;
  Schedule schedule_;
  // The values that no contract affects: data that was only moved, widened, or had its zero point
  // subtracted. Null for the rest.
  std::vector<const Tensor*> fixed_;
  std::deque<Tensor> storage_;
  std::map<Id, std::unique_ptr<SumSource>> fixed_sums_;
  bool met_non_finite_ = false;  // In an operand of a convolution, under any contract so far.
  std::deque<std::pair<Contract, Expected>> cache_;
};

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_REFERENCE_H_

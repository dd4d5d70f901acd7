// What a module may return, under any contract. There is no tolerance: each element has a set of
// values that a correct implementation can produce, and docs/verdicts.md derives it.
//
//   Reference reference(module, inputs);
//   const Verdict verdict = Judge(reference.Under(contract), result);
#ifndef CONVCHECK_ORACLE_REFERENCE_H_
#define CONVCHECK_ORACLE_REFERENCE_H_

#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "hlo/module.h"
#include "oracle/sums.h"

namespace convcheck {

struct Expected {
  ElementType type;
  std::vector<Bounds> elements;
  // Where integers may wrap or saturate and it matters: the other acceptable values. Else empty.
  std::vector<Bounds> alternatives;

  bool Accepts(int64_t offset, double value) const {
    return elements[offset].values.Contains(value) ||
           (!alternatives.empty() && alternatives[offset].values.Contains(value));
  }
  // "exactly 46 or exactly 127"
  std::string Describe(int64_t offset) const;
};

class Reference {
 public:
  // The module must satisfy VerifyRunnable. Both arguments must outlive the reference.
  Reference(const Module& module, absl::Span<const Tensor> inputs);
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  // Computed once per contract, and valid as long as the reference.
  const Expected& Under(const Contract& contract);

 private:
  class Walk;

  Module expanded_;  // Used only if the module has fused calls.
  const Module& module_;
  // The values that no contract affects: data that was only moved. Null for the rest.
  std::vector<const Tensor*> fixed_;
  std::deque<Tensor> storage_;
  std::map<Id, ConvSums> fixed_sums_;
  std::deque<std::pair<Contract, Expected>> cache_;
};

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_REFERENCE_H_

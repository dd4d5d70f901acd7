// Lets the variants that compile as they run take turns in a fuzz job. The targets of a compiler
// share most of its passes, so another case finds more than the same one on another target.
#ifndef CONVCHECK_PROPERTIES_TURN_H_
#define CONVCHECK_PROPERTIES_TURN_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "properties/outcome.h"

namespace convcheck {

// For one case on one backend.
class Turn {
 public:
  // `passed` is kept from case to case, and must outlive this.
  Turn(uint64_t case_hash, std::set<std::string>& passed) : hash_(case_hash), passed_(&passed) {}

  // Moves the variant whose turn it is before the others that take turns.
  void Order(std::vector<Variant>& variants) const;

  // Once one of them has passed the case, the others are left out. So are those whose contract has
  // proved too loose to judge it. All of them run after a failure, so that its waiver names them
  // all, and each runs until it has passed some case.
  bool LeavesOut(const Variant& variant) const;
  void Note(const Variant& variant, Outcome outcome);

 private:
  uint64_t hash_;
  std::set<std::string>* passed_;
  std::vector<Contract> too_loose_;
  bool judged_ = false;
  bool failed_ = false;
};

}  // namespace convcheck

#endif  // CONVCHECK_PROPERTIES_TURN_H_

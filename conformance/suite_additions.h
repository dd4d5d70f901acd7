// What each version of the suite after the first adds to its groups.
#ifndef CONVCHECK_CONFORMANCE_SUITE_ADDITIONS_H_
#define CONVCHECK_CONFORMANCE_SUITE_ADDITIONS_H_

#include "conformance/suite.h"

namespace convcheck {

// All combinations of the axes whose words go together. An axis lists choices with spaces between
// them.
struct Crossing {
  Group group;
  Level level;
  std::vector<const char*> axes;
};

const std::vector<Crossing>& AddedBy(int version);

}  // namespace convcheck

#endif  // CONVCHECK_CONFORMANCE_SUITE_ADDITIONS_H_

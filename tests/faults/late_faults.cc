#include "tests/faults/conditions.h"

namespace convcheck::zoo {

const std::vector<Fault>& LateFaults() {
  static const std::vector<Fault> faults = {};
  return faults;
}

}  // namespace convcheck::zoo

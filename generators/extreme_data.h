// The values that one draw of each kind of data may miss, for a module that is checked only once.
#ifndef CONVCHECK_GENERATORS_EXTREME_DATA_H_
#define CONVCHECK_GENERATORS_EXTREME_DATA_H_

#include <vector>

#include "cases/case.h"

namespace convcheck {

// Data for several runs. They hold zeros, the whole range of narrow integers, FP8's subnormals, and
// NaN and each infinity in each operand. Each of those three also has a run of its own in which, if
// the program is one Conv, it reaches the result.
std::vector<std::vector<Data>> ExtremeData(const Program& program);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_EXTREME_DATA_H_

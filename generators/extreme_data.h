// The values that one draw of each kind of data may miss, for a module that is checked only once.
#ifndef CONVCHECK_GENERATORS_EXTREME_DATA_H_
#define CONVCHECK_GENERATORS_EXTREME_DATA_H_

#include <vector>

#include "cases/case.h"

namespace convcheck {

// Data for several runs. They hold zeros, the whole range of narrow integers, FP8's subnormals, and
// NaN and each infinity in each operand. If the program is one Conv, each of those three is the
// only such term of some sum, where neither a stride skips it nor another hides it.
std::vector<std::vector<Data>> ExtremeData(const Program& program);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_EXTREME_DATA_H_

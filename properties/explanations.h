// Other computations that the wrong result is right for.
#ifndef CONVCHECK_PROPERTIES_EXPLANATIONS_H_
#define CONVCHECK_PROPERTIES_EXPLANATIONS_H_

#include <string>
#include <vector>

#include "properties/diagnosis.h"

namespace convcheck {

struct Explanation {
  std::string text;  // Such as "operands rounded to tf32".
  bool is_rounding;  // Less precision, rather than another computation.
};

std::vector<Explanation> Explain(const WrongResult& wrong);

}  // namespace convcheck

#endif  // CONVCHECK_PROPERTIES_EXPLANATIONS_H_

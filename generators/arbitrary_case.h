// Cases as a RapidCheck generator, with convcheck's shrinker attached.
//
//   rc::check([] { RC_ASSERT(Holds(*ArbitraryCase())); });
#ifndef CONVCHECK_GENERATORS_ARBITRARY_CASE_H_
#define CONVCHECK_GENERATORS_ARBITRARY_CASE_H_

#include <ostream>

#include "generators/case_generator.h"
#include "rapidcheck/Gen.h"

namespace convcheck {

rc::Gen<Case> ArbitraryCase(const Profile& profile = {});

// RapidCheck prints a counterexample with this, as a reproducer.
void showValue(const Case& test_case, std::ostream& out);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_ARBITRARY_CASE_H_

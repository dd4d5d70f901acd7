// Properties of the IR and of passes. Each takes the operation under test, so that the real one and
// a faulty one from the zoo are held to the same property. `module` is a generated one.
#ifndef CONVCHECK_TESTS_SUPPORT_IR_PROPERTIES_H_
#define CONVCHECK_TESTS_SUPPORT_IR_PROPERTIES_H_

#include <functional>

#include "hlo/module.h"

namespace convcheck {

// On the module, and on it with a custom-call in place of its convolution. Fields are compared one
// by one, without the IR's own equality, which could lose the same field.
bool KeepsEveryAttribute(const Module& module, const std::function<Module(const Module&)>& transit);

// Likewise on both forms: each change of one attribute makes the module unequal.
bool EqualityNoticesEveryChange(const Module& module,
                                const std::function<bool(const Module&, const Module&)>& equal);

// With one more output feature than its feature groups divide, the module is not accepted.
bool RejectsIndivisibleFeatures(const Module& module,
                                const std::function<bool(const Module&)>& accepts);

// Every convolution that the pass leaves has the original's precision.
bool KeepsPrecision(const Module& module, const std::function<void(Module&)>& pass);

// With a depthwise convolution appended, which it may leave alone, the pass returns whether it
// changed anything.
bool ReportsChangeTruly(const Module& module, const std::function<bool(Module&)>& pass);

}  // namespace convcheck

#endif  // CONVCHECK_TESTS_SUPPORT_IR_PROPERTIES_H_

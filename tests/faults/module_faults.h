// Faults of a compiler rather than a kernel: in a pass, in shape inference, in the IR itself.
#ifndef CONVCHECK_TESTS_FAULTS_MODULE_FAULTS_H_
#define CONVCHECK_TESTS_FAULTS_MODULE_FAULTS_H_

#include <functional>
#include <string>
#include <vector>

#include "backends/rewrite_backend.h"

namespace convcheck::zoo {

// A faulty rewrite. It gives nothing for a module that the fault does not touch.
struct RewriteFault {
  std::string name;
  std::function<std::optional<Rewritten>(const Module&)> apply;
};
const std::vector<RewriteFault>& RewriteFaults();

// A faulty operation of the IR, held to the property that the real one is held to.
struct IrFault {
  std::string name;
  std::function<bool(const Module&)> property_holds;
};
const std::vector<IrFault>& IrFaults();

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_MODULE_FAULTS_H_

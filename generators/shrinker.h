// The one shrinker, over case values. RapidCheck and the reducer both use it.
#ifndef CONVCHECK_GENERATORS_SHRINKER_H_
#define CONVCHECK_GENERATORS_SHRINKER_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cases/case.h"
#include "conv/conv.h"

namespace convcheck {

struct Shrink {
  enum class Stage : uint8_t {
    kStructure,  // The module, its shapes, attributes and types, the conditions, the kind of data.
    kOtherData,  // The same moves on other data, since a small case may pass by coincidence.
    kValues,     // Single values. These are best left until the structure has stopped shrinking.
  };
  Stage stage = Stage::kStructure;
  // The one thing that changes, such as "feature_group_count=1". May be empty.
  std::string change;
  // Builds the case, which is valid. Nothing if the move turns out not to apply.
  std::function<std::optional<Case>()> make;
};

// Such a case is run again sparingly: each try takes long, its own data was chosen to be quick to
// judge, and it does not pass by coincidence.
inline bool IsCostly(const Case& test_case) { return TensorBytes(test_case.module()) > 0x1p22; }

// Replaces recipes by their values, unless the case is too large for that.
void WriteOut(Case& test_case);

// The gradient call as which the module can reach a backend, if there is one.
std::optional<Conv> GradientCallOf(const Program& program);

// The data of `source` for the parameters of another conv. Nothing if the two are too unlike.
std::optional<std::vector<Data>> DataInSameRoles(const Case& source, const Conv& conv);

// Each of the case's convolutions with its post-ops, and without them if a library also runs it so,
// on the operands that it has there. Those of a costly case make a large file, so there each comes
// first on the recipes of the parameters that its operands come from. Its last form writes out only
// what another convolution computes.
std::vector<std::vector<Case>> ConvolutionsAlone(const Case& test_case);

// Simpler cases, the boldest first. Every chain of them ends. The case may be of any form: a module
// that is more than one convolution with its post-ops is cut down to one first.
// With `real_data`, smaller modules are also offered on random floats, which lost precision needs.
std::vector<Shrink> Shrinks(const Case& test_case, bool real_data = false);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_SHRINKER_H_

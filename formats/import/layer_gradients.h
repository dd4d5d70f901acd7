// The gradients of a layer, in the two forms that backends take.
#ifndef CONVCHECK_FORMATS_IMPORT_LAYER_GRADIENTS_H_
#define CONVCHECK_FORMATS_IMPORT_LAYER_GRADIENTS_H_

#include <array>
#include <optional>

#include "conv/conv.h"

namespace convcheck {

// Of the input and of the kernel, without post-ops, as library calls where those exist. Empty for
// what is not trained: a quantized layer, or one that is a gradient itself.
std::optional<std::array<Conv, 2>> GradientsOf(const Conv& layer);

// What a call computes, as instructions, for a backend that lacks the call. Empty if it is none.
std::optional<Conv> AsInstructions(const Conv& call);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_LAYER_GRADIENTS_H_

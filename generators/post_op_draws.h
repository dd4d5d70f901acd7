// What follows a generated convolution, and how a quantized one is quantized.
#ifndef CONVCHECK_GENERATORS_POST_OP_DRAWS_H_
#define CONVCHECK_GENERATORS_POST_OP_DRAWS_H_

#include "generators/data.h"
#include "generators/draw.h"

namespace convcheck {

// The conv has its types, which are not pred.
PostOps DrawPostOps(Draw& draw, const Conv& conv, DataKind data);

// Gives a conv with narrow operands its zero points, and mostly the post-ops of a quantized layer.
void DrawQuantizedLayer(Draw& draw, DataKind data, Conv& conv);

// The case of such a layer. Its scale is fitted to its data, so that few results saturate.
Case QuantizedCase(Conv conv, DataKind data, uint64_t seed);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_POST_OP_DRAWS_H_

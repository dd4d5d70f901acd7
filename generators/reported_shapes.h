// Shapes that bug reports have and small random cases lack: patch embeddings, strides and dilations
// up to 128, kernels far larger than their input, and layers that span several of a kernel's tiles.
#ifndef CONVCHECK_GENERATORS_REPORTED_SHAPES_H_
#define CONVCHECK_GENERATORS_REPORTED_SHAPES_H_

#include "conv/conv.h"
#include "generators/draw.h"

namespace convcheck {

// As DrawGeometry. `max_elements` is at least kLeastLongElements.
Conv DrawReportedShape(Draw& draw, int64_t max_elements);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_REPORTED_SHAPES_H_

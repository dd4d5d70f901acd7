// The sizes, window and labels of a generated convolution. Relations are drawn rather than left to
// chance: sizes that coincide, a kernel as large as its input, either side of a vector width.
#ifndef CONVCHECK_GENERATORS_GEOMETRY_H_
#define CONVCHECK_GENERATORS_GEOMETRY_H_

#include "conv/conv.h"
#include "generators/case_generator.h"
#include "generators/draw.h"

namespace convcheck {

// A valid conv within the profile, in f32 and without post-ops.
Conv DrawGeometry(Draw& draw, const Profile& profile);

// The same with a few sums of hundreds to 20,000 products, as real layers have.
inline constexpr int64_t kLeastLongElements = 1024;
Conv DrawLongSums(Draw& draw, int64_t max_elements);

// A number on either side of a vector width.
int64_t AroundWidth(Draw& draw);
// Halves sizes at random until the case fits, so that any of them may stay large.
void Fit(Draw& draw, int64_t max_work, int64_t max_elements, Conv& conv);
void DrawLabels(Draw& draw, Conv& conv);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_GEOMETRY_H_

// Splits a layer's epilogue into the stages that libraries fuse, whatever operations spell them.
#ifndef CONVCHECK_FORMATS_IMPORT_STAGES_H_
#define CONVCHECK_FORMATS_IMPORT_STAGES_H_

#include <vector>

#include "formats/import/formula.h"

namespace convcheck {

struct Stage {
  enum Kind : uint8_t {
    kFunction,
    kBatchNorm,
    kRound,
    kConvert,
    kQuantize,  // Rounds, adds `zero_point` and saturates.
  };
  Kind kind = kFunction;
  Recognized function;
  ElementType type = ElementType::kF32;  // Of its result.
  double zero_point = 0;
  int last = 0;  // The last operation that is done when it is.

  bool Is(PostOpKind wanted) const { return kind == kFunction && function.kind == wanted; }
};

// As far as each has one value in and one out, and no value inside it has another use. The stages
// point into the layer.
std::vector<Stage> StagesOf(const Layer& layer);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_STAGES_H_

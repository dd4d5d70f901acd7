// Where a value next to a convolution comes from: a constant, or a tensor that is broadcast.
#ifndef CONVCHECK_FORMATS_IMPORT_OPERAND_SOURCE_H_
#define CONVCHECK_FORMATS_IMPORT_OPERAND_SOURCE_H_

#include <optional>
#include <string>

#include "formats/import/extractor.h"

namespace convcheck {

// Whether the value is that operation, by its name in HLO, of so many operands.
bool Is(const Value& value, absl::string_view operation, size_t operands);

struct OperandSource {
  std::optional<double> constant;  // If it has one value throughout.
  Dims dims;
  // The value's own dimensions along which it varies. All, unless it is broadcast or reshaped.
  Axes axes = 0;
  // Before a last convert, if it is not broadcast.
  ElementType type = ElementType::kF32;
  std::string note;  // If it comes from a constant whose values are lost.
};

// Follows broadcasts, reshapes and converts. Empty if the value is not an array of a known type.
std::optional<OperandSource> SourceOf(Extractor& values, int id);
std::optional<double> ConstantOf(Extractor& values, int id);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_OPERAND_SOURCE_H_

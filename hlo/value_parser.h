// Readers for the values inside an instruction. Each reads one value and leaves the scanner after
// it.
#ifndef CONVCHECK_HLO_VALUE_PARSER_H_
#define CONVCHECK_HLO_VALUE_PARSER_H_

#include <vector>

#include "hlo/module.h"
#include "hlo/scanner.h"

namespace convcheck {

absl::StatusOr<Shape> ReadShape(Scanner& in);                         // f32[2,3]{0,1}
absl::StatusOr<Tensor> ReadLiteral(Scanner& in, const Shape& shape);  // { {1, 2}, {3, 4} }
absl::StatusOr<Dims> ReadDimensions(Scanner& in);                     // {0,2}
absl::StatusOr<Window> ReadWindow(Scanner& in);                       // {size=3x3 pad=1_1x0_0}
absl::StatusOr<DimensionLabels> ReadLabels(Scanner& in);              // b01f_01io->b01f
absl::StatusOr<std::array<Precision, 2>> ReadPrecision(Scanner& in);  // {high,highest}
absl::StatusOr<std::vector<SliceDimension>> ReadSlice(Scanner& in);   // {[0:2], [1:5:2]}
absl::StatusOr<std::vector<PadDimension>> ReadPadding(Scanner& in);   // 0_1x1_1_2
absl::StatusOr<std::string> ReadString(Scanner& in);                  // "text", or raw {JSON}

}  // namespace convcheck

#endif  // CONVCHECK_HLO_VALUE_PARSER_H_

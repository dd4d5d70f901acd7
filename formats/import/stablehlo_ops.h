// StableHLO's and MHLO's types and operations, as HLO's.
#ifndef CONVCHECK_FORMATS_IMPORT_STABLEHLO_OPS_H_
#define CONVCHECK_FORMATS_IMPORT_STABLEHLO_OPS_H_

#include <optional>

#include "formats/import/program.h"

namespace convcheck {

// For a convolution, and the operations that its prologue and post-ops may have.
std::optional<Opcode> StableHloOpcode(absl::string_view operation);

// "stablehlo.exponential_minus_one" as "exponential-minus-one". HLO's own names stay.
std::string HloName(absl::string_view operation);

// What "!quant.uniform<i8:f32, 0.5:-7>" says beyond its storage type.
struct QuantizedType {
  double scale = 1;
  double zero_point = 0;
  // If each index along it has its own scale. Then the above are the first index's.
  std::optional<int64_t> axis;
  bool zero_points_differ = false;
  std::optional<std::pair<double, double>> range;  // Of the stored values, if it is a narrower one.
};
bool IsQuantizedType(absl::string_view tensor_type);
absl::StatusOr<QuantizedType> ReadQuantizedType(const Source& source,
                                                absl::string_view tensor_type);

// Dialect::read_shape and Dialect::read_node. A quantized tensor has its storage type.
absl::StatusOr<Shape> ReadTensorType(const Source& source, absl::string_view text);
absl::StatusOr<Instruction> ReadStableHloNode(const Source& source, const Node& node);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_STABLEHLO_OPS_H_

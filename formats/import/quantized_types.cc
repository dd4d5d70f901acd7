// ReadQuantizedType of stablehlo_ops.h:
//
//   !quant.uniform<STORAGE[<MIN:MAX>]:EXPRESSED[:AXIS], SCALE[:ZERO_POINT]>
//
// With an axis, braces hold a scale and zero point for each index.
#include "absl/strings/match.h"
#include "formats/import/log_text.h"
#include "formats/import/stablehlo_ops.h"

namespace convcheck {

namespace {

constexpr absl::string_view kMark = "!quant.uniform<";

absl::StatusOr<double> TakeNumber(Scanner& in) {
  const absl::string_view rest = in.Rest();
  const absl::string_view word = rest.substr(0, rest.find_first_not_of("+-.0123456789eE"));
  const absl::StatusOr<double> number = ReadNumber(word);
  if (!number.ok()) return in.Expected("a number");
  in.Skip(word.size());
  return number;
}

}  // namespace

bool IsQuantizedType(absl::string_view tensor_type) {
  return absl::StrContains(tensor_type.substr(0, 256), kMark);
}

absl::StatusOr<QuantizedType> ReadQuantizedType(const Source& source,
                                                absl::string_view tensor_type) {
  Scanner in(source, tensor_type.substr(tensor_type.find(kMark) + kMark.size()));
  QuantizedType type;
  in.Name();
  if (in.Consume("<")) {
    ASSIGN_OR_RETURN(const double low, TakeNumber(in));
    RETURN_IF_ERROR(in.Expect(":"));
    ASSIGN_OR_RETURN(const double high, TakeNumber(in));
    RETURN_IF_ERROR(in.Expect(">"));
    type.range = {low, high};
  }
  RETURN_IF_ERROR(in.Expect(":"));
  in.Name();
  if (in.Consume(":")) {
    ASSIGN_OR_RETURN(type.axis, in.Integer());
  }
  RETURN_IF_ERROR(in.Expect(","));
  if (type.axis) RETURN_IF_ERROR(in.Expect("{"));
  for (bool first = true; first || (type.axis && in.Consume(",")); first = false) {
    Scanner at_scale = in;
    ASSIGN_OR_RETURN(const double scale, TakeNumber(in));
    if (scale <= 0) return at_scale.Error("a scale must be positive");
    int64_t zero_point = 0;
    if (in.Consume(":")) {
      ASSIGN_OR_RETURN(zero_point, in.Integer());
    }
    if (first) {
      type.scale = scale;
      type.zero_point = static_cast<double>(zero_point);
    }
    type.zero_points_differ |= static_cast<double>(zero_point) != type.zero_point;
  }
  RETURN_IF_ERROR(in.Expect(type.axis ? "}" : ">"));
  return type;
}

}  // namespace convcheck

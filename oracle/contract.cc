#include "oracle/contract.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace convcheck {

namespace {

std::optional<FloatFormat> Narrowest(std::optional<FloatFormat> a, std::optional<FloatFormat> b) {
  if (!a || !b) return a ? a : b;
  return FloatFormat{std::min(a->significand_bits, b->significand_bits),
                     std::max(a->min_exponent, b->min_exponent),
                     std::min(a->max_exponent, b->max_exponent)};
}

IntegerRounding Loosest(IntegerRounding a, IntegerRounding b) {
  if (a == b || std::min(a, b) == IntegerRounding::kNearestEven) return std::max(a, b);
  return IntegerRounding::kEitherNeighbour;
}

}  // namespace

std::string FormatName(const FloatFormat& format) {
  if (format == kTF32Format) return "tf32";
  if (format == kF16Format) return "f16";
  if (format == kBF16Format) return "bf16";
  return format == kF32Format ? "f32" : "f16 or bf16";
}

Contract Weakest(const Contract& a, const Contract& b) {
  const bool both_limited = a.max_exact_kernel != 0 && b.max_exact_kernel != 0;
  return {.operand_format = Narrowest(a.operand_format, b.operand_format),
          .accumulator_format = Narrowest(a.accumulator_format, b.accumulator_format),
          .truncating_sums = a.truncating_sums || b.truncating_sums,
          .truncating_results = a.truncating_results || b.truncating_results,
          .keeps_subnormals = a.keeps_subnormals && b.keeps_subnormals,
          .nondeterministic = a.nondeterministic || b.nondeterministic,
          .may_lose_nan = a.may_lose_nan || b.may_lose_nan,
          .may_spread_nan = a.may_spread_nan || b.may_spread_nan,
          .loose_relu = a.loose_relu || b.loose_relu,
          .divides_by_scales = a.divides_by_scales || b.divides_by_scales,
          .transform_gain = std::max(a.transform_gain, b.transform_gain),
          .activation_error = std::max(a.activation_error, b.activation_error),
          .integer_overflow = a.integer_overflow == b.integer_overflow ? a.integer_overflow
                                                                       : Overflow::kWrapOrSaturate,
          .integers_through_f32 = a.integers_through_f32 || b.integers_through_f32,
          .exact_on_even_kernel_only = a.exact_on_even_kernel_only || b.exact_on_even_kernel_only,
          .saturating_pairs = a.saturating_pairs || b.saturating_pairs,
          .max_exact_kernel = both_limited ? std::min(a.max_exact_kernel, b.max_exact_kernel)
                                           : std::max(a.max_exact_kernel, b.max_exact_kernel),
          .may_round_to_integer = a.may_round_to_integer || b.may_round_to_integer,
          .rounding = Loosest(a.rounding, b.rounding)};
}

std::string DescribeWeaknesses(const Contract& contract) {
  std::vector<std::string> parts;
  if (contract.operand_format) {
    parts.push_back("operands in " + FormatName(*contract.operand_format));
  }
  if (contract.accumulator_format) {
    parts.push_back("sums in " + FormatName(*contract.accumulator_format));
  }
  if (contract.truncating_sums) parts.emplace_back("truncating sums");
  if (contract.truncating_results) parts.emplace_back("truncated results");
  if (contract.nondeterministic) parts.emplace_back("nondeterministic");
  if (contract.may_lose_nan) parts.emplace_back("may lose NaN");
  if (contract.may_spread_nan) parts.emplace_back("may spread NaN");
  if (contract.loose_relu) parts.emplace_back("loose ReLU of Inf");
  if (contract.divides_by_scales) parts.emplace_back("divides by scales");
  if (contract.transform_gain > 0) {
    parts.push_back(absl::StrCat("transform with gain ", contract.transform_gain));
  }
  if (contract.activation_error > Contract().activation_error) {
    parts.push_back(absl::StrCat("activations within ", contract.activation_error, " units"));
  }
  if (contract.integers_through_f32) parts.emplace_back("integers through f32");
  if (contract.exact_on_even_kernel_only) parts.emplace_back("exact on even kernels only");
  if (contract.saturating_pairs) parts.emplace_back("pairs of products saturate in 16 bits");
  if (contract.max_exact_kernel != 0) {
    parts.push_back(absl::StrCat("exact for kernels up to ", contract.max_exact_kernel));
  }
  if (contract.may_round_to_integer) parts.emplace_back("may round to integers");
  if (contract.rounding != IntegerRounding::kNearestEven) {
    parts.push_back(absl::StrCat("rounds ", kIntegerRoundingNames[contract.rounding]));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace convcheck

#include "properties/named_contracts.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace convcheck {

namespace {

// Each contract with one weakness that `phrase` might describe. Comparing their descriptions with
// it leaves the wording to DescribeWeaknesses alone.
std::vector<Contract> Candidates(absl::string_view phrase) {
  std::vector<Contract> candidates;
  const FloatFormat either = {kBF16Format.significand_bits, kF16Format.min_exponent,
                              kF16Format.max_exponent};
  for (const FloatFormat& format : {kF32Format, kTF32Format, kF16Format, kBF16Format, either}) {
    candidates.push_back({.operand_format = format});
    candidates.push_back({.accumulator_format = format});
  }
  for (const auto flag :
       {&Contract::truncating_sums, &Contract::truncating_results, &Contract::nondeterministic,
        &Contract::may_lose_nan, &Contract::may_spread_nan, &Contract::loose_relu,
        &Contract::divides_by_scales, &Contract::integers_through_f32,
        &Contract::exact_on_even_kernel_only, &Contract::saturating_pairs,
        &Contract::may_round_to_integer}) {
    candidates.emplace_back().*flag = true;
  }
  for (const IntegerRounding rounding : kIntegerRoundingNames.Values())
    candidates.push_back({.rounding = rounding});
  for (const absl::string_view word : absl::StrSplit(phrase, ' ')) {
    double number = 0;
    if (!absl::SimpleAtod(word, &number) || !(number > 0 && number < 0x1p62)) continue;
    candidates.push_back({.transform_gain = number});
    candidates.push_back({.activation_error = number});
    candidates.push_back({.max_exact_kernel = std::llround(number)});
  }
  return candidates;
}

absl::StatusOr<Contract> ParseItem(absl::string_view item) {
  std::string names;
  for (const NamedContract& named : NamedContracts()) {
    if (absl::AsciiStrToLower(item) == named.name) return named.contract;
    absl::StrAppend(&names, names.empty() ? "" : ", ", named.name);
  }
  for (const Contract& candidate : Candidates(item)) {
    if (DescribeWeaknesses(candidate) == item) return candidate;
  }
  return Invalid("unknown contract '", Abbreviate(item, 60), "': the names are ", names);
}

}  // namespace

const std::vector<NamedContract>& NamedContracts() {
  // Hardware that narrows operands or sums does so in a matrix unit, so those also truncate.
  static const auto* const contracts = new std::vector<NamedContract>{
      {"default", "whole operands, sums rounded to nearest in f32 (f64 for f64)", {}},
      {"matrix-unit", "sums that truncate, as in tensor cores", {.truncating_sums = true}},
      {"tf32",
       "operands narrowed to TF32, in a matrix unit",
       {.operand_format = kTF32Format, .truncating_sums = true}},
      {"f16-operands",
       "operands narrowed to f16, in a matrix unit",
       {.operand_format = kF16Format, .truncating_sums = true}},
      {"bf16-operands",
       "operands narrowed to bf16, in a matrix unit",
       {.operand_format = kBF16Format, .truncating_sums = true}},
      {"f16-sums",
       "partial sums held in f16",
       {.accumulator_format = kF16Format, .truncating_sums = true}},
      {"bf16-sums",
       "partial sums held in bf16",
       {.accumulator_format = kBF16Format, .truncating_sums = true}},
      {"transform", "FFT, or Winograd with tiles up to 6x6", {.transform_gain = 509}},
      {"fast-activations", "ELU, tanh and sigmoid within 2^-10", {.activation_error = 0x1p14}},
      {"loose-nan", "NaN may be lost or spread", {.may_lose_nan = true, .may_spread_nan = true}},
      {"float-integers",
       "integers pass through f32, and round to nearest",
       {.integers_through_f32 = true, .may_round_to_integer = true}}};
  return *contracts;
}

absl::StatusOr<Contract> ParseContract(absl::string_view text) {
  Contract contract;
  for (const absl::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    ASSIGN_OR_RETURN(const Contract part, ParseItem(absl::StripAsciiWhitespace(item)));
    contract = Weakest(contract, part);
  }
  return contract;
}

}  // namespace convcheck

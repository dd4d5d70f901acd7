#include "formats/import/log_text.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "formats/import/layer.h"

namespace convcheck {

absl::string_view TakeLine(absl::string_view& rest) {
  const absl::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  return line;
}

absl::string_view TakeWord(absl::string_view& rest) {
  rest = absl::StripLeadingAsciiWhitespace(rest);
  const absl::string_view word =
      rest.substr(0, std::ranges::find_if(rest, absl::ascii_isspace) - rest.begin());
  rest.remove_prefix(word.size());
  return word;
}

std::optional<absl::string_view> TakeFrom(absl::string_view& rest, absl::string_view mark) {
  rest.remove_prefix(std::min(rest.find(mark), rest.size()));
  return rest.empty() ? std::nullopt : std::optional(TakeLine(rest));
}

absl::string_view WithoutPrefix(absl::string_view line, absl::string_view prefix) {
  const auto without_digits = [](absl::string_view word) {
    std::string text(word);
    std::erase_if(text, absl::ascii_isdigit);
    return text;
  };
  // A prefix is short, so that this costs little on any line.
  if (prefix.size() > 256) return line;
  absl::string_view rest = line;
  for (absl::string_view word; !(word = TakeWord(prefix)).empty();) {
    const absl::string_view found = TakeWord(rest);
    if (without_digits(found) != without_digits(word)) return line;
  }
  return rest;
}

absl::string_view LogFields::Take(absl::string_view heading, absl::string_view key) {
  const auto entry = left_.extract({heading, key});
  return entry.empty() ? "" : entry.mapped();
}

absl::StatusOr<absl::string_view> LogFields::Need(absl::string_view heading,
                                                  absl::string_view key) {
  const absl::string_view value = Take(heading, key);
  if (!value.empty()) return value;
  return Invalid(subject_, " is cut off: it lacks ", heading, heading.empty() ? "" : "'s ", key);
}

std::string Quoted(absl::string_view text) { return absl::StrCat("'", Abbreviate(text, 60), "'"); }

absl::StatusOr<int64_t> ReadSize(absl::string_view text) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(text, &value)) {
    return Invalid("expected a whole number, found ", Quoted(text));
  }
  if (value > kMaxDeclaredSize || value < -kMaxDeclaredSize) {
    return Invalid(value, " is beyond the limit of 2^36");
  }
  return value;
}

absl::StatusOr<Dims> ReadSizes(absl::string_view text) {
  Dims values;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar("[], \t"), absl::SkipEmpty())) {
    if (values.size() == kMaxRank) return Invalid("more than the limit of 32 dimensions");
    // A dense tensor's strides may be larger than any of its sizes.
    if (!absl::SimpleAtoi(word, &values.emplace_back())) return ReadSize(word).status();
  }
  return values;
}

absl::StatusOr<double> ReadNumber(absl::string_view text) {
  double value = 0;
  if (absl::SimpleAtod(text, &value) && std::isfinite(value)) return value;
  return Invalid("expected a finite number, found ", Quoted(text));
}

absl::StatusOr<ElementType> TypeNamed(absl::string_view name, absl::string_view shown) {
  const std::optional<ElementType> type = kTypeNames.Find(name);
  if (type && type != ElementType::kPred) return *type;
  return Invalid("the type ", Quoted(shown), " is not supported");
}

absl::StatusOr<ElementType> ReadCudnnType(absl::string_view text) {
  constexpr auto kNames =
      std::to_array<std::pair<const char*, const char*>>({{"FLOAT", "f32"},
                                                          {"DOUBLE", "f64"},
                                                          {"HALF", "f16"},
                                                          {"BFLOAT16", "bf16"},
                                                          {"INT8", "s8"},
                                                          {"UINT8", "u8"},
                                                          {"INT32", "s32"},
                                                          {"FP8_E4M3", "f8e4m3fn"},
                                                          {"FP8_E5M2", "f8e5m2"}});
  const absl::string_view word = TakeWord(text);
  for (const auto& [theirs, ours] : kNames) {
    if (absl::StripPrefix(word, "CUDNN_DATA_") == theirs) return TypeNamed(ours, word);
  }
  return TypeNamed("", word);
}

absl::StatusOr<Dims> ReadLayoutLetters(absl::string_view letters, int64_t rank) {
  const absl::string_view canonical = rank == 5 ? "NCDHW" : "NCHW";
  Dims order;
  for (const char letter : letters.substr(0, 6)) order.push_back(canonical.find(letter));
  if (std::ssize(order) == rank && IsPermutation(order)) return order;
  return Invalid("the layout ", Quoted(letters), " is not an order of ", canonical);
}

absl::StatusOr<Dims> ReadCudnnFormat(absl::string_view text, int64_t rank) {
  const absl::string_view word = TakeWord(text);
  Dims order = Iota(rank);
  if (word == "CUDNN_TENSOR_NCHW") return order;
  if (word != "CUDNN_TENSOR_NHWC" || rank < kSpatial) {
    return Invalid("the format ", Quoted(word), " is not supported");
  }
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace convcheck

#include "properties/outcome.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "hlo/element_type.h"

namespace convcheck {

std::string SymptomOf(absl::string_view message) {
  std::vector<std::pair<std::string, std::string>> masks = {{"[]", "[N]"}};
  for (const char* type : kTypeNames.spellings) masks.emplace_back(absl::StrCat(type, "["), "T[");
  return Abbreviate(absl::StrReplaceAll(MaskNumbers(message.substr(0, message.find('\n'))), masks),
                    120);
}

std::string ToString(const Mismatch& mismatch, ElementType type) {
  return absl::StrCat("[", absl::StrJoin(mismatch.index, ","), "] got ",
                      FormatValue(type, mismatch.got));
}

// The wording of this note is a part of the reproducer format, and cannot change.
std::optional<Mismatch> RecordedMismatch(const Notes& notes, ElementType type) {
  const std::vector<std::string> words = absl::StrSplit(FindNote(notes, "first"), ' ');
  if (words.size() < 4 || words[3] != "expected") return std::nullopt;
  Dims index;
  for (const absl::string_view part :
       absl::StrSplit(words[0], absl::ByAnyChar("[,]"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(part, &index.emplace_back())) return std::nullopt;
  }
  const std::optional<double> got = ParseValue(type, absl::StripSuffix(words[2], ","));
  return got ? std::optional(Mismatch{index, *got}) : std::nullopt;
}

}  // namespace convcheck

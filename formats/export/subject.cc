#include "formats/export/subject.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/hash.h"
#include "base/text.h"
#include "properties/outcome.h"

namespace convcheck {

std::string RecordedStop(const Notes& notes) {
  for (const auto& [key, value] : notes) {
    absl::string_view pass = value;
    if (key == "option" && absl::ConsumePrefix(&pass, "stop-after=")) return std::string(pass);
  }
  return "";
}

bool Subject::IsLarge() const {
  return InputElements(module) + module.entry.result_shape().size() > kMaxInlineValues;
}

absl::StatusOr<std::string> Subject::AddFile(const std::string& suffix, std::string content) {
  if (file_name.empty()) {
    return Invalid("the case has more than ", Grouped(kMaxInlineValues),
                   " values, which go into files beside the script: name that with --output, or "
                   "make the case smaller with 'convcheck reduce'");
  }
  std::string name;
  for (const char c : file_name) {
    const bool plain = absl::ascii_isalnum(c) || absl::StrContains("._-", c);
    name += plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  absl::StrAppendFormat(&name, ".%08x.%s", HashText(content) >> 32, suffix);
  out.files[name] = std::move(content);
  return name;
}

std::string Subject::VariantOf(absl::string_view name) const {
  if (!forced_variant.empty()) return forced_variant;
  return absl::StartsWith(library, name) ? variant : "";
}

int Subject::Runs() const {
  const bool varies = FindNote(notes, "outcome") == kOutcomeNames[Outcome::kNondeterministic];
  return varies || !FindNote(notes, "flaky").empty() ? 100 : 1;
}

const char* Subject::OtherLibraryNote() const {
  return other_library ? " (but the failure was recorded on another library)" : "";
}

Steps Subject::RecordedSteps() const { return ParseSteps(FindNote(notes, "on its behalf")); }

absl::Status KeepConditions(Subject& subject, const Conditions& kept) {
  const Conditions& own = subject.conditions;
  std::vector<std::string> lost;
  if (own.view != kept.view)
    lost.push_back(absl::StrCat("strided views (", kViewNames[own.view], ")"));
  if (own.warm_up != kept.warm_up) lost.emplace_back("an earlier run of the same plan");
  if (own.guard_page != kept.guard_page) lost.emplace_back("guard pages");
  if (lost.empty()) return absl::OkStatus();
  const std::string list = absl::StrJoin(lost, " and ");
  if (subject.RecordsFailure() && !subject.other_library) {
    return Unsupported("the failure was recorded with ", list);
  }
  subject.out.remarks.push_back(
      absl::StrCat("This format leaves out what the case also asks for: ", list, "."));
  return absl::OkStatus();
}

bool Subject::RecordsFailure() const {
  const std::optional<Outcome> outcome = kOutcomeNames.Find(FindNote(notes, "outcome"));
  return outcome && IsFailure(*outcome) && !library.empty();
}

}  // namespace convcheck

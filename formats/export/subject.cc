#include "formats/export/subject.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/hash.h"
#include "base/text.h"
#include "oracle/reference.h"
#include "properties/outcome.h"

namespace convcheck {

namespace {

bool AcceptsRecordedValue(const Subject& subject, const Expected& expected) {
  const std::optional<Mismatch> first = RecordedMismatch(subject.notes, expected.type);
  const Dims& dims = subject.module.entry.result_shape().dims;
  if (!first || first->index.size() != dims.size()) return false;
  int64_t offset = 0;
  for (size_t d = 0; d < dims.size(); ++d) {
    if (first->index[d] < 0 || first->index[d] >= dims[d]) return false;
    offset = offset * dims[d] + first->index[d];
  }
  return expected.Accepts(offset, first->got);
}

}  // namespace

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

std::vector<std::pair<std::string, const Tensor*>> Acceptable::Named() const {
  if (exact) return {{"expected", &ranges[0].first}};
  std::vector<std::pair<std::string, const Tensor*>> named;
  for (const auto& [low, high] : ranges) {
    const std::string prefix = named.empty() ? "" : "other_";
    named.insert(named.end(), {{prefix + "low", &low}, {prefix + "high", &high}});
  }
  if (may_be_nan) named.emplace_back("may_be_nan", &*may_be_nan);
  return named;
}

Acceptable AcceptableValues(Subject& subject) {
  Reference reference(subject.module, subject.inputs);
  const Expected& expected = reference.Under(subject.contract);
  const Tensor zeros(expected.type, subject.module.entry.result_shape().dims);
  Acceptable acceptable;
  int64_t weak = 0;
  for (const auto* elements : {&expected.elements, &expected.alternatives}) {
    if (elements == &expected.alternatives && elements->empty()) break;
    auto& [low, high] = acceptable.ranges.emplace_back(zeros, zeros);
    int64_t weak_here = 0;
    for (int64_t i = 0; i < zeros.size(); ++i) {
      const Interval& values = (*elements)[i].values;
      const bool numbers = values.has_numbers();
      low.Set(i, numbers ? values.low : std::numeric_limits<double>::quiet_NaN());
      high.Set(i, numbers ? values.high : std::numeric_limits<double>::quiet_NaN());
      weak_here += (*elements)[i].weak ? 1 : 0;
      acceptable.exact &= (values.is_point() || !numbers) && values == expected.elements[i].values;
      if (!values.nan) continue;
      if (!acceptable.may_be_nan) acceptable.may_be_nan.emplace(ElementType::kPred, zeros.dims());
      acceptable.may_be_nan->Set(i, 1);
    }
    weak = std::max(weak, weak_here);
  }
  if (zeros.size() == 0) {
    subject.out.remarks.emplace_back("The result is empty, so only a crash or an error can show.");
  }
  if (2 * weak > zeros.size()) {
    subject.out.remarks.emplace_back(
        "On this data most ranges are wide enough to hide a dropped product: a pass shows little.");
  }
  if (subject.whole && AcceptsRecordedValue(subject, expected)) {
    subject.out.remarks.emplace_back(
        "Under this contract the recorded wrong value is acceptable, so the check may pass.");
  }
  return acceptable;
}

}  // namespace convcheck

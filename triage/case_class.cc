#include "triage/case_class.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace convcheck {

namespace {

constexpr int64_t kNoEnd = ValueSet::kNoEnd;

// The part of [first, last] that the attribute can have. The last step of a flag or a word stands
// for all beyond it, so that equal sets compare equal.
void AddRange(const Attribute& attribute, int64_t first, int64_t last, ValueSet& set) {
  const bool ends = !attribute.words.empty() || attribute.steps.size() == 2;
  if (ends && first > attribute.steps.back()) return;
  first = std::max(first, attribute.steps[0]);
  if (first <= last) set.Add(first, ends && last >= attribute.steps.back() ? kNoEnd : last);
}

ValueSet Range(const Attribute& attribute, int64_t first, int64_t last) {
  ValueSet set;
  AddRange(attribute, first, last, set);
  return set;
}
ValueSet Present(const Attribute& a) { return Range(a, a.steps[0] + 1, kNoEnd); }
ValueSet Absent(const Attribute& a) { return Range(a, a.steps[0], a.steps[0]); }

absl::StatusOr<int64_t> ParseValue(const Attribute& attribute, absl::string_view text) {
  const std::vector<std::string>& words = attribute.words;
  if (const auto word = std::ranges::find(words, text); word != words.end()) {
    return word - words.begin();
  }
  int64_t number = 0;
  if (words.empty() && absl::SimpleAtoi(text, &number) && number >= 0 && number < kNoEnd) {
    return number;
  }
  return Invalid("'", Printable(text), "' is no value of ", attribute.name, ", which is ",
                 words.empty() ? "a whole number" : "one of " + absl::StrJoin(words, ", "));
}

// What follows the name: "=1|3..5|8..", ">=2" and the like.
absl::StatusOr<ValueSet> ParseCondition(const Attribute& attribute, absl::string_view text) {
  const bool less = absl::ConsumePrefix(&text, "<");
  const bool greater = !less && absl::ConsumePrefix(&text, ">");
  const int strict = absl::ConsumePrefix(&text, "=") ? 0 : 1;
  if (less || greater) {
    if (!attribute.words.empty()) return Invalid(attribute.name, " has no order: list its values");
    ASSIGN_OR_RETURN(const int64_t bound, ParseValue(attribute, text));
    return less ? Range(attribute, 0, bound - strict) : Range(attribute, bound + strict, kNoEnd);
  }
  ValueSet set;
  for (const absl::string_view choice : absl::StrSplit(text, '|')) {
    const size_t dots = attribute.words.empty() ? choice.find("..") : absl::string_view::npos;
    ASSIGN_OR_RETURN(const int64_t first, ParseValue(attribute, choice.substr(0, dots)));
    int64_t last = dots == absl::string_view::npos ? first : kNoEnd;
    if (last == kNoEnd && dots + 2 < choice.size()) {
      ASSIGN_OR_RETURN(last, ParseValue(attribute, choice.substr(dots + 2)));
    }
    if (last < first) return Invalid("the range ", choice, " runs backwards");
    AddRange(attribute, first, last, set);
  }
  return set;
}

bool NeedsConvert(const Attribute& a) {
  return a.name == "input_zero_point" || a.name == "kernel_zero_point";
}

bool IsSubset(const ValueSet& part, const ValueSet& whole) {
  return std::ranges::all_of(
      part.ranges(), [&](const auto& range) { return whole.Contains(range.first, range.second); });
}

std::string TermText(const Attribute& attribute, const ValueSet& set) {
  if (attribute.optional() && set == Present(attribute)) return attribute.name;
  if (attribute.optional() && set == Absent(attribute)) return "!" + attribute.name;
  std::vector<std::string> choices;
  for (int64_t i = 0; i < std::ssize(attribute.words); ++i) {
    if (set.Contains(i, i)) choices.push_back(attribute.words[i]);
  }
  for (const auto& [first, last] : set.ranges()) {
    if (!attribute.words.empty()) break;
    if (set.ranges().size() == 1 && last == kNoEnd)
      return absl::StrCat(attribute.name, ">=", first);
    choices.push_back(first == last    ? absl::StrCat(first)
                      : last == kNoEnd ? absl::StrCat(first, "..")
                                       : absl::StrCat(first, "..", last));
  }
  return absl::StrCat(attribute.name, "=", absl::StrJoin(choices, "|"));
}

}  // namespace

void ValueSet::Add(int64_t first, int64_t last) {
  std::erase_if(ranges_, [&](const auto& range) {
    if (range.first - 1 > last || range.second < first - 1) return false;
    first = std::min(first, range.first);
    last = std::max(last, range.second);
    return true;
  });
  ranges_[first] = last;
}

bool ValueSet::Contains(int64_t first, int64_t last) const {
  return std::ranges::any_of(
      ranges_, [&](const auto& range) { return range.first <= first && last <= range.second; });
}

bool ValueSet::ContainsAny(const Dims& values) const {
  return std::ranges::any_of(values, [&](int64_t value) { return Contains(value, value); });
}

bool ValueSet::Meets(const ValueSet& other) const {
  return std::ranges::any_of(ranges_, [&](const auto& own) {
    return std::ranges::any_of(other.ranges_, [&](const auto& range) {
      return own.first <= range.second && range.first <= own.second;
    });
  });
}

bool CaseClass::Contains(const Call& call) const {
  for (const auto& [position, set] : allowed) {
    if (!set.ContainsAny(Attributes()[position].get(call))) return false;
  }
  return std::ranges::all_of(
      computed, [&](const auto& term) { return term.second.ContainsAny(term.first.Of(call)); });
}

bool CaseClass::Requires(size_t attribute) const {
  const Attribute& own = Attributes()[attribute];
  const auto found = allowed.find(attribute);
  return own.optional() && found != allowed.end() &&
         !found->second.Contains(own.steps[0], own.steps[0]);
}

bool CaseClass::Restricts(size_t attribute) const {
  return allowed.contains(attribute) || std::ranges::any_of(computed, [&](const auto& term) {
           return std::ranges::count(term.first.factors, attribute) > 0;
         });
}

bool CaseClass::Restrict(const Quantity& quantity, const ValueSet& values) {
  const Attribute attribute = quantity.AsAttribute();
  const ValueSet all = Range(attribute, 0, quantity.modulus > 0 ? quantity.modulus - 1 : kNoEnd);
  ValueSet& both = quantity.is_attribute()
                       ? allowed.try_emplace(quantity.factors[0], all).first->second
                       : computed.try_emplace(quantity, all).first->second;
  const ValueSet earlier = std::exchange(both, {});
  for (const auto& [first, last] : values.ranges()) {
    for (const auto& [from, to] : earlier.ranges()) {
      AddRange(attribute, std::max(first, from), std::min(last, to), both);
    }
  }
  return !both.ranges().empty();
}

bool CaseClass::Includes(const CaseClass& other) const {
  if (not_on_ones && !other.not_on_ones) return false;
  if (!std::ranges::includes(other.not_on_all, not_on_all)) return false;
  for (const auto& [key, set] : computed) {
    if (!other.computed.contains(key) || !IsSubset(other.computed.at(key), set)) return false;
  }
  if (only && other.KeepsPostOps() && !KeepsPostOps()) return false;
  for (size_t i = 0; only && i < Attributes().size(); ++i) {
    if (!other.only || other.Requires(i) != Requires(i)) return false;
  }
  return std::ranges::all_of(allowed, [&](const auto& term) {
    const auto theirs = other.allowed.find(term.first);
    const ValueSet values =
        theirs != other.allowed.end() ? theirs->second : Range(Attributes()[term.first], 0, kNoEnd);
    return IsSubset(values, term.second);
  });
}

CaseClass WithFeaturesOf(const Call& call) {
  CaseClass cases = {.only = true};
  for (size_t i = 0; i < Attributes().size(); ++i) {
    if (Attributes()[i].IsIn(call)) cases.allowed[i] = Present(Attributes()[i]);
  }
  return cases;
}

CaseClass WithShapeOf(const Call& call) {
  CaseClass cases = WithFeaturesOf(call);
  for (size_t i = 0; i < Attributes().size(); ++i) {
    const Attribute& attribute = Attributes()[i];
    const bool skipped = attribute.optional()
                             ? !attribute.IsIn(call) || attribute.name == "wide_data"
                             : attribute.kind == Attribute::Kind::kTotal ||
                                   attribute.kind == Attribute::Kind::kDerived;
    if (skipped) continue;
    ValueSet& set = cases.allowed[i] = {};
    for (const int64_t value : attribute.get(call)) AddRange(attribute, value, value, set);
  }
  return cases;
}

absl::Status AddTerm(absl::string_view term, CaseClass& cases) {
  if (term == "only") {
    cases.only = true;
    return absl::OkStatus();
  }
  if (term == "not_on_ones") {
    cases.not_on_ones = true;
    return absl::OkStatus();
  }
  absl::string_view rest = term;
  if (absl::ConsumePrefix(&rest, "not_on_all=")) {
    for (const absl::string_view size : absl::StrSplit(rest, '|')) {
      if (std::ranges::count(kScannedSizes, size) == 0) {
        return Invalid("'", Printable(size), "' is not one of ",
                       absl::StrJoin(kScannedSizes, ", "));
      }
      cases.not_on_all.insert(PositionOf(size));
    }
    return absl::OkStatus();
  }
  const bool negated = absl::ConsumePrefix(&rest, "!");
  const absl::string_view name = rest.substr(0, rest.find_first_of("<=>"));
  rest.remove_prefix(name.size());
  ASSIGN_OR_RETURN(const Quantity quantity, ParseQuantity(name));
  const Attribute attribute = quantity.AsAttribute();
  if (rest.empty() ? !attribute.optional() : negated) {
    return Invalid("expected ", name, "=VALUE, or a comparison, with no spaces and no '!'");
  }
  ValueSet set = negated ? Absent(attribute) : Present(attribute);
  if (!rest.empty()) {
    ASSIGN_OR_RETURN(set, ParseCondition(attribute, rest));
  }
  if (!cases.Restrict(quantity, set))
    return Invalid("with '", Printable(term), "', no case is left");
  const size_t position = quantity.factors[0];
  // A post-op is a part of a fused call.
  return attribute.kind == Attribute::Kind::kPostOp && cases.Requires(position)
             ? AddTerm("fused", cases)
         : name == "in_place" && cases.Requires(position)      ? AddTerm("side_input", cases)
         : NeedsConvert(attribute) && cases.Requires(position) ? AddTerm("convert_in_front", cases)
                                                               : absl::OkStatus();
}

absl::StatusOr<CaseClass> ParseCaseClass(absl::string_view text) {
  CaseClass cases;
  for (const absl::string_view term : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    RETURN_IF_ERROR(AddTerm(term, cases));
  }
  return cases;
}

std::string ToString(const CaseClass& cases) {
  std::vector<std::string> terms;
  if (cases.only) terms.emplace_back("only");
  for (const auto& [position, set] : cases.allowed) {
    const Attribute& attribute = Attributes()[position];
    if (attribute.kind == Attribute::Kind::kPostOp && cases.Requires(position)) {
      std::erase(terms, "fused");
    }
    if (NeedsConvert(attribute) && cases.Requires(position)) std::erase(terms, "convert_in_front");
    const bool implied = attribute.kind == Attribute::Kind::kPostOp || attribute.name == "in_place";
    if (implied && std::ranges::count(terms, "!fused") > 0) continue;
    terms.push_back(TermText(attribute, set));
  }
  for (const auto& [quantity, set] : cases.computed)
    terms.push_back(TermText(quantity.AsAttribute(), set));
  if (cases.not_on_ones) terms.emplace_back("not_on_ones");
  if (!cases.not_on_all.empty()) {
    terms.push_back("not_on_all=" + absl::StrJoin(cases.not_on_all, "|", [](auto* out, size_t i) {
                      *out += Attributes()[i].name;
                    }));
  }
  return absl::StrJoin(terms, " ");
}

}  // namespace convcheck

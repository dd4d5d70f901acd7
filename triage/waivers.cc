#include "triage/waivers.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/pass_chain.h"
#include "base/pasted_text.h"
#include "base/text.h"
#include "generators/features.h"
#include "hlo/scanner.h"
#include "triage/case_filter.h"
#include "triage/membership.h"

namespace convcheck {

namespace {

constexpr int kWaiverVersion = 1;
constexpr size_t kMaxWaiverBytes = 4 << 20;
constexpr std::array kPatternKeys = {"backend", "version", "device",  "variant",
                                     "outcome", "message", "finding", "pass"};

std::vector<std::string> Alternatives(absl::string_view patterns) {
  return absl::StrSplit(patterns, " | ");
}

bool Glob(const std::string& patterns, const std::string& text) {
  return std::ranges::any_of(Alternatives(patterns), [&](const std::string& pattern) {
    // Only '*' is special: messages are full of brackets.
    return fnmatch(
               absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}}).c_str(),
               text.c_str(), 0) == 0;
  });
}

// The features that `only` is about, in a waiver's `case`.
std::vector<std::string> EssentialTerms(const Features& features) {
  const Features essential = features & ~IncidentalFeatures();
  std::vector<std::string> terms;
  for (Feature feature = 0; feature < FeatureCount(); ++feature) {
    if (essential[feature]) terms.emplace_back(FeatureName(feature));
  }
  if (features.any() && !features[*FindFeature("plain")]) terms.emplace_back("groups>1");
  return terms;
}

absl::Status SetField(const Source& source, absl::string_view key, absl::string_view value,
                      Waiver& waiver) {
  if (value.empty()) return source.ErrorAt(key, absl::StrCat(key, " has no value"));
  if (key == "reason") {
    waiver.reason = Printable(value);
  } else if (key == "when" || key == "case") {
    if (key == "when") waiver.when.emplace_back();
    for (const absl::string_view term :
         absl::StrSplit(value, absl::ByAnyChar(" \t,"), absl::SkipEmpty())) {
      const absl::Status status =
          key == "when" ? AddTerm(term, waiver.when.back()) : CaseTermHolds(term, {}, {}).status();
      if (!status.ok()) return source.ErrorAt(term, status.message());
      if (key == "case") waiver.case_terms.emplace_back(term);
    }
  } else if (std::ranges::count(kPatternKeys, key) > 0) {
    waiver.patterns[std::string(key)] = std::string(value);
  } else {
    return source.ErrorAt(
        key, absl::StrCat("unknown key '", Printable(key), "': the keys are ",
                          absl::StrJoin(kPatternKeys, ", "), ", when, case and reason"));
  }
  std::vector<const char*> failures;
  for (const Outcome outcome : kOutcomeNames.Values()) {
    if (IsFailure(outcome)) failures.push_back(kOutcomeNames[outcome]);
  }
  for (const std::string& pattern :
       key == "outcome" ? Alternatives(value) : std::vector<std::string>()) {
    if (std::ranges::none_of(failures, [&](const char* name) { return Glob(pattern, name); })) {
      return source.ErrorAt(value, absl::StrCat("'", Printable(pattern), "' is not one of ",
                                                absl::StrJoin(failures, ", ")));
    }
  }
  return absl::OkStatus();
}

// Whether the line is one of a waiver file, rather than prose around it.
bool IsWaiverLine(absl::string_view line) {
  const size_t sign = line.find('=');
  const absl::string_view key = absl::StripAsciiWhitespace(line.substr(0, sign));
  if (sign == absl::string_view::npos) return line == "[waiver]";
  return key == "format" || key == "reason" || key == "case" || key == "when" ||
         std::ranges::count(kPatternKeys, key) > 0;
}

// A pattern on one line that matches the text.
std::string PatternFor(const std::string& text) {
  const std::string pattern = absl::StrReplaceAll(text, {{"\n", "*"}, {" | ", "*"}});
  const absl::string_view stripped = absl::StripAsciiWhitespace(pattern);
  const bool plain =
      !stripped.empty() && stripped.size() == pattern.size() && Printable(pattern) == pattern;
  return plain ? pattern : "*";
}

// The lines of a waiver that name the finding's backend, variants and symptom.
std::string PatternsFor(const Finding& finding) {
  std::string text;
  const auto field = [&](const char* key, const std::string& value) {
    if (!value.empty() && value != "*") absl::StrAppend(&text, key, " = ", value, "\n");
  };
  // A library's fault is waived for the library alone, and so hides none of a pass before it.
  const std::string& name = finding.backend.info.name;
  size_t depth = PartsAtFault(name, finding.result.variant).size();
  for (const auto& [variant, count] : finding.variants) {
    depth = std::min(depth, PartsAtFault(name, variant).size());
  }
  const auto at_fault = [&](const std::string& variant) {
    return PartsAtFault(name, variant)[depth - 1];
  };
  field("backend", PatternFor(at_fault(finding.result.variant).backend));
  field("version", PatternFor(finding.backend.info.version));
  // A name such as SET/LAYOUT/KERNEL ends in the code that ran, which a longer run meets again
  // under other beginnings. But in ENGINE/LAYOUT the beginning matters, so two must have failed.
  std::map<std::string, std::string> by_end;
  for (const auto& [whole, count] : finding.variants) {
    const std::string variant = at_fault(whole).variant;
    const size_t slash = variant.rfind('/');
    const std::string end = slash == std::string::npos ? variant : variant.substr(slash);
    if (!by_end.emplace(end, PatternFor(variant)).second) by_end[end] = "*" + PatternFor(end);
  }
  std::set<std::string> variants;
  for (const auto& [end, pattern] : by_end) variants.insert(pattern);
  // In a chain, the variant is what tells the parts' failures from one of both together.
  const bool is_chain =
      UnchangedVariant(at_fault(finding.result.variant).backend, "default") != "default";
  if ((is_chain || !by_end.contains("default")) && !by_end.contains("(others)")) {
    field("variant", absl::StrJoin(variants, " | "));
  }
  field("outcome", kOutcomeNames[finding.result.outcome]);
  field("pass", PatternFor(finding.result.pass));
  field("message", PatternFor(finding.result.symptom));
  return text;
}

// Where no class was measured, that of the one call. The finding's name would not do for a layer or
// plain HLO: it depends on the data, and once it is waived the next kind of data is tried.
std::optional<CaseClass> ClassToWaive(const Finding& finding) {
  if (!finding.class_message.empty() &&
      !Glob(PatternFor(finding.result.symptom), finding.class_message)) {
    return std::nullopt;
  }
  if (finding.cases) return finding.cases->only ? finding.cases : std::nullopt;
  if (!finding.reproducible || finding.test_case.conv() == nullptr) return std::nullopt;
  const std::optional<Call> call = CallOf(finding.test_case, finding.result.steps);
  if (!call) return std::nullopt;
  const CaseClass own = WithShapeOf(*call);
  return own.Contains(*call) ? std::optional(own) : std::nullopt;
}

bool HasText(const Waiver& waiver, const char* key,
             std::initializer_list<absl::string_view> texts) {
  const auto found = waiver.patterns.find(key);
  return found == waiver.patterns.end() || std::ranges::any_of(texts, [&](absl::string_view text) {
           return Glob(found->second, std::string(text));
         });
}

// A library's waivers also hold behind a pass, for a failure in which that has no part.
bool IsForVariant(const Waiver& waiver, const BackendIdentity& backend,
                  const std::string& variant) {
  const std::vector<ChainPart> parts = PartsAtFault(backend.info.name, variant);
  const auto is_named = [&](const ChainPart& part) {
    const bool whole = &part == parts.data();
    return HasText(waiver, "backend", {part.backend, whole ? backend.spec : part.backend}) &&
           HasText(waiver, "variant", {part.variant});
  };
  return std::ranges::any_of(parts, is_named);
}

bool IsForBackend(const Waiver& waiver, const BackendIdentity& backend) {
  return NamesBackend(waiver, backend) && HasText(waiver, "version", {backend.info.version}) &&
         HasText(waiver, "device", {backend.info.device});
}

bool IsForOutcome(const Waiver& waiver, const CheckResult& result) {
  return HasText(waiver, "outcome", {kOutcomeNames[result.outcome]}) &&
         HasText(waiver, "pass", {result.pass});
}

bool IsForMessage(const Waiver& waiver, const CheckResult& result) {
  return HasText(waiver, "message", {result.message, result.symptom});
}

// The first of its patterns that matches one of the texts. What matches that matches them too.
std::string MessagePattern(const Waiver& waiver, std::initializer_list<std::string> texts) {
  const auto patterns = waiver.patterns.find("message");
  if (patterns == waiver.patterns.end()) return "*";
  for (const std::string& text : texts) {
    for (const std::string& pattern : Alternatives(patterns->second)) {
      if (Glob(pattern, text)) return pattern;
    }
  }
  return "*";
}

bool CaseTermsHold(const Waiver& waiver, const Case& test_case, bool reduced) {
  if (waiver.case_terms.empty()) return true;
  const Features features = FeaturesOf(test_case);
  const auto named = [&](const std::string& term) {
    return std::ranges::count(waiver.case_terms, term) > 0;
  };
  if (reduced && named("only") && !std::ranges::all_of(EssentialTerms(features), named)) {
    return false;
  }
  const Conv* conv = test_case.program.sole_conv();
  return conv != nullptr && std::ranges::all_of(waiver.case_terms, [&](const std::string& term) {
           return ValueOrDie(CaseTermHolds(term, features, *conv));
         });
}

bool AnyClass(const Waiver& waiver, absl::FunctionRef<bool(const CaseClass&)> holds) {
  return waiver.when.empty() || std::ranges::any_of(waiver.when, holds);
}

bool WhenHolds(const Waiver& waiver, const CaseClass& when, const Finding& finding) {
  if (when.only && !finding.class_message.empty() &&
      !HasText(waiver, "message", {finding.class_message})) {
    return false;
  }
  if (finding.cases) return when.Includes(*finding.cases);
  const std::optional<Call> call = CallOf(finding.test_case, finding.result.steps);
  if (!call || !when.Contains(*call) || when.not_on_ones || !when.not_on_all.empty()) return false;
  const CaseClass own = WithFeaturesOf(*call);
  return !when.only || std::ranges::all_of(own.allowed, [&](const auto& feature) {
    return when.Requires(feature.first);
  });
}

bool Matches(const Waiver& waiver, const Finding& finding, const std::string& variant,
             const std::string& message) {
  return IsForBackend(waiver, finding.backend) && IsForVariant(waiver, finding.backend, variant) &&
         IsForOutcome(waiver, finding.result) &&
         HasText(waiver, "message", {message, finding.result.symptom}) &&
         HasText(waiver, "finding", {finding.name}) &&
         AnyClass(waiver,
                  [&](const CaseClass& when) { return WhenHolds(waiver, when, finding); }) &&
         // The case of a finding that was not reduced says nothing of its other failures.
         (finding.reduced || !waiver.NeedsReduction()) &&
         CaseTermsHold(waiver, finding.test_case, /*reduced=*/true);
}

}  // namespace

absl::StatusOr<std::vector<Waiver>> ParseWaivers(absl::string_view text,
                                                 absl::string_view file_name) {
  const Source source = {file_name, text};
  std::vector<Waiver> waivers;
  std::set<absl::string_view> keys;
  if (text.size() > kMaxWaiverBytes) {
    return source.ErrorAt(text, "the file is larger than the limit of 4 MiB for waivers");
  }
  bool in_prose = true;  // Above the first entry, and after a Markdown fence.
  bool has_format = false;
  absl::string_view first_prose;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    if (IsFence(line) || (in_prose && !IsWaiverLine(line))) {
      in_prose = true;
      if (first_prose.empty()) first_prose = line;
      continue;
    }
    if (line == "[waiver]") {
      in_prose = false;
      waivers.push_back({.location = absl::StrCat(file_name, ":", number)});
      keys.clear();
      continue;
    }
    const size_t sign = line.find('=');
    if (sign == absl::string_view::npos) {
      return source.ErrorAt(line, "expected '[waiver]' or 'key = value'");
    }
    const absl::string_view key = absl::StripAsciiWhitespace(line.substr(0, sign));
    const absl::string_view value = absl::StripAsciiWhitespace(line.substr(sign + 1));
    if (key == "format") {
      has_format = true;
      in_prose = false;
      if (value == absl::StrCat(kWaiverVersion)) continue;
      if (value.empty() || !std::ranges::all_of(value, absl::ascii_isdigit)) {
        return source.ErrorAt(value, "expected a number, with no quotes or comment");
      }
      return source.ErrorAt(value, absl::StrCat("this convcheck reads waivers of format ",
                                                kWaiverVersion, " only: use a newer one"));
    }
    if (waivers.empty() || in_prose) {
      return source.ErrorAt(line, "expected '[waiver]' before this line");
    }
    if (!keys.insert(key).second && key != "when") {
      return source.ErrorAt(key,
                            absl::StrCat(key, " is given twice: is a '[waiver]' line missing?"));
    }
    RETURN_IF_ERROR(SetField(source, key, value, waivers.back()));
  }
  if (waivers.empty() && !has_format && !first_prose.empty()) {
    return source.ErrorAt(first_prose, "expected '[waiver]' or 'key = value'");
  }
  for (const Waiver& waiver : waivers) {
    if (waiver.reason.empty()) return Invalid(waiver.location, ":1: the waiver needs a reason");
    if (waiver.patterns.empty() && waiver.when.empty() && waiver.case_terms.empty()) {
      return Invalid(waiver.location,
                     ":1: the waiver has no condition, and would waive everything");
    }
  }
  return waivers;
}

std::string Waiver::Title() const { return absl::StrCat(Printable(location), " (", reason, ")"); }

std::optional<Finding> FindWaiver(CaseRunner& runner, const std::vector<Waiver>& waivers,
                                  const BackendIdentity& backend, const Failure& failure,
                                  bool quickly) {
  const CheckResult& own = failure.result;
  std::optional<Call> call;
  // Those with its own symptom first. Without its other features, a wrong result may get the other.
  for (const bool own_message : {true, false}) {
    for (const Waiver& waiver : waivers) {
      if (waiver.NeedsReduction() || !IsForOutcome(waiver, own) ||
          IsForMessage(waiver, own) != own_message ||
          (!own_message && own.outcome != Outcome::kWrongResult) ||
          !IsForBackend(waiver, backend) || !IsForVariant(waiver, backend, own.variant)) {
        continue;
      }
      if (!call) call = CallOf(failure.test_case, own.steps);
      const auto is_alike = [&](const CheckResult& result) {
        return result.outcome == own.outcome && result.pass == own.pass &&
               IsForMessage(waiver, result);
      };
      std::optional<Failure> evidence;
      CaseClass cases;
      if (waiver.when.empty() && own_message) evidence = failure;
      for (size_t i = 0; call && !evidence && i < waiver.when.size(); ++i) {
        cases = waiver.when[i];
        evidence = FailureInClass(runner, failure, *call, cases, is_alike, quickly);
      }
      if (!evidence) continue;
      // A later waiver must be held to this failure's words, not to those of a simpler case.
      std::string class_message;
      if (own.outcome != Outcome::kWrongResult && !SameInWords(evidence->result, own)) {
        class_message =
            MessagePattern(waiver, {evidence->result.symptom, evidence->result.message});
        evidence = failure;
      }
      Finding finding = MakeFinding(backend, std::move(evidence->test_case), evidence->result, "");
      finding.reduced = false;
      finding.cases = std::move(cases);
      finding.class_message = std::move(class_message);
      return finding;
    }
  }
  return std::nullopt;
}

std::vector<const Waiver*> WaiversOver(const std::vector<Waiver>& waivers,
                                       const BackendIdentity& backend, const Case& test_case,
                                       const std::vector<CheckResult>& results) {
  std::vector<const Waiver*> over;
  std::optional<Call> call;
  for (const Waiver& waiver : waivers) {
    if (results.empty() || !IsForBackend(waiver, backend)) continue;
    if (!waiver.when.empty() && !call) call = CallOf(test_case, results.back().steps);
    const auto ran_there = [&](const CheckResult& result) {
      if (result.outcome == Outcome::kUnsupported) return false;
      if (IsForVariant(waiver, backend, result.variant)) return true;
      const std::string unchanged = UnchangedVariant(backend.info.name, result.variant);
      return unchanged != result.variant && IsForVariant(waiver, backend, unchanged);
    };
    if (AnyClass(waiver, [&](const CaseClass& when) { return call && when.Contains(*call); }) &&
        CaseTermsHold(waiver, test_case, /*reduced=*/false) &&
        std::ranges::any_of(results, ran_there)) {
      over.push_back(&waiver);
    }
  }
  return over;
}

bool IsWaived(const std::vector<Waiver>& waivers, const Finding& finding,
              const std::string& variant) {
  return std::ranges::all_of(finding.MessagesOn(variant), [&](const std::string& message) {
    return std::ranges::any_of(
        waivers, [&](const Waiver& waiver) { return Matches(waiver, finding, variant, message); });
  });
}

std::string CoveringPattern(const std::vector<Waiver>& waivers, const Finding& finding,
                            const std::string& variant, const std::string& message) {
  for (const Waiver& waiver : waivers) {
    if (waiver.patterns.contains("message") && Matches(waiver, finding, variant, message)) {
      return MessagePattern(waiver, {message, finding.result.symptom});
    }
  }
  return "*";
}

void CountUnder(Finding& finding, const std::string& variant, const std::string& message,
                const std::vector<Waiver>& waivers) {
  const bool has_room =
      std::ssize(finding.messages) < kMaxMessages || finding.messages.contains(message);
  finding.Add(variant, has_room ? message : CoveringPattern(waivers, finding, variant, message));
}

std::vector<std::string> ApplyWaivers(const std::vector<Waiver>& waivers,
                                      std::vector<Finding>& findings) {
  std::set<const Waiver*> used;
  for (Finding& finding : findings) {
    std::set<std::string> reasons;
    std::vector<std::string> uncovered;
    for (const auto& [variant, count] : finding.variants) {
      for (const std::string& message : finding.MessagesOn(variant)) {
        bool covered = false;
        for (const Waiver& waiver : waivers) {
          if (!Matches(waiver, finding, variant, message)) continue;
          covered = true;
          used.insert(&waiver);
          reasons.insert(waiver.reason);
        }
        if (covered) continue;
        uncovered.push_back(message == finding.result.message ? variant
                            : message == "*" ? variant + " with messages that were not kept"
                                             : absl::StrCat(variant, " with '", message, "'"));
      }
    }
    if (finding.untested > 0) {
      uncovered.push_back(Counted(finding.untested, "untested failure"));
    }
    finding.waiver = uncovered.empty() ? absl::StrJoin(reasons, "; ") : "";
    finding.near_waiver = reasons.empty() ? "" : Abbreviate(absl::StrJoin(uncovered, ", "), 300);
  }
  std::vector<std::string> unused;
  for (const Waiver& waiver : waivers) {
    if (!used.contains(&waiver)) unused.push_back(waiver.Title());
  }
  return unused;
}

bool IsForOtherSetting(const Waiver& waiver, const BackendIdentity& backend,
                       const std::vector<std::string>& variants) {
  const auto named = [&](const std::string& variant) {
    return IsForVariant(waiver, backend, variant);
  };
  return !IsForBackend(waiver, backend) ||
         (!variants.empty() && std::ranges::none_of(variants, named));
}

bool NamesBackend(const Waiver& waiver, const BackendIdentity& backend) {
  const std::string& name = backend.info.name;
  return std::ranges::any_of(PartsAtFault(name, UnchangedVariant(name, "default")),
                             [&](const ChainPart& part) {
                               return HasText(waiver, "backend", {part.backend, backend.spec});
                             });
}

std::string SuggestWaivers(absl::Span<const Finding* const> findings, const std::string& reason) {
  // Findings that differ only in their class share an entry.
  std::vector<std::string> entries;
  std::map<std::string, size_t> positions;
  for (const Finding* finding : findings) {
    const std::optional<CaseClass> cases = ClassToWaive(*finding);
    if (!finding->reduced && !cases) {
      entries.push_back(absl::StrCat("# ", finding->name, " is all that a wider waiver covered. ",
                                     "Run again without that, to tell its faults apart.\n"));
      continue;
    }
    // With no class, only its name tells it from other failures.
    const std::string patterns =
        PatternsFor(*finding) + (cases ? "" : "finding = " + finding->name + "\n");
    const auto [position, added] = positions.emplace(patterns, entries.size());
    if (added) entries.push_back("[waiver]\n" + patterns);
    if (cases) absl::StrAppend(&entries[position->second], "when = ", ToString(*cases), "\n");
  }
  const std::string last = absl::StrCat(
      "reason = ", reason.empty() ? "Known since finding " + findings[0]->name : reason, "\n");
  std::string text;
  for (const std::string& entry : entries) text += entry[0] == '#' ? entry : entry + last;
  return text;
}

}  // namespace convcheck

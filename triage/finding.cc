#include "triage/finding.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "backends/pass_chain.h"
#include "base/hash.h"
#include "base/text.h"
#include "generators/features.h"
#include "isolation/strict_runner.h"

namespace convcheck {

namespace {

constexpr size_t kMaxVariants = 256;
constexpr const char* kOtherVariants = "(others)";

// The notes that have a field of their own, in the order that they are written.
template <typename FindingType, typename Text>
auto Fields(FindingType& finding, Text& steps) {
  return std::array{std::pair("finding", &finding.name),
                    std::pair("backend", &finding.backend.spec),
                    std::pair("name", &finding.backend.info.name),
                    std::pair("version", &finding.backend.info.version),
                    std::pair("device", &finding.backend.info.device),
                    std::pair("flags", &finding.backend.info.flags),
                    std::pair("variant", &finding.result.variant),
                    std::pair("engine", &finding.result.engine),
                    std::pair("contract", &finding.result.contract),
                    std::pair("on its behalf", &steps),
                    std::pair("origin", &finding.origin),
                    std::pair("pass", &finding.result.pass),
                    std::pair("crashed in", &finding.result.crashed_in),
                    std::pair("symptom", &finding.result.symptom),
                    std::pair("message", &finding.result.message)};
}

bool HasOwnWords(const CheckResult& result) {
  return result.symptom != kWrongValues && result.symptom != kLostPrecision;
}

}  // namespace

int64_t Finding::failures() const {
  int64_t total = 0;
  for (const auto& [variant, count] : variants) total += count;
  return total;
}

void Finding::Count(const std::string& variant, int64_t count) {
  variants[variants.size() < kMaxVariants || variants.contains(variant) ? variant
                                                                        : kOtherVariants] += count;
}

void Finding::Add(const std::string& variant, const std::string& message, int64_t count) {
  Count(variant, count);
  if (HasOwnWords(result))
    messages[message].insert(variants.contains(variant) ? variant : kOtherVariants);
}

std::vector<std::string> Finding::MessagesOn(const std::string& variant) const {
  std::vector<std::string> found;
  for (const auto& [message, on] : messages) {
    if (on.contains(variant)) found.push_back(message);
  }
  // A reduced case may fail in other words than each of those that it stands for.
  if (found.empty() || (variant == result.variant && !std::ranges::count(found, result.message))) {
    found.push_back(result.message);
  }
  return found;
}

bool SameInWords(const CheckResult& a, const CheckResult& b) {
  return SameFailure(a, b) && (!HasOwnWords(a) || a.message == b.message);
}

Severity SeverityOf(const Finding& finding) {
  const CheckResult& result = finding.result;
  if (result.outcome == Outcome::kNondeterministic) return Severity::kPrecision;
  if (result.outcome != Outcome::kWrongResult) return Severity::kGrave;
  const ValueKinds kinds = ValueKindsOf(finding.test_case);
  if (kinds.contains(ValueKind::kNans) || kinds.contains(ValueKind::kInfinities)) {
    return Severity::kNonFinite;
  }
  return result.symptom == kLostPrecision ? Severity::kPrecision : Severity::kGrave;
}

std::string ImplementationOf(const CheckResult& result) {
  return result.engine.empty() ? result.variant.substr(result.variant.rfind('/') + 1)
                               : result.engine;
}

bool GoesByValue(const CheckResult& known, const CheckResult& other) {
  return known.first && known.symptom == kWrongValues &&
         ImplementationOf(known) != ImplementationOf(other);
}

bool DifferByValue(const Finding& a, const Finding& b) {
  return a.reduced && GoesByValue(a.result, b.result) && a.test_case == b.test_case &&
         a.result.first != b.result.first;
}

Finding MakeFinding(BackendIdentity backend, Case test_case, CheckResult result,
                    std::string origin) {
  std::string identity = absl::StrCat(
      backend.info.name, "\n", kOutcomeNames[result.outcome], "\n", result.symptom, result.pass,
      "\n", FormatReproducer({.program = test_case.program, .conditions = test_case.conditions}));
  for (const ValueKind kind : ValueKindsOf(test_case)) identity += kValueKindNames[kind];
  identity += PartLeftOut(backend.info.name, result.variant);
  const uint64_t hash = HashText(identity);
  return {absl::StrFormat("%010x", hash >> 24), std::move(backend), std::move(test_case),
          std::move(result), std::move(origin)};
}

size_t CountAmong(std::vector<Finding>& findings, Finding finding) {
  for (;; finding.name += "b") {
    auto known = std::ranges::find(findings, finding.name, &Finding::name);
    if (known == findings.end()) known = findings.insert(known, finding);
    if (known->backend == finding.backend && SameClass(*known, finding) &&
        FeaturesOf(known->test_case) == FeaturesOf(finding.test_case)) {
      known->Add(finding.result.variant, finding.result.message);
      return known - findings.begin();
    }
  }
}

Reproducer ReproducerOf(const Finding& finding) {
  Notes notes = {{"convcheck", ConvcheckVersion()}};
  const std::string steps = ToString(finding.result.steps);
  for (const auto& [key, value] : Fields(finding, steps)) {
    if (value == &finding.result.symptom) {
      notes.emplace_back("outcome", kOutcomeNames[finding.result.outcome]);
    }
    if (!value->empty() &&
        (value != &finding.backend.info.name || *value != finding.backend.spec)) {
      notes.emplace_back(key, *value);
    }
  }
  for (const auto& [key, value] : finding.backend.options) {
    notes.emplace_back("option", absl::StrCat(key, "=", value));
  }
  for (const auto& [key, value] : finding.result.details) {
    for (const absl::string_view line : absl::StrSplit(value, '\n')) notes.emplace_back(key, line);
  }
  return {finding.test_case, std::move(notes)};
}

std::string FormatFinding(const Finding& finding) {
  return FormatReproducer(finding.test_case, ReproducerOf(finding).notes);
}

Finding RecordedFinding(const Reproducer& reproducer) {
  Finding finding = {.test_case = reproducer.test_case};
  std::string steps;
  const auto fields = Fields(finding, steps);
  Notes& details = finding.result.details;
  for (const auto& [key, raw] : reproducer.notes) {
    const std::string value = Printable(raw);
    const auto* field =
        std::ranges::find_if(fields, [&, &key = key](const auto& f) { return key == f.first; });
    if (field != fields.end()) {
      *field->second = value;
    } else if (key == "outcome") {
      finding.result.outcome = kOutcomeNames.Find(value).value_or(Outcome::kPass);
    } else if (key == "option") {
      finding.backend.options.insert(absl::StrSplit(value, absl::MaxSplits('=', 1)));
    } else if ((key == "output" || key == kBeforePass || key == kAfterPass) && !details.empty() &&
               details.back().first == key) {
      absl::StrAppend(&details.back().second, "\n", value);
    } else if (key != "convcheck") {
      details.emplace_back(key, value);
    }
  }
  finding.result.steps = ParseSteps(steps);
  if (finding.result.message.starts_with(kDeclinedMessage))
    finding.result.refusal = Refusal::kDeclined;
  finding.result.first =
      RecordedMismatch(details, finding.test_case.module().entry.result_shape().type);
  if (finding.backend.info.name.empty()) finding.backend.info.name = finding.backend.spec;
  return finding;
}

}  // namespace convcheck

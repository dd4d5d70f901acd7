// A finding: a class of failures, with its smallest known case. causes.h groups them for display.
#ifndef CONVCHECK_TRIAGE_FINDING_H_
#define CONVCHECK_TRIAGE_FINDING_H_

#include <map>
#include <set>
#include <string>

#include "backends/backend.h"
#include "properties/outcome.h"
#include "triage/case_class.h"

namespace convcheck {

// A backend as the user named it, and as it describes itself.
struct BackendIdentity {
  std::string spec;
  BackendInfo info;
  std::map<std::string, std::string> options;
  bool operator==(const BackendIdentity&) const = default;

  // Its options for another machine, where the number of a card means nothing. The first card takes
  // its place, since with none PyTorch would take the CPU.
  std::map<std::string, std::string> OptionsElsewhere() const {
    std::map<std::string, std::string> moved = options;
    if (moved.contains("device")) moved["device"] = "0";
    return moved;
  }
};

struct Finding {
  // The same in every run in which the backend fails in this way on this module and
  // these kinds of value.
  std::string name;
  BackendIdentity backend;
  Case test_case;
  CheckResult result;
  std::string origin;                       // "seed 7, case 123", or a file.
  std::map<std::string, int64_t> variants;  // The failures put down to this finding, by variant.
  // Their messages, each with its variants. They share a symptom, but a waiver can tell them apart.
  std::map<std::string, std::set<std::string>> messages;
  std::string waiver;       // The reason, if it is waived.
  std::string near_waiver;  // If one covers only some of its failures, the rest.
  bool reproducible = true;
  bool reduced = true;  // Else it stands for the failures that a waiver covered.
  // The class that each of its failures was tested to be in, but for the `untested` ones.
  std::optional<CaseClass> cases;
  // If the simpler cases of that test failed in other words, the waiver's pattern for those.
  std::string class_message;
  int64_t untested = 0;

  int64_t failures() const;
  // Keeps the number of variants bounded.
  void Count(const std::string& variant, int64_t count = 1);
  // Also keeps their message.
  void Add(const std::string& variant, const std::string& message, int64_t count = 1);
  // Those of the variant's failures, and that of the finding's own case if it is of that variant or
  // none is kept.
  std::vector<std::string> MessagesOn(const std::string& variant) const;
};

inline bool SameClass(const Finding& a, const Finding& b) {
  return a.cases == b.cases && a.class_message == b.class_message;
}

// SameFailure, and with one message unless that is only a count of wrong elements.
bool SameInWords(const CheckResult& a, const CheckResult& b);

// The gravest first.
enum class Severity : uint8_t { kGrave, kPrecision, kNonFinite };
inline constexpr Names<Severity, 3> kSeverityNames = {{"grave", "precision", "NaN and Inf only"}};
Severity SeverityOf(const Finding& finding);

// The code that ran: the engine, or the end of a name such as SET/LAYOUT/KERNEL.
std::string ImplementationOf(const CheckResult& result);

// Wrong values of two implementations are one fault only if they are the same values.
bool GoesByValue(const CheckResult& known, const CheckResult& other);
// Whether two findings of one case are two faults by that rule.
bool DifferByValue(const Finding& a, const Finding& b);

// With no failure counted yet.
Finding MakeFinding(BackendIdentity backend, Case test_case, CheckResult result,
                    std::string origin);

// Counts a failure among those of cases that were not triaged, and returns its position. Failures
// of one name stay apart wherever a waiver could tell them apart.
size_t CountAmong(std::vector<Finding>& findings, Finding finding);

// The finding as a reproducer, and what a reproducer records. A file that records no failure gives
// a result that passes, and one that records no backend an empty spec.
Reproducer ReproducerOf(const Finding& finding);
std::string FormatFinding(const Finding& finding);
Finding RecordedFinding(const Reproducer& reproducer);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_FINDING_H_

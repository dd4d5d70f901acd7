// What became of one variant on one case.
#ifndef CONVCHECK_PROPERTIES_OUTCOME_H_
#define CONVCHECK_PROPERTIES_OUTCOME_H_

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "backends/backend.h"
#include "cases/reproducer.h"

namespace convcheck {

enum class Outcome : uint8_t {
  kPass,  // The only one that counts as a checked value.
  kPlanned,
  kUnsupported,
  kInconclusive,
  kWrongResult,
  kCrash,
  kHang,
  kMemoryDamage,
  kNondeterministic,
  kError,
};
inline constexpr int kOutcomeCount = 10;
inline constexpr Names<Outcome, kOutcomeCount> kOutcomeNames = {
    {"pass", "planned", "unsupported", "inconclusive", "wrong result", "crash", "hang",
     "memory damage", "nondeterministic", "error"}};

constexpr bool IsClean(Outcome outcome) {
  return outcome == Outcome::kPass || outcome == Outcome::kPlanned;
}
constexpr bool IsFailure(Outcome outcome) {
  return !IsClean(outcome) && outcome != Outcome::kUnsupported && outcome != Outcome::kInconclusive;
}

// The symptoms of a wrong result.
inline constexpr const char* kWrongValues = "values";
inline constexpr const char* kLostPrecision = "precision";

// The details that hold the module's text on each side of CheckResult::pass.
inline constexpr const char* kBeforePass = "before";
inline constexpr const char* kAfterPass = "after";

// A message without the numbers and types that change as its case shrinks.
std::string SymptomOf(absl::string_view message);

// The first wrong element of a result.
struct Mismatch {
  Dims index;
  double got = 0;
  // Two NaNs are the same value here.
  bool operator==(const Mismatch& other) const {
    return index == other.index && (got == other.got || (std::isnan(got) && std::isnan(other.got)));
  }
};

// "[0,2] got 7", with which the field `first` of a reproducer starts.
std::string ToString(const Mismatch& mismatch, ElementType type);
std::optional<Mismatch> RecordedMismatch(const Notes& notes, ElementType type);

struct CheckResult {
  std::string variant;  // Empty if the backend did not get as far as listing any.
  Outcome outcome = Outcome::kPass;
  std::string message;  // "12 of 48 elements", "SIGSEGV", or why the case was declined.
  // What stays the same when a failing case shrinks: the message without its numbers, a signal.
  std::string symptom;
  std::string contract;  // Where it is weaker than the default.
  Steps steps;
  Notes details;       // The diagnosis, and the backend's last output. For display only.
  std::string pass;    // Of a compiler: the first after which the module is wrong.
  std::string engine;  // As Variant::engine.
  Refusal refusal = Refusal::kNone;
  std::optional<Mismatch> first;    // Of a wrong result, if it was diagnosed.
  std::string crashed_in;           // The top of the stack, if the backend crashed in our worker.
  std::optional<Module> rewritten;  // Variant::rewritten, if the variant was only to be listed.
  std::optional<int64_t> output_part;  // From CheckOptions::end_output.
};

inline bool SameFailure(const CheckResult& a, const CheckResult& b) {
  return a.outcome == b.outcome && a.symptom == b.symptom && a.pass == b.pass;
}

}  // namespace convcheck

#endif  // CONVCHECK_PROPERTIES_OUTCOME_H_

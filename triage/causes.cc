#include "triage/causes.h"

#include <algorithm>

#include "triage/reducer.h"

namespace convcheck {

namespace {

// Left out when two classes are compared. One fault often has a class for each type, and the others
// only say more about a kernel or padding that is counted already.
constexpr std::array kIgnoredAttributes = {"type",          "result",  "padded_sides",
                                           "cropped_sides", "margins", "kernel_shape"};

// Chosen on the zoo: less merges distinct faults, and more splits single ones.
constexpr double kLeastOverlap = 0.6;

// The attributes that a class restricts, but for features that it only excludes: those are whatever
// sends a call down another path.
std::vector<size_t> Needs(const CaseClass& cases) {
  std::vector<size_t> needs;
  for (const auto& [position, values] : cases.allowed) {
    const Attribute& attribute = Attributes()[position];
    if (attribute.kind == Attribute::Kind::kDerived) continue;
    if (attribute.optional() ? cases.Requires(position)
                             : std::ranges::count(kIgnoredAttributes, attribute.name) == 0) {
      needs.push_back(position);
    }
  }
  return needs;
}

bool ShareTypes(const CaseClass& a, const CaseClass& b) {
  return std::ranges::all_of(std::array{PositionOf("type"), PositionOf("result")}, [&](size_t i) {
    return !a.allowed.contains(i) || !b.allowed.contains(i) ||
           a.allowed.at(i).Meets(b.allowed.at(i));
  });
}

// Such a fault has a class for each feature that can supply those, such as a zero point.
bool NeedsLargeValues(const CaseClass& cases) {
  return cases.not_on_ones || cases.Requires(PositionOf("wide_data"));
}

// The share of their needs that two classes have in common.
double Overlap(const CaseClass& a, const CaseClass& b) {
  const std::vector<size_t> of_a = Needs(a);
  const std::vector<size_t> of_b = Needs(b);
  const auto shared = std::ranges::count_if(of_a, [&](size_t need) {
    return std::ranges::count(of_b, need) > 0 &&
           (Attributes()[need].optional() || a.allowed.at(need).Meets(b.allowed.at(need)));
  });
  const size_t all = of_a.size() + of_b.size();
  return all == 0 ? 1 : 2 * static_cast<double>(shared) / static_cast<double>(all);
}

// The builds of a kernel for several instruction sets, such as jit_int8:avx512_core and
// jit_int8:avx512_core_vnni, share their source and most of their faults.
std::string KernelOf(const CheckResult& result) {
  const std::string name = ImplementationOf(result);
  return result.engine.empty() ? name.substr(0, name.find(':')) : name;
}

// An overrun also shows as a crash or as wrong values.
bool MayBeOverrun(const CheckResult& damage, const CheckResult& other) {
  return damage.outcome == Outcome::kMemoryDamage &&
         (other.outcome == Outcome::kCrash || other.symptom == kWrongValues);
}

bool HaveOneCause(const Finding& a, const Finding& b) {
  const CheckResult& x = a.result;
  const CheckResult& y = b.result;
  if (!a.waiver.empty() || !b.waiver.empty() || a.backend.spec != b.backend.spec ||
      a.backend.info.version != b.backend.info.version) {
    return false;
  }
  const bool measured = a.cases && b.cases;
  const bool alike = measured && Overlap(*a.cases, *b.cases) >= kLeastOverlap;
  const bool same_kernel = KernelOf(x) == KernelOf(y);
  if (!SameFailure(x, y)) return (MayBeOverrun(x, y) || MayBeOverrun(y, x)) && same_kernel && alike;
  if (x.outcome == Outcome::kError) return true;
  if (!x.crashed_in.empty() || !y.crashed_in.empty()) return x.crashed_in == y.crashed_in;
  if (x.outcome == Outcome::kCrash) return same_kernel || alike;
  if (!same_kernel) return false;
  const bool share_types = !measured || ShareTypes(*a.cases, *b.cases);
  if (x.symptom == kLostPrecision) return share_types;
  return x.symptom != kWrongValues || alike ||
         (measured && share_types && NeedsLargeValues(*a.cases) && NeedsLargeValues(*b.cases));
}

}  // namespace

std::vector<Cause> GroupByCause(const std::vector<Finding>& findings) {
  std::vector<Cause> causes;
  for (const Finding& finding : findings) {
    const auto same = std::ranges::find_if(causes, [&](const Cause& cause) {
      return std::ranges::any_of(
          cause, [&](const Finding* known) { return HaveOneCause(*known, finding); });
    });
    (same != causes.end() ? *same : causes.emplace_back()).push_back(&finding);
  }
  for (Cause& cause : causes)
    std::ranges::stable_sort(cause, {}, [](const Finding* f) { return SeverityOf(*f); });
  std::ranges::stable_sort(causes, {}, [](const Cause& cause) {
    return std::pair(!cause[0]->waiver.empty(), SeverityOf(*cause[0]));
  });
  return causes;
}

int64_t CountNewCauses(const std::vector<Finding>& findings) {
  return std::ranges::count_if(GroupByCause(findings),
                               [](const Cause& cause) { return cause[0]->waiver.empty(); });
}

}  // namespace convcheck

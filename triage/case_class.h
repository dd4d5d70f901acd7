// A class of cases, as conditions on the attributes of their calls. It is a waiver's `when`.
//
//   only type=f16|bf16 stride=3 input_features>=17 !padding result_width%4=3
#ifndef CONVCHECK_TRIAGE_CASE_CLASS_H_
#define CONVCHECK_TRIAGE_CASE_CLASS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "triage/call.h"
#include "triage/quantity.h"

namespace convcheck {

class ValueSet {
 public:
  static constexpr int64_t kNoEnd = INT64_MAX;

  void Add(int64_t first, int64_t last);
  bool Contains(int64_t first, int64_t last) const;
  bool ContainsAny(const Dims& values) const;
  bool Meets(const ValueSet& other) const;
  // Disjoint, not adjacent, and ascending.
  const std::map<int64_t, int64_t>& ranges() const { return ranges_; }
  bool operator==(const ValueSet&) const = default;

 private:
  std::map<int64_t, int64_t> ranges_;
};

// The sizes that size_scan.h varies. `input_size` stands for all spatial sizes.
inline constexpr std::array kScannedSizes = {"input_size",     "kernel", "output_features",
                                             "input_features", "batch",  "feature_groups",
                                             "batch_groups"};

struct CaseClass {
  // By position in Attributes(). One of a call's values must be in the set.
  std::map<size_t, ValueSet> allowed;
  // Likewise for products and remainders.
  std::map<Quantity, ValueSet> computed;
  // A failure belongs to the class only if it needs no feature that the class does not require.
  bool only = false;
  // And only if it goes away on operands of 0 and 1 in magnitude, as saturation does.
  bool not_on_ones = false;
  // And only if it goes away at some other value of each of these, which are among kScannedSizes.
  std::set<size_t> not_on_all;

  // These look at the call alone: at `allowed` and `computed`.
  bool Contains(const Call& call) const;
  bool Requires(size_t attribute) const;
  bool Restricts(size_t attribute) const;

  // Leaves only the calls that have one of these values. Returns whether any value is left.
  bool Restrict(const Quantity& quantity, const ValueSet& values);

  // Whether `only` leaves a failure its post-ops: the class is of any list of some length.
  bool KeepsPostOps() const { return allowed.contains(PositionOf("listed_post_ops")); }

  bool Includes(const CaseClass& other) const;
  bool operator==(const CaseClass&) const = default;
};

// The calls with the features of this one and no others.
CaseClass WithFeaturesOf(const Call& call);
// Those of them that also have its types, layout, sizes and window.
CaseClass WithShapeOf(const Call& call);

// Adds the condition of one term, such as "stride=3".
absl::Status AddTerm(absl::string_view term, CaseClass& cases);
absl::StatusOr<CaseClass> ParseCaseClass(absl::string_view text);
std::string ToString(const CaseClass& cases);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CASE_CLASS_H_

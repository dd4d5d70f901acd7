// Which cases to run, in the terms of a waiver's `case` and `when`. All terms must hold.
//
//   s8 groups>1 stride=2..4 !padding
#ifndef CONVCHECK_TRIAGE_CASE_FILTER_H_
#define CONVCHECK_TRIAGE_CASE_FILTER_H_

#include "generators/features.h"
#include "triage/case_class.h"

namespace convcheck {

// Whether the case has what a term of a waiver's `case` says, or why it is no such term.
absl::StatusOr<bool> CaseTermHolds(absl::string_view term, const Features& features,
                                   const Conv& conv);

class CaseFilter {
 public:
  // No text admits every case.
  static absl::StatusOr<CaseFilter> Parse(absl::string_view text);

  bool empty() const { return terms_.empty() && class_ == CaseClass(); }
  bool Admits(const Case& test_case) const;
  // The terms that ask for a feature, each with the features of which any one would meet it.
  const std::vector<std::pair<std::string, Features>>& asked() const { return asked_; }

 private:
  std::vector<std::string> terms_;
  CaseClass class_;
  std::vector<std::pair<std::string, Features>> asked_;
};

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CASE_FILTER_H_

// Finds how a failure depends on single sizes, by trying their values one after another.
//
// A fault in the tail of a blocked loop shows where the width is 3 modulo 4, say. Ranges cannot
// describe that: each of them has cases that fail, so a class of ranges would hold every case, and
// its waiver would cover other faults too.
#ifndef CONVCHECK_TRIAGE_SIZE_SCAN_H_
#define CONVCHECK_TRIAGE_SIZE_SCAN_H_

#include <map>
#include <set>
#include <vector>

#include "triage/case_class.h"
#include "triage/reducer.h"

namespace convcheck {

struct SizeTrial {
  Call call;
  bool fails = false;
};

struct SizeScan {
  // At most one term for each size, such as `result_width%4=3` or `result_side>=2`. It holds in the
  // trials that fail, and no case outside it failed when the window and other sizes varied.
  CaseClass terms;
  // By position in Attributes(): the trials in which that size was larger than in the reduced call.
  std::map<size_t, std::vector<SizeTrial>> larger;

  // The sizes at whose larger values most of the class passes. No term describes what they need.
  std::set<size_t> Unexplained(const CaseClass& cases) const;
};

// `reduced` is the call of `failure`. If that is `sporadic`, in that it shows on some data only
// or in some runs, a pass may be chance, and only a period counts. Nothing if the backend no longer
// starts.
std::optional<SizeScan> ScanSizes(CaseRunner& runner, const Failure& failure, const Call& reduced,
                                  bool sporadic, const ReduceOptions& options);

// Whether the failure goes away at some larger value of one of kScannedSizes.
bool PassesAtAnotherSize(CaseRunner& runner, const Failure& failure, size_t attribute);

// A fault often depends on a relation between sizes, which changing one of them alone would break.
// So other sizes follow: one that was equal stays equal, or another makes up for the change.
void KeepRelations(Conv before, Draw& draw, Conv& conv);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_SIZE_SCAN_H_

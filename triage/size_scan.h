// Finds the periods with which a failure comes and goes, by trying the values of each size in turn.
//
// A fault in the tail of a blocked loop shows where the width is 3 modulo 4, say. Ranges cannot
// describe that: each of them has cases that fail, so a class of ranges would hold every case, and
// its waiver would cover other faults too.
#ifndef CONVCHECK_TRIAGE_SIZE_SCAN_H_
#define CONVCHECK_TRIAGE_SIZE_SCAN_H_

#include <map>
#include <set>
#include <vector>

#include "triage/call_trials.h"

namespace convcheck {

struct SizeScan {
  // At most one remainder for each size, such as `result_width%4=3`. It holds in the trials that
  // failed, and no call outside it failed when the window and other sizes varied.
  CaseClass terms;
  // By position in Attributes(): the trials at larger values of a size, if some of them passed.
  std::map<size_t, std::vector<CallTrial>> larger;

  // The sizes at whose larger values most of the class passes. No term describes what they need.
  std::set<size_t> Unexplained(const CaseClass& cases) const;
};

SizeScan ScanSizes(CallTrials& trials, const Call& reduced);

// Whether the failure goes away at some larger value of one of kScannedSizes.
bool PassesAtAnotherSize(CaseRunner& runner, const Failure& failure, size_t attribute);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_SIZE_SCAN_H_

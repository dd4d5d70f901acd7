// Measures the class of cases in which a reduced failure occurs.
#ifndef CONVCHECK_TRIAGE_CLASS_MEASUREMENT_H_
#define CONVCHECK_TRIAGE_CLASS_MEASUREMENT_H_

#include <optional>

#include "triage/case_class.h"
#include "triage/reducer.h"

namespace convcheck {

// The class requires the features that reduction could not take away, and has the terms of
// size_scan.h. Each attribute is then set to each range of its values in turn. Where some range
// passes every time, the class keeps only those that failed. A case that a known fault fails is no
// pass. Last, class_bounds.h narrows it. Nothing if the failure is not one convolution that fails
// again, or if the backend no longer starts.
std::optional<CaseClass> MeasureClass(CaseRunner& runner, const Reduction& reduction,
                                      const ReduceOptions& options);

// A class that was measured in haste lacks the values that were never tried. It gains those of the
// failure that it came from, if that passes the test of membership with them.
void AdmitOrigin(CaseRunner& runner, const Failure& origin, const CheckResult& reduced,
                 CaseClass& cases);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_CLASS_MEASUREMENT_H_

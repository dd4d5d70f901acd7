// A comparison for the terminal, as compare.json and as JUnit.
#ifndef CONVCHECK_REPORTS_COMPARISON_REPORTS_H_
#define CONVCHECK_REPORTS_COMPARISON_REPORTS_H_

#include <string>

#include "campaign/comparison.h"

namespace convcheck {

// "findings/regression-NAME.hlo", within the comparison's folder.
std::string FileOf(Change change, const Finding& finding);

// `command` runs the same comparison, for a shell. `folder` is empty if there is none.
std::string ComparisonText(const Comparison& comparison, const std::string& command,
                           const std::string& folder, bool color);
std::string ComparisonJson(const Comparison& comparison);
std::string ComparisonJunit(const Comparison& comparison);

}  // namespace convcheck

#endif  // CONVCHECK_REPORTS_COMPARISON_REPORTS_H_

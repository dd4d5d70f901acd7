// A finding in words.
#ifndef CONVCHECK_REPORTS_FINDING_TEXT_H_
#define CONVCHECK_REPORTS_FINDING_TEXT_H_

#include <string>
#include <vector>

#include "triage/causes.h"

namespace convcheck {

// "cudnn (eng3)  wrong result: 12 of 48 elements"
std::string Headline(const Finding& finding);
// The convolution on one line, and what surrounds it.
std::string DescribeCase(const Case& test_case);
// "a, b and 7 more", with at most `limit` of the items.
std::string CutList(const std::vector<std::string>& items, size_t limit,
                    const char* separator = ", ");
// "findings/NAME.hlo", within a run's folder.
std::string FileOf(const Finding& finding);
// For a shell.
std::string ReplayCommand(const Finding& finding, const std::string& path);

// What every report says of a cause, as labels with their text. `path` is that of its first
// finding's reproducer; if it is empty, no replay is offered.
Notes FactsOf(const Cause& cause, const std::string& path);

}  // namespace convcheck

#endif  // CONVCHECK_REPORTS_FINDING_TEXT_H_

// The conformance suite: a fixed list of cases with stable names, in groups by feature.
//
// Vendors keep results and waivers by these names, so a released version of the suite never
// changes: a test pins a digest of all its cases. To add cases, add a version.
#ifndef CONVCHECK_CONFORMANCE_SUITE_H_
#define CONVCHECK_CONFORMANCE_SUITE_H_

#include <string>
#include <vector>

#include "conformance/suite_words.h"

namespace convcheck {

inline constexpr int kSuiteVersion = 3;

enum class Group : uint8_t {
  kPlain,
  kGrouped,
  kDepthwise,
  kBatchGrouped,
  kWindow,
  kGradients,
  kFused,
  kTypes,
  kLayouts,
  kNumerics,
  kSpecialValues,
  kMemory,
  kReportedBugs,
};
inline constexpr Names<Group, 13> kGroupNames = {
    {"plain", "grouped", "depthwise", "batch-grouped", "window", "gradients", "fused", "types",
     "layouts", "numerics", "special-values", "memory", "reported-bugs"}};

// The quick cases are among the full ones.
enum class Level : uint8_t { kQuick, kFull };
inline constexpr Names<Level, 2> kLevelNames = {{"quick", "full"}};

struct SuiteCase {
  Group group;
  std::string name;  // "GROUP/WORDS", and unique.
  SpelledCase spelled;
};

// A version has all cases of the one before it.
std::vector<SuiteCase> SuiteCases(Group group, Level level, int version = kSuiteVersion);

}  // namespace convcheck

#endif  // CONVCHECK_CONFORMANCE_SUITE_H_

// Measurements over the zoo. The benchmark runs them in full, and the tests in part.
#ifndef CONVCHECK_TESTS_FAULTS_MEASURE_H_
#define CONVCHECK_TESTS_FAULTS_MEASURE_H_

#include <map>
#include <string>
#include <vector>

#include "campaign/summary.h"

namespace convcheck::zoo {

// 0 if there are none.
int64_t Median(std::vector<int64_t> values);

struct ZooEntry {
  std::string name;
  bool narrow = false;
  std::string family = "module";
  bool has_case = true;  // False for a fault of the IR, which has no reproducer.
};
std::vector<ZooEntry> AllFaults();

enum class Method : uint8_t {
  kConvcheck,
  kBaseline,  // Uniform shapes, uniform data, and a tolerance of 0.01, absolute and relative.
};

// For each fault that was found within `max_cases`, how many cases that took.
std::map<std::string, int64_t> CasesToFind(Method method, uint64_t seed, int64_t max_cases);

// For each fault of a backend (a kernel or a rewrite), the suite's first case that shows it, or "".
std::map<std::string, std::string> FoundBySuite(Level level);

// The input elements of the reproducer that case `index`, which shows the fault, reduces to.
int64_t ReducedSize(const std::string& fault, uint64_t seed, int64_t index);

struct StyleCounts {
  std::map<std::string, OutcomeCounts> by_style;
  OutcomeCounts default_contract =
      {};             // Of the styles whose contract is no weaker than the default.
  int64_t cases = 0;  // That some style ran.
  std::vector<std::string> false_alarms;
};
// Generates cases until `cases` have run, each on `per_case` of the correct styles that take it.
// Only styles whose names start with `prefix` count. `takes` is the zoo's option.
StyleCounts RunStyles(uint64_t seed, int64_t cases, int per_case, const std::string& prefix = "",
                      const std::string& takes = "");

// The kernel faults that, in a sample, each fail between 0.1% and 10% of all cases where `common`
// does not. One that only ever fails along with `common` cannot be seen from outside.
std::vector<std::string> RareKernelFaults(const std::string& common);

struct Distinctness {
  int64_t findings = 0;
  std::map<std::string, int> by_fault;  // Findings, each under a fault that fails its case alone.
  std::vector<std::string> cases;       // Each finding on a line, with the faults that fail it.
  double reduction_share = 0;           // Of all checks, those that were not a case's own.
};
// A campaign on a backend with all of `faults` planted.
Distinctness FuzzTogether(const std::vector<std::string>& faults, uint64_t seed, int64_t cases,
                          const Profile& profile = {});

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_MEASURE_H_

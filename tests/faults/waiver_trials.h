// How well printed waivers fit the zoo's faults: they must cover their own, and hide no other.
#ifndef CONVCHECK_TESTS_FAULTS_WAIVER_TRIALS_H_
#define CONVCHECK_TESTS_FAULTS_WAIVER_TRIALS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "campaign/summary.h"
#include "triage/waivers.h"

namespace convcheck::zoo {

// Campaigns of a fixed length. Each runs only the cases that one of its faults fails when planted
// alone, which are listed once for each seed.
class WaiverTrials {
 public:
  // With `faults`, only those can be planted; otherwise every fault of a kernel.
  explicit WaiverTrials(int64_t cases, std::vector<std::string> faults = {})
      : cases_(cases), faults_(std::move(faults)) {}

  // By fault, the cases that it fails.
  const std::map<std::string, std::set<int64_t>>& FailingCases(uint64_t seed);

  // What a campaign on seed 1 prints for the fault.
  const std::string& PrintedWaivers(const std::string& fault);

  // The new findings of a campaign with those waivers, and `other` planted too unless it is empty.
  std::vector<Finding> NewFindings(const std::string& fault, const std::string& other,
                                   uint64_t seed);

  // Whether those waivers cover each failure of the fault alone. It reduces nothing.
  bool Cover(const std::string& fault, uint64_t seed);

  // Whether they cover each case that fails only with `other` planted too. Nothing without any.
  std::optional<bool> Hide(const std::string& fault, const std::string& other, uint64_t seed);

  // Whether one of the new findings fails with `other` alone.
  bool Reveals(const std::string& fault, const std::string& other, uint64_t seed);

 private:
  std::optional<bool> AllWaived(const std::string& fault, const std::string& planted, uint64_t seed,
                                const std::set<int64_t>& indices);
  Summary Run(const std::vector<std::string>& faults, uint64_t seed, const std::string& waivers);

  const int64_t cases_;
  const std::vector<std::string> faults_;
  std::map<uint64_t, std::map<std::string, std::set<int64_t>>> failing_;
  std::map<std::string, std::string> printed_;
};

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_WAIVER_TRIALS_H_

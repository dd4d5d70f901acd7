#include "tests/faults/waiver_trials.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "properties/check.h"
#include "tests/support/in_process.h"
#include "triage/causes.h"
#include "triage/chain_parts.h"

namespace convcheck::zoo {
namespace {

class SomeCases : public CaseSource {
 public:
  SomeCases(uint64_t seed, const std::set<int64_t>& indices)
      : seed_(seed), indices_(indices.begin(), indices.end()) {}

  Sourced Make(int64_t index) const override {
    return {GenerateCase(seed_, indices_[index]), absl::StrCat("case ", indices_[index])};
  }

 private:
  uint64_t seed_;
  std::vector<int64_t> indices_;
};

}  // namespace

const std::map<std::string, std::set<int64_t>>& WaiverTrials::FailingCases(uint64_t seed) {
  const auto [entry, added] = failing_.try_emplace(seed);
  if (!added) return entry->second;
  std::map<std::string, std::unique_ptr<Backend>> backends;
  for (const std::string& fault : faults_)
    backends[fault] = convcheck::OpenZoo({{"faults", fault}});
  if (faults_.empty()) backends[""] = convcheck::OpenZoo({{"variants", "faults"}});
  for (int64_t index = 0; index < cases_; ++index) {
    const Case test_case = GenerateCase(seed, index);
    Checker checker(test_case);
    for (const auto& [fault, backend] : backends) {
      for (const CheckResult& result : checker.Check(*backend)) {
        if (IsFailure(result.outcome)) {
          entry->second[fault.empty() ? result.variant : fault].insert(index);
        }
      }
    }
  }
  return entry->second;
}

Summary WaiverTrials::Run(const std::vector<std::string>& faults, uint64_t seed,
                          const std::string& waivers) {
  std::set<int64_t> indices;
  for (const auto& [fault, failing] : FailingCases(seed)) {
    if (std::ranges::count(faults, fault) > 0) indices.insert(failing.begin(), failing.end());
  }
  InProcessRunner runner(convcheck::OpenZoo({{"faults", absl::StrJoin(faults, ",")}}));
  return runner.Run(SomeCases(seed, indices), std::ssize(indices),
                    ValueOrDie(ParseWaivers(waivers, "printed")));
}

const std::string& WaiverTrials::PrintedWaivers(const std::string& fault) {
  const auto [entry, added] = printed_.try_emplace(fault);
  if (!added) return entry->second;
  const Summary summary = Run({fault}, 1, "");
  for (const Cause& cause : GroupByCause(summary.findings)) entry->second += SuggestWaivers(cause);
  return entry->second;
}

std::vector<Finding> WaiverTrials::NewFindings(const std::string& fault, const std::string& other,
                                               uint64_t seed) {
  std::vector<Finding> findings =
      Run(other.empty() ? std::vector{fault} : std::vector{fault, other}, seed,
          PrintedWaivers(fault))
          .findings;
  std::erase_if(findings, [](const Finding& finding) { return !finding.waiver.empty(); });
  return findings;
}

std::optional<bool> WaiverTrials::AllWaived(const std::string& fault, const std::string& planted,
                                            uint64_t seed, const std::set<int64_t>& indices) {
  const std::vector<Waiver> waivers = ValueOrDie(ParseWaivers(PrintedWaivers(fault), "printed"));
  InProcessRunner runner(convcheck::OpenZoo({{"faults", planted}}));
  const BackendIdentity zoo = {"zoo", convcheck::OpenZoo({})->info()};
  std::optional<bool> waived;
  for (const int64_t index : indices) {
    Failure failure = {.test_case = GenerateCase(seed, index)};
    failure.result = ValueOrDie(runner.Check(failure.test_case, {}))[0].at(0);
    if (!IsFailure(failure.result.outcome)) continue;
    if (!FailingParts(runner, waivers, zoo, failure)[0].waived) return false;
    waived = true;
  }
  return waived;
}

bool WaiverTrials::Cover(const std::string& fault, uint64_t seed) {
  FailingCases(seed);
  return AllWaived(fault, fault, seed, failing_[seed][fault]).value_or(true);
}

std::optional<bool> WaiverTrials::Hide(const std::string& fault, const std::string& other,
                                       uint64_t seed) {
  FailingCases(seed);
  std::set<int64_t> added;
  std::ranges::set_difference(failing_[seed][other], failing_[seed][fault],
                              std::inserter(added, added.end()));
  return AllWaived(fault, absl::StrCat(fault, ",", other), seed, added);
}

bool WaiverTrials::Reveals(const std::string& fault, const std::string& other, uint64_t seed) {
  const std::unique_ptr<Backend> alone = convcheck::OpenZoo({{"faults", other}});
  return std::ranges::any_of(NewFindings(fault, other, seed), [&](const Finding& finding) {
    // One fault of the zoo shows in one run of three.
    return std::ranges::any_of(std::array{1, 2, 3}, [&](int) {
      return IsFailure(Checker(finding.test_case).Check(*alone).at(0).outcome);
    });
  });
}

}  // namespace convcheck::zoo

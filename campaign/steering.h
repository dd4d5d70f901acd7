// Leads a campaign toward the variants that few cases reach. It knows only which variants a backend
// lists for some pilot cases, so every shard and every resumed run works out the same.
#ifndef CONVCHECK_CAMPAIGN_STEERING_H_
#define CONVCHECK_CAMPAIGN_STEERING_H_

#include <map>

#include "generators/case_generator.h"
#include "isolation/case_runner.h"
#include "triage/call.h"

namespace convcheck {

class Steering {
 public:
  void Add(const Case& test_case, const CaseResults& listed);

  // A pilot case of a rare variant, with a few attributes changed and on new data. It depends on
  // the seed alone. Nothing if no variant is rare, or if that change gives no case within the
  // profile.
  std::optional<Case> Vary(uint64_t seed, const Profile& profile) const;

 private:
  std::vector<std::pair<Case, Call>> pilot_;
  // By backend, engine and name: the positions of the pilot cases that have the variant.
  std::map<std::tuple<size_t, std::string, std::string>, std::vector<size_t>> reached_by_;
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_STEERING_H_

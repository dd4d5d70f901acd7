// When a random campaign met each finding, which tells whether a longer one would pay.
#ifndef CONVCHECK_CAMPAIGN_DISCOVERY_H_
#define CONVCHECK_CAMPAIGN_DISCOVERY_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace convcheck {

struct Sightings {
  int64_t first = INT64_MAX;  // The first case that showed it, counting from 1.
  int64_t cases = 0;          // How many showed it.

  void Add(const Sightings& more);
};

struct Discovery {
  // Those that are accounted for. Results of an earlier convcheck, or of the suite, have none.
  int64_t cases = 0;
  std::map<std::string, Sightings> findings;  // By name.

  // `ordinal` is the case's place in its shard. An empty name is a failure with no finding.
  void Add(int64_t ordinal, const std::set<std::string>& names);
  // Takes `run` to have gone on beside the other runs, which have `total` cases together with it.
  void Merge(const Discovery& run, int64_t total,
             const std::map<std::string, std::string>& new_names);
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_DISCOVERY_H_

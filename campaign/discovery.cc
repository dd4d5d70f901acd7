#include "campaign/discovery.h"

#include <algorithm>
#include <cmath>

namespace convcheck {

void Sightings::Add(const Sightings& more) {
  first = std::min(first, more.first);
  cases += more.cases;
}

void Discovery::Add(int64_t ordinal, const std::set<std::string>& names) {
  ++cases;
  for (const std::string& name : names) {
    if (!name.empty()) findings[name].Add({ordinal, 1});
  }
}

void Discovery::Merge(const Discovery& run, int64_t total,
                      const std::map<std::string, std::string>& new_names) {
  cases += run.cases;
  for (const auto& [name, seen] : run.findings) {
    if (!new_names.contains(name) || run.cases <= 0) continue;
    const double share = static_cast<double>(std::clamp<int64_t>(seen.first, 1, run.cases)) /
                         static_cast<double>(run.cases);
    findings[new_names.at(name)].Add(
        {std::llround(share * static_cast<double>(total)), seen.cases});
  }
}

}  // namespace convcheck

// Which features each variant of a backend has met. A kernel is tested only on those.
#ifndef CONVCHECK_CAMPAIGN_VARIANT_FEATURES_H_
#define CONVCHECK_CAMPAIGN_VARIANT_FEATURES_H_

#include <map>
#include <string>
#include <vector>

#include "generators/features.h"
#include "properties/outcome.h"

namespace convcheck {

struct VariantFeatures {
  using Counts = std::vector<int64_t>;  // For each Feature.

  // By engine, or by variant where the backend names none: the runs that passed, failed or were
  // planned, under each feature that the backend received.
  std::map<std::string, Counts> rows;

  // `declares` is as for NativeFeatures.
  void Add(const Case& test_case, const std::vector<CheckResult>& results, bool declares);
  void Merge(const VariantFeatures& other);
  // Makes the row if need be. Past a limit, all new names share one.
  Counts& Row(const std::string& name);
  int64_t Total(Feature feature) const;
};

}  // namespace convcheck

#endif  // CONVCHECK_CAMPAIGN_VARIANT_FEATURES_H_

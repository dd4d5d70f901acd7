// Lists and runs the variants of both APIs, and keeps their plans between the two.
#ifndef CONVCHECK_GPU_BACKEND_H_
#define CONVCHECK_GPU_BACKEND_H_

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "convcheck/plugin.h"
#include "gpu/device.h"
#include "gpu/graph_variants.h"
#include "gpu/listings.h"
#include "gpu/options.h"
#include "gpu/planner.h"
#include "gpu/problem.h"
#include "gpu/reordered_weights.h"
#include "gpu/status.h"
#include "gpu/variant.h"

namespace convcheck::gpu {

class Backend {
 public:
  // Makes none of `calls` if the options say to plan only.
  Status Open(const Options& options, const DeviceCalls& calls);

  // Null when only planning.
  const Device* device() const { return device_.get(); }

  int64_t engine_count() const { return engine_counts_.all; }

  // Gives the names of all variants, deferred; or, if `only` is not null, what that name stands
  // for. Unsupported if there is nothing. cuDNN is asked once while the problem is in the cache.
  Status List(const Problem& problem, const char* only, std::vector<Variant>& variants);

  // Needs a device. Plans again only if the problem has dropped out of the cache.
  Status Run(const Problem& problem, const std::string& name, convcheck_buffers buffers);

 private:
  struct Planned {
    Problem problem;
    GraphVariants graph;
    Listings listings;
  };

  Status Name(const Planned& planned, std::vector<Variant>& variants) const;
  Status Plan(const Planned& planned, const char* name, bool compile,
              std::vector<Variant>& variants) const;
  // Finds or makes the problem's entry, and marks it as the most recent.
  Planned& Cached(const Problem& problem);

  Options options_;
  std::unique_ptr<Device> device_;  // Before the plans and weights, which must die first.
  PlanTarget target_;
  EngineCounts engine_counts_;
  KernelCache kernel_cache_;
  ReorderedWeights reordered_weights_;
  std::list<Planned> cache_;  // The most recent first.
};

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_BACKEND_H_

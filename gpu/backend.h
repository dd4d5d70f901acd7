// Lists and runs the variants of both APIs, and keeps their plans between the two.
#ifndef CONVCHECK_GPU_BACKEND_H_
#define CONVCHECK_GPU_BACKEND_H_

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "convcheck/plugin.h"
#include "gpu/device.h"
#include "gpu/options.h"
#include "gpu/planner.h"
#include "gpu/problem.h"
#include "gpu/status.h"
#include "gpu/variant.h"

namespace convcheck::gpu {

class Backend {
 public:
  // Makes none of `calls` if the options say to plan only.
  Status Open(const Options& options, const DeviceCalls& calls);

  // Null when only planning.
  const Device* device() const { return device_.get(); }

  // Gives all variants or, if `only` is not null, that one. Unsupported if there is none.
  Status List(const Problem& problem, const char* only, std::vector<Variant>& variants);

  // Needs a device. Plans again only if the problem has dropped out of the cache.
  Status Run(const Problem& problem, const std::string& name, convcheck_buffers buffers);

 private:
  struct Planned {
    Problem problem;
    std::map<std::string, Variant> variants;
  };

  Status PlanAll(const Problem& problem, std::vector<Variant>& variants) const;
  Status PlanOne(const Problem& problem, const char* name, std::vector<Variant>& variants) const;
  std::string WhyNoVariant(const Problem& problem) const;
  // Finds or makes the problem's entry, and marks it as the most recent.
  Planned& Cached(const Problem& problem);

  Options options_;
  std::unique_ptr<Device> device_;  // Before the plans, which must die first.
  PlanTarget target_;
  std::list<Planned> cache_;  // The most recent first.
};

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_BACKEND_H_

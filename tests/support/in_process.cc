#include "tests/support/in_process.h"

#include "backends/plugin.h"
#include "backends/registry.h"
#include "campaign/random_source.h"
#include "properties/check.h"
#include "tests/faults/zoo.h"

namespace convcheck {

std::unique_ptr<Backend> OpenZoo(const std::map<std::string, std::string>& values) {
  BackendOptions options = {.values = values};
  return MakeKernelBackend(ValueOrDie(Plugin::Open({zoo::OpenZoo}, options)));
}

std::unique_ptr<Backend> OpenOrDie(const std::string& spec) {
  BackendOptions options;
  return ValueOrDie(OpenBackend(spec, options));
}

absl::StatusOr<CaseResults> InProcessRunner::Check(const Case& test_case,
                                                   const CheckRequest& request) {
  ++checks_;
  return CaseResults{Checker(test_case).Check(
      *backend_,
      {.variant = request.variant, .diagnose = request.diagnose, .list_only = request.list_only})};
}

Summary InProcessRunner::Fuzz(uint64_t seed, int64_t cases) {
  return Run(RandomSource({.seed = seed}), cases);
}

Summary InProcessRunner::Run(const CaseSource& source, int64_t cases, std::vector<Waiver> waivers) {
  Summary summary = {.command = "fuzz", .plan = CampaignPlan{.cases = cases}};
  summary.backends.push_back({.identity = {backend_->info().name, backend_->info()}});
  CONVCHECK_CHECK(RunCampaign(summary, source, {this}, {.waivers = std::move(waivers)}, {}).ok());
  return summary;
}

}  // namespace convcheck

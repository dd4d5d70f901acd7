// The pairs of a variant and a feature that a campaign's cases reach: as generated, aimed at what
// the backend declares, and also steered. Variants are only listed, so no device is needed.
//
//   steering_benchmark BACKEND [CASES [SEED]]
#include <iostream>

#include "absl/strings/numbers.h"
#include "base/files.h"
#include "campaign/random_source.h"
#include "isolation/worker.h"
#include "properties/native_features.h"

namespace convcheck {
namespace {

void Measure(const char* title, CaseRunner& runner, int64_t cases,
             absl::FunctionRef<Case(int64_t)> make) {
  std::map<std::pair<std::string, std::string>, Features> reached;
  for (int64_t index = 0; index < cases; ++index) {
    const Case test_case = make(index);
    const CaseResults results = ValueOrDie(runner.Check(test_case, {.list_only = true}));
    for (const CheckResult& result : results[0]) {
      if (result.outcome != Outcome::kPlanned) continue;
      reached[{result.engine, result.variant}] |=
          NativeFeatures(test_case, result.steps, /*declares=*/true);
    }
  }
  size_t pairs = 0;
  for (const auto& [variant, features] : reached) pairs += features.count();
  std::cout << title << ": " << reached.size() << " variants, " << pairs << " pairs\n"
            << std::flush;
}

int Main(const std::vector<std::string>& words) {
  int64_t cases = 10000;
  CampaignPlan plan = {.seed = 1};
  if (words.empty() || (words.size() > 1 && !absl::SimpleAtoi(words[1], &cases)) ||
      (words.size() > 2 && !absl::SimpleAtoi(words[2], &plan.seed))) {
    std::cerr << "usage: steering_benchmark BACKEND [CASES [SEED]]\n";
    return 2;
  }
  // In a process of its own, since cuDNN's planner crashes on some cases.
  const std::unique_ptr<Worker> worker = ValueOrDie(
      Worker::Start({.program = ExecutableFolder() + "/../convcheck", .backends = {words[0]}}));
  Worker& runner = *worker;
  RandomSource source(plan);
  Measure("generated", runner, cases, [&](int64_t i) { return source.Make(i).test_case; });
  CONVCHECK_CHECK(source.Aim(plan, runner.backends(), /*steers=*/true).ok() &&
                  source.Prepare(cases, runner, INFINITY).ok());
  Measure("aimed and steered", runner, cases, [&](int64_t i) { return source.Make(i).test_case; });
  return 0;
}

}  // namespace
}  // namespace convcheck

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int count, char** words) { return convcheck::Main({words + 1, words + count}); }

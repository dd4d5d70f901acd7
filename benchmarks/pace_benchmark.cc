// Where a campaign's time goes. benchmarks/speed.py runs it. Its modes are:
//
//   judge BATCH                            ResNet-50's layers on oneDNN, and their verdicts
//   loop CASES PLUGIN OPTIONS              small cases as fuzz runs them, but in this process
//   workers CASES PLUGIN OPTIONS PROGRAM JOBS   the same in workers; PROGRAM is convcheck
//
// OPTIONS is KEY=VALUE,... It prints seconds by name. CONVCHECK_ONEDNN_PLUGIN names that plugin.
#include <sys/resource.h>

#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "backends/registry.h"
#include "base/clock.h"
#include "campaign/random_source.h"
#include "generators/models.h"
#include "isolation/worker.h"
#include "oracle/oracle.h"
#include "tests/support/in_process.h"

namespace convcheck {

namespace {

class Stopwatch {
 public:
  // Adds the time since the last lap to `name`.
  void Lap(const std::string& name) { laps_[name] += Now() - std::exchange(last_, Now()); }

  void Print() const {
    for (const auto& [name, seconds] : laps_)
      std::cout << "seconds " << name << " " << seconds << "\n";
  }

 private:
  double last_ = Now();
  std::map<std::string, double> laps_;
};

// So far, of this process and of those that it has seen end.
void PrintCpuTime() {
  double seconds = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage = {};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      seconds += time.tv_sec + 1e-6 * time.tv_usec;
  }
  std::cout << "seconds cpu " << seconds << "\n";
}

void JudgeResNet(int64_t batch) {
  BackendOptions options = {.values = {{"implementations", "one"}}};
  const std::unique_ptr<Backend> onednn = ValueOrDie(OpenBackend("onednn", options));
  Stopwatch watch;
  for (Conv conv : Models()[0].layers) {
    conv.batch = batch;
    conv.post_ops = {};
    conv.labels = ChannelsLastLabels(2);
    const Case c = {conv, {Recipe{.seed = 1}, Recipe{.seed = 2}}};
    const Variant variant = ValueOrDie(onednn->ListVariants(c.module(), {}, ""))[0];
    watch.Lap("other");
    const std::vector<Tensor> inputs = MakeInputs(c);
    watch.Lap("data");
    const Tensor result = ValueOrDie(variant.run(inputs));
    watch.Lap("guarded-run");
    CONVCHECK_CHECK(Oracle(c.module(), inputs).Judge(variant.contract, result).passed());
    watch.Lap("verdict");
  }
  watch.Print();
}

// Times a plugin's own functions, without the lowering and the guards around them.
struct Timed {
  static inline PluginEntry entry;
  static inline convcheck_plugin inner;
  static inline double seconds = 0;

  template <auto kFunction, typename... Arguments>
  static convcheck_status Call(Arguments... arguments) {
    const double start = Now();
    const convcheck_status status = (inner.*kFunction)(arguments...);
    seconds += Now() - start;
    return status;
  }

  static convcheck_status Open(const convcheck_host* host, const convcheck_plugin** out) {
    const convcheck_status status = entry.open(host, out);
    if (status != CONVCHECK_OK) return status;
    static convcheck_plugin outer = inner = **out;
    outer.run = Call<&convcheck_plugin::run>;
    if (inner.list_variants != nullptr)
      outer.list_variants = Call<&convcheck_plugin::list_variants>;
    if (inner.allocate != nullptr) {
      outer.copy_to_device = Call<&convcheck_plugin::copy_to_device>;
      outer.copy_to_host = Call<&convcheck_plugin::copy_to_host>;
    }
    *out = &outer;
    return status;
  }
};

// Drops failures, whose triage is no part of a campaign's steady pace.
class QuietRunner : public CaseRunner {
 public:
  explicit QuietRunner(std::unique_ptr<CaseRunner> inner) : inner_(std::move(inner)) {}

  absl::StatusOr<CaseResults> Check(const Case& test_case, const CheckRequest& request) override {
    return inner_->Check(test_case, request);
  }

  absl::StatusOr<std::vector<CaseResults>> CheckSeveral(absl::Span<const Case> cases,
                                                        const CheckRequest& request,
                                                        double deadline) override {
    ASSIGN_OR_RETURN(std::vector<CaseResults> all, inner_->CheckSeveral(cases, request, deadline));
    for (CaseResults& results : all) {
      ran.push_back(results[0][0].outcome != Outcome::kUnsupported);
      std::erase_if(results[0],
                    [](const CheckResult& result) { return IsFailure(result.outcome); });
    }
    return all;
  }

  size_t max_batch() const override { return inner_->max_batch(); }

  void Close() { inner_.reset(); }

  std::vector<bool> ran;

 private:
  std::unique_ptr<CaseRunner> inner_;
};

using Settings = std::map<std::string, std::string>;

void Fuzz(int64_t cases, const std::vector<CaseRunner*>& runners) {
  Summary summary = {.command = "fuzz", .plan = CampaignPlan{.seed = 1, .cases = cases}};
  summary.backends.emplace_back();
  CONVCHECK_CHECK(RunCampaign(summary, RandomSource(*summary.plan), runners, {}, {}).ok());
}

void InWorkers(int64_t cases, const WorkerOptions& options, int jobs) {
  Stopwatch watch;
  std::deque<QuietRunner> owned;
  std::vector<CaseRunner*> runners(jobs);
  for (CaseRunner*& runner : runners)
    runner = &owned.emplace_back(ValueOrDie(Worker::Start(options)));
  Fuzz(cases, runners);
  watch.Lap("all");
  owned.clear();
  PrintCpuTime();
  watch.Print();
}

void Loop(int64_t cases, const std::string& path, const Settings& settings) {
  Stopwatch watch;
  BackendOptions options = {.values = settings};
  Timed::entry = ValueOrDie(LoadPluginLibrary(path));
  QuietRunner runner(std::make_unique<InProcessRunner>(MakeKernelBackend(
      ValueOrDie(Plugin::Open({Timed::Open, Timed::entry.environment}, options)))));
  Fuzz(cases, {&runner});
  watch.Lap("all");
  runner.Close();
  PrintCpuTime();
  // The same references again, on their own.
  for (int64_t i = 0; i < cases; ++i) {
    if (!runner.ran[i]) continue;
    const Case c = GenerateCase(/*seed=*/1, i);
    const std::vector<Tensor> inputs = MakeInputs(c);
    watch.Lap("other");
    Reference(c.module(), inputs).Under({});
    watch.Lap("reference");
  }
  watch.Print();
  std::cout << "seconds backend " << Timed::seconds << "\n";
}

bool Main(const std::vector<std::string>& words) {
  int64_t number = 0;
  if (words.size() < 2 || !absl::SimpleAtoi(words[1], &number) || number < 1) return false;
  Settings settings;
  if (words.size() > 3)
    settings = absl::StrSplit(words[3], absl::ByAnyChar(",="), absl::SkipEmpty());
  int jobs = 0;
  if (words[0] == "judge" && words.size() == 2) {
    JudgeResNet(number);
  } else if (words[0] == "loop" && words.size() == 4) {
    Loop(number, words[2], settings);
  } else if (words[0] == "workers" && words.size() == 6 && absl::SimpleAtoi(words[5], &jobs)) {
    InWorkers(number, {words[4], {"plugin:" + words[2]}, settings}, jobs);
  } else {
    return false;
  }
  return true;
}

}  // namespace

}  // namespace convcheck

int main(int argc, char** argv) {
  if (convcheck::Main({argv + 1, argv + argc})) return 0;
  std::cerr << "usage: see benchmarks/pace_benchmark.cc\n";
  return 2;
}

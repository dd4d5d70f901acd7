// The figures of docs/measurements.md. They count cases, not seconds, so they are the same on any
// machine.
//
//   zoo_benchmark find|baseline [SEEDS [MAX_CASES [FIRST_SEED]]]  cases until each fault is found
//   zoo_benchmark reduce [SEED]                 the size of each fault's reproducer
//   zoo_benchmark suite                         the faults that the conformance suite finds
//   zoo_benchmark styles [CASES [SEED]]         false alarms on correct kernels
//   zoo_benchmark int8-styles [CASES [SEED]]    the same on a backend that takes int8 alone
//   zoo_benchmark tensor-cores [CASES [SEED]]   the same on each card's tensor cores alone
//   zoo_benchmark distinct [TRIALS [CASES [FIRST_SEED]]]  findings with five faults at once
//   zoo_benchmark waivers [PAIRS [CASES [SEEDS [STEP]]]]  what printed waivers cover and hide
#include <algorithm>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "generators/draw.h"
#include "reports/text_report.h"
#include "tests/faults/measure.h"
#include "tests/faults/waiver_trials.h"
#include "tests/faults/zoo.h"

namespace convcheck::zoo {
namespace {

constexpr int64_t kNever = INT64_MAX;

std::string Shown(int64_t cases) { return cases == kNever ? "never" : absl::StrCat(cases); }

int Find(Method method, int64_t seeds, int64_t max_cases, int64_t first_seed) {
  std::map<std::string, std::vector<int64_t>> cases;
  for (int64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
    const std::map<std::string, int64_t> found = CasesToFind(method, seed, max_cases);
    for (const ZooEntry& fault : AllFaults()) {
      cases[fault.name].push_back(found.contains(fault.name) ? found.at(fault.name) : kNever);
    }
  }
  struct Group {
    std::vector<int64_t> medians;
    int64_t worst = 0;
    int always = 0;
  };
  std::map<std::string, Group> groups;
  for (const ZooEntry& fault : AllFaults()) {
    const int64_t median = Median(cases[fault.name]);
    const int64_t worst = std::ranges::max(cases[fault.name]);
    absl::PrintF("%-48s %-6s %-9s median %6s  worst %6s\n", fault.name,
                 fault.narrow ? "narrow" : "", fault.family, Shown(median), Shown(worst));
    for (const auto& [name, member] :
         {std::pair("all", true), {"narrow", fault.narrow}, {fault.family.c_str(), true}}) {
      if (!member) continue;
      Group& group = groups[name];
      group.medians.push_back(median);
      group.worst = std::max(group.worst, worst);
      group.always += worst != kNever ? 1 : 0;
    }
  }
  for (const auto& [name, group] : groups) {
    absl::PrintF("%s: %d of %d found on each of %d seeds; median %s cases, worst %s\n", name,
                 group.always, group.medians.size(), seeds, Shown(Median(group.medians)),
                 Shown(group.worst));
  }
  return method == Method::kBaseline || groups["all"].worst != kNever ? 0 : 1;
}

int ReduceAll(int64_t seed) {
  const std::map<std::string, int64_t> found = CasesToFind(Method::kConvcheck, seed, 20000);
  std::vector<int64_t> sizes;
  for (const ZooEntry& fault : AllFaults()) {
    if (!fault.has_case || !found.contains(fault.name)) continue;
    absl::PrintF("%-44s %6d input elements\n", fault.name,
                 sizes.emplace_back(ReducedSize(fault.name, seed, found.at(fault.name) - 1)));
  }
  absl::PrintF("%d reproducers; median %d input elements; %d have at most 16\n", sizes.size(),
               Median(sizes),
               std::ranges::count_if(sizes, [](int64_t size) { return size <= 16; }));
  return 0;
}

int Suite() {
  for (const Level level : kLevelNames.Values()) {
    const std::map<std::string, std::string> found = FoundBySuite(level);
    int missed = 0;
    for (const auto& [fault, name] : found) {
      missed += name.empty() ? 1 : 0;
      if (level == Level::kFull) absl::PrintF("%-44s %s\n", fault, name.empty() ? "MISSED" : name);
    }
    absl::PrintF("%s: %d of %d faults\n", kLevelNames[level], found.size() - missed, found.size());
  }
  return 0;
}

int Print(const StyleCounts& counts) {
  for (const auto& [style, outcomes] : counts.by_style) {
    absl::PrintF("%-26s %s\n", style, CountsText(outcomes));
  }
  for (const std::string& alarm : counts.false_alarms) absl::PrintF("false alarm: %s\n", alarm);
  absl::PrintF("%d cases, %d false alarms; under the default contract: %s\n", counts.cases,
               counts.false_alarms.size(), CountsText(counts.default_contract));
  return counts.false_alarms.empty() ? 0 : 1;
}

// One fault that hits about a third of all cases, and four drawn from those that hit under a tenth.
int Distinct(int64_t trials, int64_t cases, int64_t first) {
  const std::array common = {"wrong-with-stride", "wrong-in-f32", "wrong-with-one-batch"};
  std::array<std::vector<std::string>, 3> rare;
  std::ranges::transform(common, rare.begin(), RareKernelFaults);
  int met = 0;
  for (int64_t trial = first - 1; trial < first - 1 + trials; ++trial) {
    std::vector<std::string> faults =
        Draw(rc::Random({static_cast<uint64_t>(trial), 0, 0, 0})).Shuffled(rare[trial % 3]);
    faults.resize(4);
    faults.emplace_back(common[trial % 3]);
    const Distinctness result = FuzzTogether(faults, trial + 1, cases);
    const bool ok =
        result.findings <= 8 && std::ranges::all_of(result.by_fault, [](const auto& entry) {
          return entry.second == 1 || entry.second == 2;
        });
    met += ok ? 1 : 0;
    absl::PrintF("%-6s %d findings, %.0f%% of checks in triage: %s\n", ok ? "met" : "MISSED",
                 result.findings, 100 * result.reduction_share,
                 absl::StrJoin(result.by_fault, " ", absl::PairFormatter("=")));
    if (!ok) absl::PrintF("         %s\n", absl::StrJoin(result.cases, "\n         "));
    std::cout << std::flush;
  }
  absl::PrintF("%d of %d trials gave at most 8 findings, with each fault once or twice\n", met,
               trials);
  return 0;
}

// Each fault's waivers on new seeds, and then beside a second fault that fails other cases too: in
// whole campaigns for random pairs, and case by case for all pairs. It takes one fault in `step`,
// by the order of their names.
int Waivers(int64_t pairs, int64_t cases, int64_t seeds, int64_t step) {
  WaiverTrials trials(cases);
  std::vector<std::string> all;
  for (const auto& [fault, failing] : trials.FailingCases(1)) all.push_back(fault);
  std::vector<std::pair<std::string, std::string>> with_added;
  int64_t faults = 0;
  int64_t green_runs = 0;
  int64_t steady_faults = 0;
  int64_t hidden_of_all = 0;
  for (size_t i = 0; i < all.size(); i += step, ++faults) {
    const std::string& fault = all[i];
    int64_t green = 0;
    for (int64_t seed = 2; seed < 2 + seeds; ++seed) green += trials.Cover(fault, seed) ? 1 : 0;
    green_runs += green;
    steady_faults += 10 * green >= 9 * seeds ? 1 : 0;
    absl::PrintF("%s: green on %d of %d seeds\n", fault, green, seeds);
    for (const std::string& other : all) {
      const std::optional<bool> hidden = trials.Hide(fault, other, 2);
      if (hidden) with_added.emplace_back(fault, other);
      if (hidden != true) continue;
      ++hidden_of_all;
      absl::PrintF("    hides %s\n", other);
    }
    std::fflush(stdout);
  }
  absl::PrintF("%d of %d runs are green; %d of %d faults are on nine seeds of ten\n", green_runs,
               seeds * faults, steady_faults, faults);
  absl::PrintF("in %d of all %d pairs, the second fault stays hidden\n", hidden_of_all,
               with_added.size());

  with_added = Draw(rc::Random({1, 0, 0, 0})).Shuffled(with_added);
  with_added.resize(std::min<size_t>(pairs, with_added.size()));
  const int64_t hidden = std::ranges::count_if(
      with_added, [&](const auto& pair) { return !trials.Reveals(pair.first, pair.second, 2); });
  absl::PrintF("and in %d of %d campaigns with a random pair\n", hidden, with_added.size());
  return hidden == 0 ? 0 : 1;
}

int Main(const std::vector<std::string>& arguments) {
  std::vector<int64_t> numbers;
  for (size_t i = 1; i < arguments.size(); ++i) {
    if (!absl::SimpleAtoi(arguments[i], &numbers.emplace_back()) || numbers.back() < 1) return 2;
  }
  const auto number = [&](size_t i, int64_t otherwise) {
    return i < numbers.size() ? numbers[i] : otherwise;
  };
  const std::string mode = arguments.empty() ? "" : arguments[0];
  if (mode == "find" || mode == "baseline") {
    return Find(mode == "find" ? Method::kConvcheck : Method::kBaseline, number(0, 10),
                number(1, 20000), number(2, 1));
  }
  if (mode == "reduce") return ReduceAll(number(0, 1));
  if (mode == "suite") return Suite();
  if (mode == "styles") return Print(RunStyles(number(1, 1), number(0, 1000000), /*per_case=*/1));
  if (mode == "int8-styles") {
    return Print(RunStyles(number(1, 1), number(0, 10000), /*per_case=*/100, "", /*takes=*/"int8"));
  }
  if (mode == "tensor-cores") {
    int code = 0;
    int64_t seed = number(1, 1);
    for (const char* card : {"a100", "h100", "b200"}) {
      code |= Print(RunStyles(seed++, number(0, 100000), /*per_case=*/3, card));
    }
    return code;
  }
  if (mode == "waivers")
    return Waivers(number(0, 200), number(1, 10000), number(2, 10), number(3, 1));
  if (mode == "distinct") return Distinct(number(0, 30), number(1, 10000), number(2, 1));
  return 2;
}

}  // namespace
}  // namespace convcheck::zoo

int main(int argc, char** argv) {
  const int code = convcheck::zoo::Main({argv + 1, argv + argc});
  if (code == 2) {
    std::cerr << "usage: zoo_benchmark find|baseline|reduce|suite|styles|int8-styles|tensor-cores|"
                 "distinct|waivers [NUMBER]...\n";
  }
  return code;
}

#include "tests/faults/measure.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "backends/naive_backend.h"
#include "campaign/random_source.h"
#include "generators/draw.h"
#include "oracle/evaluator.h"
#include "properties/check.h"
#include "reports/finding_text.h"
#include "tests/faults/module_faults.h"
#include "tests/faults/zoo.h"
#include "tests/support/in_process.h"

namespace convcheck::zoo {
namespace {

// A variant for each faulty rewrite that touches the module, but for those in `skip`.
std::unique_ptr<Backend> FaultyRewrites(const std::set<std::string>& skip) {
  const auto apply = [&skip](const Module& module, const std::string& only) {
    std::vector<Rewritten> results;
    for (const RewriteFault& fault : RewriteFaults()) {
      if (skip.contains(fault.name) || (!only.empty() && only != fault.name)) continue;
      if (std::optional<Rewritten> result = fault.apply(module)) {
        results.emplace_back(*std::move(result)).name = fault.name;
      }
    }
    return absl::StatusOr<std::vector<Rewritten>>(std::move(results));
  };
  return MakeRewriteBackend({"faulty", apply}, MakeNaiveBackend());
}

// Every attribute is drawn on its own. A draw that is invalid or too large is drawn again.
Case BaselineCase(uint64_t seed, int64_t index) {
  Draw draw(rc::Random({seed, static_cast<uint64_t>(index), 1, 0}));
  for (;;) {
    using enum ElementType;
    Conv conv = {.batch = draw.Between(1, 4),
                 .input_features = draw.Between(1, 8),
                 .output_features = draw.Between(1, 8)};
    conv.input.type = conv.kernel.type = draw.OneOf({kF16, kBF16, kF32, kF64, kS8});
    conv.output.type = conv.input.type == kS8 ? kS32 : conv.input.type;
    (draw.Percent(50) ? conv.feature_group_count : conv.batch_group_count) = draw.Between(1, 4);
    const auto rank = static_cast<int>(draw.Between(1, 3));
    for (int d = 0; d < rank; ++d) {
      conv.input_sizes.push_back(draw.Between(1, 10));
      conv.window.push_back({draw.Between(1, 4), draw.Between(1, 3), draw.Between(-1, 2),
                             draw.Between(-1, 2), draw.Between(1, 2), draw.Between(1, 2),
                             draw.Percent(50)});
    }
    conv.labels = draw.Percent(50) ? ChannelsFirstLabels(rank) : ChannelsLastLabels(rank);
    if (draw.Percent(50)) {
      conv.post_ops = {{PostOpKind::kScale, 0.5}, {PostOpKind::kBias}};
      if (draw.Percent(50)) conv.post_ops.Set({PostOpKind::kSide});
      if (draw.OneOf({false, true})) conv.post_ops.Set(Usual(PostOpKind::kRelu));
    }
    if (!IsValid(conv) ||
        Product(conv.OutputDims()) * Product(conv.KernelDims()) / conv.KernelDims()[0] >
            Profile().max_work / 8 ||
        Product(conv.InputDims()) > Profile().max_elements) {
      continue;
    }
    Case test_case = {.program = conv};
    for (size_t i = 0; i < conv.Roles().size(); ++i) {
      test_case.data.emplace_back(Recipe{Pattern::kUniform, draw.Bits(), 128});
    }
    return test_case;
  }
}

bool WithinTolerance(const Tensor& result, const Tensor& expected) {
  for (int64_t i = 0; i < result.size(); ++i) {
    if (!(std::abs(result.Get(i) - expected.Get(i)) <= 0.01 + 0.01 * std::abs(expected.Get(i)))) {
      return false;
    }
  }
  return true;
}

// The baseline gets the guard zones and poison for free. It is credited with a fault only on a
// case that it lets the correct kernel pass.
std::vector<std::string> BaselineFailures(const Case& test_case, Backend& backend, Backend& correct,
                                          const std::set<std::string>& skip) {
  std::vector<std::string> failures;
  std::vector<Tensor> inputs;
  std::optional<Tensor> expected;
  const auto passes = [&](const Variant& variant) {
    if (!expected) expected = Evaluate(test_case.module(), inputs = MakeInputs(test_case));
    const absl::StatusOr<Tensor> result = variant.run(inputs);
    return result.ok() && WithinTolerance(*result, *expected);
  };
  const auto variants = [&](Backend& of) {
    return of.ListVariants(test_case.program, {.backward_passes = true}, "")
        .value_or(std::vector<Variant>());
  };
  for (const Variant& variant : variants(backend)) {
    if (!skip.contains(variant.name) && !passes(variant) &&
        std::ranges::all_of(variants(correct), passes)) {
      failures.push_back(variant.name);
    }
  }
  return failures;
}

}  // namespace

int64_t Median(std::vector<int64_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

std::vector<ZooEntry> AllFaults() {
  std::vector<ZooEntry> entries;
  for (const FaultFamily& family : kFaultFamilies) {
    for (const Fault& fault : family.faults()) {
      entries.push_back({fault.name, fault.conditions.size() >= 3, family.name});
    }
  }
  for (const RewriteFault& fault : RewriteFaults()) entries.push_back({fault.name});
  for (const IrFault& fault : IrFaults()) {
    entries.push_back({.name = fault.name, .has_case = false});
  }
  return entries;
}

std::map<std::string, int64_t> CasesToFind(Method method, uint64_t seed, int64_t max_cases) {
  std::map<std::string, int64_t> found;
  CheckOptions options;
  const std::array backends = {convcheck::OpenZoo({{"variants", "faults"}}),
                               FaultyRewrites(options.skip)};
  const std::unique_ptr<Backend> correct = convcheck::OpenZoo({});
  const size_t total = AllFaults().size();
  for (int64_t index = 0; index < max_cases && found.size() < total; ++index) {
    const Case test_case =
        method == Method::kBaseline ? BaselineCase(seed, index) : GenerateCase(seed, index);
    const auto record = [&](const std::string& name) {
      found.emplace(name, index + 1);
      options.skip.insert(name);
    };
    Checker checker(test_case);
    for (const std::unique_ptr<Backend>& backend : backends) {
      if (method == Method::kBaseline) {
        std::ranges::for_each(BaselineFailures(test_case, *backend, *correct, options.skip),
                              record);
        continue;
      }
      for (const CheckResult& result : checker.Check(*backend, options)) {
        if (IsFailure(result.outcome)) record(result.variant);
      }
    }
    for (const IrFault& fault : IrFaults()) {
      if (!found.contains(fault.name) && !fault.property_holds(test_case.module())) {
        record(fault.name);
      }
    }
  }
  return found;
}

std::map<std::string, std::string> FoundBySuite(Level level) {
  std::map<std::string, std::string> found;
  for (const ZooEntry& fault : AllFaults()) {
    if (fault.has_case) found[fault.name] = "";
  }
  CheckOptions options;
  const std::array backends = {convcheck::OpenZoo({{"variants", "faults"}}),
                               FaultyRewrites(options.skip)};
  // The quick cases first, which leaves few faults to run on the rest.
  for (const Level part : std::set{Level::kQuick, level}) {
    for (const Group group : kGroupNames.Values()) {
      for (const SuiteCase& one : SuiteCases(group, part)) {
        if (options.skip.size() == found.size()) return found;
        const Case test_case = one.spelled.Build();
        Checker checker(test_case);
        for (const std::unique_ptr<Backend>& backend : backends) {
          for (const CheckResult& result : checker.Check(*backend, options)) {
            if (IsFailure(result.outcome) && options.skip.insert(result.variant).second)
              found[result.variant] = one.name;
          }
        }
      }
    }
  }
  return found;
}

int64_t ReducedSize(const std::string& fault, uint64_t seed, int64_t index) {
  const std::set<std::string> none;
  const bool in_rewrite = std::ranges::count(RewriteFaults(), fault, &RewriteFault::name) > 0;
  InProcessRunner runner(in_rewrite ? FaultyRewrites(none)
                                    : convcheck::OpenZoo({{"variants", "faults"}}));
  Failure failure = {.test_case = GenerateCase(seed, index)};
  failure.result = ValueOrDie(runner.Check(failure.test_case, {.variant = fault}))[0].at(0);
  return InputElements(Reduce(runner, failure, {}).failure.test_case.module());
}

StyleCounts RunStyles(uint64_t seed, int64_t cases, int per_case, const std::string& prefix,
                      const std::string& takes) {
  const std::unique_ptr<Backend> backend =
      convcheck::OpenZoo({{"variants", "styles"}, {"takes", takes}});
  StyleCounts counts;
  for (int64_t index = 0; counts.cases < cases; ++index) {
    const Case test_case = GenerateCase(seed, index);
    absl::StatusOr<std::vector<Variant>> variants =
        backend->ListVariants(test_case.program, test_case.conditions, "");
    if (!variants.ok()) continue;
    CheckOptions options;
    for (const Variant& variant : *variants) {
      if (!variant.name.starts_with(prefix)) options.skip.insert(variant.name);
    }
    std::erase_if(*variants, [&](const Variant& v) { return options.skip.contains(v.name); });
    if (variants->empty()) continue;
    ++counts.cases;
    // The styles that have run least go first, so that those which take few cases get them all.
    const auto runs = [&](const Variant& v) {
      return CountOf(counts.by_style[v.name], Outcome::kPass);
    };
    std::ranges::stable_sort(*variants, {}, runs);
    for (size_t i = per_case; i < variants->size(); ++i) options.skip.insert((*variants)[i].name);
    for (const CheckResult& result : Checker(test_case).Check(*backend, options)) {
      ++counts.by_style[result.variant][static_cast<size_t>(result.outcome)];
      if (result.contract.empty()) ++counts.default_contract[static_cast<size_t>(result.outcome)];
      if (IsFailure(result.outcome)) {
        counts.false_alarms.push_back(absl::StrCat(result.variant, " on seed ", seed, ", case ",
                                                   index, ": ", result.message));
      }
    }
  }
  return counts;
}

std::vector<std::string> RareKernelFaults(const std::string& common) {
  constexpr int kSample = 3000;
  const std::unique_ptr<Backend> backend = convcheck::OpenZoo({{"variants", "faults"}});
  const std::unique_ptr<Backend> with_common = convcheck::OpenZoo({{"faults", common}});
  std::map<std::string, int> failures;
  CheckOptions options;
  for (int index = 0; index < kSample; ++index) {
    const Case test_case = GenerateCase(0, index);
    Checker checker(test_case);
    if (IsFailure(checker.Check(*with_common).at(0).outcome)) continue;
    for (const CheckResult& result : checker.Check(*backend, options)) {
      if (IsFailure(result.outcome) && ++failures[result.variant] > kSample / 10) {
        options.skip.insert(result.variant);
      }
    }
  }
  std::vector<std::string> rare;
  for (const auto& [name, count] : failures) {
    if (count >= kSample / 1000 && !options.skip.contains(name)) rare.push_back(name);
  }
  return rare;
}

Distinctness FuzzTogether(const std::vector<std::string>& faults, uint64_t seed, int64_t cases,
                          const Profile& profile) {
  InProcessRunner runner(convcheck::OpenZoo({{"faults", absl::StrJoin(faults, ",")}}));
  Summary summary = runner.Run(RandomSource({.seed = seed, .profile = profile}), cases);
  std::vector<Finding> firsts;
  std::vector<std::string> classes;
  for (const Cause& cause : GroupByCause(summary.findings)) {
    firsts.push_back(*cause[0]);
    classes.emplace_back();
    for (const Finding* finding : cause) {
      absl::StrAppend(&classes.back(), "\n           ",
                      ToString(finding->cases.value_or(CaseClass())));
    }
  }
  summary.findings = std::move(firsts);
  Distinctness result = {
      .findings = std::ssize(summary.findings),
      .reduction_share = 1 - static_cast<double>(cases) / static_cast<double>(runner.checks())};
  std::vector<std::vector<std::string>> suspects(summary.findings.size());
  for (const std::string& fault : faults) {
    result.by_fault[fault] = 0;
    const std::unique_ptr<Backend> alone = convcheck::OpenZoo({{"faults", fault}});
    for (size_t i = 0; i < suspects.size(); ++i) {
      const Finding& finding = summary.findings[i];
      if (Checker(finding.test_case).Check(*alone).at(0).outcome == finding.result.outcome) {
        suspects[i].push_back(fault);
      }
    }
  }
  for (size_t i = 0; i < suspects.size(); ++i) {
    const Finding& finding = summary.findings[i];
    result.cases.push_back(absl::StrCat(
        absl::StrJoin(suspects[i], "+"), " (", finding.result.symptom, ", ", finding.failures(),
        " times", finding.test_case.conditions.backward_passes ? ", backward" : "",
        "): ", DescribeCase(finding.test_case), classes[i]));
  }
  // A case that shows several faults counts for one only: that with the fewest findings so far.
  std::ranges::sort(suspects, {}, &std::vector<std::string>::size);
  for (const std::vector<std::string>& names : suspects) {
    if (!names.empty()) {
      ++result.by_fault[std::ranges::min(
          names, {}, [&](const std::string& name) { return result.by_fault[name]; })];
    }
  }
  return result;
}

}  // namespace convcheck::zoo

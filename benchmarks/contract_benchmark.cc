// Which of the allowances in a backend's contracts its results need, and how much of each. An
// allowance that no result needs may be hiding faults; one that is nearly used up will raise false
// alarms. It prints a row for each engine, operand type and allowance:
//
//   engine  type  allowance  results that had it  those that needed it  declared  most needed
//
//   contract_benchmark BACKEND SECONDS [SEED]
#include <iostream>

#include "absl/strings/numbers.h"
#include "backends/registry.h"
#include "generators/case_generator.h"
#include "oracle/oracle.h"
#include "properties/variant_queue.h"

namespace convcheck {
namespace {

constexpr double kCompileShare = 0.5;
constexpr double kLeastAmount = 0x1p-4;
constexpr double kMostAmount = 0x1p24;

struct Usage {
  int64_t had = 0;
  int64_t needed = 0;
  double declared = 0;
  double most = 0;
};
using Table = std::map<std::string, Usage>;

class Result {
 public:
  Result(Oracle& oracle, const Contract& contract, const Tensor& values, std::string row)
      : oracle_(oracle), contract_(contract), values_(values), row_(std::move(row)) {}

  void AddTo(Table& table) const {
    AddAmount("transform gain", &Contract::transform_gain, table);
    AddAmount("activation error", &Contract::activation_error, table);
    Usage& all = table[row_ + "more than the contract"];
    ++all.had;
    if (!Accepts(contract_)) {
      ++all.needed;
      return;
    }
    Add("narrow operands", &Contract::operand_format, table);
    Add("narrow sums", &Contract::accumulator_format, table);
    Add("truncating sums", &Contract::truncating_sums, table);
    Add("may lose NaN", &Contract::may_lose_nan, table);
    Add("may spread NaN", &Contract::may_spread_nan, table);
    Add("loose ReLU", &Contract::loose_relu, table);
    Add("integers through f32", &Contract::integers_through_f32, table);
    Add("may round to integers", &Contract::may_round_to_integer, table);
  }

 private:
  bool Accepts(const Contract& contract) const {
    return oracle_.Judge(contract, values_, /*count_wrong=*/false).wrong.empty();
  }

  // Null if the contract does not have that allowance.
  template <typename T>
  Usage* Add(const char* name, T Contract::* term, Table& table) const {
    Contract without = contract_;
    without.*term = Contract().*term;
    if (without == contract_) return nullptr;
    Usage& usage = table[row_ + name];
    ++usage.had;
    if (!Accepts(without)) ++usage.needed;
    return &usage;
  }

  // Amounts are powers of two. A result that no amount explains is wrong, and counts for none.
  void AddAmount(const char* name, double Contract::* term, Table& table) const {
    Contract trial = contract_;
    trial.*term = kMostAmount;
    Usage* usage = Accepts(trial) ? Add(name, term, table) : nullptr;
    if (usage == nullptr) return;
    usage->declared = std::max(usage->declared, contract_.*term);
    trial.*term = std::max(usage->most, kLeastAmount);
    while (!Accepts(trial)) trial.*term *= 2;
    usage->most = trial.*term;
  }

  Oracle& oracle_;
  const Contract& contract_;
  const Tensor& values_;
  std::string row_;
};

// False if the backend is of no further use.
bool Measure(Backend& backend, const Case& test_case, const CheckOptions& options, Table& table) {
  absl::StatusOr<std::vector<Variant>> listed =
      backend.ListVariants(test_case.program, test_case.conditions, /*only=*/"");
  if (!listed.ok()) return !IsFatal(listed.status());
  const std::vector<Tensor> inputs = MakeInputs(test_case);
  Oracle oracle(test_case.module(), inputs);
  VariantQueue queue(*std::move(listed), options);
  while (const std::optional<Variant> variant = queue.Next()) {
    if (!variant->run) continue;
    const absl::StatusOr<Tensor> values = variant->run(inputs);
    if (IsFatal(values.status())) return false;
    if (!values.ok()) continue;
    Result(oracle, variant->contract, *values,
           absl::StrCat(variant->engine.empty() ? variant->name : variant->engine, "\t",
                        kTypeNames[inputs[0].type()], "\t"))
        .AddTo(table);
  }
  return true;
}

int Main(const std::vector<std::string>& words) {
  double seconds = 0;
  uint64_t seed = 1;
  if (words.size() < 2 || !absl::SimpleAtod(words[1], &seconds) ||
      (words.size() > 2 && !absl::SimpleAtoi(words[2], &seed))) {
    std::cerr << "usage: contract_benchmark BACKEND SECONDS [SEED]\n";
    return 2;
  }
  BackendOptions backend_options;
  const std::unique_ptr<Backend> backend = ValueOrDie(OpenBackend(words[0], backend_options));
  CompileBudget budget(kCompileShare);
  Table table;
  uint64_t index = 0;
  for (const double end = Now() + seconds; Now() < end; ++index) {
    const Case test_case = GenerateCase(seed, index);
    // The backend runs in this process, and cuDNN's planner crashes on integers in groups.
    if (IsInteger(test_case.conv()->input.type) && test_case.conv()->groups() > 1) continue;
    if (!Measure(*backend, test_case, {.budget = &budget}, table)) break;
  }
  for (const auto& [row, usage] : table) {
    std::cout << absl::StrCat(row, "\t", usage.had, "\t", usage.needed, "\t", usage.declared, "\t",
                              usage.most, "\n");
  }
  std::cerr << index << " cases\n";
  return 0;
}

}  // namespace
}  // namespace convcheck

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int count, char** words) { return convcheck::Main({words + 1, words + count}); }

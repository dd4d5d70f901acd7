#include "formats/export/library_script.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "backends/python_libraries.h"
#include "backends/warm_up.h"
#include "backends/worker_connection.h"
#include "cases/npy.h"
#include "formats/export/text.h"
#include "nlohmann/json.hpp"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

// The same values as the worker has them: in the library's layout, but with no gaps.
Tensor InLayoutOf(const Problem& problem, Role role, const Tensor& tensor) {
  const Problem dense(problem.capabilities(), problem.call(), {}, problem.described().layout);
  Tensor packed(tensor.type(), WorkerShape(dense, role).dims);
  dense.Pack(role, tensor, /*feature_block=*/0, packed.bytes().data());
  return packed;
}

// Stands in for the library, and writes down each run that it is asked for.
class ScriptWriter : public KernelLibrary {
 public:
  ScriptWriter(Subject& subject, WorkerConnection& worker) : subject_(subject), worker_(worker) {}

  const BackendInfo& info() const override { return worker_.greeting().info; }
  int64_t memory_bytes() const override { return 0; }
  absl::StatusOr<std::vector<KernelVariant>> ListVariants(const Problem&,
                                                          const std::string& only) override {
    return std::vector<KernelVariant>{{only}};
  }

  absl::StatusOr<CallResult> Run(const Problem& problem, const KernelVariant& variant,
                                 Operands operands, uint64_t) override {
    ASSIGN_OR_RETURN(
        const std::string line,
        worker_.Exchange(FormatRequest({.variant = variant.name, .problem = &problem})));
    const auto reply = nlohmann::json::parse(line);
    if (reply.contains("message")) return Unsupported(reply["message"].get<std::string>());
    const auto parameters = reply.at("parameters").get<std::vector<std::string>>();
    prelude_ = reply.at("prelude");

    if (!call_.empty()) absl::StrAppend(&text_, call_, "  # An earlier run of the same plan.\n\n");
    bool plans = std::exchange(source_, reply.at("source")) != source_;
    for (size_t i = 0; i < operands.size(); ++i) {
      const std::string name = reply.at("operands").at(i);
      const Tensor value = InLayoutOf(problem, problem.operands()[i], *operands[i]);
      if (std::exchange(values_[name], value) == value) continue;
      plans |= std::ranges::count(parameters, name) == 0;
      RETURN_IF_ERROR(Assign(name, value));
    }
    if (plans) absl::StrAppend(&text_, "\n", source_, "\n\n");
    call_ = absl::StrCat("run(", absl::StrJoin(parameters, ", "), ")");
    return CallResult();
  }

  absl::Status Assign(const std::string& name, const Tensor& tensor) {
    const std::string dtype =
        absl::StrReplaceAll(Info(tensor.type()).numpy, {{"jnp.", "ml_dtypes."}});
    if (subject_.IsLarge()) {
      ASSIGN_OR_RETURN(const std::string file,
                       subject_.AddFile(absl::StrCat(subject_.out.files.size(), ".", name, ".npy"),
                                        EncodeNpy(tensor)));
      absl::StrAppend(&text_, name, " = np.load(Path(__file__).with_name(\"", file, "\")).view(",
                      dtype, ")\n");
      return absl::OkStatus();
    }
    const std::string list = NestedList(tensor, [&](double value) {
      return absl::StrReplaceAll(
          std::isnan(value) ? "nan" : FormatValue(tensor.type(), value),
          {{"nan", "np.nan"}, {"inf", "np.inf"}, {"true", "True"}, {"false", "False"}});
    });
    absl::StrAppend(
        &text_, Wrapped(absl::StrCat(name, " = np.array(", list, ", ", dtype, ")"), "    "), "\n");
    return absl::OkStatus();
  }

  // Makes the last run, and checks its result.
  absl::Status Check(const Problem& problem, const Acceptable& acceptable) {
    for (const auto& [name, tensor] : acceptable.Named()) {
      RETURN_IF_ERROR(Assign(name, InLayoutOf(problem, problem.result(), *tensor)));
    }
    const bool bf16 = acceptable.ranges[0].first.type() == ElementType::kBF16;
    const std::string result = std::exchange(call_, "") + (bf16 ? ".astype(np.float32)" : "");
    std::string check = acceptable.exact
                            ? absl::StrCat("np.testing.assert_array_equal(got, expected",
                                           bf16 ? ".astype(np.float32)" : "", ", strict=True)\n")
                            : PythonRangeCheck(acceptable);
    check = absl::StrCat("got = ", result, "\n", check);
    if (subject_.Runs() > 1) {
      if (!subject_.contract.nondeterministic) {
        absl::StrAppend(&check, "np.testing.assert_array_equal(", result,
                        ", got, \"runs differ\")\n");
      }
      check.pop_back();
      check = absl::StrReplaceAll(absl::StrCat("for _ in range(", subject_.Runs(), "):\n", check),
                                  {{"\n", "\n    "}}) +
              "\n";
    }
    text_ += check;
    return absl::OkStatus();
  }

  std::string Finish() const {
    return absl::StrCat(subject_.IsLarge() ? "from pathlib import Path\n" : "", prelude_, "\n",
                        text_, "print(\"OK\")\n");
  }

 private:
  Subject& subject_;
  WorkerConnection& worker_;
  std::string prelude_;
  std::string text_;
  // Of the last run.
  std::string source_;
  std::string call_;
  std::map<std::string, Tensor> values_;
};

absl::StatusOr<std::unique_ptr<WorkerConnection>> StartWriter(const Subject& subject,
                                                              absl::string_view library) {
  BackendOptions options;
  for (const auto& [key, value] : subject.notes) {
    absl::string_view number = value;
    if (key == "option" && subject.library == library && absl::ConsumePrefix(&number, "device=")) {
      options.values["device"] = std::string(number);
    }
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> command,
                   LibraryCommand("script", library, options));
  return WorkerConnection::Start(command);
}

}  // namespace

absl::StatusOr<std::string> WriteLibraryScript(Subject& subject, absl::string_view library) {
  ASSIGN_OR_RETURN(const std::unique_ptr<WorkerConnection> worker, StartWriter(subject, library));
  const std::vector<Capabilities>& choices = worker->greeting().info.capabilities;
  ASSIGN_OR_RETURN(const Lowered lowered,
                   LowerToBest(subject.module, choices, subject.conditions.backward_passes));
  const Capabilities& capabilities = choices[lowered.choice];
  ASSIGN_OR_RETURN(const Conv last, IsolateCall(subject, capabilities, /*both_gradients=*/true));
  std::vector<const Tensor*> operands;
  for (const Role role : last.Roles()) {
    operands.push_back(&subject.inputs[operands.size()]);
    if (!capabilities.TakesValues(role, *operands.back())) {
      return Unsupported(library, " takes a narrower range for ", kTensorNames[role]);
    }
  }

  // A worker gives one result. So it is asked for a bias gradient, and then for the filter's.
  std::vector<Conv> calls = {last};
  if (last.ResultRole() == Role::kBias) calls.emplace_back(last).post_ops = {};
  ScriptWriter writer(subject, *worker);
  for (const Conv& call : calls) {
    const Problem problem(capabilities, call, subject.conditions);
    RETURN_IF_ERROR(
        RunAfterWarmUp(writer, problem, {subject.VariantOf(library)}, operands).status());
    RETURN_IF_ERROR(
        writer.Check(problem, AcceptableValuesOfCall(subject, call, /*both_gradients=*/false)));
  }
  return Preamble(
             subject, "#",
             "It fails unless every element is a value that a correct implementation can give.") +
         writer.Finish();
}

}  // namespace convcheck

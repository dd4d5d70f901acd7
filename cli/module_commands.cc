// The commands that work on one module: eval and rewrite.
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "backends/passes.h"
#include "backends/registry.h"
#include "base/files.h"
#include "base/text.h"
#include "cases/npy.h"
#include "cli/commands.h"
#include "cli/own_tensors.h"
#include "cli/setup.h"
#include "hlo/parser.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"
#include "isolation/supervisor.h"
#include "properties/variant_queue.h"

namespace convcheck {

namespace {

struct EvalFlags : TensorFlags {
  std::string time_limit;
};

struct RewriteFlags : Flags {
  std::string pass;
};

absl::StatusOr<Tensor> RunOnce(Backend& backend, const Case& test_case,
                               const std::vector<Tensor>& inputs, const std::string& wanted) {
  ASSIGN_OR_RETURN(std::vector<Variant> variants,
                   backend.ListVariants(test_case.program, test_case.conditions,
                                        wanted.empty() ? backend.DefaultVariant() : wanted));
  const CheckOptions options = {.variant = wanted};
  VariantQueue queue(std::move(variants), options);
  std::optional<Variant> variant = queue.Next();
  if (variant && variant->prerequisite && variant->name != wanted) variant = queue.Next();
  if (!variant) {
    RETURN_IF_ERROR(queue.refusal());
    return Unsupported("it does not offer the variant '", wanted, "' for this module");
  }
  if (!variant->run) return Unsupported("it only plans, and computes nothing");
  return variant->run(inputs);
}

ExitCode Compute(const Flags& flags, const WorkerOptions& worker_options,
                 const Reproducer& reproducer, const std::vector<Tensor>& inputs) {
  const std::string spec = flags.backends.empty() ? "naive" : flags.backends[0];
  BackendOptions options = {.values = worker_options.options};
  const absl::StatusOr<std::unique_ptr<Backend>> backend = OpenBackend(spec, options);
  if (!backend.ok()) {
    return InContext(absl::IsUnavailable(backend.status()) ? spec + " is unavailable" : spec,
                     backend.status());
  }
  RETURN_IF_ERROR(VerifyOptionsUsed(options.values, options.asked));

  const absl::StatusOr<Tensor> result =
      RunOnce(**backend, reproducer.test_case, inputs, flags.variant);
  if (absl::IsUnimplemented(result.status())) {
    return absl::UnavailableError(
        absl::StrCat(spec, " does not support the module: ", result.status().message()));
  }
  if (absl::IsResourceExhausted(result.status())) return result.status();
  if (!result.ok()) {
    std::cerr << Printable(
                     absl::StrCat("convcheck: ", spec, " failed: ", result.status().message()))
              << "\n";
    return kExitFinding;
  }
  RETURN_IF_ERROR(WriteFileAtomically(flags.output, EncodeNpy(*result)));
  return kExitClean;
}

ExitCode EvalCommand(const EvalFlags& flags) {
  if (flags.backends.size() > 1) return Invalid("eval takes one --backend");
  RETURN_IF_ERROR(VerifyOutput(flags, flags.output));
  const std::string& path = flags.paths[0];
  ASSIGN_OR_RETURN(const Reproducer reproducer, ReadWithInputs(path, flags));
  const Module& module = reproducer.test_case.module();
  RETURN_IF_ERROR(InContext(path, VerifyEvaluable(module)));
  if (!reproducer.has_data()) return WrongInputCount(path, module.entry, 0);
  const std::vector<Tensor> inputs = MakeInputs(reproducer.test_case);
  ASSIGN_OR_RETURN(const WorkerOptions worker_options, WorkerOptionsFrom(flags));
  double seconds = INFINITY;
  if (!flags.time_limit.empty()) {
    ASSIGN_OR_RETURN(seconds, SecondsFrom("--timeout", flags.time_limit));
    if (seconds == 0) return Invalid("--timeout must be above 0");
  }
  // The backend may crash, so it gets a process of its own. An offset tells that process's verdict
  // from a plugin's call of exit.
  constexpr int kOffset = 100;
  const absl::StatusOr<int> status = RunSupervised(
      [&] { return kOffset + Conclude(Compute(flags, worker_options, reproducer, inputs)); },
      seconds);
  if (absl::IsDeadlineExceeded(status.status())) {
    std::cerr << "convcheck: the backend gave no result within " << flags.time_limit << "\n";
    return kExitFinding;
  }
  RETURN_IF_ERROR(status.status());
  for (const int code : {kExitClean, kExitFinding, kExitBadInput, kExitUnavailable}) {
    if (WIFEXITED(*status) && WEXITSTATUS(*status) == kOffset + code) return code;
  }
  std::cerr << "convcheck: the backend crashed with " << DescribeExit(*status) << "\n";
  return kExitFinding;
}

ExitCode RewriteCommand(const RewriteFlags& flags) {
  ASSIGN_OR_RETURN(const WorkerOptions given, WorkerOptionsFrom(flags));
  BackendOptions options = {.values = given.options};
  ASSIGN_OR_RETURN(const Rewrite pass, MakePass(flags.pass, options));
  RETURN_IF_ERROR(VerifyOptionsUsed(options.values, options.asked));
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(flags.paths[0]));
  ASSIGN_OR_RETURN(const Module module, ParseModule(text, flags.paths[0]));
  const absl::StatusOr<std::vector<Rewritten>> results = pass.apply(module, "default");
  if (!results.ok() && !absl::IsUnimplemented(results.status())) return results.status();
  if (!results.ok()) {
    std::cerr << "convcheck: the module is unchanged: " << Printable(results.status().message())
              << "\n";
  }
  const Module& rewritten = results.ok() ? (*results)[0].module : module;
  RETURN_IF_ERROR(InContext("the rewritten module", Verify(rewritten)));
  if (!(std::cout << ToString(rewritten) << std::flush)) {
    return SystemError("cannot write to standard output");
  }
  return kExitClean;
}

}  // namespace

void AddModuleCommands(CommandLine& line) {
  auto [eval, flags] =
      line.Add("eval", "Compute a module's result, without judging it", EvalCommand);
  AddFile(eval, flags);
  AddBackendFlags(eval, flags, "Default: naive", /*in_worker=*/false);
  eval.Text("--input", flags.inputs, "A.npy",
            "One for each parameter, in order (default: a reproducer's own data)");
  eval.Text("--output", flags.output, "OUT.npy", "For the result").Required();
  eval.Text("--timeout", flags.time_limit, "TIME", "Give up after this long (default: never)");

  auto [rewrite, rewrite_flags] =
      line.Add("rewrite", "Print a module after a pass", RewriteCommand);
  AddFile(rewrite, rewrite_flags);
  rewrite
      .Text("--pass", rewrite_flags.pass, "PASS",
            "group-converter[:F1-F5|B1|B2], lowering[:cudnn|minimal] or xla-passes:TARGET")
      .Required();
  rewrite.Text("--option", rewrite_flags.options, "KEY=VALUE", "An option for the pass");
}

}  // namespace convcheck

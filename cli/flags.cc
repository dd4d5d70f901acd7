#include "cli/flags.h"

#include "campaign/summary.h"

namespace convcheck {

const char* BackendHelp() {
  return R"(Backends:
  naive                       the naive evaluator
  group-converter[:STRATEGY]  the group converter; strategies are F1-F5, B1, B2
  lowering[:TARGET]           the lowering to cuDNN calls; targets are cudnn, minimal
  cudnn                       cuDNN on a GPU
  cudnn-plan                  cuDNN's planner, with no GPU; checks no value
  onednn                      oneDNN on the CPU
  xla                         XLA, through JAX in python3 or $CONVCHECK_PYTHON
  xla-passes:TARGET           XLA's own passes, as a rewrite; targets are cpu, a100, h100, b200
  xla-dump:PATH               what XLA's passes gave, from a *after_optimizations.txt
  torch, onnxruntime          those libraries, in the same Python; on a GPU with --device N
  openvino, iree, litert      likewise, on the CPU
  plugin:PATH                 a shared library written against convcheck/plugin.h
  exec:COMMAND                a worker process in any language
  rewrite:COMMAND             your own pass, from standard input to standard output
A rewrite runs on naive unless another backend follows, as in group-converter+cudnn.

Exit codes:
  0    cases were checked (or planned), and nothing new was found
  1    a new finding, a regression, or an unmet requirement of conform
  2    bad usage or bad input, or an incomplete run
  77   a backend or variant that was asked for is unavailable, or checked nothing
  130  interrupted by SIGINT (143 by SIGTERM), with no new finding)";
}

void AddFile(Command& command, Flags& flags) {
  flags.paths.resize(1);
  command.Text("FILE", flags.paths[0], "", "A reproducer, or plain HLO").Required();
}

void AddOptionFlags(Command& command, Flags& flags) {
  command.Text("--option", flags.options, "KEY=VALUE", "An option for the backends (repeatable)");
  command.Integer("--device", flags.device, 0, 1023, "The GPU to use; short for --option device=N");
}

void AddBackendFlags(Command& command, Flags& flags, const std::string& help, bool in_worker) {
  command.Text("--backend", flags.backends, "B", help);
  command.Text("--variant", flags.variant, "NAME",
               "Run only this variant; 'convcheck backends FILE' lists them");
  AddOptionFlags(command, flags);
  command.Footer(BackendHelp());
  if (in_worker) AddWorkerFlags(command, flags);
}

void AddOutputFlags(Command& command, Flags& flags, const char* what) {
  command.Switch("--quiet", flags.quiet, "No progress, and of the report only its last line");
  command.Switch("--json", flags.json,
                 absl::StrCat("Print ", what, ", and nothing else on standard output"));
}

void AddWorkerFlags(Command& command, Flags& flags) {
  command.Text("--timeout", flags.timeout, "TIME",
               "How long one run may take before it is a hang (default 30s)");
  AddMemoryLimit(command, flags,
                 "MiB for each worker (default: half the memory, shared between the jobs)");
}

void AddMemoryLimit(Command& command, Flags& flags, const std::string& help) {
  command.Integer<int64_t>("--memory-limit", flags.memory_limit, 16, int64_t{1} << 40, help,
                           "a number of MiB");
}

void AddFolderFlags(Command& command, Flags& flags, const std::string& help, bool required) {
  command.Text("--out", flags.out, "DIR", help).Required(required);
  command.Switch("--overwrite", flags.overwrite, "Replace what an earlier run left in that folder");
}

void AddWaivers(Command& command, Flags& flags) {
  command.Text("--waivers", flags.waivers, "WAIVERS",
               "Known findings that do not fail the run: a file, or a library whose waivers are "
               "shipped, such as onednn (repeatable)");
}

void AddReduceTime(Command& command, Flags& flags, const char* shown_default) {
  command.Text("--reduce-time", flags.reduce_time, "TIME",
               absl::StrCat("The time for reducing one failure (default ", shown_default, ")"));
}

void AddOnlyFlag(Command& command, Flags& flags) {
  command.Text("--only", flags.only, "TERMS",
               "Only cases with all of these, in a waiver's terms, such as 's8 groups>1'");
}

Flag AddCaseFlags(Command& command, Flags& flags, const std::string& cases_help) {
  command.Integer<uint64_t>("--seed", flags.seed, 0, UINT64_MAX,
                            "Decides the cases (default: drawn, and printed)");
  command.Text("--profile", flags.profile, "NAME",
               "small (the default); layers, those of real networks; or huge, past 32-bit indices "
               "and within --memory-limit");
  AddOnlyFlag(command, flags);
  command.Integer<int64_t>(
      "--max-elements", flags.max_elements, 1, kMaxCaseElements,
      "Caps each tensor of a small case (default 16384, and 65536 in the larger families)");
  return command.Integer<int64_t>("--cases", flags.cases, 1, int64_t{1} << 62, cases_help);
}

}  // namespace convcheck

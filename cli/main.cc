// The command line. This is the only file that includes CLI11, which is slow to compile.
#include <csignal>
#include <iostream>
#include <map>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "backends/backend.h"
#include "cli/commands.h"
#include "runner/summary.h"
#include "runner/worker_main.h"

namespace convcheck {
namespace {

constexpr const char* kBackendHelp = R"(Backends:
  naive                       the naive evaluator
  group-converter[:STRATEGY]  the group converter; strategies are F1-F5, B1, B2
  lowering[:TARGET]           the lowering to cuDNN calls; targets are cudnn, minimal
  cudnn                       cuDNN on a GPU
  cudnn-plan                  cuDNN's planner, with no GPU; checks no value
  xla                         XLA, through JAX in python3 or $CONVCHECK_PYTHON
  plugin:PATH                 a shared library written against convcheck/plugin.h
  exec:COMMAND                a worker process in any language
  rewrite:COMMAND             your own pass, from standard input to standard output
A rewrite runs on naive unless another backend follows, as in group-converter+cudnn.

Exit codes:
  0    cases were checked (or planned), and nothing new was found
  1    a new finding
  2    bad usage or bad input
  77   a backend or variant that was asked for is unavailable, or checked nothing
  130  interrupted by SIGINT (143 by SIGTERM), with no new finding)";

// In decimal only: CLI11 would read 010 as octal, and -1 as a huge seed.
template <typename Integer, typename Target>
CLI::Option* AddInteger(CLI::App* app, const std::string& name, Target& target, Integer least,
                        Integer most, const std::string& help) {
  const auto store = [=, &target](const std::string& text) {
    Integer value = 0;
    if (!absl::SimpleAtoi(text, &value) || value < least || value > most) {
      throw CLI::ValidationError(
          name, absl::StrCat("'", text, "' is not a whole number from ", least, " to ", most));
    }
    target = value;
  };
  return app->add_option_function<std::string>(name, store, help)->type_name("N");
}

template <typename Target>
CLI::Option* AddText(CLI::App* app, const char* name, Target& target, const char* type,
                     const std::string& help) {
  return app->add_option(name, target, help)
      ->type_name(type)
      ->allow_extra_args(name[0] != '-' && !std::is_same_v<Target, std::string>);
}

void AddFile(CLI::App* app, Flags& flags) {
  app->add_option_function<std::string>(
         "FILE", [&](const std::string& path) { flags.paths = {path}; },
         "A reproducer, or plain HLO")
      ->type_name("")
      ->required();
}

void AddOptionFlags(CLI::App* app, Flags& flags) {
  AddText(app, "--option", flags.options, "KEY=VALUE", "An option for the backends (repeatable)");
  AddInteger(app, "--device", flags.device, 0, 1023, "The GPU to use; short for --option device=N");
}

void AddBackendFlags(CLI::App* app, Flags& flags, const std::string& help, bool in_worker = true) {
  AddText(app, "--backend", flags.backends, "B", help);
  AddText(app, "--variant", flags.variant, "NAME",
          "Run only this variant; 'convcheck backends FILE' lists them");
  AddOptionFlags(app, flags);
  app->footer(kBackendHelp);
  if (!in_worker) return;
  AddText(app, "--timeout", flags.timeout, "TIME",
          "How long one run may take before it is a hang (default 30s)");
  AddInteger<int64_t>(app, "--memory-limit", flags.memory_limit, 16, int64_t{1} << 40,
                      "MiB for each worker (default: half the memory, shared between the jobs)");
}

void AddFolderFlags(CLI::App* app, Flags& flags, const std::string& help, bool required) {
  AddText(app, "--out", flags.out, "DIR", help)->required(required);
  app->add_flag("--overwrite", flags.overwrite, "Replace what an earlier run left in that folder");
}

void AddWaivers(CLI::App* app, Flags& flags) {
  AddText(app, "--waivers", flags.waivers, "FILE",
          "Known findings that do not fail the run (repeatable)");
}

CLI::Option* AddCaseFlags(CLI::App* app, Flags& flags) {
  AddInteger<uint64_t>(app, "--seed", flags.seed, 0, UINT64_MAX,
                       "Decides the cases (default: drawn, and printed)");
  AddInteger<int64_t>(app, "--max-elements", flags.max_elements, 1, kMaxCaseElements,
                      "Caps each tensor of a case (default 16384)");
  return AddInteger<int64_t>(app, "--cases", flags.cases, 1, int64_t{1} << 62, "How many cases");
}

using Command = ExitCode (*)(const Flags&);

std::map<CLI::App*, Command> AddCommands(CLI::App& app, Flags& flags) {
  std::map<CLI::App*, Command> commands;
  const auto add = [&](const char* name, Command command, const char* help) {
    return commands.emplace(app.add_subcommand(name, help), command).first->first;
  };
  constexpr const char* kReduceTime = "The time for reducing one failure (default 60s)";

  CLI::App* fuzz = add("fuzz", FuzzCommand, "Check random convolutions, and reduce what fails");
  AddBackendFlags(fuzz, flags,
                  "Repeatable (default: the group converter, cuDNN and oneDNN, where available)");
  CLI::Option* cases = AddCaseFlags(fuzz, flags)
                           ->description("How many cases, in all shards together (default 10000)");
  AddText(fuzz, "--time", flags.time, "TIME", "How long to run instead, such as 60s, 10m or 8h")
      ->excludes(cases);
  AddInteger(fuzz, "--jobs", flags.jobs, 1, 1024, "Worker processes (default 1)");
  AddText(fuzz, "--shard", flags.shard, "I/N", "Run one of N parts; count them from 0 or from 1");
  AddFolderFlags(fuzz, flags, "For the reports and findings (default: a new folder)", false);
  fuzz->add_flag("--resume", flags.resume, "Go on with the run in that folder")
      ->needs("--out")
      ->excludes("--overwrite");
  AddWaivers(fuzz, flags);
  AddText(fuzz, "--reduce-time", flags.reduce_time, "TIME", kReduceTime);
  AddInteger(fuzz, "--max-findings", flags.max_findings, 1, 10000,
             "Past this many, failures are only counted (default 100)");

  CLI::App* replay = add("replay", ReplayCommand, "Run reproducers or plain HLO again");
  AddText(replay, "PATH", flags.paths, "", "Files, or folders of .hlo files")->required();
  AddBackendFlags(replay, flags,
                  "Repeatable (default: the built-in backend that the file records)");
  AddFolderFlags(replay, flags, "Also write reports there", false);
  AddWaivers(replay, flags);
  replay->add_flag(
      "--as-recorded", flags.as_recorded,
      "For a corpus: succeed if each file does what it records for the installed version");

  CLI::App* reduce = add("reduce", ReduceCommand, "Make a failing case as small as it gets");
  AddFile(reduce, flags);
  AddBackendFlags(reduce, flags, "Default: the built-in backend that the file records");
  AddText(reduce, "--output", flags.output, "FILE", "For the reduced reproducer")->required();
  AddText(reduce, "--reduce-time", flags.reduce_time, "TIME", kReduceTime);

  CLI::App* eval = add("eval", EvalCommand, "Compute a module's result, without judging it");
  AddFile(eval, flags);
  AddBackendFlags(eval, flags, "Default: naive", /*in_worker=*/false);
  AddText(eval, "--input", flags.inputs, "A.npy",
          "One for each parameter, in order (default: a reproducer's own data)");
  AddText(eval, "--output", flags.output, "OUT.npy", "For the result")->required();

  CLI::App* rewrite = add("rewrite", RewriteCommand, "Print a module after a pass");
  AddFile(rewrite, flags);
  AddText(rewrite, "--pass", flags.pass, "PASS",
          "group-converter[:F1-F5|B1|B2] or lowering[:cudnn|minimal]")
      ->required();

  CLI::App* generate = add("generate", GenerateCommand, "Write the cases that fuzz would run");
  AddCaseFlags(generate, flags)->required();
  AddFolderFlags(generate, flags, "For the .hlo files", true);

  CLI::App* report = add("report", ReportCommand, "Merge the folders of runs and shards");
  AddText(report, "DIR", flags.paths, "", "Folders that hold a summary.json")->required();
  AddFolderFlags(report, flags, "For the merged reports and findings", true);
  AddWaivers(report, flags);
  report->add_flag("--github", flags.github,
                   "Print annotations for GitHub Actions, and write its job summary");

  CLI::App* backends =
      add("backends", BackendsCommand, "Say what is available, and why the rest is not");
  AddText(backends, "FILE", flags.paths, "",
          "Also list the variants that each offers for this module")
      ->expected(0, 1);
  AddText(backends, "--backend", flags.backends, "B",
          "Repeatable (default: all that are built in)");
  AddOptionFlags(backends, flags);
  return commands;
}

int Main(int argc, char** argv) {
  // A worker that is gone, or a limit on file sizes, is an error to report rather than to die of.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc == 2 && std::string(argv[1]) == "worker") return WorkerMain();

  CLI::App app("convcheck finds convolution bugs in compilers and kernel libraries.", "convcheck");
  app.set_version_flag("--version", absl::StrCat("convcheck ", ConvcheckVersion()));
  app.require_subcommand(0, 1);
  app.footer(absl::StrCat("'convcheck COMMAND --help' lists a command's flags.\n\n", kBackendHelp));
  Flags flags;
  const std::map<CLI::App*, Command> commands = AddCommands(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitClean : kExitBadInput;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kExitBadInput;
  }

  return Conclude(commands.at(app.get_subcommands()[0])(flags));
}

}  // namespace
}  // namespace convcheck

int main(int argc, char** argv) {
  try {
    return convcheck::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "convcheck: " << error.what() << "\n";
    return convcheck::kExitBadInput;
  }
}

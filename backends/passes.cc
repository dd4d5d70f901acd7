#include "backends/passes.h"

#include <glib.h>
#include <sys/wait.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "backends/xla_passes_backend.h"
#include "base/process.h"
#include "base/text.h"
#include "hlo/parser.h"
#include "hlo/printer.h"
#include "rewrites/group_converter.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

using Results = absl::StatusOr<std::vector<Rewritten>>;

// Every strategy that applies, and the default choice where that is none of them alone.
Results ConvertEveryWay(const Module& module, const std::string& only) {
  std::vector<Rewritten> results;
  for (const Strategy strategy : kStrategyNames.Values()) {
    const auto applies = [&](const Instruction& instruction) {
      return Applies(strategy, module.entry, instruction);
    };
    if ((!only.empty() && only != kStrategyNames[strategy]) ||
        std::ranges::none_of(module.entry.instructions, applies)) {
      continue;
    }
    Rewritten& result =
        results.emplace_back(Rewritten{kStrategyNames[strategy], module, InsertsZeros(strategy)});
    RETURN_IF_ERROR(ConvertAllGroups(result.module, strategy).status());
  }
  if (kStrategyNames.Find(only)) return results;
  Rewritten result = {.module = module};
  ASSIGN_OR_RETURN(const GroupConversion conversion, ConvertAllGroups(result.module));
  result.name = conversion.changed ? "default" : kUnchanged;
  result.inserted_zeros = conversion.inserted_zeros;
  if (std::ranges::count(results, result.module, &Rewritten::module) == 0) {
    results.push_back(std::move(result));
  }
  return results;
}

absl::StatusOr<Rewrite> GroupConverterPass(const std::string& argument) {
  if (argument.empty()) return Rewrite{"group-converter", ConvertEveryWay};
  const std::string name = absl::AsciiStrToUpper(argument);
  if (!kStrategyNames.Find(name)) {
    return Invalid("the group converter has no strategy '", argument, "', only ",
                   kStrategyNames.List());
  }
  return Rewrite{"group-converter", [name](const Module& module, const std::string&) -> Results {
                   Results results = ConvertEveryWay(module, name);
                   if (results.ok() && results->empty()) {
                     return Unsupported("strategy ", name, " does not apply");
                   }
                   return results;
                 }};
}

absl::StatusOr<Rewrite> LoweringPass(const std::string& argument) {
  std::vector<std::pair<std::string, Capabilities>> targets = {{"cudnn", CudnnCapabilities()},
                                                               {"minimal", MinimalCapabilities()}};
  std::erase_if(targets,
                [&](const auto& target) { return !argument.empty() && target.first != argument; });
  if (targets.empty()) {
    return Invalid("the lowering has no target '", argument, "', only cudnn, minimal");
  }
  return Rewrite{
      "lowering", [targets](const Module& module, const std::string&) -> Results {
        std::vector<Rewritten> results;
        for (const auto& [name, capabilities] : targets) {
          absl::StatusOr<Lowered> lowered = Lower(module, capabilities);
          if (!lowered.ok() && results.empty()) return lowered.status();
          if (lowered.ok()) {
            results.push_back({name, std::move(lowered->module), lowered->inserted_zeros});
          }
        }
        return results;
      }};
}

Results RunCommandPass(const std::vector<std::string>& command, const Module& module) {
  ASSIGN_OR_RETURN(const auto run, RunFilter(command, ToString(module)));
  const auto& [status, output] = run;
  if (WIFSIGNALED(status)) return absl::AbortedError(DescribeExit(status));
  if (WEXITSTATUS(status) == 77) return Unsupported("the rewrite declined the module");
  if (status != 0) return absl::InternalError("the rewrite failed with " + DescribeExit(status));
  absl::StatusOr<Module> rewritten = ParseModule(output, "its output");
  if (!rewritten.ok()) return InContext("the rewritten module cannot be read", rewritten.status());
  // The pass may be of the kind that multiplies by zeros of its own.
  const bool changed = *rewritten != module;
  return std::vector<Rewritten>{{"default", *std::move(rewritten), /*inserted_zeros=*/changed}};
}

absl::StatusOr<Rewrite> CommandPass(const std::string& argument) {
  ASSIGN_OR_RETURN(const std::vector<std::string> command, SplitWords(argument));
  g_autofree char* program = g_find_program_in_path(command[0].c_str());
  if (program == nullptr) {
    return absl::UnavailableError(absl::StrCat("cannot run ", command[0], ": no such program"));
  }
  return Rewrite{"rewrite", [command](const Module& module, const std::string&) {
                   return RunCommandPass(command, module);
                 }};
}

}  // namespace

bool IsXlaPasses(absl::string_view spec) {
  const absl::string_view name = spec.substr(0, spec.find_first_of(":+"));
  return name == "xla-passes" || name == "xla-dump";
}

absl::StatusOr<std::unique_ptr<XlaCompiler>> OpenXlaPasses(absl::string_view spec,
                                                           BackendOptions& options) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(spec, absl::MaxSplits(':', 1));
  if (parts.first == "xla-dump") return OpenXlaDump(parts.second);
  options.asked.insert("stop-after");
  const auto stop = options.values.find("stop-after");
  return StartXlaCompiler(parts.second, stop != options.values.end() ? stop->second : "");
}

bool IsPassName(absl::string_view spec) {
  const absl::string_view name = spec.substr(0, spec.find_first_of(":+"));
  return name == "group-converter" || name == "lowering" || name == "rewrite" || IsXlaPasses(spec);
}

absl::StatusOr<Rewrite> MakePass(absl::string_view spec, BackendOptions& options) {
  if (IsXlaPasses(spec)) {
    ASSIGN_OR_RETURN(std::unique_ptr<XlaCompiler> compiler, OpenXlaPasses(spec, options));
    return AsRewrite(std::move(compiler));
  }
  const std::pair<std::string, std::string> parts = absl::StrSplit(spec, absl::MaxSplits(':', 1));
  if (parts.first == "group-converter") return GroupConverterPass(parts.second);
  if (parts.first == "lowering") return LoweringPass(parts.second);
  if (parts.first == "rewrite") return CommandPass(parts.second);
  return Invalid(
      "unknown pass '", spec,
      "': the passes are group-converter[:STRATEGY], lowering[:TARGET], xla-passes:TARGET "
      "and rewrite:COMMAND");
}

}  // namespace convcheck

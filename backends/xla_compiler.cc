#include "backends/xla_compiler.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "backends/companions.h"
#include "backends/worker_connection.h"
#include "base/files.h"
#include "conv/conv_hlo.h"
#include "hlo/optimized_parser.h"
#include "hlo/printer.h"
#include "nlohmann/json.hpp"

namespace convcheck {

namespace {

using Json = nlohmann::json;

constexpr std::array kTargets = {"cpu", "a100", "h100", "b200"};
// Values of --xla_dump_hlo_pass_re. XLA gives the first this meaning of its own.
constexpr const char* kPassesThatChange = ".*";
constexpr const char* kAllPasses = ".+";

class LiveCompiler : public XlaCompiler {
 public:
  LiveCompiler(std::unique_ptr<WorkerConnection> connection, TemporaryFolder folder,
               std::string target)
      : connection_(std::move(connection)),
        folder_(std::move(folder)),
        target_(std::move(target)) {}

  BackendInfo info() const override { return connection_->greeting().info; }
  std::string target() const override { return target_; }

  absl::Status StopAfter(const std::string& pass) {
    Conv any = {{Window(1), ChannelsFirstLabels(1)}};
    any.input_sizes = {1};
    std::set<std::string> known;
    for (const Stage& stage : Stages(BuildModule(any))) {
      if (!stage.next.empty() && stage.is_pass) {
        known.insert(stage.pass);
      }
    }
    if (!known.contains(pass)) {
      return Invalid("option stop-after: XLA has no pass '", pass, "' for ", target_, ", only ",
                     absl::StrJoin(known, ", "));
    }
    stop_after_ = pass;
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Optimize(const Module& module, bool sample) override {
    if (std::ranges::count(module.entry.instructions, Opcode::kCustomCall, &Instruction::opcode) >
        0) {
      return Unsupported("the module has cuDNN calls, so it is compiled already");
    }
    if (stop_after_.empty()) return Ask({{"hlo", ToString(module)}, {"sample", sample}});
    const absl::Status status = Dump(module, kPassesThatChange);
    if (const std::vector<Stage> stages = StagesUpToTheStop(); !stages.empty()) {
      const absl::StatusOr<std::string> text = ReadFile(stages.back().path);
      return text.ok() ? text : Unsupported(text.status().message());
    }
    if (!status.ok() && !FailsAfterTheStop(module)) return status;
    return Unsupported(stop_after_, " does not change the module");
  }

  std::vector<Stage> Stages(const Module& module) override {
    if (!stop_after_.empty()) {
      Dump(module, kPassesThatChange).IgnoreError();
      if (std::vector<Stage> stages = StagesUpToTheStop(); !stages.empty()) return stages;
    }
    Dump(module, kAllPasses).IgnoreError();
    return ListStages(DumpFolder());
  }

 private:
  std::string DumpFolder() const { return folder_.path() + "/dump"; }

  // A pass may run several times, each for other instructions.
  std::vector<Stage> StagesUpToTheStop() const {
    std::vector<Stage> stages = ListStages(DumpFolder());
    while (!stages.empty() && stages.back().pass != stop_after_) stages.pop_back();
    return stages;
  }

  bool FailsAfterTheStop(const Module& module) {
    Dump(module, kAllPasses).IgnoreError();
    return !StagesUpToTheStop().empty() && ListStages(DumpFolder()).back().next != stop_after_;
  }

  absl::Status Dump(const Module& module, const std::string& passes) {
    std::error_code ignored;
    std::filesystem::remove_all(DumpFolder(), ignored);
    return Ask({{"hlo", ToString(module)}, {"dump_to", DumpFolder()}, {"dump_passes", passes}})
        .status();
  }

  absl::StatusOr<std::string> Ask(Json request) {
    request["id"] = 0;
    ASSIGN_OR_RETURN(
        const std::string line,
        connection_->Exchange(request.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"));
    const Json reply = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!reply.is_object())
      return absl::FailedPreconditionError("the compiler's reply is not JSON");
    const std::string status = reply.value("status", "");
    if (status == "ok") return reply.value("module", "");
    if (status == "crash") return Crashed(DescribeExit(reply.value("wait_status", 0)));
    const std::string message = reply.value("message", "");
    return status == "unsupported" ? Unsupported(message) : absl::InternalError(message);
  }

  std::unique_ptr<WorkerConnection> connection_;
  TemporaryFolder folder_;
  std::string target_;
  std::string stop_after_;
};

class RecordedCompiler : public XlaCompiler {
 public:
  RecordedCompiler(OptimizedDump dump, Module original, std::string optimized)
      : dump_(std::move(dump)), original_(std::move(original)), optimized_(std::move(optimized)) {}

  BackendInfo info() const override { return {.name = "xla-dump"}; }
  std::string target() const override { return dump_.target; }

  absl::StatusOr<std::string> Optimize(const Module& module, bool) override {
    if (ToString(module) == ToString(original_)) return optimized_;
    return Unsupported("this is not the module that was dumped");
  }
  std::vector<Stage> Stages(const Module&) override {
    return ListStages(dump_.folder, dump_.prefix);
  }

 private:
  OptimizedDump dump_;
  Module original_;
  std::string optimized_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<XlaCompiler>> StartXlaCompiler(const std::string& target,
                                                              const std::string& stop_after) {
  if (std::ranges::count(kTargets, target) == 0) {
    return Invalid("xla-passes needs a target, as in xla-passes:h100: one of ",
                   absl::StrJoin(kTargets, ", "));
  }
  ASSIGN_OR_RETURN(std::vector<std::string> command, PythonCommand("xla_passes_worker.py"));
  command.push_back(target);
  ASSIGN_OR_RETURN(std::unique_ptr<WorkerConnection> connection, WorkerConnection::Start(command));
  ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Make());
  auto compiler = std::make_unique<LiveCompiler>(std::move(connection), std::move(folder), target);
  if (!stop_after.empty()) RETURN_IF_ERROR(compiler->StopAfter(stop_after));
  return compiler;
}

absl::StatusOr<std::unique_ptr<XlaCompiler>> OpenXlaDump(const std::string& path) {
  ASSIGN_OR_RETURN(std::string optimized, ReadTextFile(path));
  std::optional<OptimizedDump> dump = FindOptimizedDump(path);
  if (!dump) {
    return Invalid(path, " must be a *after_optimizations.txt with its *before_optimizations.txt ",
                   "beside it");
  }
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(dump->original));
  ASSIGN_OR_RETURN(Module original, ParseOptimizedModule(text, dump->original));
  return std::make_unique<RecordedCompiler>(*std::move(dump), std::move(original),
                                            std::move(optimized));
}

}  // namespace convcheck

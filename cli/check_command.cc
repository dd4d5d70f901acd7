#include <algorithm>
#include <iostream>

#include "absl/strings/str_join.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/import_flags.h"
#include "cli/replay_session.h"
#include "formats/import/foreign.h"
#include "formats/import/layer_gradients.h"
#include "generators/data.h"
#include "isolation/stop_signal.h"
#include "reports/layer_report.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

struct CheckFlags : ImportFlags {
  bool gradients = false;
};

// The layers in the model's order. Equal ones share a case, which is checked once.
struct Plan {
  std::vector<Conv> cases;
  std::vector<std::pair<LayerRow, size_t>> layers;
};

Plan PlanOf(const Import& import, bool gradients) {
  Plan plan;
  std::map<std::string, size_t> positions;
  std::set<std::string> names;  // JUnit needs them to be unique.
  std::map<std::string, int> uses;
  std::set<std::pair<std::string, std::string>> seen;
  for (const ImportedLayer& layer : import.layers) {
    if (!seen.emplace(layer.name, layer.file).second) continue;
    std::string name = layer.name;
    while (!names.insert(name).second)
      name = absl::StrCat(layer.name, " #", ++uses[layer.name] + 1);
    const auto add = [&](const Conv& conv, const std::string& suffix) {
      const auto [entry, added] = positions.try_emplace(layer.file + suffix, plan.cases.size());
      if (added) plan.cases.push_back(conv);
      LayerRow row = {.layer = name + suffix, .convolution = DescribeLayer(conv)};
      if (suffix.empty()) row.remarks = layer.remarks;
      plan.layers.emplace_back(std::move(row), entry->second);
    };
    const Conv& conv = import.cases.at(layer.file).conv;
    add(conv, "");
    if (const auto both = gradients ? GradientsOf(conv) : std::nullopt) {
      add((*both)[0], " (input gradient)");
      add((*both)[1], " (kernel gradient)");
    }
  }
  return plan;
}

// With floats in place of its own types, the backend's kernels for the layer have not run. The
// source may itself convert narrow operands to floats, though.
bool RanInOtherTypes(const Conv& conv, const Steps& steps) {
  return (steps.Has(Step::kWidenToF32) || steps.Has(Step::kWidenToF64)) &&
         !(conv.quantization.widened && IsFloat(conv.output.type));
}

// As a runtime has the layer: its weights are packed once, and its plan runs many times.
Case AsDeployed(Case layer) {
  layer.data = ChooseData(layer.program, DataKind::kExact, /*seed=*/0);
  layer.conditions.constant_kernel = true;
  layer.conditions.warm_up = WarmUp::kOtherData;
  return layer;
}

class LayerChecker {
 public:
  LayerChecker(const CheckFlags& flags, const std::vector<Waiver>& waivers, const Plan& plan)
      : flags_(flags), waivers_(waivers), plan_(plan) {
    for (const auto& [row, position] : plan.layers) table_.Fit(row);
    summary.cases = std::ssize(plan.cases);
  }

  absl::Status Check(const ReplaySession::Target& target) {
    summary.backends.push_back({.identity = target.identity, .named = target.named});
    std::cout << Printable(BackendText(target.identity)) << "\n" << table_.Heading();
    std::map<size_t, LayerResult> results;
    const size_t first = rows.size();
    for (auto [row, position] : plan_.layers) {
      if (StopSignal() != 0) break;
      if (!results.contains(position)) {
        ASSIGN_OR_RETURN(results[position], CheckCase(target, plan_.cases[position], row.layer));
      }
      row.backend = target.identity.info.name;
      row.result = results[position];
      std::cout << table_.Line(row, summary) << std::flush;
      rows.push_back(std::move(row));
    }
    std::cout << "  " << LayerTotals(absl::MakeConstSpan(rows).subspan(first)) << "\n\n";
    return absl::OkStatus();
  }

  Summary summary = {.command = "replay"};
  std::vector<LayerRow> rows;

 private:
  absl::StatusOr<LayerResult> CheckCase(const ReplaySession::Target& target, const Conv& conv,
                                        const std::string& layer) {
    Reproducer plain = {{.program = conv, .conditions = {.backward_passes = true}}};
    if (const absl::Status size = VerifyRunnable(plain.test_case.program); !size.ok()) {
      return LayerResult{.why = std::string(size.message())};
    }
    const bool packs =
        std::ranges::any_of(target.identity.info.capabilities, &Capabilities::constant_kernel) &&
        conv.call != Pass::kBackwardFilter;
    const auto run = [&] {
      return ReplayOn(*target.worker, target.identity, plain, flags_.variant, waivers_,
                      packs ? std::optional(AsDeployed(plain.test_case)) : std::nullopt);
    };
    ASSIGN_OR_RETURN(Replay replay, run());
    if (const std::optional<Conv> instructions = AsInstructions(conv);
        instructions && replay.verdict == Replayed::kNotChecked) {
      plain.test_case.program = *instructions;
      ASSIGN_OR_RETURN(replay, run());
    }
    summary.backends.back().Add(plain.test_case, replay.results);
    summary.cut_short += replay.cut_short ? 1 : 0;
    LayerResult result = ResultOf(conv, replay);
    for (Finding& finding : replay.findings) {
      finding.origin = layer;
      const bool waived = IsWaived(waivers_, finding, finding.result.variant);
      const size_t position = CountAmong(summary.findings, std::move(finding));
      if (!waived) result.verdict = LayerVerdict::kFail;
      if (std::ranges::count(result.findings, position) > 0) continue;
      result.findings.insert(waived ? result.findings.end() : result.findings.begin(), position);
    }
    ApplyWaivers(waivers_, summary.findings);
    return result;
  }

  // With any failure taken to be waived.
  LayerResult ResultOf(const Conv& conv, const Replay& replay) const {
    LayerResult result = {.why = absl::StrCat("it has no variant '", flags_.variant, "'")};
    for (const CheckResult& variant : replay.results) {
      if (variant.outcome == Outcome::kUnsupported || variant.outcome == Outcome::kInconclusive) {
        result.why = variant.outcome == Outcome::kInconclusive ? "inconclusive" : variant.message;
        continue;
      }
      Steps assistance = variant.steps.Assistance();
      // That only undoes how HLO spells a grouped transposed layer: the call is the model's own.
      assistance.bits.reset(static_cast<size_t>(Step::kRegroup));
      if (RanInOtherTypes(conv, assistance)) {
        result.why = "the backend lacks it in these types, and ran it in wider floats";
        continue;
      }
      result.native_variants += assistance.bits.none() ? 1 : 0;
      if (result.variants++ == 0 || assistance.bits.count() < result.assistance.bits.count()) {
        result.assistance = assistance;
      }
    }
    result.verdict = result.variants == 0                   ? LayerVerdict::kUnchecked
                     : !replay.failures.empty()             ? LayerVerdict::kWaived
                     : replay.verdict == Replayed::kPlanned ? LayerVerdict::kPlanned
                     : result.native_variants == 0          ? LayerVerdict::kAssisted
                                                            : LayerVerdict::kPass;
    return result;
  }

  const CheckFlags& flags_;
  const std::vector<Waiver>& waivers_;
  const Plan& plan_;
  LayerTable table_;
};

// The layers that a backend which was named did not check, or that none did.
int64_t CountUnchecked(const std::vector<LayerRow>& rows, bool named) {
  std::map<std::string, bool> unchecked;
  for (const LayerRow& row : rows) {
    const bool here = row.result.verdict == LayerVerdict::kUnchecked;
    bool& so_far = unchecked.try_emplace(row.layer, here).first->second;
    so_far = named ? so_far || here : so_far && here;
  }
  return std::ranges::count_if(unchecked, [](const auto& entry) { return entry.second; });
}

void PrintFailingLayers(const std::vector<LayerRow>& rows) {
  std::map<std::string, std::vector<std::string>> failing;
  for (const LayerRow& row : rows) {
    if (row.result.verdict == LayerVerdict::kFail) failing[row.backend].push_back(row.layer);
  }
  for (const auto& [backend, layers] : failing) {
    std::cout << Printable(absl::StrCat(backend, " fails on ", Counted(std::ssize(layers), "layer"),
                                        ": ", Abbreviate(absl::StrJoin(layers, ", "), 400)))
              << "\n";
  }
}

ExitCode CheckCommand(const CheckFlags& flags) {
  ASSIGN_OR_RETURN(const WorkerOptions options, WorkerOptionsFrom(flags));
  ASSIGN_OR_RETURN(const std::vector<Waiver> waivers, ReadWaivers(flags.waivers));
  Import import;
  ASSIGN_OR_RETURN(import.sizes, SizesFrom(flags));
  const ImportedFiles files = ImportPaths(flags.paths, flags.out, import);
  PrintLeftOut(files, import);
  if (import.cases.empty()) {
    return Invalid("there is no convolution to check",
                   import.problem_count == 0 ? absl::StrCat(". ", kFormatsRead) : "");
  }
  InstallStopHandlers();
  ReplaySession session(options);
  const Plan plan = PlanOf(import, flags.gradients);
  // No case records a backend, so any one stands for all.
  const CaseFile any = {.reproducer = {{.program = plan.cases[0]}}};
  ASSIGN_OR_RETURN(const std::vector<ReplaySession::Target> targets, session.TargetsFor(any, ""));
  for (const ReplaySession::Target& target : targets) RETURN_IF_ERROR(target.unavailable);
  std::optional<OutputFolder> folder;
  if (!flags.out.empty()) {
    std::vector<std::string> inputs = flags.paths;
    std::ranges::copy(files.read, std::back_inserter(inputs));
    ASSIGN_OR_RETURN(folder, OpenOutput(flags, inputs));
  }

  const double start = Now();
  LayerChecker checker(flags, waivers, plan);
  Summary& summary = checker.summary;
  absl::Status status;
  for (size_t i = 0; i < targets.size() && status.ok(); ++i) status = checker.Check(targets[i]);
  summary.seconds = Now() - start;
  summary.state = StopSignal() != 0 ? RunState::kInterrupted
                  : status.ok()     ? RunState::kFinished
                                    : RunState::kFailed;
  summary.skipped = session.skipped();
  summary.Waive(waivers);
  const int64_t unchecked = CountUnchecked(checker.rows, !flags.backends.empty());
  if (summary.state == RunState::kFailed) summary.gaps.emplace_back(status.message());
  if (unchecked > 0) summary.gaps.push_back(Counted(unchecked, "layer") + " went unchecked");
  if (import.problem_count > 0) {
    summary.gaps.push_back(Counted(import.problem_count, "problem") + " in reading the input");
  }
  DropIfNothingRan(flags, summary, folder);
  if (folder) {
    RETURN_IF_ERROR(folder->Write(summary));
    RETURN_IF_ERROR(WriteFileAtomically(folder->path() + "/junit.xml",
                                        LayerJunit(checker.rows, import.problems, summary)));
  }
  std::cout << LayerRemarks(checker.rows);
  PrintFailingLayers(checker.rows);
  std::cout << SummaryText(summary, folder ? folder->path() : "", UseColor());
  const int code = VerdictOf(summary).exit_code;
  const bool whole = import.problem_count == 0 && summary.state == RunState::kFinished;
  return code != kExitFinding && whole && unchecked > 0 ? kExitUnavailable : code;
}

}  // namespace

void AddCheckCommand(CommandLine& line) {
  auto [check, flags] =
      line.Add("check", "Check each convolution of a model, dump or log", CheckCommand);
  check.Text("MODEL", flags.paths, "", "Files or folders, as for import").Required();
  AddBackendFlags(check, flags, "Repeatable (default: those of fuzz)");
  AddFolderFlags(check, flags, "For reproducers, and reports with a JUnit test for each layer",
                 /*required=*/false);
  AddWaivers(check, flags);
  AddSizeFlag(check, flags);
  check.Switch("--gradients", flags.gradients,
               "Also the gradients of each layer's input and kernel");
}

}  // namespace convcheck

#include "backends/xla_dump.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"
#include "hlo/syntax.h"

namespace convcheck {

namespace {

namespace fs = std::filesystem;

constexpr const char* kOriginal = "before_optimizations.txt";
constexpr const char* kOptimized = "after_optimizations.txt";
// What comes before the first pass and after the last.
constexpr const char* kImport = "stablehlo-import";
constexpr const char* kUndumped = "(a pass that the dump lacks)";
constexpr const char* kCodeGeneration = "code-generation";
constexpr size_t kMaxShownBytes = 8000;

// A pass's file is "module_0003.jit_f.0012.PIPELINE.after_PASS.before_NEXT.txt".
std::optional<std::pair<int64_t, Stage>> ReadName(const fs::path& path) {
  const std::string name = path.filename();
  if (name.ends_with(kOriginal)) return std::pair(-1, Stage{kImport, "", path});
  if (name.ends_with(kOptimized)) {
    return std::pair(INT64_MAX, Stage{kUndumped, kCodeGeneration, path});
  }
  std::vector<absl::string_view> parts = absl::StrSplit(name, '.');
  if (parts.size() < 5 || parts.back() != "txt") return std::nullopt;
  parts.pop_back();
  Stage stage = {.path = path};
  if (absl::ConsumePrefix(&parts.back(), "before_")) {
    stage.next = std::string(parts.back());
    parts.pop_back();
  }
  int64_t step = 0;
  if (!absl::ConsumePrefix(&parts.back(), "after_") ||
      !absl::SimpleAtoi(parts[parts.size() - 3], &step)) {
    return std::nullopt;
  }
  stage.pass = std::string(parts.back());
  stage.is_pass = stage.pass != "pipeline-start";
  if (!stage.is_pass) stage.pass = absl::StrCat("before-", parts[parts.size() - 2]);
  return std::pair(step, stage);
}

// The computations alone, and without what cannot change a value.
std::string Shown(const std::string& text) {
  const absl::StatusOr<ModuleSyntax> syntax = ParseSyntax({"", text});
  if (!syntax.ok()) return "";
  std::string out;
  for (const ComputationSyntax& computation : syntax->computations) {
    absl::StrAppend(&out, computation.is_entry ? "ENTRY " : "", computation.name, " {\n");
    for (const InstructionSyntax& line : computation.instructions) {
      absl::StrAppend(&out, line.is_root ? "ROOT " : "", line.name, " = ", line.shape, " ",
                      line.opcode, "(");
      for (const char c : line.arguments) out.append(c == '%' ? 0 : 1, c);
      out += ")";
      const bool fused = absl::StrContains(line.Attribute("custom_call_target"), "BiasActivation");
      for (const auto& [name, value] : line.attributes) {
        if (name == "metadata" || (name == "backend_config" && !fused)) continue;
        absl::StrAppend(&out, ", ", name, "=", value);
      }
      out += "\n";
    }
    out += "}\n";
  }
  return Printable(Abbreviate(absl::StripTrailingAsciiWhitespace(out), kMaxShownBytes));
}

}  // namespace

std::vector<Stage> ListStages(const std::string& folder, const std::string& prefix) {
  std::multimap<int64_t, Stage> ordered;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(prefix)) continue;
    if (auto step = ReadName(entry->path())) ordered.insert(*std::move(step));
  }
  std::vector<Stage> stages;
  for (auto& [step, stage] : ordered) stages.push_back(std::move(stage));
  return stages;
}

std::optional<OptimizedDump> FindOptimizedDump(const std::string& path) {
  const std::string name = fs::path(path).filename();
  if (!name.ends_with(kOptimized)) return std::nullopt;
  const size_t gpu = name.rfind(".sm_");
  const size_t end = gpu != std::string::npos ? gpu : name.rfind('.', name.size() - 5);
  OptimizedDump dump = {.folder = fs::path(path).parent_path() / ".",
                        .prefix = name.substr(0, end + 1)};
  dump.original = fs::path(path).replace_filename(dump.prefix + kOriginal);
  int major = 0;
  if (gpu != std::string::npos) {
    const std::string number = name.substr(gpu + 4, name.find('.', gpu + 4) - gpu - 4);
    if (!absl::SimpleAtoi(number, &major)) major = 9;
  }
  dump.target = major == 0 ? "cpu" : major < 9 ? "a100" : major == 9 ? "h100" : "b200";
  return dump;
}

std::optional<WrongPass> FindWrongPass(const std::vector<Stage>& stages, bool failed,
                                       absl::FunctionRef<Soundness(const std::string&)> judge) {
  // From the end, since a pass may leave something wrong that the next is meant to put right.
  std::optional<WrongPass> found;
  bool certain = true;
  std::string text;
  Soundness soundness = Soundness::kUnknown;
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    const std::string later = std::exchange(text, ReadFile(stage->path).value_or(""));
    if (text != later) soundness = judge(text);
    if (soundness == Soundness::kRight) break;
    certain = soundness == Soundness::kWrong;
    if (certain) found = {stage->pass, "", text};
  }
  if (found) {
    if (!certain) found->name += " or earlier";
    found->after = Shown(found->after);
    if (soundness == Soundness::kRight) found->before = Shown(text);
  } else if (failed && !stages.empty() && !stages.back().next.empty()) {
    found = {stages.back().next, Shown(ReadFile(stages.back().path).value_or(""))};
  }
  return found;
}

}  // namespace convcheck

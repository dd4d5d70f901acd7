#include "reports/finding_text.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "backends/registry.h"
#include "base/text.h"
#include "hlo/printer.h"
#include "reports/operation_text.h"

namespace convcheck {

std::string Headline(const Finding& finding) {
  const CheckResult& result = finding.result;
  const bool named = !result.variant.empty() && result.variant != "default";
  const std::string line =
      absl::StrCat(finding.backend.info.name, named ? absl::StrCat(" (", result.variant, ")") : "",
                   "  ", kOutcomeNames[result.outcome], result.pass.empty() ? "" : " in pass ",
                   result.pass, ": ", result.message);
  return Printable(Abbreviate(line.substr(0, line.find('\n')), 300));
}

std::string DescribeCase(const Case& test_case) {
  const Computation& entry = test_case.module().entry;
  std::string text;
  std::vector<std::string> others;
  for (const Instruction& instruction : entry.instructions) {
    if (text.empty() && ViewConvolution(entry, instruction)) {
      text = Describe(entry, instruction);
    } else if (!IsLeaf(instruction.opcode) &&
               Info(instruction.opcode).kind != OpcodeInfo::kTuples &&
               instruction.opcode != Opcode::kBroadcast &&
               std::ranges::count(others, kOpcodeNames[instruction.opcode]) == 0) {
      others.emplace_back(kOpcodeNames[instruction.opcode]);
    }
  }
  if (text.empty()) return Printable(Abbreviate(Describe(entry, entry[entry.root]), 300));
  return others.empty() ? text : absl::StrCat(text, " (with ", absl::StrJoin(others, ", "), ")");
}

std::string ReplayCommand(const Finding& finding, const std::string& path) {
  std::string command = "convcheck replay " + ShellQuote(path);
  if (IsBuiltIn(finding.backend.spec)) return command;
  absl::StrAppend(&command, " --backend ", ShellQuote(finding.backend.spec));
  for (const auto& [key, value] : finding.backend.options) {
    absl::StrAppend(&command, " --option ", ShellQuote(absl::StrCat(key, "=", value)));
  }
  return command;
}

std::string CutList(const std::vector<std::string>& items, size_t limit, const char* separator) {
  if (items.size() <= limit) return absl::StrJoin(items, separator);
  return absl::StrCat(absl::StrJoin(absl::MakeSpan(items).first(limit), separator), separator,
                      "and ", Grouped(static_cast<int64_t>(items.size() - limit)), " more");
}

std::string FileOf(const Finding& finding) {
  return absl::StrCat("findings/", finding.name, ".hlo");
}

Notes FactsOf(const Cause& cause, const std::string& path) {
  const Finding& first = *cause[0];
  Notes facts = {{"reason", first.waiver}};
  if (first.waiver.empty()) {
    facts.emplace_back("in", first.result.crashed_in);
    std::ranges::copy_if(first.result.details, std::back_inserter(facts),
                         [](const auto& note) { return note.first != "map"; });
    const auto passes = std::ranges::find_if(
        facts, [](const auto& fact) { return fact.first == "passes" || fact.first == "data"; });
    facts.emplace(passes, "needs", DescribeNeeds(first));
    const Severity severity = SeverityOf(first);
    const std::string steps = ToString(first.result.steps);
    facts.insert(facts.end(),
                 {{"severity", severity == Severity::kGrave ? "" : kSeverityNames[severity]},
                  {"contract", first.result.contract},
                  {"assisted", steps.empty() ? "" : "convcheck " + steps}});
  }
  Finding all;
  std::vector<std::string> others;
  for (const Finding* finding : cause) {
    for (const auto& [variant, count] : finding->variants) all.Count(variant, count);
    if (finding != &first)
      others.push_back(absl::StrCat(finding->name, "  ", DescribeOperation(*finding)));
  }
  if (all.failures() > 1) {
    facts.emplace_back(
        "seen",
        absl::StrCat(
            Counted(all.failures(), "time"),
            all.variants.size() > 1 ? " on " + Counted(std::ssize(all.variants), "variant") : "",
            ", first at ", first.origin));
  }
  facts.insert(facts.end(),
               {{"similar", CutList(others, 6, "\n")},
                {"replay", path.empty() ? "" : ReplayCommand(first, path)},
                {"waived", first.near_waiver.empty() ? "" : "but not on " + first.near_waiver}});
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

}  // namespace convcheck

#include "reports/text_report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "reports/markup.h"
#include "reports/operation_text.h"
#include "rewrites/steps.h"
#include "triage/waivers.h"

namespace convcheck {

namespace {

constexpr size_t kShownOutputLines = 8;
constexpr size_t kShownItems = 6;
constexpr size_t kMaxLines = 10;  // Of a list, where no page has the whole of it.

std::string Painted(const std::string& text, int code, bool color) {
  return color ? absl::StrCat("\x1b[1;", code, "m", text, "\x1b[0m") : text;
}
constexpr int kRed = 31;
constexpr int kGreen = 32;
constexpr int kYellow = 33;

void AppendRow(std::string& out, const std::string& label, const std::string& text,
               size_t last_lines = SIZE_MAX) {
  if (text.empty()) return;
  const std::vector<std::string> lines = absl::StrSplit(Printable(text), '\n', absl::SkipEmpty());
  for (size_t i = lines.size() - std::min(lines.size(), last_lines), first = i; i < lines.size();
       ++i) {
    absl::StrAppendFormat(&out, "  %-8s %s\n", i == first ? Printable(label) : "", lines[i]);
  }
}

// The most frequent entries, one to a line.
std::string TopCounts(const std::map<std::string, int64_t>& counts) {
  const auto sorted = MostFrequentFirst(counts);
  std::string text;
  for (size_t i = 0; i < std::min(sorted.size(), kShownItems); ++i) {
    absl::StrAppend(&text, Grouped(sorted[i].second), ": ", sorted[i].first, "\n");
  }
  if (sorted.size() > kShownItems) {
    absl::StrAppend(&text, "and ", sorted.size() - kShownItems, " more in the report");
  }
  return text;
}

std::string CoverageText(const Coverage& coverage) {
  const std::vector<Coverage::Pair> holes = coverage.Holes();
  const int64_t possible = std::ssize(Coverage::PossiblePairs());
  std::string text = absl::StrCat(Grouped(possible - std::ssize(holes)), " of ", Grouped(possible),
                                  " pairs of features");
  for (size_t i = 0; i < std::min<size_t>(holes.size(), 3); ++i) {
    absl::StrAppend(&text, i == 0 ? "; not " : ", ", FeatureName(holes[i].first), " + ",
                    FeatureName(holes[i].second));
  }
  return holes.size() > 3 ? text + ", ..." : text;
}

std::string ConformanceText(const Conformance& conformance, const std::vector<Finding>& findings) {
  const std::vector<std::vector<std::string>> table = ConformanceTable(conformance, findings);
  std::string out = "\n";
  for (const std::vector<std::string>& row : table) {
    absl::StrAppendFormat(&out, "  %-14s", row[0]);
    for (size_t i = 1; i < row.size(); ++i)
      absl::StrAppendFormat(&out, "%*s", std::max<size_t>(table[0][i].size(), 6) + 2, row[i]);
    out += "\n";
  }
  out += "\n";
  for (const auto& [group, tally] : conformance.groups) {
    const std::vector<std::string> failing = NewFailures(tally, findings);
    if (failing.empty()) continue;
    AppendRow(out, "fails",
              failing.size() == 1
                  ? failing[0]
                  : absl::StrCat(failing[0], ", and ", Grouped(std::ssize(failing) - 1), " more"));
  }
  for (const auto& [requirement, cases] : conformance.required) {
    AppendRow(out, "required", absl::StrCat(requirement, ": met by ", Counted(cases, "case")));
  }
  return out;
}

std::string TallyText(const BackendTally& tally, bool generated) {
  std::string out =
      absl::StrCat(absl::StrReplaceAll(BackendText(tally.identity), {{"\n", " "}}), "\n");
  AppendRow(out, "cases", CountsText(tally.cases));
  OutcomeCounts runs = {};
  for (const auto& [name, counts] : tally.variants) AddCounts(counts, runs);
  if (tally.variants.size() > 1) {
    AppendRow(
        out, "runs",
        absl::StrCat(CountsText(runs), ", on ", Counted(std::ssize(tally.variants), "variant")));
  }
  AppendRow(out, "engines", EnginesText(tally));
  AppendRow(out, "declined", TopCounts(tally.unsupported));
  AppendRow(out, "contract", TopCounts(tally.contracts));
  std::map<std::string, int64_t> help;
  for (const auto& [step, cases] : tally.steps) {
    if (step != kStepNames[Step::kBackwardPass]) help["convcheck " + step] = cases;
  }
  AppendRow(out, "assisted", TopCounts(help));
  if (generated && CountOf(tally.cases, Outcome::kPass) > 0) {
    AppendRow(out, "covered", CoverageText(tally.coverage));
  }
  return out;
}

}  // namespace

std::vector<std::pair<std::string, int64_t>> MostFrequentFirst(
    const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int64_t>::second);
  return sorted;
}

std::string CountsText(const OutcomeCounts& counts) {
  std::vector<std::string> parts;
  for (const Outcome outcome : kOutcomeNames.Values()) {
    if (CountOf(counts, outcome) > 0) {
      parts.push_back(absl::StrCat(Grouped(CountOf(counts, outcome)), " ", kOutcomeNames[outcome]));
    }
  }
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

std::string EnginesText(const BackendTally& tally) {
  const int64_t known = tally.identity.info.engine_count;
  if (known == 0)
    return tally.engines.empty() ? "" : Grouped(std::ssize(tally.engines)) + " reached";
  return absl::StrCat(Grouped(std::ssize(tally.engines)), " reached, of ", Grouped(known),
                      " that the library has for all devices");
}

std::string BackendText(const BackendIdentity& backend) {
  const BackendInfo& info = backend.info;
  std::string text = info.name;
  if (!info.version.empty()) absl::StrAppend(&text, " ", info.version);
  if (!info.device.empty()) absl::StrAppend(&text, " on ", info.device);
  if (!info.flags.empty()) absl::StrAppend(&text, " (", info.flags, ")");
  return Printable(text);
}

std::vector<std::string> WaiverShares(const Summary& summary) {
  std::vector<std::string> shares;
  for (const auto& [waiver, cases] : MostFrequentFirst(summary.waiver_cases)) {
    if (cases == 0) continue;
    const auto among = static_cast<double>(summary.cases - summary.cases_before_waivers);
    shares.push_back(absl::StrFormat("%.3g%% of the cases: %s",
                                     100.0 * static_cast<double>(cases) / among, waiver));
  }
  return shares;
}

std::vector<std::string> Caveats(const Summary& summary) {
  std::vector<std::string> remarks;
  for (const BackendTally& tally : summary.backends) {
    if (!tally.conformance || tally.identity.info.declares ||
        tally.conformance->Total(&GroupTally::unsupported) == 0)
      continue;
    remarks.push_back(tally.identity.info.name +
                      " declares no capabilities, so it may decline any case");
  }
  if (summary.guessed_failures > 0) {
    remarks.push_back(Counted(summary.guessed_failures, "failure") +
                      " went untested, and count under a finding that fails in the same way");
  }
  if (summary.unplaced_failures > 0) {
    remarks.push_back(Counted(summary.unplaced_failures, "failure") +
                      " came after the limit on findings (see --max-findings)");
  }
  return remarks;
}

std::string CauseText(const Cause& cause, const std::string& path, bool color) {
  const Finding& finding = *cause[0];
  const bool waived = !finding.waiver.empty();
  std::string out =
      absl::StrCat(waived ? Painted("WAIVED", kYellow, color) : Painted("FAIL", kRed, color), "  ",
                   Headline(finding), "\n");
  for (const std::string& line : {DescribeOperation(finding), DescribeCase(finding.test_case)}) {
    if (!line.empty()) absl::StrAppend(&out, "  ", line, "\n");
  }
  for (const auto& [label, text] : FactsOf(cause, path)) {
    if (label != "also")
      AppendRow(out, label, text, label == "output" ? kShownOutputLines : SIZE_MAX);
  }
  if (!waived) AppendRow(out, "to waive", "add to a --waivers file:\n" + SuggestWaivers(cause));
  return out;
}

std::string SummaryText(const Summary& summary, const std::string& folder, bool color) {
  std::string out;
  for (const Cause& cause : GroupByCause(summary.findings)) {
    absl::StrAppend(&out,
                    CauseText(cause, folder.empty() ? "" : folder + "/" + FileOf(*cause[0]), color),
                    "\n");
  }
  for (const BackendTally& tally : summary.backends) {
    out += TallyText(tally, summary.command != "replay" && !tally.conformance);
    if (tally.conformance) out += ConformanceText(*tally.conformance, summary.findings);
  }
  const auto lines = [&](const char* start, std::vector<std::string> items, size_t limit) {
    for (std::string& item : items) item.insert(0, start);
    if (!items.empty()) absl::StrAppend(&out, Printable(CutList(items, limit, "\n")), "\n");
  };
  lines("skipped: ", summary.skipped, SIZE_MAX);
  const size_t waivers = folder.empty() ? kMaxLines : 3;
  lines("this waiver matched nothing: ", summary.unused_waivers, waivers);
  lines("this waiver covers ", WaiverShares(summary), waivers);
  lines("", Caveats(summary), SIZE_MAX);
  if (!folder.empty()) absl::StrAppend(&out, "report: ", Printable(folder), "/report.html\n");
  const RunVerdict verdict = VerdictOf(summary);
  const int code = verdict.exit_code == kExitClean     ? kGreen
                   : verdict.exit_code == kExitFinding ? kRed
                                                       : kYellow;
  return absl::StrCat(out, Painted(verdict.word, code, color), ": ", Printable(verdict.sentence),
                      "\n");
}

std::string GithubAnnotations(const Summary& summary) {
  std::string out;
  const auto annotate = [&](const char* level, const std::string& title,
                            const std::string& message) {
    absl::StrAppend(&out, "::", level, " title=", title,
                    "::", absl::StrReplaceAll(Printable(message), {{"%", "%25"}, {"\n", "%0A"}}),
                    "\n");
  };
  for (const Cause& cause : GroupByCause(summary.findings)) {
    if (const Finding& finding = *cause[0]; finding.waiver.empty()) {
      annotate("error", "convcheck finding " + finding.name,
               absl::StrCat(Headline(finding), "\n", DescribeOperation(finding), "\n",
                            DescribeCase(finding.test_case)));
    }
  }
  if (const RunVerdict verdict = VerdictOf(summary);
      verdict.exit_code == kExitFinding && summary.NewFindings() == 0) {
    annotate("error", "convcheck failed", verdict.sentence);
  }
  if (!summary.gaps.empty()) {
    annotate("error", "convcheck is incomplete", CutList(summary.gaps, kMaxLines, "\n"));
  }
  if (!summary.unused_waivers.empty()) {
    annotate("warning", "convcheck waiver matched nothing",
             CutList(summary.unused_waivers, kMaxLines, "\n"));
  }
  return out;
}

std::string GithubSummary(const Summary& summary) {
  // Markdown is not read inside <pre>, even across blank lines.
  const RunVerdict verdict = VerdictOf(summary);
  Markup page;
  page.root().Add("pre", SummaryText(summary, ""));
  return absl::StrCat("## convcheck: ", verdict.word, "\n\n", page.AsHtml(), "\n");
}

}  // namespace convcheck

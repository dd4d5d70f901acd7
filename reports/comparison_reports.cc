#include "reports/comparison_reports.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "nlohmann/json.hpp"
#include "reports/markup.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kShownVariants = 6;
constexpr Names<Evidence, 3> kEvidenceNames = {{"not checked", "passes", "fails"}};

std::string Bold(const std::string& text, int exit_code, bool color) {
  const int code = exit_code == kExitClean ? 32 : exit_code == kExitFinding ? 31 : 33;
  return color ? absl::StrCat("\x1b[1;", code, "m", text, "\x1b[0m") : text;
}

std::string Row(std::string label, const std::string& text) {
  std::string out;
  for (const absl::string_view line : absl::StrSplit(Printable(text), '\n', absl::SkipEmpty())) {
    absl::StrAppendFormat(&out, "  %-8s %s\n", Printable(std::exchange(label, "")), line);
  }
  return out;
}

// The implementations that ran on `side` and never on `other`.
std::vector<std::string> OwnImplementations(const BackendTally& side, const BackendTally& other) {
  const auto implementations = [](const BackendTally& tally) {
    std::set<std::string> names;
    for (const auto& [engine, runs] : tally.engines) names.insert(engine);
    if (!names.empty()) return names;
    for (const auto& [name, counts] : tally.variants) {
      names.insert(ImplementationOf({.variant = name}));
    }
    return names;
  };
  std::vector<std::string> own;
  std::ranges::set_difference(implementations(side), implementations(other),
                              std::back_inserter(own));
  return own;
}

// "passes in 1.0, first fails in 1.1, passes again in 2.0"
std::string HistorySentence(const History& history, const std::vector<std::string>& labels) {
  const std::vector<History::Row>& rows = history.rows;
  if (history.last_good && rows[*history.last_good].evidence == Evidence::kFails) {
    return absl::StrCat("fails in ", labels[*history.last_good], ", and on another variant from ",
                        labels[history.FirstBad()]);
  }
  std::vector<std::string> parts;
  Evidence last = Evidence::kNone;
  bool has_failed = false;
  std::string unchecked;  // Versions since the last checked one, any of which may be the first.
  for (size_t i = 0; i < rows.size(); ++i) {
    const Evidence now = rows[i].evidence;
    if (now == Evidence::kNone) {
      absl::StrAppend(&unchecked, " or ", labels[i]);
      continue;
    }
    if (now != last) {
      const char* verb = last == Evidence::kNone    ? kEvidenceNames[now]
                         : now == Evidence::kPasses ? "is fixed"
                         : has_failed               ? "fails again"
                                                    : "first fails";
      parts.push_back(absl::StrCat(verb, " in ", labels[i], parts.empty() ? "" : unchecked));
    }
    has_failed |= now == Evidence::kFails;
    last = now;
    unchecked.clear();
  }
  if (parts.empty()) return "no version checked it";
  if (parts.size() == 1 && history.Compared()) {
    return absl::StrCat(kEvidenceNames[last], " in every version that checked it");
  }
  return absl::StrJoin(parts, ", ") + (history.unsteady ? ", too rarely to be sure" : "");
}

std::string RowText(const History::Row& row) {
  const CheckResult& result = row.result;
  std::string text =
      result.outcome == Outcome::kPlanned ? "is planned" : kEvidenceNames[row.evidence];
  if (row.evidence == Evidence::kFails && !result.variant.empty() && result.variant != "default") {
    absl::StrAppend(&text, " on ", result.variant);
  }
  if (result.outcome == Outcome::kInconclusive || IsFailure(result.outcome)) {
    absl::StrAppend(&text, ": ", kOutcomeNames[result.outcome]);
  }
  if (!result.message.empty()) {
    absl::StrAppend(&text, ": ",
                    Abbreviate(result.message.substr(0, result.message.find('\n')), 200));
  }
  return row.without_variant ? text + " (it lacks the variant, and ran all its own)" : text;
}

std::string HistoryText(const History& history, const std::vector<std::string>& labels) {
  std::string out =
      Printable(absl::StrCat(history.file, ": ", HistorySentence(history, labels))) + "\n";
  for (size_t i = 0; i < labels.size(); ++i) out += Row(labels[i], RowText(history.rows[i]));
  return out;
}

// Only a regression gets its whole diagnosis. The others have theirs in their files.
std::string CauseBlock(const Comparison& comparison, Change change, const Cause& cause,
                       const std::string& command, const std::string& folder) {
  const Finding& finding = *cause[0];
  const std::string file = FileOf(change, finding);
  std::string out = absl::StrCat(Headline(finding), "\n  ", DescribeCase(finding.test_case), "\n");
  int64_t failures = 0;
  for (const Finding* member : cause) failures += member->failures();
  if (change != Change::kRegression) {
    out += Row("seen", Counted(failures, "time"));
  } else {
    for (const auto& [label, text] : FactsOf(cause, "")) {
      if (label != "also") out += Row(label, Abbreviate(text, 2000));
    }
  }
  const auto history = std::ranges::find(comparison.histories, file, &History::file);
  if (history != comparison.histories.end()) {
    out += Row("versions", HistorySentence(*history, comparison.labels));
  }
  const std::string path = folder.empty() ? file : absl::StrCat(folder, "/", file);
  return out + (change == Change::kRegression && !command.empty()
                    ? Row("replay", absl::StrCat(command, " --replay ", ShellQuote(path)))
                    : Row("file", path));
}

std::string SideText(const Comparison& comparison, Side which) {
  const bool old = which == Side::kOld;
  const BackendTally& side = old ? comparison.sides.front() : comparison.sides.back();
  std::vector<std::string> own =
      OwnImplementations(side, old ? comparison.sides.back() : comparison.sides.front());
  if (own.size() > kShownVariants) {
    own[kShownVariants - 1] = absl::StrCat("and ", own.size() - kShownVariants + 1, " more");
    own.resize(kShownVariants);
  }
  return absl::StrCat(
      old ? "old: " : "new: ", BackendText(side.identity), "\n",
      Row("cases", CountsText(side.cases)), Row("only", absl::StrJoin(own, ", ")),
      Row("gained", old || comparison.gained == 0
                        ? ""
                        : Counted(comparison.gained, "case") + " that the old side declines"));
}

Json SideJson(const Comparison& comparison, size_t position) {
  const BackendTally& side = comparison.sides[position];
  const BackendInfo& info = side.identity.info;
  Json json = {{"label", comparison.labels[position]},
               {"backend", side.identity.spec},
               {"name", info.name},
               {"version", info.version},
               {"device", info.device},
               {"flags", info.flags},
               {"options", side.identity.options}};
  if (!comparison.plan || (position > 0 && position + 1 < comparison.sides.size())) return json;
  for (const Outcome outcome : kOutcomeNames.Values()) {
    json["cases"][kOutcomeNames[outcome]] = CountOf(side.cases, outcome);
  }
  json["own_implementations"] =
      OwnImplementations(side, position == 0 ? comparison.sides.back() : comparison.sides.front());
  return json;
}

Json ChangeJson(Change change, const Comparison::Changed& changed) {
  Json findings = Json::array();
  for (const Cause& cause : GroupByCause(changed.findings)) {
    for (const Finding* finding : cause) {
      findings.push_back({{"name", finding->name},
                          {"file", FileOf(change, *finding)},
                          {"variant", finding->result.variant},
                          {"outcome", kOutcomeNames[finding->result.outcome]},
                          {"message", finding->result.message},
                          {"case", DescribeCase(finding->test_case)},
                          {"input_elements", InputElements(finding->test_case.module())},
                          {"failures", finding->failures()},
                          {"variants", finding->variants},
                          {"untested", finding->untested},
                          {"class", finding->cases ? Json(ToString(*finding->cases)) : Json()},
                          {"cause", cause[0]->name}});
    }
  }
  return {{"cases", changed.cases}, {"findings", findings}};
}

Json HistoryJson(const History& history, const std::vector<std::string>& labels) {
  Json json = {{"file", history.file},
               {"explanation", HistorySentence(history, labels)},
               {"last_good", history.last_good ? Json(labels[*history.last_good]) : Json()},
               {"first_bad", history.last_good ? Json(labels[history.FirstBad()]) : Json()}};
  for (const History::Row& row : history.rows)
    json["sides"].push_back(kEvidenceNames[row.evidence]);
  return json;
}

}  // namespace

std::string FileOf(Change change, const Finding& finding) {
  return absl::StrCat("findings/", kChangeNames[change], "-", finding.name, ".hlo");
}

std::string ComparisonText(const Comparison& comparison, const std::string& command,
                           const std::string& folder, bool color) {
  std::string out;
  if (comparison.plan) {
    for (const Change change : kChangeNames.Values()) {
      const int code = change == Change::kRegression ? kExitFinding
                       : change == Change::kFixed    ? kExitClean
                                                     : kExitBadInput;
      for (const Cause& cause : GroupByCause(comparison[change].findings)) {
        absl::StrAppend(&out, Bold(absl::AsciiStrToUpper(kChangeNames[change]), code, color), "  ",
                        CauseBlock(comparison, change, cause, command, folder), "\n");
      }
    }
    out += SideText(comparison, Side::kOld) + SideText(comparison, Side::kNew);
  } else {
    for (const History& history : comparison.histories) {
      out += HistoryText(history, comparison.labels) + "\n";
    }
  }
  if (!folder.empty()) absl::StrAppend(&out, "report: ", Printable(folder), "/compare.json\n");
  const RunVerdict verdict = VerdictOf(comparison);
  return absl::StrCat(out, Bold(verdict.word, verdict.exit_code, color), ": ",
                      Printable(verdict.sentence), "\n");
}

std::string ComparisonJson(const Comparison& comparison) {
  const RunVerdict verdict = VerdictOf(comparison);
  Json json = {{"format", 1},
               {"convcheck", ConvcheckVersion()},
               {"command", "compare"},
               {"verdict", verdict.word},
               {"explanation", verdict.sentence},
               {"state", kRunStateNames[comparison.state]},
               {"seed", comparison.plan ? Json(absl::StrCat(comparison.plan->seed)) : Json()},
               {"cases", comparison.cases},
               {"compared", comparison.compared},
               {"gained", comparison.gained},
               {"seconds", comparison.seconds},
               {"gaps", comparison.gaps},
               {"histories", Json::array()}};
  for (size_t i = 0; i < comparison.sides.size(); ++i) {
    json["sides"].push_back(SideJson(comparison, i));
  }
  for (const Change change : kChangeNames.Values()) {
    json["changes"][kChangeNames[change]] = ChangeJson(change, comparison[change]);
  }
  for (const History& history : comparison.histories) {
    json["histories"].push_back(HistoryJson(history, comparison.labels));
  }
  return json.dump(1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

std::string ComparisonJunit(const Comparison& comparison) {
  Markup xml;
  Element suite = xml.root().Add("testsuites").Add("testsuite").Set("name", "convcheck compare");
  std::map<std::string, int> counts;
  const auto add = [&](const std::string& name, const char* result, const std::string& message,
                       const std::string& text) {
    Element test = suite.Add("testcase").Set("classname", "compare").Set("name", name);
    if (result != nullptr) test.Add(result, text).Set("message", message);
    ++counts["tests"];
    ++counts[result != nullptr ? result : "pass"];
  };
  const RunVerdict verdict = VerdictOf(comparison);
  add("verdict",
      verdict.exit_code == kExitClean     ? nullptr
      : verdict.exit_code == kExitFinding ? "failure"
                                          : "error",
      verdict.sentence, "");
  for (const Change change : kChangeNames.Values()) {
    for (const Cause& cause : GroupByCause(comparison[change].findings)) {
      add(absl::StrCat(kChangeNames[change], " ", cause[0]->name),
          change == Change::kRegression ? "failure"
          : change == Change::kFixed    ? nullptr
                                        : "skipped",
          Headline(*cause[0]), CauseBlock(comparison, change, cause, "", ""));
    }
  }
  for (size_t i = 0; !comparison.plan && i < comparison.histories.size(); ++i) {
    const History& history = comparison.histories[i];
    const bool passes = history.Compared() && history.rows.back().evidence == Evidence::kPasses;
    add(history.file,
        history.last_good ? "failure"
        : passes          ? nullptr
                          : "skipped",
        HistorySentence(history, comparison.labels), HistoryText(history, comparison.labels));
  }
  suite.Set("tests", counts["tests"]).Set("failures", counts["failure"]);
  suite.Set("errors", counts["error"]).Set("skipped", counts["skipped"]);
  return xml.AsXml();
}

}  // namespace convcheck

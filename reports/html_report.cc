// HtmlReport of markup_reports.h. The page has no script and loads nothing.
#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "reports/html_parts.h"
#include "reports/markup_reports.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8885; --soft: #8882; --dim: #5c5c5c; --bad: #c62828; --good: #2e7d32; --warn: #9a6700; --n1: #b9dfbb; --n2: #62b267; --n3: #1b5e20; }
@media (prefers-color-scheme: dark) { :root { --dim: #aaa; --bad: #ff7b72; --good: #56d364; --warn: #e3b341; --n1: #25562b; --n2: #389645; --n3: #8ff09a; } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 1rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
header { padding: .6rem 1rem; border-radius: .5rem; color: #fff; background: #9a6700; }
header.exit0 { background: #2e7d32; } header.exit1 { background: #c62828; }
h1 { margin: 0; font-size: 1.5rem; } header p { margin: 0; } h2 { margin: 1.8rem 0 .5rem; font-size: 1.25rem; } h3 { margin: .8rem 0 .3rem; font-size: 1rem; }
article { border: 1px solid var(--line); border-left: 5px solid var(--bad); border-radius: .4rem; padding: 0 1rem .6rem; margin: 1rem 0; }
article.waived { border-left-color: var(--warn); }
pre { font: 13px/1.4 ui-monospace, monospace; background: var(--soft); padding: .6rem; white-space: pre-wrap; }
dl { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: .15rem 1rem; margin: .6rem 0; } dd { margin: 0; white-space: pre-wrap; }
dt, small, figcaption { color: var(--dim); } small, figcaption { display: block; font-size: 13px; }
.operation { display: flex; flex-wrap: wrap; gap: .4rem 1rem; } .operation > * { flex: 1 1 20rem; margin: 0; }
.index { margin: 0; padding-left: 1.2rem; }
table { border-collapse: collapse; margin: .5rem 0; overflow-wrap: normal; } th { text-align: left; }
.counts td, .counts th { padding: .15rem .7rem .15rem 0; border-bottom: 1px solid var(--line); } .counts td, .counts th + th { text-align: right; white-space: nowrap; }
.heat { border-collapse: separate; border-spacing: 1px; font-size: 12px; line-height: 14px; }
.heat th { font-weight: normal; white-space: nowrap; padding: 0; vertical-align: bottom; } .heat span { writing-mode: vertical-rl; rotate: 180deg; }
.heat th:first-child { position: sticky; left: 0; z-index: 1; background: Canvas; padding-right: .4rem; max-width: 42vw; overflow: hidden; text-overflow: ellipsis; }
.heat td, .legend i { min-width: 14px; height: 14px; padding: 0; background: var(--soft); } .legend i { display: inline-block; margin: 0 .3rem -2px .8rem; } .legend { font-size: 13px; }
body .heat .n1, .legend .n1 { background: var(--n1); } body .heat .n2, .legend .n2 { background: var(--n2); } body .heat .n3, .legend .n3 { background: var(--n3); }
.scroll { overflow-x: auto; } summary { cursor: pointer; margin: .3rem 0; } figure { margin: .5rem 0; }
svg { max-width: 100%; height: auto; } svg text { font-size: 13px; fill: currentColor; } .grid { max-width: none; } .grid text { font-size: 10px; }
.axis, .step { fill: none; stroke: var(--dim); } .step { stroke-width: 2; } .all { stroke: var(--warn); stroke-dasharray: 5 3; } .fresh { stroke: var(--bad); }
.failing { color: var(--bad); font-weight: bold; } .wrong, .hole { fill: var(--bad); } .right { fill: #8884; } .seen { fill: var(--good); }
@media (max-width: 34rem) { dl { display: block; } dt { font-size: 13px; margin-top: .35rem; } article { padding: 0 .6rem .6rem; } }
</style>
)";

// The longest list that the page holds. summary.json has them whole.
constexpr size_t kMaxItems = 50;

void AddList(Element parent, const std::string& title, const std::vector<std::string>& items) {
  if (items.empty()) return;
  Element list = Details(parent, absl::StrCat(title, ": ", Grouped(std::ssize(items)))).Add("ul");
  for (size_t i = 0; i < std::min(items.size(), kMaxItems); ++i) list.Add("li", items[i]);
  if (items.size() > kMaxItems) {
    list.Add("li", absl::StrCat("and ", items.size() - kMaxItems, " more in summary.json"));
  }
}

// Only the outcomes that occur get a column.
void AddOutcomes(Element parent, const char* first_column,
                 const std::vector<std::pair<std::string, OutcomeCounts>>& rows) {
  std::vector<std::vector<std::string>> cells = {{first_column}};
  for (const auto& row : rows) cells.push_back({row.first});
  for (const Outcome outcome : kOutcomeNames.Values()) {
    if (std::ranges::none_of(rows,
                             [&](const auto& row) { return CountOf(row.second, outcome) > 0; }))
      continue;
    cells[0].emplace_back(kOutcomeNames[outcome]);
    for (size_t i = 0; i < rows.size(); ++i)
      cells[i + 1].push_back(Grouped(CountOf(rows[i].second, outcome)));
  }
  AddTable(parent, cells);
}

void AddCountList(Element parent, const char* title, const std::map<std::string, int64_t>& counts,
                  bool open = false) {
  Notes rows;
  for (const auto& [text, count] : MostFrequentFirst(counts))
    rows.emplace_back(Grouped(count), text);
  if (rows.size() > kMaxItems) {
    rows[kMaxItems] = {"", absl::StrCat("and ", rows.size() - kMaxItems, " more in summary.json")};
    rows.resize(kMaxItems + 1);
  }
  if (!rows.empty()) AddFacts(Details(parent, title, open), rows);
}

void AddConformance(Element body, const BackendTally& tally, const std::vector<Finding>& findings) {
  const Conformance& conformance = *tally.conformance;
  body.Add("h2", "Conformance of " + BackendText(tally.identity));
  const std::vector<std::vector<std::string>> table = ConformanceTable(conformance, findings);
  std::vector<Element> rows = AddTable(body, table);
  for (size_t i = 1; i < rows.size(); ++i) {
    if (table[i][2] != "0") rows[i].Set("class", "failing");
  }
  if (conformance.Total(&GroupTally::assisted) > 0) {
    body.Add("p", "Assisted cases are passes in which convcheck stood in for the row's feature.");
  }
  AddCountList(body, "Required features, with the cases that meet each", conformance.required,
               /*open=*/true);
  for (const auto& [group, counts] : conformance.groups) {
    std::vector<std::string> failing;
    for (const std::string& name : NewFailures(counts, findings)) {
      failing.push_back(absl::StrCat(name, " (", absl::StrJoin(counts.failed.at(name), ", "), ")"));
    }
    AddList(body, absl::StrCat("Failing cases of ", kGroupNames[group], ", with their findings"),
            failing);
  }
}

std::string TestedText(const BackendIdentity& backend) {
  std::string text = BackendText(backend);
  for (const auto& [key, value] : backend.options) absl::StrAppend(&text, ", ", key, "=", value);
  return text;
}

std::string CheckedText(const BackendTally& tally, int64_t cases) {
  const int64_t planned = CountOf(tally.cases, Outcome::kPlanned);
  std::string text =
      absl::StrCat(Grouped(tally.Checked() - planned), " of ", Counted(cases, "case"));
  if (tally.variants.size() > 1) {
    absl::StrAppend(&text, ", on ", Counted(std::ssize(tally.variants), "variant"));
  }
  OutcomeCounts others = tally.cases;
  for (const Outcome judged : {Outcome::kPass, Outcome::kWrongResult}) {
    others[static_cast<size_t>(judged)] = 0;
  }
  return others == OutcomeCounts() ? text : absl::StrCat(text, "; the rest: ", CountsText(others));
}

// What the backend itself never computed. `generated` cases are meant to have every feature.
std::string UncheckedText(const BackendTally& tally, bool generated) {
  static const Features kTypes = FeaturesNamed("type");
  std::vector<std::string> types;
  std::vector<std::string> features;
  for (Feature feature = 0; feature < FeatureCount(); ++feature) {
    if (tally.coverage.Count(feature, feature) + tally.variant_features.Total(feature) > 0)
      continue;
    const std::string name = FeatureName(feature);
    if (const auto declined = tally.unsupported_types.find(name);
        declined != tally.unsupported_types.end()) {
      types.push_back(absl::StrCat(name, " (", Grouped(declined->second), " declined)"));
    } else if (generated) {
      (kTypes[feature] ? types : features).push_back(name);
    }
  }
  std::vector<std::string> lines;
  if (CountOf(tally.cases, Outcome::kPlanned) > 0) {
    lines.emplace_back("any value of a case that was only planned");
  }
  if (!types.empty()) lines.push_back("types: " + absl::StrJoin(types, ", "));
  if (!features.empty()) lines.push_back("features: " + CutList(features, 10));
  if (const std::vector<std::string> names = tally.UncheckedVariants(); !names.empty()) {
    lines.push_back("variants that were never conclusive: " + CutList(names, 4));
  }
  return absl::StrJoin(lines, "\n");
}

std::string RunText(const Summary& summary) {
  std::string text = absl::StrCat("convcheck ", ConvcheckVersion(), " ", summary.command);
  if (summary.plan && summary.command == "fuzz") {
    absl::StrAppend(&text, ", seed ", summary.plan->seed, ", profile ",
                    kScaleNames[summary.plan->profile.scale], ", compile share ",
                    summary.plan->compile_percent, "%");
  }
  if (summary.IsShard()) {
    absl::StrAppend(&text, ", shard ", summary.plan->shard, "/", summary.plan->shard_count);
  }
  const double unit = summary.seconds < 120 ? 1 : summary.seconds < 7200 ? 60 : 3600;
  absl::StrAppendFormat(&text, ", %.1f %s", summary.seconds / unit,
                        unit == 1    ? "s"
                        : unit == 60 ? "min"
                                     : "h");
  return text;
}

// What the command line left out.
std::string LimitsText(const Summary& summary) {
  std::vector<std::string> limits;
  if (summary.plan && !summary.plan->only.empty()) {
    limits.push_back(absl::StrCat("cases with '", summary.plan->only, "'"));
  }
  if (summary.plan && !summary.plan->variant.empty()) {
    limits.push_back("the variant " + summary.plan->variant);
  }
  return absl::StrJoin(limits, "; ");
}

// What a reader needs before all else: what was tested, how much, and what was not.
void AddScope(Element parent, const Summary& summary) {
  Notes facts = {{"Limited to", LimitsText(summary)}};
  for (const BackendTally& tally : summary.backends) {
    const bool generated = summary.command != "replay" && !tally.conformance;
    facts.insert(
        facts.end(),
        {{"Tested", TestedText(tally.identity)},
         {"Checked", CheckedText(tally, std::reduce(tally.cases.begin(), tally.cases.end()))},
         {"Not checked here", UncheckedText(tally, generated)}});
  }
  for (const std::string& skipped : summary.skipped) facts.emplace_back("Skipped", skipped);
  for (const std::string& caveat : Caveats(summary)) facts.emplace_back("Note", caveat);
  facts.emplace_back("Run", RunText(summary));
  AddFacts(parent, facts);
  AddList(parent, "Reasons why the run is incomplete", summary.gaps);
}

void AddWaivers(Element parent, const Summary& summary, const std::vector<Cause>& causes) {
  const int64_t waived = std::ssize(summary.findings) - summary.NewFindings();
  if (waived == 0 && summary.waiver_cases.empty() && summary.unused_waivers.empty() &&
      summary.inapplicable_waivers.empty()) {
    return;
  }
  parent.Add("h2", "Waivers");
  if (waived > 0) {
    const Element details = Details(parent, "Waived findings: " + Grouped(waived));
    for (const Cause& cause : causes) {
      if (!cause[0]->waiver.empty()) AddCause(details, cause);
    }
  }
  std::vector<std::string> idle;
  idle.reserve(summary.unused_waivers.size());
  for (const std::string& waiver : summary.unused_waivers) {
    const auto met = summary.waiver_cases.find(waiver);
    idle.push_back(
        absl::StrCat(waiver, met == summary.waiver_cases.end() || met->second == 0
                                 ? ""
                                 : ", though it covers " + Counted(met->second, "case")));
  }
  AddList(parent, "Waivers that matched no failure", idle);
  AddList(parent, "Waivers for other versions, devices or variants", summary.inapplicable_waivers);
  AddList(parent, "Waivers by the share of the cases that they cover", WaiverShares(summary));
}

void AddBackend(Element body, const BackendTally& tally) {
  body.Add("h2", "Coverage of " + BackendText(tally.identity));
  AddVariantFeatures(body, tally);
  AddFacts(body, {{"backend", tally.identity.spec},
                  {"cases", CountsText(tally.cases)},
                  {"engines", EnginesText(tally)}});
  AddFeaturePairs(body, tally.coverage);
  AddOutcomes(Details(body, "Runs by variant"), "variant",
              {tally.variants.begin(), tally.variants.end()});
  AddCountList(body, "Runs by engine", tally.engines);
  AddCountList(body, "Unsupported cases, by reason", tally.unsupported);
  AddCountList(body, "Runs under a contract weaker than the default", tally.contracts);
  AddCountList(body, "Cases in which convcheck stood in for the backend", tally.steps);
}

}  // namespace

std::string HtmlReport(const Summary& summary) {
  const RunVerdict verdict = VerdictOf(summary);
  const std::vector<Cause> causes = GroupByCause(summary.findings);
  Markup page;
  page.root().Add("title", "convcheck: " + verdict.word);
  Element body = page.root().Add("body");
  Element header = body.Add("header").Set("class", absl::StrCat("exit", verdict.exit_code));
  header.Add("h1", verdict.word);
  header.Add("p", verdict.sentence);
  AddScope(body, summary);
  AddFindingIndex(body, causes);
  for (const BackendTally& tally : summary.backends) {
    if (tally.conformance) AddConformance(body, tally, summary.findings);
  }
  if (summary.NewFindings() > 0) body.Add("h2", "New findings");
  for (const Cause& cause : causes) {
    if (cause[0]->waiver.empty()) AddCause(body, cause);
  }
  AddDiscovery(body, summary);
  for (const BackendTally& tally : summary.backends) AddBackend(body, tally);
  AddWaivers(body, summary, causes);
  return absl::StrCat(kHead, page.AsHtml(), "</html>\n");
}

}  // namespace convcheck

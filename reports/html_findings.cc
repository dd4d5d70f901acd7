// The findings of the HTML report.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "reports/html_parts.h"
#include "reports/operation_text.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

constexpr Names<Severity, 3> kSeverityHeadings = {{"Wrong values, crashes and errors",
                                                   "Lost precision, or results that vary",
                                                   "Only with NaN or Inf in the data"}};

// The diagnosis's "map" note as a picture.
void AddWrongElements(Element parent, const std::string& map) {
  if (map.empty()) return;
  constexpr int kStep = 12;
  const std::vector<std::string> rows = absl::StrSplit(map, ' ');
  Element figure = parent.Add("figure");
  const Element picture =
      AddPicture(figure, "wrong elements", rows[0].size() * kStep, rows.size() * kStep);
  for (size_t y = 0; y < rows.size(); ++y) {
    for (size_t x = 0; x < rows[y].size(); ++x)
      AddCell(picture, rows[y][x] == 'x' ? "wrong" : "right", x * kStep, y * kStep, kStep - 2);
  }
  figure.Add("figcaption",
             "Wrong elements in red. Output channels run down, batch and positions across.");
}

// The page has room for longer labels than a terminal, and shows all wrong elements under one.
Notes WithLongLabels(const Notes& facts) {
  static const std::map<std::string, std::string> kLabels = {
      {"reason", "waived because"}, {"in", "crashed in"},           {"first", "wrong elements"},
      {"fits", "would explain it"}, {"needs", "needed to fail"},    {"passes", "but passes"},
      {"output", "last output"},    {"contract", "allowed for"},    {"before", "before the pass"},
      {"after", "after the pass"},  {"similar", "similar findings"}};
  Notes shown;
  for (const auto& [key, text] : facts) {
    if (key == "also" && !shown.empty()) {
      absl::StrAppend(&shown.back().second, "\n", text);
    } else {
      shown.emplace_back(kLabels.contains(key) ? kLabels.at(key) : key, text);
    }
  }
  return shown;
}

}  // namespace

void AddFindingIndex(Element parent, const std::vector<Cause>& causes) {
  constexpr size_t kShown = 5;
  for (const Severity severity : kSeverityNames.Values()) {
    std::vector<const Finding*> findings;
    for (const Cause& cause : causes) {
      if (cause[0]->waiver.empty() && SeverityOf(*cause[0]) == severity) {
        findings.push_back(cause[0]);
      }
    }
    if (findings.empty()) continue;
    parent.Add("h3", absl::StrCat(kSeverityHeadings[severity], ": ", findings.size()));
    Element list = parent.Add("ul").Set("class", "index");
    for (size_t i = 0; i < findings.size(); ++i) {
      if (i == kShown) {
        list = Details(parent, absl::StrCat(findings.size() - i, " more")).Add("ul");
        list.Set("class", "index");
      }
      Element item = list.Add("li");
      item.Add("a", Abbreviate(Headline(*findings[i]), 140)).Set("href", "#" + findings[i]->name);
      item.Add("small", DescribeOperation(*findings[i]));
    }
  }
}

void AddCause(Element parent, const Cause& cause) {
  const Finding& first = *cause[0];
  const bool waived = !first.waiver.empty();
  Notes facts = WithLongLabels(FactsOf(cause, FileOf(first)));
  if (first.result.message.find('\n') != std::string::npos)
    facts.emplace_back("message", first.result.message);
  Finding all;
  for (const Finding* finding : cause) {
    for (const auto& [variant, count] : finding->variants) all.Count(variant, count);
  }
  std::vector<std::string> variants;
  for (const auto& [variant, count] : MostFrequentFirst(all.variants)) {
    if (!variant.empty() && count > 0)
      variants.push_back(absl::StrCat(variant, " (", Grouped(count), ")"));
  }
  facts.emplace_back("variants", CutList(variants, 6));

  Element article = parent.Add("article").Set("id", first.name);
  if (waived) article.Set("class", "waived");
  article.Add("h3", absl::StrCat(waived ? "Waived: " : "", Headline(first)));
  Element operation = article.Add("div").Set("class", "operation");
  if (const std::string words = DescribeOperation(first); !words.empty()) {
    operation.Add("p", words).Add("small", DescribeSizes(first));
  }
  operation.Add("pre", DescribeCase(first.test_case));
  AddFacts(article, facts);
  AddWrongElements(article, FindNote(first.result.details, "map"));
  for (const Finding* finding : cause)
    Details(article, "Reproducer: " + FileOf(*finding)).Add("pre", FormatFinding(*finding));
  if (!waived) Details(article, "A waiver for it").Add("pre", SuggestWaivers(cause));
}

}  // namespace convcheck

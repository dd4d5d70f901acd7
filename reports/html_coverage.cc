// The pictures of the HTML report that show how far a run got.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "reports/html_parts.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

// A line that rises by one at each of `firsts`, over `cases` cases.
class StepChart {
 public:
  StepChart(Element parent, int64_t cases, int64_t findings)
      : picture_(AddPicture(parent, "findings by the number of cases run", kRight + 10, 170)),
        cases_(cases),
        findings_(findings) {
    picture_.Add("path")
        .Set("class", "axis")
        .Set("d", absl::StrFormat("M%d %dV%dH%d", kLeft, kTop, kBottom, kRight));
    Label("0", kLeft - 6, kBottom + 4, "end");
    Label(Grouped(findings), kLeft - 6, kTop + 4, "end");
    Label(Grouped(cases / 2), (kLeft + kRight) / 2, kBottom + 18, "middle");
    Label(Counted(cases, "case"), kRight, kBottom + 18, "end");
  }

  void Add(const char* style, std::vector<int64_t> firsts) {
    if (firsts.empty()) return;
    std::ranges::sort(firsts);
    std::string path = absl::StrFormat("M%d %d", kLeft, kBottom);
    for (int64_t i = 0; i < std::ssize(firsts); ++i) {
      absl::StrAppendFormat(&path, "H%.1fV%.1f",
                            kLeft + (kRight - kLeft) * Share(firsts[i], cases_),
                            kBottom - (kBottom - kTop) * Share(i + 1, findings_));
    }
    picture_.Add("path").Set("class", style).Set("d", absl::StrCat(path, "H", kRight));
  }

 private:
  static constexpr int kLeft = 32;
  static constexpr int kRight = 430;
  static constexpr int kTop = 10;
  static constexpr int kBottom = 146;

  static double Share(int64_t part, int64_t whole) {
    return std::clamp(static_cast<double>(part) / static_cast<double>(whole), 0.0, 1.0);
  }
  void Label(const std::string& text, int x, int y, const char* anchor) {
    picture_.Add("text", text).Set("x", x).Set("y", y).Set("text-anchor", anchor);
  }

  Element picture_;
  int64_t cases_;
  int64_t findings_;
};

// By the number of digits.
const char* ShadeOf(int64_t runs) {
  return runs <= 0 ? "n0" : runs < 10 ? "n1" : runs < 100 ? "n2" : "n3";
}

void AddGrid(Element parent, const VariantFeatures& reached) {
  std::vector<Feature> columns;
  for (Feature feature = 0; feature < FeatureCount(); ++feature) {
    if (reached.Total(feature) > 0) columns.push_back(feature);
  }
  Element table = parent.Add("div").Set("class", "scroll").Add("table").Set("class", "heat");
  Element head = table.Add("thead").Add("tr");
  head.Add("th");
  for (const Feature feature : columns) head.Add("th").Add("span", FeatureName(feature));
  Element body = table.Add("tbody");
  for (const auto& [name, counts] : reached.rows) {
    Element row = body.Add("tr");
    row.Add("th", name).Set("title", name);
    for (const Feature feature : columns) {
      Element cell = row.Add("td");
      if (counts[feature] > 0) {
        cell.Set("class", ShadeOf(counts[feature])).Set("title", counts[feature]);
      }
    }
  }
}

}  // namespace

void AddDiscovery(Element parent, const Summary& summary) {
  const Discovery& discovery = summary.discovery;
  if (discovery.cases <= 0 || discovery.cases != summary.cases) return;
  // By whether it is new, and by the finding that stands for it or the reason for its waiver.
  std::map<std::pair<bool, std::string>, Sightings> faults;
  for (const Cause& cause : GroupByCause(summary.findings)) {
    const bool is_new = cause[0]->waiver.empty();
    for (const Finding* finding : cause) {
      const auto seen = discovery.findings.find(finding->name);
      if (seen == discovery.findings.end()) continue;
      faults[{is_new, is_new ? cause[0]->name : cause[0]->waiver}].Add(seen->second);
    }
  }
  std::vector<int64_t> all;
  std::vector<int64_t> fresh;
  int64_t once = 0;
  for (const auto& [fault, seen] : faults) {
    all.push_back(seen.first);
    if (fault.first) fresh.push_back(seen.first);
    once += seen.cases == 1 ? 1 : 0;
  }
  int64_t checked = summary.cases;
  for (const BackendTally& tally : summary.backends) checked = std::min(checked, tally.Checked());
  constexpr int64_t kEnoughCases = 30;  // For the rule of three.
  if (all.empty() && (checked < kEnoughCases || !summary.findings.empty())) return;
  parent.Add("h2", "Would a longer run pay?");
  if (all.empty()) {
    parent.Add(
        "p", absl::StrCat("No case failed. A fault that shows in 1 of every ", Grouped(checked / 3),
                          " such cases would have been met with 95% probability. Only a "
                          "longer run can find rarer ones."));
    return;
  }
  // By Good and Turing, what was seen once estimates what a sample of the same size would add.
  const std::string advice =
      summary.unplaced_failures > 0
          ? "Yes, with a higher --max-findings: this run reached the limit."
      : once > 0 ? absl::StrCat("Probably. ", Counted(once, "finding"),
                                " showed in one case only, so as many cases again may add about ",
                                Grouped(once), " more.")
                 : "Probably little. Every finding showed in several cases, so any that remain "
                   "are likely to be rarer than these.";
  parent.Add("p",
             absl::StrCat(advice, " The last one to appear did so at case ",
                          Grouped(std::ranges::max(all)), " of ", Grouped(summary.cases), "."));
  Element figure = parent.Add("figure");
  StepChart chart(figure, summary.cases, std::ssize(all));
  if (fresh.size() < all.size()) chart.Add("step all", all);
  chart.Add("step fresh", fresh);
  figure.Add(
      "figcaption",
      fresh.size() == all.size()
          ? "Findings so far, as the run went on."
          : "Findings so far, as the run went on. Solid: new ones. Dashed: with the waived ones, "
            "one for each waiver.");
}

void AddVariantFeatures(Element parent, const BackendTally& tally) {
  const VariantFeatures& reached = tally.variant_features;
  if (reached.rows.empty()) return;
  int64_t pairs = 0;
  int64_t once = 0;
  VariantFeatures kernels;
  for (const auto& [name, counts] : reached.rows) {
    pairs += std::ssize(counts) - std::ranges::count(counts, 0);
    once += std::ranges::count(counts, 1);
    kernels.Merge({{{ImplementationOf({.variant = name}), counts}}});
  }
  parent.Add(
      "p", absl::StrCat(Counted(pairs, "pair"), " of a variant and a feature ran, ", Grouped(once),
                        " of them only once. An empty cell is a feature that "
                        "the variant lacks, or has yet to meet. A feature that none met has "
                        "no column."));
  Element legend = parent.Add("p", "Runs:").Set("class", "legend");
  for (const auto& [runs, label] :
       {std::pair(0, "none"), {1, "1-9"}, {10, "10-99"}, {100, "100+"}}) {
    legend.Add("i").Set("class", ShadeOf(runs));
    legend.Add("span", label);
  }
  constexpr size_t kScreenful = 40;
  const bool by_kernel = reached.rows.size() > kScreenful && kernels.rows.size() <= kScreenful;
  if (by_kernel) AddGrid(parent, kernels);
  AddGrid(reached.rows.size() <= kScreenful
              ? parent
              : Details(parent, absl::StrCat("Each of the ", reached.rows.size(), " variants")),
          reached);
}

void AddFeaturePairs(Element parent, const Coverage& coverage) {
  constexpr int kStep = 13;
  constexpr int kMargin = 112;
  const std::vector<Coverage::Pair> holes = coverage.Holes();
  const int64_t possible = std::ssize(Coverage::PossiblePairs());
  Element details =
      Details(parent, absl::StrCat("Features by features: ", Grouped(possible - std::ssize(holes)),
                                   " of ", Grouped(possible), " pairs"));
  details.Add("p",
              "Passes in which the backend did both itself. Darker green is more; red is none; "
              "blank cannot occur.");
  const int side = kStep * FeatureCount();
  Element grid = AddPicture(details.Add("div").Set("class", "scroll"), "coverage", kMargin + side,
                            kMargin + side)
                     .Set("class", "grid");
  for (Feature row = 0; row < FeatureCount(); ++row) {
    const int y = kStep * row;
    for (const std::string& place :
         {absl::StrFormat("translate(%d,%d)", kMargin - 4, y + 10),
          absl::StrFormat("translate(%d,%d) rotate(-90)", kMargin + y + 10, side + 4)}) {
      grid.Add("text", FeatureName(row)).Set("text-anchor", "end").Set("transform", place);
    }
    for (Feature column = 0; column <= row; ++column) {
      const int64_t count = coverage.Count(row, column);
      if (count == 0 && !CanCoincide(row, column)) continue;
      const double shade =
          count == 0 ? 1 : std::min(0.25 + std::log10(static_cast<double>(count)) / 4, 1.0);
      AddCell(grid, count == 0 ? "hole" : "seen", kMargin + kStep * column, y, kStep - 1)
          .Set("opacity", absl::StrFormat("%.1f", shade))
          .Add("title", absl::StrCat(FeatureName(column), " + ", FeatureName(row), ": ", count));
    }
  }
  std::vector<std::string> names;
  names.reserve(holes.size());
  for (const auto& [a, b] : holes) {
    names.push_back(absl::StrCat(FeatureName(a), " + ", FeatureName(b)));
  }
  if (!names.empty()) details.Add("p", "Never checked: " + CutList(names, 20));
}

}  // namespace convcheck

#include "reports/layer_report.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "reports/markup.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

// A longer entry shifts the rest of its own row.
constexpr size_t kMaxWidth = 72;

// "2" if all dimensions agree, else "2x1". Empty if all are 1.
std::string Each(const Window& window, int64_t WindowDimension::* field) {
  Dims values;
  for (const WindowDimension& dimension : window) values.push_back(dimension.*field);
  if (values.empty() || std::ranges::count(values, values[0]) < std::ssize(values)) {
    return absl::StrJoin(values, "x");
  }
  return values[0] == 1 ? "" : absl::StrCat(values[0]);
}

std::string HowItRan(const LayerResult& result, const Summary& summary) {
  if (result.verdict == LayerVerdict::kUnchecked) return result.why;
  const std::string steps = ToString(result.assistance);
  std::string text = steps.empty() ? "natively" : "convcheck " + steps;
  if (steps.empty() && result.native_variants < result.variants) {
    absl::StrAppend(&text, " on ", result.native_variants);
  }
  if (result.findings.empty()) return text;
  const Finding& finding = summary.findings[result.findings[0]];
  return absl::StrCat(text, "; ", finding.name, ": ",
                      result.verdict == LayerVerdict::kWaived ? finding.waiver : Headline(finding));
}

}  // namespace

std::string DescribeLayer(const Conv& conv) {
  const Dims kernel = conv.KernelDims();
  std::string text = kTypeNames[conv.input.type];
  if (conv.kernel.type != conv.input.type)
    absl::StrAppend(&text, "/", kTypeNames[conv.kernel.type]);
  absl::StrAppend(&text, " ", absl::StrJoin(conv.InputDims(), "x"), " -> ", kernel[kKernelOutput]);
  if (kernel.size() > kSpatial) {
    absl::StrAppend(&text, ", ", absl::StrJoin(kernel.begin() + kSpatial, kernel.end(), "x"));
  }
  for (const auto& [name, field] : {std::pair("stride", &WindowDimension::stride),
                                    {"dilation", &WindowDimension::rhs_dilation},
                                    {"transposed by", &WindowDimension::lhs_dilation}}) {
    const std::string values = Each(conv.window, field);
    if (!values.empty()) absl::StrAppend(&text, ", ", name, " ", values);
  }
  if (conv.groups() > 1) absl::StrAppend(&text, ", ", conv.groups(), " groups");
  const char* separator = ": ";
  if (conv.call == Pass::kBackwardInput || conv.call == Pass::kBackwardFilter) {
    absl::StrAppend(&text, std::exchange(separator, ", "), kPassNames[*conv.call]);
  }
  for (const PostOp& op : conv.post_ops.list) {
    absl::StrAppend(&text, std::exchange(separator, ", "), Info(op.kind).name);
  }
  return text;
}

void LayerTable::Fit(const LayerRow& row) {
  layer_width = std::clamp<size_t>(row.layer.size(), std::max<size_t>(layer_width, 5), kMaxWidth);
  convolution_width = std::clamp<size_t>(row.convolution.size(),
                                         std::max<size_t>(convolution_width, 11), kMaxWidth);
}

std::string LayerTable::Heading() const {
  return absl::StrFormat("  %-*s  %-*s  %-9s  variants  ran\n", layer_width, "layer",
                         convolution_width, "convolution", "verdict");
}

std::string LayerTable::Line(const LayerRow& row, const Summary& summary) const {
  std::string how = HowItRan(row.result, summary);
  std::ranges::replace(how, '\n', ' ');
  return Printable(absl::StrFormat(
      "  %-*s  %-*s  %-9s  %8d  %s\n", layer_width, row.layer, convolution_width, row.convolution,
      kLayerVerdictNames[row.result.verdict], row.result.variants, Abbreviate(how, 200)));
}

std::string LayerTotals(absl::Span<const LayerRow> rows) {
  std::map<LayerVerdict, int64_t> counts;
  for (const LayerRow& row : rows) ++counts[row.result.verdict];
  std::string text = Counted(std::ssize(rows), "layer");
  const char* separator = ": ";
  for (const auto& [verdict, count] : counts) {
    absl::StrAppend(&text, std::exchange(separator, ", "), Grouped(count), " ",
                    kLayerVerdictNames[verdict]);
  }
  return text;
}

std::string LayerRemarks(const std::vector<LayerRow>& rows) {
  std::map<std::string, std::vector<std::string>> layers;
  for (const LayerRow& row : rows) {
    if (row.backend != rows[0].backend) break;
    for (const std::string& remark : row.remarks) layers[remark].push_back(row.layer);
  }
  std::string text;
  for (const auto& [remark, names] : layers) {
    absl::StrAppend(&text, remark, " (", names[0],
                    names.size() > 1 ? " and " + Counted(std::ssize(names) - 1, "more layer") : "",
                    ")\n");
  }
  return text.empty() ? "" : Printable(text) + "\n";
}

std::string LayerJunit(const std::vector<LayerRow>& rows, const std::vector<std::string>& problems,
                       const Summary& summary) {
  Markup markup;
  Element suites = markup.root().Add("testsuites");
  Element suite = suites.Add("testsuite").Set("name", "convcheck");
  std::map<std::string, int> counts;
  const auto add = [&](const std::string& group, const std::string& name,
                       const std::string& element, const std::string& message,
                       const std::string& body) {
    ++counts["tests"];
    ++counts[element];
    Element test = suite.Add("testcase")
                       .Set("classname", "convcheck." + group)
                       .Set("name", name)
                       .Set("time", 0);
    if (element.empty()) {
      test.Add("system-out", absl::StrCat(body, "\n", message));
    } else {
      test.Add(element.c_str(), body).Set("message", message);
    }
  };
  for (const LayerRow& row : rows) {
    const LayerVerdict verdict = row.result.verdict;
    std::string body = row.convolution;
    for (const std::string& remark : row.remarks) absl::StrAppend(&body, "\n", remark);
    for (const size_t position : row.result.findings) {
      const Finding& finding = summary.findings[position];
      absl::StrAppend(&body, "\n", CauseText({&finding}, FileOf(finding)));
    }
    add(row.backend, row.layer,
        verdict == LayerVerdict::kPass        ? ""
        : verdict == LayerVerdict::kFail      ? "failure"
        : verdict == LayerVerdict::kUnchecked ? "error"
                                              : "skipped",
        absl::StrCat(kLayerVerdictNames[verdict], " on ", Counted(row.result.variants, "variant"),
                     ": ", HowItRan(row.result, summary)),
        body);
  }
  for (size_t i = 0; i < problems.size(); ++i) {
    add("import", absl::StrCat("problem ", i + 1), "error", problems[i], "");
  }
  const RunVerdict verdict = VerdictOf(summary);
  if (summary.state != RunState::kFinished ||
      (verdict.exit_code != kExitClean && counts["error"] + counts["failure"] == 0)) {
    add("run", "is complete", "error", verdict.sentence, "");
  }
  for (Element totals : {suites, suite}) {
    totals.Set("tests", counts["tests"])
        .Set("failures", counts["failure"])
        .Set("errors", counts["error"])
        .Set("time", absl::StrFormat("%.3f", summary.seconds));
  }
  suite.Set("skipped", counts["skipped"]);
  return markup.AsXml();
}

}  // namespace convcheck

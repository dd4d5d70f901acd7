// JunitReport of markup_reports.h.
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "reports/markup.h"
#include "reports/markup_reports.h"
#include "reports/text_report.h"

namespace convcheck {

namespace {

class Suite {
 public:
  // `element` is failure, error or skipped, or null for a test that passed.
  void Add(const std::string& group, const std::string& name, const char* element,
           const std::string& message, const std::string& body = "") {
    ++counts_["tests"];
    Element test = suite_.Add("testcase")
                       .Set("classname", "convcheck." + group)
                       .Set("name", name)
                       .Set("time", 0);
    if (element == nullptr) {
      test.Add("system-out", message);
    } else {
      ++counts_[element];
      test.Add(element, body).Set("message", message);
    }
  }

  std::string Finish(double seconds) {
    for (Element totals : {suites_, suite_}) {
      totals.Set("tests", counts_["tests"])
          .Set("failures", counts_["failure"])
          .Set("errors", counts_["error"]);
      totals.Set("time", absl::StrFormat("%.3f", seconds));
    }
    suite_.Set("skipped", counts_["skipped"]);
    return markup_.AsXml();
  }

 private:
  Markup markup_;
  Element suites_ = markup_.root().Add("testsuites");
  Element suite_ = suites_.Add("testsuite").Set("name", "convcheck");
  std::map<std::string, int> counts_;
};

void AddConformance(const Summary& summary, const BackendTally& backend, Suite& suite) {
  const std::string name = backend.identity.info.name + ".conformance";
  for (const auto& [group, tally] : backend.conformance->groups) {
    const std::vector<std::string> failing = NewFailures(tally, summary.findings);
    suite.Add(name, kGroupNames[group],
              !failing.empty()  ? "failure"
              : tally.pass == 0 ? "skipped"
                                : nullptr,
              absl::StrCat(tally.pass, " pass, ", failing.size(), " fail, ",
                           tally.failed.size() - failing.size(), " waived, ", tally.unsupported,
                           " unsupported"),
              CutList(failing, 50, "\n"));
  }
  for (const auto& [requirement, cases] : backend.conformance->required) {
    suite.Add(name, "requires " + requirement,
              cases > 0           ? nullptr
              : summary.IsShard() ? "skipped"
                                  : "failure",
              "met by " + Counted(cases, "case"));
  }
}

}  // namespace

std::string JunitReport(const Summary& summary) {
  Suite suite;
  for (const Cause& cause : GroupByCause(summary.findings)) {
    const Finding& finding = *cause[0];
    const std::string body =
        absl::StrCat(CauseText(cause, FileOf(finding)), "\n", FormatFinding(finding));
    const bool waived = !finding.waiver.empty();
    suite.Add(finding.backend.info.name, "finding " + finding.name, waived ? "skipped" : "failure",
              waived ? "waived: " + finding.waiver : Headline(finding), waived ? "" : body);
  }
  bool blamed = false;
  for (const BackendTally& tally : summary.backends) {
    if (tally.conformance) AddConformance(summary, tally, suite);
    const std::string& name = tally.identity.info.name;
    if (tally.named && tally.Checked() == 0 && CountFailures(tally.cases) == 0) {
      suite.Add(name, "cases", "error", "no value was checked: " + CountsText(tally.cases));
      blamed = true;
    } else {
      const bool passed = CountOf(tally.cases, Outcome::kPass) > 0;
      suite.Add(name, "cases that passed", passed ? nullptr : "skipped", CountsText(tally.cases));
    }
  }
  for (const std::string& skipped : summary.skipped) {
    suite.Add("run", skipped.substr(0, skipped.find(' ')), "skipped", skipped);
  }
  const RunVerdict verdict = VerdictOf(summary);
  if (summary.state != RunState::kFinished || !summary.gaps.empty() ||
      summary.unplaced_failures > 0 || verdict.exit_code == kExitBadInput) {
    suite.Add("run", "is complete", "error", verdict.sentence);
  }
  if (verdict.exit_code == kExitUnavailable && !blamed) {
    suite.Add("run", "checks a value", "error", verdict.sentence);
  }
  return suite.Finish(summary.seconds);
}

}  // namespace convcheck

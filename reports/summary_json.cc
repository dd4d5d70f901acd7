#include "reports/summary_json.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/pasted_text.h"
#include "campaign/run_verdict.h"
#include "nlohmann/json.hpp"
#include "reports/finding_text.h"
#include "reports/operation_text.h"

namespace convcheck {

namespace {

using Json = nlohmann::ordered_json;

Json CountsToJson(const OutcomeCounts& counts) {
  Json json = Json::object();
  for (const Outcome outcome : kOutcomeNames.Values()) {
    if (CountOf(counts, outcome) != 0) json[kOutcomeNames[outcome]] = CountOf(counts, outcome);
  }
  return json;
}

OutcomeCounts CountsFromJson(const Json& json) {
  OutcomeCounts counts = {};
  for (size_t i = 0; i < counts.size(); ++i) {
    counts[i] = json.value(kOutcomeNames.spellings[i], int64_t{0});
  }
  return counts;
}

Json CoverageToJson(const Coverage& coverage) {
  Json json = {{"features", Json::object()},
               {"pairs_possible", Coverage::PossiblePairs().size()},
               {"holes", Json::array()},
               {"pairs", Json::object()}};
  for (Feature a = 0; a < FeatureCount(); ++a) {
    json["features"][FeatureName(a)] = coverage.Count(a, a);
    for (Feature b = 0; b < FeatureCount(); ++b) {
      if (a < b && coverage.Count(a, b) != 0) {
        json["pairs"][FeatureName(a)][FeatureName(b)] = coverage.Count(a, b);
      }
    }
  }
  for (const auto& [a, b] : coverage.Holes()) {
    json["holes"].push_back(absl::StrCat(FeatureName(a), " + ", FeatureName(b)));
  }
  return json;
}

Coverage CoverageFromJson(const Json& json) {
  Coverage coverage;
  for (Feature a = 0; a < FeatureCount(); ++a) {
    coverage.SetCount(a, a, json.at("features").value(FeatureName(a), int64_t{0}));
    const Json row = json.at("pairs").value(FeatureName(a), Json::object());
    for (const auto& [name, count] : row.items()) {
      if (const std::optional<Feature> b = FindFeature(name)) {
        coverage.SetCount(a, *b, count);
      }
    }
  }
  return coverage;
}

Json VariantFeaturesToJson(const VariantFeatures& reached) {
  Json json = Json::object();
  for (const auto& [name, counts] : reached.rows) {
    Json& row = json[name] = Json::object();
    for (Feature feature = 0; feature < FeatureCount(); ++feature) {
      if (counts[feature] != 0) row[FeatureName(feature)] = counts[feature];
    }
  }
  return json;
}

VariantFeatures VariantFeaturesFromJson(const Json& json) {
  VariantFeatures reached;
  for (const auto& [name, row] : json.items()) {
    VariantFeatures::Counts& counts = reached.Row(name);
    for (Feature feature = 0; feature < FeatureCount(); ++feature) {
      counts[feature] += row.value(FeatureName(feature), int64_t{0});
    }
  }
  return reached;
}

Json DiscoveryToJson(const Discovery& discovery) {
  Json findings = Json::object();
  for (const auto& [name, seen] : discovery.findings) {
    findings[name] = {{"first", seen.first}, {"cases", seen.cases}};
  }
  return {{"cases", discovery.cases}, {"findings", findings}};
}

Discovery DiscoveryFromJson(const Json& json) {
  Discovery discovery = {.cases = json.at("cases")};
  for (const auto& [name, seen] : json.at("findings").items()) {
    discovery.findings[name] = {seen.at("first"), seen.at("cases")};
  }
  return discovery;
}

constexpr std::array kGroupCounts = {
    std::pair("pass", &GroupTally::pass), std::pair("assisted", &GroupTally::assisted),
    std::pair("unsupported", &GroupTally::unsupported),
    std::pair("unchecked", &GroupTally::unchecked), std::pair("too_large", &GroupTally::too_large)};

Json ConformanceToJson(const Conformance& conformance, const std::vector<Finding>& findings) {
  Json groups = Json::object();
  for (const auto& [group, tally] : conformance.groups) {
    Json& json = groups[kGroupNames[group]];
    for (const auto& [key, count] : kGroupCounts) json[key] = tally.*count;
    const size_t fail = NewFailures(tally, findings).size();
    json["fail"] = fail;
    json["waived"] = tally.failed.size() - fail;
    json["failed_cases"] = tally.failed;
  }
  return {{"suite", conformance.version},         {"level", kLevelNames[conformance.level]},
          {"some_cases", conformance.some_cases}, {"covers", conformance.Groups(/*covered=*/true)},
          {"required", conformance.required},     {"groups", groups}};
}

Conformance ConformanceFromJson(const Json& json) {
  Conformance conformance = {
      .version = json.at("suite"),
      .level = json.at("level") == kLevelNames[Level::kFull] ? Level::kFull : Level::kQuick,
      .some_cases = json.at("some_cases"),
      .required = json.at("required")};
  for (const Group group : kGroupNames.Values()) {
    if (!json.at("groups").contains(kGroupNames[group])) continue;
    const Json& stored = json.at("groups").at(kGroupNames[group]);
    GroupTally& tally = conformance.groups[group];
    for (const auto& [key, count] : kGroupCounts) tally.*count = stored.at(key);
    stored.at("failed_cases").get_to(tally.failed);
  }
  return conformance;
}

Json TallyToJson(const BackendTally& tally, const std::vector<Finding>& findings) {
  const BackendInfo& info = tally.identity.info;
  Json variants = Json::object();
  for (const auto& [name, counts] : tally.variants) variants[name] = CountsToJson(counts);
  return {
      {"backend", tally.identity.spec},
      {"name", info.name},
      {"version", info.version},
      {"device", info.device},
      {"flags", info.flags},
      {"declares", info.declares},
      {"options", tally.identity.options},
      {"named", tally.named},
      {"cases", CountsToJson(tally.cases)},
      {"checked", tally.Checked()},
      {"refused", tally.refused},
      {"variants", variants},
      {"engines_known", info.engine_count},
      {"engines", tally.engines},
      {"unsupported", tally.unsupported},
      {"unsupported_types", tally.unsupported_types},
      {"weaker_contracts", tally.contracts},
      {"on_its_behalf", tally.steps},
      {"conformance", tally.conformance ? ConformanceToJson(*tally.conformance, findings) : Json()},
      {"coverage", CoverageToJson(tally.coverage)},
      {"variant_features", VariantFeaturesToJson(tally.variant_features)}};
}

BackendTally TallyFromJson(const Json& json) {
  BackendTally tally = {
      .identity = {json.at("backend"),
                   {json.at("name"), json.at("version"), json.at("device"), json.at("flags"),
                    json.value("declares", false), json.value("engines_known", int64_t{0})},
                   json.at("options")},
      .named = json.at("named"),
      .cases = CountsFromJson(json.at("cases")),
      .unsupported = json.at("unsupported"),
      .contracts = json.at("weaker_contracts"),
      .steps = json.at("on_its_behalf"),
      .coverage = CoverageFromJson(json.at("coverage")),
      .engines = json.value("engines", Json::object()),
      .refused = json.value("refused", int64_t{0}),
      .variant_features = VariantFeaturesFromJson(json.value("variant_features", Json::object())),
      .unsupported_types = json.value("unsupported_types", Json::object())};
  for (const auto& [name, counts] : json.at("variants").items()) {
    tally.variants[name] = CountsFromJson(counts);
  }
  if (!json.value("conformance", Json()).is_null())
    tally.conformance = ConformanceFromJson(json.at("conformance"));
  return tally;
}

Json FindingToJson(const Finding& finding, const Finding& first_of_cause) {
  return {{"name", finding.name},
          {"file", FileOf(finding)},
          {"backend", finding.backend.spec},
          {"variant", finding.result.variant},
          {"outcome", kOutcomeNames[finding.result.outcome]},
          {"message", finding.result.message},
          {"pass", finding.result.pass},
          {"case", DescribeCase(finding.test_case)},
          {"operation", DescribeOperation(finding)},
          {"input_elements", InputElements(finding.test_case.module())},
          {"failures", finding.failures()},
          {"variants", finding.variants},
          {"messages", finding.messages},
          {"untested", finding.untested},
          {"class", finding.cases ? Json(ToString(*finding.cases)) : Json()},
          {"class_message", finding.class_message},
          {"cause", first_of_cause.name},
          {"severity", kSeverityNames[SeverityOf(finding)]},
          {"reproducible", finding.reproducible},
          {"reduced", finding.reduced},
          {"waived", !finding.waiver.empty()},
          {"waiver", finding.waiver},
          {"reproducer", FormatFinding(finding)}};
}

absl::StatusOr<Finding> FindingFromJson(const Json& json, int64_t guessed) {
  ASSIGN_OR_RETURN(
      const Reproducer reproducer,
      ParseReproducer(json.at("reproducer").get<std::string>(), "a finding's reproducer"));
  Finding finding = RecordedFinding(reproducer);
  // The name becomes a file's.
  if (finding.name.empty() || !std::ranges::all_of(finding.name, absl::ascii_isalnum)) {
    return Invalid("a finding's name must be letters and digits");
  }
  for (const auto& [variant, count] : json.at("variants").items()) {
    // Version 0.1.0 kept only the message of the finding's own case.
    finding.Add(variant, json.at("failures") == 1 ? finding.result.message : "*", count);
  }
  finding.messages = json.value("messages", finding.messages);
  finding.class_message = json.value("class_message", "");
  finding.waiver = json.at("waiver");
  finding.reproducible = json.at("reproducible");
  finding.reduced = json.value("reduced", true);
  // Without a count of its own, any of the run's guesses may be under this finding.
  finding.untested = json.value("untested", std::min(guessed, finding.failures() - 1));
  if (!json.value("class", Json()).is_null()) {
    ASSIGN_OR_RETURN(finding.cases, ParseCaseClass(json.at("class").get<std::string>()));
  }
  return finding;
}

// The seed is a string, since many readers of JSON keep only 53 bits of a number.
Json PlanToJson(const CampaignPlan& plan) {
  return {{"seed", absl::StrCat(plan.seed)},
          {"profile", kScaleNames[plan.profile.scale]},
          {"max_bytes", plan.profile.max_bytes},
          {"only", plan.only},
          {"starts", plan.starts},
          {"compile_share", plan.compile_percent},
          {"max_elements", plan.profile.max_elements},
          {"max_work", plan.profile.max_work},
          {"max_long_elements", plan.profile.max_long_elements},
          {"shard", plan.shard},
          {"shard_count", plan.shard_count},
          {"cases", plan.cases ? Json(*plan.cases) : Json()},
          {"seconds", plan.seconds ? Json(*plan.seconds) : Json()},
          {"variant", plan.variant}};
}

absl::StatusOr<CampaignPlan> PlanFromJson(const Json& json) {
  const std::optional<Scale> scale = kScaleNames.Find(json.value("profile", "small"));
  if (!scale) return Invalid("the campaign's profile is not one of ", kScaleNames.List());
  CampaignPlan plan = {
      .profile = {json.at("max_elements"), json.at("max_work"), *scale,
                  json.value("max_bytes", int64_t{0}), json.value("max_long_elements", int64_t{0})},
      .shard = json.at("shard"),
      .shard_count = json.at("shard_count"),
      .variant = json.at("variant"),
      .starts = json.value("starts", ""),
      .only = json.value("only", ""),
      .compile_percent = json.value("compile_share", kFuzzCompilePercent)};
  if (!json.at("cases").is_null()) plan.cases = json.at("cases");
  if (!json.at("seconds").is_null()) plan.seconds = json.at("seconds");
  if (!absl::SimpleAtoi(json.at("seed").get<std::string>(), &plan.seed) || !IsValid(plan)) {
    return Invalid("the campaign's seed, shard or sizes are out of range");
  }
  return plan;
}

absl::StatusOr<Summary> FromJson(const Json& json) {
  if (json.at("format") > kSummaryVersion) {
    return Invalid("it has format version ", json.at("format").dump(),
                   ", and this convcheck reads up to ", kSummaryVersion, ": use a newer convcheck");
  }
  Summary summary = {
      .command = json.at("command"),
      .state = kRunStateNames.Find(json.at("state").get<std::string>()).value_or(RunState::kFailed),
      .cases = json.at("cases"),
      .seconds = json.at("seconds"),
      .pending = json.at("resume").at("pending"),
      .next = json.at("resume").at("next"),
      .guessed_failures = json.at("guessed_failures"),
      .unplaced_failures = json.at("unplaced_failures"),
      .cut_short = json.value("cut_short", int64_t{0}),
      .skipped = json.at("skipped"),
      .unused_waivers = json.at("unused_waivers"),
      .waiver_cases = json.value("waiver_cases", Json::object()),
      .cases_before_waivers = json.value("cases_before_waivers", int64_t{0}),
      .gaps = json.at("gaps"),
      .lasting_gap = json.at("resume").value("lasting_gap", ""),
      .inapplicable_waivers = json.value("inapplicable_waivers", Json::array()),
      .filters = json.value("filters", Json::array())};
  if (json.contains("discovery")) summary.discovery = DiscoveryFromJson(json.at("discovery"));
  if (!absl::SimpleHexAtoi(json.at("case_digest").get<std::string>(), &summary.case_digest)) {
    return Invalid("case_digest is not hexadecimal");
  }
  if (!json.at("campaign").is_null()) {
    ASSIGN_OR_RETURN(summary.plan, PlanFromJson(json.at("campaign")));
  }
  for (const Json& tally : json.at("backends")) summary.backends.push_back(TallyFromJson(tally));
  for (const Json& finding : json.at("findings")) {
    ASSIGN_OR_RETURN(summary.findings.emplace_back(),
                     FindingFromJson(finding, summary.guessed_failures));
  }
  return summary;
}

}  // namespace

std::string ToJson(const Summary& summary) {
  const RunVerdict verdict = VerdictOf(summary);
  Json json = {{"format", kSummaryVersion},
               {"convcheck", ConvcheckVersion()},
               {"command", summary.command},
               {"verdict", verdict.word},
               {"explanation", verdict.sentence},
               {"state", kRunStateNames[summary.state]},
               {"campaign", summary.plan ? PlanToJson(*summary.plan) : Json()},
               {"cases", summary.cases},
               {"seconds", summary.seconds},
               {"case_digest", absl::StrFormat("%016x", summary.case_digest)},
               {"resume",
                {{"pending", summary.pending},
                 {"next", summary.next},
                 {"lasting_gap", summary.lasting_gap}}},
               {"new_findings", CountNewCauses(summary.findings)},
               {"guessed_failures", summary.guessed_failures},
               {"unplaced_failures", summary.unplaced_failures},
               {"cut_short", summary.cut_short},
               {"gaps", summary.gaps},
               {"skipped", summary.skipped},
               {"filters", summary.filters},
               {"unused_waivers", summary.unused_waivers},
               {"inapplicable_waivers", summary.inapplicable_waivers},
               {"waiver_cases", summary.waiver_cases},
               {"cases_before_waivers", summary.cases_before_waivers},
               {"discovery", DiscoveryToJson(summary.discovery)},
               {"findings", Json::array()},
               {"backends", Json::array()}};
  std::map<const Finding*, const Finding*> firsts;
  for (const Cause& cause : GroupByCause(summary.findings)) {
    for (const Finding* finding : cause) firsts[finding] = cause[0];
  }
  for (const Finding& finding : summary.findings)
    json["findings"].push_back(FindingToJson(finding, *firsts[&finding]));
  for (const BackendTally& tally : summary.backends)
    json["backends"].push_back(TallyToJson(tally, summary.findings));
  return json.dump(1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

absl::StatusOr<Summary> ParseSummary(const std::string& text) {
  try {
    return FromJson(
        Json::parse(text, [](int depth, Json::parse_event_t, Json&) { return depth < 16; }));
  } catch (const Json::exception& error) {
    return Invalid("not a convcheck summary: ", error.what());
  }
}

absl::StatusOr<Summary> ReadSummary(const std::string& folder) {
  const std::string path = folder + "/summary.json";
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  ASSIGN_OR_RETURN(const std::string text, DecodeText(std::move(bytes), path));
  absl::StatusOr<Summary> summary = ParseSummary(text);
  return summary.ok() ? summary : InContext(path, summary.status());
}

}  // namespace convcheck

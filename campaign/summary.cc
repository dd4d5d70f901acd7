#include "campaign/summary.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/hash.h"
#include "base/text.h"
#include "properties/native_features.h"

namespace convcheck {

namespace {

// A backend chooses these texts, so there may be no end of them.
template <typename Value>
Value& Bounded(std::map<std::string, Value>& map, const std::string& key, size_t limit = 100) {
  return map[map.size() < limit || map.contains(key) ? key : "(others)"];
}
constexpr size_t kMaxVariants = 2000;

bool IsRefusal(const CheckResult& result) { return result.refusal != Refusal::kNone; }

// A failure outweighs a pass, and that everything else.
int Weight(const CheckResult& result) {
  return IsFailure(result.outcome) ? 4 : std::array{3, 2, 0, 1}[static_cast<int>(result.outcome)];
}

}  // namespace

void AddCounts(const OutcomeCounts& more, OutcomeCounts& counts) {
  std::ranges::transform(counts, more, counts.begin(), std::plus());
}

bool IsValid(const CampaignPlan& plan) {
  return plan.shard_count >= 1 && plan.shard_count <= kMaxShards && plan.shard >= 0 &&
         plan.shard <= plan.shard_count && plan.profile.max_elements >= 1 &&
         plan.profile.max_elements <= kMaxCaseElements && plan.profile.max_work >= 1 &&
         plan.compile_percent >= 0 && plan.compile_percent <= 100 &&
         (plan.profile.scale != Scale::kHuge || plan.profile.max_bytes >= kLeastHugeBytes);
}

int64_t CountFailures(const OutcomeCounts& counts) {
  return std::accumulate(counts.begin() + static_cast<int>(Outcome::kWrongResult), counts.end(),
                         int64_t{0});
}

void BackendTally::Add(const Case& test_case, const std::vector<CheckResult>& results) {
  const CheckResult not_offered = {.outcome = Outcome::kUnsupported,
                                   .message = "the variant is not offered"};
  const CheckResult& telling =
      results.empty() ? not_offered : *std::ranges::max_element(results, {}, Weight);
  ++cases[static_cast<size_t>(telling.outcome)];
  if (telling.outcome == Outcome::kPass) {
    coverage.Add(NativeFeatures(test_case, telling.steps, identity.info.declares));
  }
  if (telling.outcome == Outcome::kUnsupported) {
    ++Bounded(unsupported, SymptomOf(telling.message));
    refused += std::ranges::any_of(results, IsRefusal) ? 1 : 0;
    if (const Conv* conv = test_case.program.first_conv()) {
      ++unsupported_types[kTypeNames[conv->input.type]];
    }
  }
  variant_features.Add(test_case, results, identity.info.declares);
  for (const char* step : telling.steps.Phrases()) ++steps[step];
  for (const CheckResult& result : results) {
    if (!result.variant.empty()) {
      ++Bounded(variants, Printable(result.variant),
                kMaxVariants)[static_cast<size_t>(result.outcome)];
    }
    if (!result.contract.empty()) ++Bounded(contracts, result.contract);
    const bool reached =
        result.outcome != Outcome::kUnsupported && result.outcome != Outcome::kInconclusive;
    if (reached && !result.engine.empty())
      ++Bounded(engines, Printable(result.engine), kMaxVariants);
  }
}

absl::Status BackendTally::Merge(const BackendTally& other) {
  AddCounts(other.cases, cases);
  refused += other.refused;
  for (const auto& [name, counts] : other.variants) {
    AddCounts(counts, Bounded(variants, name, kMaxVariants));
  }
  for (const auto map : {&BackendTally::unsupported, &BackendTally::unsupported_types,
                         &BackendTally::contracts, &BackendTally::steps}) {
    for (const auto& [key, count] : other.*map) Bounded(this->*map, key) += count;
  }
  for (const auto& [name, runs] : other.engines) Bounded(engines, name, kMaxVariants) += runs;
  coverage.Merge(other.coverage);
  variant_features.Merge(other.variant_features);
  if (conformance && other.conformance) return conformance->Merge(*other.conformance);
  if (other.conformance) conformance = other.conformance;
  return absl::OkStatus();
}

int64_t BackendTally::Checked() const {
  // Empty cases compare no value, so they count only where nothing else was asked.
  const int64_t empty = coverage.Count(*FindFeature("empty"), *FindFeature("empty"));
  if (empty == std::accumulate(cases.begin(), cases.end(), int64_t{0})) return empty;
  return CountOf(cases, Outcome::kPass) + CountOf(cases, Outcome::kPlanned) +
         CountOf(cases, Outcome::kWrongResult) - empty;
}

std::vector<std::string> BackendTally::UncheckedVariants() const {
  std::vector<std::string> names;
  for (const auto& [name, counts] : variants) {
    const bool never_ran = CountOf(counts, Outcome::kPlanned) + CountFailures(counts) == 0;
    if (CountOf(counts, Outcome::kPass) == 0 &&
        (never_ran || CountOf(counts, Outcome::kInconclusive) > 0)) {
      names.push_back(name);
    }
  }
  return names;
}

uint64_t DigestOf(const Case& test_case) { return HashText(FormatReproducer(test_case)); }

void Summary::Waive(const std::vector<Waiver>& waivers) {
  unused_waivers = ApplyWaivers(waivers, findings);
  inapplicable_waivers.clear();
  for (const Waiver& waiver : waivers) {
    bool named = false;
    bool applies = false;
    for (const BackendTally& tally : backends) {
      const auto names = std::views::keys(tally.variants);
      named |= NamesBackend(waiver, tally.identity);
      applies |= !IsForOtherSetting(waiver, tally.identity, {names.begin(), names.end()});
    }
    if (named && !applies && std::erase(unused_waivers, waiver.Title()) > 0) {
      inapplicable_waivers.push_back(waiver.Title());
    }
  }
}

int64_t Summary::NewFindings() const { return std::ranges::count(findings, "", &Finding::waiver); }

bool Summary::RanNothing() const {
  return findings.empty() &&
         std::ranges::all_of(backends, [](const BackendTally& b) { return b.variants.empty(); });
}

}  // namespace convcheck

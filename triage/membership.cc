#include "triage/membership.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "generators/equivalent_cases.h"
#include "generators/shrinker.h"
#include "triage/size_scan.h"

namespace convcheck {

namespace {

// Without a feature, a case may pass by coincidence. So it is tried on other data, and with the
// input resized in several ways.
constexpr int kQuickTries = 6;
constexpr int kTries = 48;

// Features to take away, by their positions in Attributes().
struct Removal {
  std::vector<size_t> features;
  bool resizes = true;
};

// Groups, strides, paddings and dilations.
bool IsGeometry(size_t position) {
  return Attributes()[position].words.empty() && Attributes()[position].steps.size() > 2;
}

// The known fault may fail the plain case, and yet have no effect on the geometry of the failing
// one: where it needs two numbers to differ, or where every tap meets padding.
std::vector<Removal> PartialRemovals(const Removal& all, const CaseClass& cases) {
  std::vector<Removal> removals;
  for (const size_t position : all.features) {
    if (IsGeometry(position)) std::erase(removals.emplace_back(all).features, position);
  }
  // A fault in a post-op may need another one to feed it, such as a bias where the sums are zero.
  if (!cases.Requires(PositionOf("fused"))) {
    std::erase_if(removals.emplace_back(Removal{all.features, /*resizes=*/false}).features,
                  IsGeometry);
  }
  return removals;
}

Call Without(const Removal& removal, const Call& own, const CaseClass& cases, int attempt) {
  Draw draw(rc::Random({static_cast<uint64_t>(attempt), 0, 0, 0}));
  Call call = WithPlainLabels(own);
  for (const size_t i : removal.features) Attributes()[i].set(Attributes()[i].steps[0], draw, call);
  RestoreFeatures(cases, own, /*spared=*/SIZE_MAX, draw, call);
  // Narrowing makes the largest float an infinity, which no longer looks like lost precision.
  if (attempt >= 4 && attempt % 2 == 1 && IsFloat(call.conv.input.type) &&
      call.values.contains(ValueKind::kExtremes)) {
    Call finite = call;
    Attributes()[PositionOf("wide_data")].set(WideValue(ValueKind::kFractions), draw, finite);
    if (cases.Contains(finite)) call = std::move(finite);
  }
  if (call == WithPlainLabels(own)) return own;
  Conv& conv = call.conv;
  const int64_t groups = own.conv.groups() / conv.groups();
  const bool by_batch = own.conv.batch_group_count > 1;
  const auto merge = [&](const char* total, int64_t& size) {
    if (attempt % 4 == 1 || cases.Restricts(PositionOf(total))) size *= groups;
  };
  merge(by_batch ? "total_batch" : "total_input_features",
        by_batch ? conv.batch : conv.input_features);
  merge("total_output_features", conv.output_features);
  if (Product(own.conv.OutputDims()) > 0) {
    FitInput(own.conv, /*same_outputs=*/attempt % 2 == 0, conv);
  }
  for (int64_t& size : conv.input_sizes) {
    size += removal.resizes && attempt >= 4 ? draw.Between(0, std::min(2 + attempt / 4, 12)) : 0;
  }
  return call;
}

// In a long sum or a narrow result, a dropped product passes for lost precision.
std::optional<Failure> Alike(CaseRunner& runner, const Failure& failure, const CaseClass& cases,
                             absl::FunctionRef<bool(const CheckResult&)> is_alike) {
  if (is_alike(failure.result)) return failure;
  const Failure sharp = AsWrongValues(runner, failure);
  return is_alike(sharp.result) && cases.Contains(*CallOf(sharp.test_case, sharp.result.steps))
             ? std::optional(sharp)
             : std::nullopt;
}

std::optional<Failure> FailureWithout(const Removal& removal, CaseRunner& runner,
                                      const Failure& failure, const Call& call,
                                      const CaseClass& cases, int tries,
                                      absl::FunctionRef<bool(const CheckResult&)> is_alike) {
  if (Without(removal, call, cases, 0) == call && is_alike(failure.result)) return failure;
  // Merging the groups multiplies the work by their number. But without its stride, a patch
  // embedding has a thousand times the work, and one try must do.
  const double max_work =
      std::max(4 * call.conv.MultiplyAdds() * static_cast<double>(call.conv.groups()), 0x1p19);
  for (int attempt = 0; attempt < tries; ++attempt) {
    const Call plain = Without(removal, call, cases, attempt);
    if (attempt > 0 && plain.conv.MultiplyAdds() > max_work) continue;
    std::optional<Case> test_case = CaseOf(plain, failure.test_case, attempt < 2 ? 0 : attempt);
    if (!test_case) continue;
    for (CheckResult& result : RunAgain(runner, failure, *test_case).value_or(Results())) {
      if (!IsFailure(result.outcome)) continue;
      const Failure found = {*test_case, failure.backend, std::move(result)};
      if (attempt >= 2 && !is_alike(found.result)) continue;
      if (std::optional<Failure> alike = Alike(runner, found, cases, is_alike)) return alike;
    }
  }
  return std::nullopt;
}

// Whether a gross error may be the class's lost precision. It takes an overflow or a post-op to
// magnify that, and neither does so on small integers or by whole steps of an 8-bit result.
bool MayBeMagnified(CaseRunner& runner, const Failure& gross, const Call& call,
                    const CaseClass& cases) {
  Failure imprecise = gross;
  imprecise.result.symptom = kLostPrecision;
  if (IsNarrow(call.conv.ResultType()) ||
      AsWrongValues(runner, imprecise).result.symptom == kWrongValues) {
    return false;
  }
  if (call.values.contains(ValueKind::kExtremes)) return true;
  const std::optional<Case> sums = WithoutPostOps(gross.test_case);
  return sums && (cases.Requires(PositionOf("fused")) ? !FailsAlike(runner, gross, *sums)
                                                      : FailsAlike(runner, imprecise, *sums));
}

}  // namespace

bool FailsOnOnes(CaseRunner& runner, Failure failure, int tries) {
  Case& test_case = failure.test_case;
  if (test_case.conv() == nullptr) return true;
  const int64_t thinning = std::max<int64_t>(test_case.conv()->ProductsPerSum() / 16, 1);
  for (uint64_t seed = 0; std::cmp_less(seed, tries); ++seed) {
    test_case.data[test_case.program.ParameterOf(Role::kInput)] =
        Recipe{.seed = 2 * seed, .limit = 1};
    test_case.data[test_case.program.ParameterOf(Role::kKernel)] =
        Recipe{.seed = 2 * seed + 1, .limit = 1, .thinning = thinning};
    const Results results = RunAgain(runner, failure, test_case).value_or(Results());
    if (std::ranges::any_of(results, IsFailure, &CheckResult::outcome)) return true;
  }
  return false;
}

void RestoreFeatures(const CaseClass& cases, const Call& source, size_t spared, Draw& draw,
                     Call& call) {
  for (const auto& [position, set] : cases.allowed) {
    if (position == spared || !cases.Requires(position)) continue;
    const Attribute& attribute = Attributes()[position];
    const auto allowed = [&, &set = set](int64_t value) { return set.Contains(value, value); };
    if (std::ranges::any_of(attribute.get(call), allowed)) continue;
    const Dims values = attribute.get(source);
    if (const auto value = std::ranges::find_if(values, allowed); value != values.end()) {
      attribute.set(*value, draw, call);
    }
  }
}

std::optional<Failure> FailureInClass(CaseRunner& runner, const Failure& failure, const Call& call,
                                      const CaseClass& cases,
                                      absl::FunctionRef<bool(const CheckResult&)> is_alike,
                                      bool quickly) {
  if (!cases.Contains(call)) return std::nullopt;
  const auto is_other = [&](const std::optional<Failure>& shown) {
    return shown && ((cases.not_on_ones && FailsOnOnes(runner, *shown, /*tries=*/2)) ||
                     !std::ranges::all_of(cases.not_on_all, [&](size_t size) {
                       return PassesAtAnotherSize(runner, *shown, size);
                     }));
  };
  if (!cases.only) {
    std::optional<Failure> alike = Alike(runner, failure, cases, is_alike);
    return is_other(alike) ? std::nullopt : alike;
  }
  const int tries = IsCostly(failure.test_case) ? 2 : quickly ? kQuickTries : kTries;
  Removal all;
  for (size_t i = 0; i < Attributes().size(); ++i) {
    const bool stays = cases.Requires(i) ||
                       (cases.KeepsPostOps() && Attributes()[i].kind == Attribute::Kind::kPostOp);
    if (Attributes()[i].IsIn(call) && !stays) all.features.push_back(i);
  }
  std::optional<Failure> evidence =
      FailureWithout(all, runner, failure, call, cases, tries, is_alike);
  if (is_other(evidence)) return std::nullopt;
  if (evidence && evidence->result.symptom == kLostPrecision &&
      failure.result.symptom == kWrongValues && !MayBeMagnified(runner, failure, call, cases)) {
    return std::nullopt;
  }
  const auto still_fails = [&](const Removal& removal) {
    // Without its stride, say, a wide padding allows no result as small as the class needs.
    const auto stays = [&](int attempt) {
      return cases.Contains(Without(removal, call, cases, attempt));
    };
    return std::ranges::none_of(std::views::iota(0, kQuickTries), stays) ||
           FailureWithout(removal, runner, failure, call, cases, tries, [](const CheckResult&) {
             return true;
           }).has_value();
  };
  return evidence && std::ranges::all_of(PartialRemovals(all, cases), still_fails) ? evidence
                                                                                   : std::nullopt;
}

}  // namespace convcheck

#include "triage/class_generalization.h"

#include <ranges>

#include "base/clock.h"
#include "generators/post_op_draws.h"
#include "triage/membership.h"

namespace convcheck {

namespace {

constexpr int kSamples = 16;
constexpr int kMaxEdits = 1500;

bool Restricts(const CaseClass& cases, const char* attribute) {
  return cases.allowed.contains(PositionOf(attribute));
}

class Sampler {
 public:
  Sampler(CaseRunner& runner, const Failure& failure, const Call& reduced,
          const ReduceOptions& options)
      : runner_(runner),
        failure_(failure),
        reduced_(reduced),
        options_(options),
        deadline_(Now() + options.seconds) {}

  // Whether `least` of kSamples calls in `cases` fail as the reduced one does. `edit` makes them of
  // it.
  bool Fail(int least, const CaseClass& cases, absl::FunctionRef<void(Draw&, Call&)> edit) {
    int fails = 0;
    int passes = 0;
    for (int i = 0; i < kMaxEdits && fails < least && passes <= kSamples - least; ++i) {
      Call call = WithPlainLabels(reduced_);
      edit(draw_, call);
      // A few elements may come out right by chance.
      if (!Restricts(cases, "batch") && !Restricts(cases, "total_batch")) call.conv.batch *= 8;
      if (Now() > deadline_) break;
      if (!cases.Contains(call)) continue;
      const std::optional<Case> made = CaseOf(call, failure_.test_case, draw_.Bits() | 1);
      if (!made) continue;
      CheckResult result;
      if (!FailsAlike(runner_, failure_, *made, &result)) {
        ++passes;
      } else if (!options_.is_known || !options_.is_known({*made, failure_.backend, result})) {
        ++fails;
      }
    }
    return fails == least;
  }

 private:
  CaseRunner& runner_;
  const Failure& failure_;
  const Call& reduced_;
  const ReduceOptions& options_;
  const double deadline_;
  Draw draw_{rc::Random({0, 0, 0, 0})};
};

bool IsPostOp(size_t position) { return Attributes()[position].kind == Attribute::Kind::kPostOp; }

CaseClass ByListLength(Sampler& sampler, const Call& reduced, CaseClass cases) {
  const PostOps& own = reduced.conv.post_ops;
  if (own.Listed().empty() || !cases.Requires(PositionOf("fused"))) return cases;
  CaseClass general = cases;
  general.allowed.erase(PositionOf("reordered"));
  std::erase_if(general.allowed, [&](const auto& term) {
    return IsPostOp(term.first) && !cases.Requires(term.first);
  });
  general.allowed[PositionOf("listed_post_ops")].Add(std::ssize(own.Listed()), ValueSet::kNoEnd);
  for (const auto& [position, values] : std::map(general.allowed)) {
    // A list of one is no more than its post-op.
    const auto named = std::ranges::count_if(general.allowed | std::views::keys, IsPostOp);
    if (!IsPostOp(position) || (own.Listed().size() == 1 && named == 1)) continue;
    CaseClass without = general;
    without.allowed[position] = {};
    without.allowed[position].Add(0, 0);
    const auto other_list = [&](Draw& draw, Call& call) {
      PostOps& ops = call.conv.post_ops = DrawPostOps(draw, call.conv, DataKind::kExact);
      ops.Remove(Slot::kConvert);
      if (const PostOp* convert = own.Find(Slot::kConvert)) ops.Set(*convert);
      RestoreFeatures(without, reduced, /*spared=*/SIZE_MAX, draw, call);
    };
    if (!sampler.Fail(kSamples * 3 / 4, without, other_list)) continue;
    general.allowed.erase(position);
    cases = general;
  }
  return cases;
}

CaseClass ByTotals(Sampler& sampler, const Call& reduced, CaseClass cases) {
  struct Size {
    const char* name;
    int64_t Conv::* size;
    int64_t ConvAttributes::* groups;
  };
  for (const Size& row :
       {Size{"batch", &Conv::batch, &Conv::batch_group_count},
        {"input_features", &Conv::input_features, &Conv::feature_group_count},
        {"output_features", &Conv::output_features, &Conv::feature_group_count}}) {
    const auto term = cases.allowed.find(PositionOf(row.name));
    if (reduced.conv.groups() > 1 || term == cases.allowed.end() || term->second.Contains(1, 1)) {
      continue;
    }
    CaseClass general = cases;
    general.allowed.erase(term->first);
    general.allowed[PositionOf(absl::StrCat("total_", row.name))] = term->second;
    const auto as_groups = [&](Draw&, Call& call) {
      call.conv.*row.groups = std::exchange(call.conv.*row.size, 1);
    };
    if (sampler.Fail(/*least=*/2, general, as_groups)) cases = std::move(general);
  }
  return cases;
}

}  // namespace

CaseClass Generalized(CaseRunner& runner, const Failure& failure, const Call& reduced,
                      CaseClass cases, const ReduceOptions& options) {
  Sampler sampler(runner, failure, reduced, options);
  return ByTotals(sampler, reduced, ByListLength(sampler, reduced, std::move(cases)));
}

}  // namespace convcheck

#include "triage/class_generalization.h"

#include <ranges>

#include "base/clock.h"
#include "generators/post_op_draws.h"
#include "triage/membership.h"

namespace convcheck {

namespace {

constexpr int kSamples = 16;
constexpr int kMaxEdits = 1500;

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
      if (!cases.Restricts(PositionOf("batch")) && !cases.Restricts(PositionOf("total_batch")))
        call.conv.batch *= 8;
      if (Now() > deadline_) break;
      if (!cases.Contains(call)) continue;
      std::optional<Case> made = CaseOf(call, failure_.test_case, draw_.Bits() | 1);
      if (!made) continue;
      // The generator's small integers are so small that sums seldom overflow.
      for (Data& data : made->data) {
        if (call.values.empty()) data = Recipe{.seed = draw_.Bits() >> 32, .limit = 7};
      }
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

// A total that a size is a factor of, and a way to make the same total of another factor.
struct Total {
  const char* size;
  const char* total;
  void (*move)(Draw&, Call&);
};

template <int64_t Conv::* kSize, int64_t ConvAttributes::* kGroups>
void IntoGroups(Draw& /*draw*/, Call& call) {
  call.conv.*kGroups = std::exchange(call.conv.*kSize, 1);
}

void IntoWindow(Draw& draw, Call& call) {
  Conv& conv = call.conv;
  if (conv.window.empty()) Attributes()[PositionOf("rank")].set(1, draw, call);
  const Conv before = conv;
  // At the least length, only rare data gives such a sum.
  conv.window[0].size = std::exchange(conv.input_features, 1) * draw.Between(1, 16);
  FitInput(before, /*same_outputs=*/true, conv);
}

constexpr std::array<Total, 4> kTotals = {
    {{"input_features", "products", IntoWindow},
     {"batch", "total_batch", IntoGroups<&Conv::batch, &Conv::batch_group_count>},
     {"input_features", "total_input_features",
      IntoGroups<&Conv::input_features, &Conv::feature_group_count>},
     {"output_features", "total_output_features",
      IntoGroups<&Conv::output_features, &Conv::feature_group_count>}}};

CaseClass ByTotals(Sampler& sampler, const Call& reduced, CaseClass cases) {
  for (const Total& row : kTotals) {
    const size_t size = PositionOf(row.size);
    const size_t total = PositionOf(row.total);
    if (!cases.allowed.contains(size) || cases.allowed[size].Contains(1, 1) ||
        Attributes()[size].get(reduced) != Attributes()[total].get(reduced) ||
        reduced.conv.groups() > 1) {
      continue;
    }
    CaseClass general = cases;
    general.allowed[total] = general.allowed.extract(size).mapped();
    for (const auto& [quantity, set] : cases.computed) {
      if (quantity.factors != std::vector{size}) continue;
      general.computed.erase(quantity);
      general.computed[{{total}, quantity.modulus}] = set;
    }
    if (sampler.Fail(/*least=*/2, general, row.move)) cases = std::move(general);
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

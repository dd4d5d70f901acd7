#include "runner/cause.h"

#include <algorithm>
#include <cmath>

#include "generators/data.h"
#include "generators/features.h"

namespace convcheck {

namespace {

constexpr int64_t kLargeCase = 512;
// The last three traits.
constexpr Traits kOwnData = 4;
constexpr Traits kLargeBatch = 2;
constexpr Traits kLarge = 1;

// Whether any small integers would do, as far as can be seen.
bool HasOrdinaryData(const Case& test_case) {
  return std::ranges::all_of(test_case.data, [](const Data& data) {
    if (const Recipe* recipe = std::get_if<Recipe>(&data))
      return recipe->pattern == Pattern::kIntegers && recipe->limit < 10;
    return std::ranges::all_of(std::get<Tensor>(data).ToDoubles(),
                               [](double v) { return v == std::trunc(v) && std::abs(v) < 10; });
  });
}

void TakeRankAndLabels(const ConvSpec& other, ConvSpec& spec) {
  const int rank = other.conv.spatial_rank();
  if (spec.conv.labels != ChannelsFirstLabels(spec.conv.spatial_rank()) ||
      spec.layouts != std::array<Dims, 3>() || rank < spec.conv.spatial_rank())
    return;
  spec.conv.window.resize(rank);
  spec.input_sizes.resize(rank, 1);
  if (!spec.input_padding.empty()) spec.input_padding.resize(rank);
  spec.conv.labels = other.conv.labels;
}

}  // namespace

Traits TraitsOf(const Case& test_case) {
  const std::optional<ConvSpec> spec = PrincipalSpec(test_case.module);
  if (!spec) return 0;
  const Features features = FeaturesOf(test_case);
  const ConvAttributes& conv = spec->conv;
  const auto any_window = [&](auto predicate) {
    return std::ranges::any_of(conv.window, predicate);
  };
  std::vector<bool> traits = {
      conv.feature_group_count > 1,
      conv.batch_group_count > 1,
      conv.spatial_rank() >= 2,
      conv.spatial_rank() >= 3,
      !spec->input_padding.empty(),
      !spec->reversed_kernel.empty(),
      conv.precision != ConvAttributes().precision,
      !Has(features, Feature::kChannelsFirst) || Has(features, Feature::kPermutedLayout),
      spec->epilogue.activation != Activation::kNone,
      spec->epilogue.activation > Activation::kRelu,
      spec->epilogue.result_type.has_value(),
      test_case.conditions.side_in_place,
      test_case.conditions.backward_passes,
      spec->batch >= 6,
      spec->input_features >= 6,
      spec->output_features >= 6,
      conv.groups() >= 6,
      any_window([](const WindowDimension& d) { return d.size >= 6; }),
      std::ranges::any_of(spec->input_sizes, [](int64_t size) { return size >= 8; })};
  using enum Feature;
  for (const Feature feature :
       {kStride, kPadding, kNegativePadding, kLhsDilation, kRhsDilation, kReversal, kScale,
        kSideInput, kBias, kLeastAlignment, kEmpty, kSpecialData}) {
    traits.push_back(Has(features, feature));
  }
  traits.insert(traits.end(), {!HasOrdinaryData(test_case), spec->batch >= kLargeCase,
                               InputElements(test_case.module) >= kLargeCase});
  Traits bits = 0;
  for (const bool trait : traits) bits = bits << 1 | (trait ? 1 : 0);
  return bits;
}

Traits NecessaryTraits(const Case& reduced) {
  const Traits traits = TraitsOf(reduced);
  return (traits & kLarge) != 0 ? traits & (kLarge | kLargeBatch) : traits;
}

bool DependsOnData(Traits traits) { return (traits & kOwnData) != 0; }

std::vector<Case> Project(const Case& reduced, const Case& other_case, Projection projection) {
  const std::optional<SpecMatch> match = MatchSpec(reduced.module);
  const std::optional<ConvSpec> other = PrincipalSpec(other_case.module);
  if (!match || !other || (TraitsOf(reduced) & (kOwnData | kLarge)) != 0) return {};
  ConvSpec spec = match->spec;
  spec.input_type = other->input_type;
  spec.kernel_type = other->kernel_type;
  spec.output_type = other->output_type;
  for (const auto size :
       {&ConvSpec::batch, &ConvSpec::input_features, &ConvSpec::output_features}) {
    if (spec.*size > 0)
      spec.*size = std::max((*other).*size, projection == Projection::kExact ? 1 : spec.*size);
  }
  for (const auto count :
       {&ConvAttributes::feature_group_count, &ConvAttributes::batch_group_count}) {
    if (spec.conv.*count > 1)
      spec.conv.*count =
          std::max(other->conv.*count, projection == Projection::kExact ? 2 : spec.conv.*count);
  }
  TakeRankAndLabels(*other, spec);
  if (!IsValid(spec)) return {};
  Case projected = {.module = BuildModule(spec), .conditions = reduced.conditions};
  if (!VerifyRunnable(projected.module).ok()) return {};
  std::vector<Case> cases;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    projected.data.clear();
    for (size_t i = 0; i < spec.Roles().size(); ++i)
      projected.data.emplace_back(Recipe{.seed = 8 * seed + i, .limit = 9});
    cases.push_back(projected);
  }
  return cases;
}

}  // namespace convcheck

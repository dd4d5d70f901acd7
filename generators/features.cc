#include "generators/features.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "conv/gradients.h"
#include "generators/data.h"

namespace convcheck {

namespace {

bool IsChannelsFirst(const Conv& conv) {
  return conv.labels == ChannelsFirstLabels(conv.spatial_rank());
}

bool IsChannelsLast(const Conv& conv) {
  return !IsChannelsFirst(conv) && conv.labels.output == conv.labels.input &&
         conv.labels.input == ChannelsLastLabels(conv.spatial_rank()).input;
}

// What the rows are asked about.
struct Facts : Conv {
  Form form;
  DataKind data;
  Conditions conditions;
};
using Test = std::function<bool(const Facts&)>;

Test InWindow(bool (*test)(const WindowDimension&)) {
  return [=](const Facts& c) { return std::ranges::any_of(c.window, test); };
}
Test Is(Form form) {
  return [=](const Facts& c) { return c.form == form; };
}
Test Is(DataKind data) {
  return [=](const Facts& c) { return c.data == data; };
}
Test Has(Slot slot) {
  return [=](const Facts& c) { return c.post_ops.Has(slot); };
}
Test HasRank(int rank) {
  return [=](const Facts& c) { return std::min(c.spatial_rank(), 4) == rank; };
}

struct Row {
  const char* name;
  const char* topic;
  Test test;
  const char* excludes = "";      // As for FeaturesNamed. It need be said on one side only.
  std::vector<Step> replaced_by;  // convcheck stands in for the feature with any of these.
};

const char* ExcludedBy(ElementType input) {
  switch (input) {
    case ElementType::kPred:
      return "type probe-data real-data activation post-op mixed-types s4 quantization "
             "convert-in-front";
    case ElementType::kS32:
      return "type probe-data real-data mixed-types s4 quantization convert-in-front bias-gradient";
    case ElementType::kS8:
    case ElementType::kU8:
      return "type probe-data real-data bias-gradient";
    case ElementType::kF32:
      return "type quantization";
    default:
      return IsNarrow(input) ? "type s4 quantization bias-gradient"
                             : "type s4 quantization convert-in-front";
  }
}

std::vector<Row> MakeTable() {
  using enum Step;
  using W = WindowDimension;
  using F = const Facts&;
  std::vector<Row> rows;
  for (const ElementType type : kTypeNames.Values()) {
    if (type == ElementType::kS4) continue;
    rows.push_back({kTypeNames[type],
                    "type",
                    [=](F c) { return c.input.type == type; },
                    ExcludedBy(type),
                    {kWidenToF32, kWidenToF64}});
  }
  rows.insert(
      rows.end(),
      {{"0d", "rank", HasRank(0), "rank window input-gradient filter-gradient transposed", {kRank}},
       {"1d", "rank", HasRank(1), "rank", {kRank}},
       {"2d", "rank", HasRank(2), "rank", {kRank}},
       {"3d", "rank", HasRank(3), "rank", {kRank}},
       {"4d", "rank", HasRank(4), "rank", {kRank}},
       {"plain", "grouping", [](F c) { return c.groups() == 1; }, "grouping"},
       {"feature-grouped", "grouping",
        [](F c) { return c.feature_group_count > 1 && c.input_features != 1; },
        "grouping filter-gradient"},
       {"depthwise", "grouping",
        [](F c) {
          return c.feature_group_count > 1 && c.input_features == 1 && c.output_features <= 1;
        },
        "grouping filter-gradient"},
       {"depthwise-multiplier", "grouping",
        [](F c) {
          return c.feature_group_count > 1 && c.input_features == 1 && c.output_features > 1;
        },
        "grouping filter-gradient"},
       {"batch-grouped",
        "grouping",
        [](F c) { return c.batch_group_count > 1; },
        "grouping input-gradient",
        {kBatchGroups, kBackwardPass}},
       {"forward", "form", Is(Form::kForward), "form"},
       {"input-gradient", "form", Is(Form::kInputGradient), "form stride reversal empty"},
       {"filter-gradient", "form", Is(Form::kFilterGradient),
        "form channels-first channels-last lhs-dilation reversal"},
       {"transposed", "form", Is(Form::kTransposed), "form stride", {kInputDilation}},
       {"channels-first", "labels", IsChannelsFirst, "labels", {kLayout}},
       {"channels-last", "labels", IsChannelsLast, "labels", {kLayout}},
       {"other-labels",
        "labels",
        [](F c) { return !IsChannelsFirst(c) && !IsChannelsLast(c); },
        "labels",
        {kLayout}},
       {"exact-data", "data", Is(DataKind::kExact), "data"},
       {"probe-data", "data", Is(DataKind::kProbe), "data"},
       {"real-data", "data", Is(DataKind::kReal), "data"},
       {"special-data", "data", Is(DataKind::kSpecial), "data"}});
  for (const PostOpInfo& info : Activations()) {
    rows.push_back({info.name,
                    "activation",
                    [kind = info.kind](F c) { return c.post_ops.Has(kind); },
                    "",
                    {kPostOps}});
  }
  // A backward pass is told of the forward convolution, whose window is another.
  rows.insert(
      rows.end(),
      {{"fused", "post-op", [](F c) { return !c.post_ops.empty(); }, "", {kPostOps}},
       {"scale", "post-op", Has(Slot::kScale), "", {kPostOps}},
       {"side-input", "post-op", Has(Slot::kSide), "", {kPostOps}},
       {"bias", "post-op", Has(Slot::kBias), "", {kPostOps}},
       {"add", "post-op", [](F c) { return c.post_ops.Has(PostOpKind::kAdd); }, "", {kPostOps}},
       {"multiply",
        "post-op",
        [](F c) { return c.post_ops.Has(PostOpKind::kMultiply); },
        "",
        {kPostOps}},
       {"bias-gradient",
        "post-op",
        Has(Slot::kBiasGradient),
        "activation scale side-input bias add multiply quantization convert-in-front s4 "
        "mixed-types 0d forward input-gradient transposed "
        "feature-grouped depthwise depthwise-multiplier channels-first channels-last lhs-dilation "
        "reversal",
        {kBiasGradient}},
       {"s4",
        "",
        [](F c) { return c.kernel.type == ElementType::kS4; },
        "probe-data real-data",
        {kWidenToF32, kWidenToF64}},
       {"convert-in-front", "", [](F c) { return c.quantization.widened; }},
       {"input-zero-point", "quantization",
        [](F c) { return c.quantization.input_zero_point != 0; }, "probe-data real-data"},
       {"kernel-zero-point", "quantization",
        [](F c) { return c.quantization.kernel_zero_point != 0; },
        "probe-data real-data channel-zero-points"},
       {"channel-zero-points", "quantization", [](F c) { return c.quantization.per_channel; },
        "probe-data real-data"},
       {"result-zero-point",
        "quantization",
        [](F c) { return c.ResultZeroPoint() != 0; },
        "probe-data real-data",
        {kPostOps}},
       {"integer-bias",
        "quantization",
        Has(Slot::kIntegerBias),
        "probe-data real-data",
        {kPostOps}},
       {"view",
        "condition",
        [](F c) { return c.conditions.view != View::kDense; },
        "",
        {kDenseTensors}},
       {"constant-kernel",
        "condition",
        [](F c) { return c.conditions.constant_kernel; },
        "",
        {kVariableKernel}},
       {"reused-plan", "condition", [](F c) { return c.conditions.warm_up != WarmUp::kNone; }},
       {"dynamic-shapes",
        "condition",
        [](F c) { return ChangesSizes(c.conditions.warm_up); },
        "",
        {kFixedSizes}},
       {"guard-pages",
        "condition",
        [](F c) { return c.conditions.guard_page != GuardPage::kNone; },
        "",
        {kNoGuardPages}},
       {"stride",
        "window",
        InWindow([](const W& w) { return w.stride > 1; }),
        "",
        {kStride, kBackwardPass}},
       {"padding",
        "window",
        InWindow([](const W& w) { return w.padding_low != 0 || w.padding_high != 0; }),
        "",
        {kPadding, kBackwardPass}},
       {"asymmetric-padding",
        "window",
        InWindow([](const W& w) { return w.padding_low != w.padding_high; }),
        "",
        {kPadding, kBackwardPass}},
       {"negative-padding",
        "window",
        InWindow([](const W& w) { return w.padding_low < 0 || w.padding_high < 0; }),
        "",
        {kPadding, kBackwardPass}},
       {"lhs-dilation",
        "window",
        InWindow([](const W& w) { return w.lhs_dilation > 1; }),
        "",
        {kInputDilation, kBackwardPass}},
       {"rhs-dilation",
        "window",
        InWindow([](const W& w) { return w.rhs_dilation > 1; }),
        "",
        {kKernelDilation, kBackwardPass}},
       {"reversal",
        "window",
        InWindow([](const W& w) { return w.reversal; }),
        "",
        {kReversal, kBackwardPass}},
       {"mixed-types",
        "",
        [](F c) { return c.input.type != c.kernel.type || c.input.type != c.output.type; },
        "",
        {kWidenToF32, kWidenToF64}},
       {"permuted-layout", "", &Conv::has_layouts, "", {kLayout}},
       {"highest-precision", "", [](F c) { return c.highest_precision(); }},
       {"least-alignment", "", [](F c) { return c.conditions.least_alignment; }},
       {"many-channels", "",
        [](F c) { return std::max({c.input_features, c.output_features, c.groups()}) >= 16; }},
       {"large-batch", "", [](F c) { return c.batch >= 64; }},
       {"empty", "", &Conv::IsEmpty}});
  CONVCHECK_CHECK(rows.size() <= kMaxFeatures);
  return rows;
}

const std::vector<Row>& Table() {
  static const std::vector<Row> kTable = MakeTable();
  return kTable;
}

Features Where(absl::FunctionRef<bool(const Row&)> holds) {
  Features features;
  for (Feature feature = 0; feature < FeatureCount(); ++feature)
    features[feature] = holds(Table()[feature]);
  return features;
}

}  // namespace

int FeatureCount() { return static_cast<int>(Table().size()); }

const char* FeatureName(Feature feature) { return Table()[feature].name; }

std::optional<Feature> FindFeature(absl::string_view name) {
  const Feature found = std::ranges::find(Table(), name, &Row::name) - Table().begin();
  return found < FeatureCount() ? std::optional(found) : std::nullopt;
}

std::string ListFeatures() {
  return absl::StrJoin(Table(), ", ", [](std::string* out, const Row& row) { *out += row.name; });
}

Features FeaturesNamed(absl::string_view words) {
  Features features;
  for (const absl::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    const Features named =
        Where([&](const Row& row) { return word == row.name || word == row.topic; });
    CONVCHECK_CHECK(named.any());
    features |= named;
  }
  return features;
}

Features FeaturesOf(const Case& test_case) {
  const Conv* conv = test_case.program.first_conv();
  if (conv == nullptr) return {};
  const Facts facts = {*conv, FormOf(*conv), KindOfData(test_case), test_case.conditions};
  return Where([&](const Row& row) { return row.test(facts); });
}

Features ReplacedBy(const Steps& steps) {
  return Where([&](const Row& row) {
    return std::ranges::any_of(row.replaced_by, [&](Step step) { return steps.Has(step); });
  });
}

bool CanCoincide(Feature a, Feature b) {
  static const std::vector<Features> kExcluded = [] {
    std::vector<Features> excluded(Table().size());
    std::ranges::transform(Table(), excluded.begin(), FeaturesNamed, &Row::excludes);
    return excluded;
  }();
  return a == b || !(kExcluded[a][b] || kExcluded[b][a]);
}

}  // namespace convcheck

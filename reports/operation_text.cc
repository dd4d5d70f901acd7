#include "reports/operation_text.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace convcheck {

namespace {

using Words = std::vector<std::string>;

// The field's word for an attribute's value, which may be a post-op.
std::string Plain(const std::string& word) {
  for (const PostOpInfo& info : PostOpTable()) {
    if (word == info.name) return info.shown;
  }
  return absl::StrReplaceAll(word, {{"_", " "}});
}

std::string Plain(const Attribute& attribute) {
  return attribute.shown.empty() ? Plain(attribute.name) : attribute.shown;
}

// "a, b and c"
std::string Listed(Words words, const char* last) {
  if (words.size() < 2) return absl::StrJoin(words, "");
  const std::string end = words.back();
  words.pop_back();
  return absl::StrCat(absl::StrJoin(words, ", "), " ", last, " ", end);
}

// From major to minor in memory: "NHWC". A variant such as SET/nhwc/KERNEL has reordered the input.
std::string LayoutName(const Conv& conv, const std::string& variant) {
  const int rank = conv.spatial_rank();
  const std::string letters = "NC" + (rank <= 3 ? std::string("DHW").substr(3 - rank)
                                                : std::string("0123456789").substr(0, rank));
  if (absl::StrContains(variant, "/nchw/")) return letters;
  if (absl::StrContains(variant, "/nhwc/")) return absl::StrCat("N", letters.substr(2), "C");
  if (absl::StrContains(variant, "/any/")) return "the library's own layout";
  const Shape shape = conv.ShapeOf(Role::kInput);
  std::string name;
  for (const int64_t d : Gather(Scatter(Iota(shape.rank()), conv.labels.input), shape.layout)) {
    name.insert(name.begin(), letters[d]);
  }
  return name;
}

// Adds "stride 2" or "stride 2x1", unless every dimension has the usual value.
void AddWindow(const char* name, const Window& window, const char* usual,
               std::string (*value)(const WindowDimension&), Words& words) {
  Words values(window.size());
  std::ranges::transform(window, values.begin(), value);
  if (std::ranges::count(values, usual) == std::ssize(values)) return;
  if (std::ranges::count(values, values[0]) == std::ssize(values)) values.resize(1);
  words.push_back(absl::StrCat(name, " ", absl::StrJoin(values, "x")));
}

std::string TypesName(const Conv& conv) {
  const auto [input, kernel, output] = conv.types();
  return absl::StrCat(kTypeNames[input],
                      kernel == input ? "" : absl::StrCat(" by ", kTypeNames[kernel]),
                      output == input ? "" : absl::StrCat(" into ", kTypeNames[output]));
}

std::string PostOpsName(const PostOps& ops) {
  Words words;
  for (const PostOp& op : ops.list) {
    words.push_back(op.kind == PostOpKind::kConvert || op.kind == PostOpKind::kQuantize
                        ? absl::StrCat(op.kind == PostOpKind::kConvert ? "conversion" : "rounding",
                                       " to ", kTypeNames[op.type])
                        : Info(op.kind).shown);
  }
  return Listed(words, "and");
}

void AddZeroPoints(const Conv& conv, Words& words) {
  const Quantization& quantization = conv.quantization;
  for (const auto& [tensor, value] : {std::pair("input", quantization.input_zero_point),
                                      {"kernel", quantization.kernel_zero_point},
                                      {"result", conv.ResultZeroPoint()}}) {
    if (value != 0) words.push_back(absl::StrCat(tensor, " zero point ", value));
  }
  if (quantization.per_channel) words.emplace_back("per-channel zero points");
}

// Those that reached the backend.
void AddConditions(const Conditions& conditions, const Steps& steps, Words& words) {
  if (conditions.least_alignment) words.push_back(Plain(Attributes()[PositionOf("unaligned")]));
  if (conditions.view != View::kDense && !steps.Has(Step::kDenseTensors)) {
    words.push_back(absl::StrCat("strided views (", kViewNames[conditions.view], ")"));
  }
  if (conditions.constant_kernel && !steps.Has(Step::kVariableKernel)) {
    words.emplace_back("constant weights");
  }
  if (conditions.warm_up != WarmUp::kNone) {
    const bool resized = conditions.warm_up != WarmUp::kOtherData && !steps.Has(Step::kFixedSizes);
    words.emplace_back(resized ? "after a run on other sizes" : "after a run on other data");
  }
  if (conditions.guard_page != GuardPage::kNone && !steps.Has(Step::kNoGuardPages)) {
    words.emplace_back("buffers beside an unreadable page");
  }
}

std::string NeedText(const Attribute& attribute, const ValueSet& set) {
  const std::string name = Plain(attribute);
  const int64_t none = attribute.steps[0];
  const bool named = !attribute.words.empty();
  const int64_t end = named || attribute.steps == std::vector<int64_t>{0, 1}
                          ? attribute.steps.back()
                          : ValueSet::kNoEnd;
  if (attribute.optional() && set.ranges() == std::map<int64_t, int64_t>{{none, none}}) {
    return "no " + name;
  }
  if (attribute.optional() && set.Contains(none + 1, end)) return name;
  Words values;
  for (const auto& [first, last] : set.ranges()) {
    for (int64_t value = first; named && value <= std::min(last, end); ++value) {
      values.push_back(Plain(attribute.words[value]));
    }
    if (named) continue;
    values.push_back(last == ValueSet::kNoEnd ? absl::StrCat(Grouped(first), " and up")
                     : first == last          ? Grouped(first)
                                     : absl::StrCat(Grouped(first), " to ", Grouped(last)));
  }
  return absl::StrCat(name, " ", Listed(values, "or"));
}

}  // namespace

std::string DescribeOperation(const Finding& finding) {
  const std::optional<Call> call = CallOf(finding.test_case, finding.result.steps);
  if (!call) return "";
  using W = const WindowDimension&;
  const Conv& conv = call->conv;
  const Window& window = conv.window;
  Words words = {absl::StrCat(conv.call == Pass::kBackwardInput    ? "input gradient of a "
                              : conv.call == Pass::kBackwardFilter ? "filter gradient of a "
                                                                   : "",
                              conv.spatial_rank(), "-D ", TypesName(conv), " convolution"),
                 LayoutName(conv, finding.result.variant)};
  if (!window.empty()) {
    words.push_back(
        (window.size() == 1 ? "kernel " : "") +
        absl::StrJoin(window, "x", [](std::string* out, W d) { absl::StrAppend(out, d.size); }));
  }
  AddWindow("stride", window, "1", [](W d) { return absl::StrCat(d.stride); }, words);
  AddWindow(
      "padding", window, "0",
      [](W d) {
        return d.padding_low == d.padding_high
                   ? absl::StrCat(d.padding_low)
                   : absl::StrCat("(", d.padding_low, ",", d.padding_high, ")");
      },
      words);
  AddWindow("dilation", window, "1", [](W d) { return absl::StrCat(d.rhs_dilation); }, words);
  AddWindow("input dilation", window, "1", [](W d) { return absl::StrCat(d.lhs_dilation); }, words);
  if (!conv.input_padding.empty()) words.emplace_back("a pad in front");
  if (std::ranges::any_of(window, &WindowDimension::reversal))
    words.emplace_back("window reversed");
  if (!conv.reversed_kernel.empty()) words.emplace_back("kernel reversed");
  if (conv.batch_group_count > 1) words.push_back(Counted(conv.groups(), "batch group"));
  if (conv.feature_group_count > 1) {
    words.push_back(Counted(conv.groups(), "group") +
                    (conv.input_features == 1 ? " (depthwise)" : ""));
  }
  AddZeroPoints(conv, words);
  AddConditions(call->conditions, finding.result.steps, words);
  if (!conv.post_ops.empty()) words.push_back(PostOpsName(conv.post_ops));
  return absl::StrJoin(words, ", ");
}

std::string DescribeSizes(const Finding& finding) {
  const std::optional<Call> call = CallOf(finding.test_case, finding.result.steps);
  if (!call) return "";
  const Dims x = call->conv.InputDims();
  const Dims y = call->conv.OutputDims();
  const auto image = [](const Dims& dims) {
    return absl::StrJoin(dims.begin() + kSpatial, dims.end(), "x");
  };
  return absl::StrCat(
      "batch ", x[kBatch], ", channels ", x[kFeature], " to ", y[kFeature],
      call->conv.window.empty() ? "" : absl::StrCat(", image ", image(x), " to ", image(y)));
}

std::string DescribeNeeds(const Finding& finding) {
  if (!finding.cases || !finding.reduced) return "";
  const CaseClass& cases = *finding.cases;
  const size_t fused = PositionOf("fused");
  const bool unfused = cases.allowed.contains(fused) && !cases.allowed.at(fused).Contains(1, 1);
  Words words;
  for (const auto& [position, set] : cases.allowed) {
    const Attribute& attribute = Attributes()[position];
    const bool post_op = attribute.kind == Attribute::Kind::kPostOp;
    if (unfused && (post_op || attribute.name == "in_place")) continue;
    if (post_op && cases.Requires(position)) std::erase(words, Plain(Attributes()[fused]));
    words.push_back(NeedText(attribute, set));
  }
  for (const auto& [quantity, set] : cases.computed) {
    Words factors;
    for (const size_t factor : quantity.factors) factors.push_back(Plain(Attributes()[factor]));
    words.push_back(NeedText({.steps = {0}, .shown = absl::StrJoin(factors, " times ")}, set));
    if (quantity.modulus > 0) absl::StrAppend(&words.back(), " modulo ", quantity.modulus);
  }
  for (const size_t size : cases.not_on_all) {
    words.push_back("particular values of " + Plain(Attributes()[size]));
  }
  if (cases.not_on_ones) words.emplace_back("more than sparse operands of 0, 1 and -1");
  if (!words.empty()) return absl::StrJoin(words, "; ");
  return cases.only ? "nothing special: it failed with every type, size and feature tried" : "";
}

}  // namespace convcheck

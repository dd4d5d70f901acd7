#include "triage/call_trials.h"

#include <algorithm>

#include "base/clock.h"
#include "isolation/stop_signal.h"

namespace convcheck {

namespace {

std::vector<int64_t*> AllSizesOf(Conv& conv) {
  std::vector<int64_t*> sizes = {&conv.batch, &conv.input_features, &conv.output_features};
  for (int64_t& size : conv.input_sizes) sizes.push_back(&size);
  for (WindowDimension& w : conv.window) {
    sizes.insert(sizes.end(), {&w.size, &w.stride, &w.lhs_dilation, &w.rhs_dilation});
  }
  sizes.insert(sizes.end(), {&conv.feature_group_count, &conv.batch_group_count});
  return sizes;
}

// Those of the window only where some dimension has that feature.
std::vector<int64_t*> ChangeableFields(Conv& conv) {
  std::vector<int64_t*> fields;
  for (const char* name : kScannedSizes) {
    std::ranges::copy(FieldsOf(PositionOf(name), conv), std::back_inserter(fields));
  }
  using W = WindowDimension;
  for (const auto field : {&W::stride, &W::lhs_dilation, &W::rhs_dilation}) {
    if (std::ranges::count(conv.window, 1, field) == conv.spatial_rank()) continue;
    for (W& w : conv.window) fields.push_back(&(w.*field));
  }
  return fields;
}

int64_t Changed(int64_t value, int64_t least, Draw& draw) {
  return std::max(least, draw.OneOf({least, value - 1, value + 1, value / 2, 2 * value,
                                     draw.Between(least, 5), value + draw.Between(2, 16)}));
}

void ChangeMargin(Draw& draw, Window& window) {
  std::vector<int64_t*> margins;
  std::vector<int64_t> signs;
  for (WindowDimension& w : window) {
    for (int64_t* margin : {&w.padding_low, &w.padding_high}) {
      margins.push_back(margin);
      if (*margin != 0) signs.push_back(*margin > 0 ? 1 : -1);
    }
  }
  if (signs.empty()) return;
  int64_t& margin = *draw.Shuffled(margins)[0];
  margin = draw.Shuffled(signs)[0] * Changed(std::abs(margin), 0, draw);
}

// Swaps two dimensions, or makes one like the other.
void ChangeAxes(Draw& draw, Conv& conv) {
  const Dims order = draw.Shuffled(Iota(conv.spatial_rank()));
  const bool swaps = draw.Percent(50);
  const auto change = [&](auto& list) {
    if (list.size() < 2) return;
    if (swaps) return std::swap(list[order[0]], list[order[1]]);
    list[order[0]] = list[order[1]];
  };
  change(conv.window);
  change(conv.input_sizes);
  change(conv.input_padding);
}

// Keeps any relation between the image and the window.
void Double(Conv& conv) {
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    WindowDimension& w = conv.window[d];
    for (int64_t* size : {&conv.input_sizes[d], &w.size, &w.padding_low, &w.padding_high}) {
      *size *= 2;
    }
  }
}

}  // namespace

CallTrials::CallTrials(CaseRunner& runner, const Failure& failure, ReduceOptions options)
    : runner_(runner),
      failure_(failure),
      options_(std::move(options)),
      deadline_(Now() + options_.seconds) {}

bool CallTrials::stopped() const { return !starts_ || Now() > deadline_ || StopSignal() != 0; }

std::optional<CallTrial> CallTrials::Try(const Call& call) {
  // An empty result cannot be wrong.
  if (stopped() || call.conv.IsEmpty()) return std::nullopt;
  for (const uint64_t seed : {0, 1}) {
    const std::optional<Case> made = CaseOf(call, failure_.test_case, seed);
    const absl::StatusOr<Results> results = made ? RunAgain(runner_, failure_, *made) : Results();
    starts_ = !absl::IsUnavailable(results.status());
    if (!results.ok() || results->empty()) return std::nullopt;
    const CheckResult& result = results->front();
    if (CallOf(*made, result.steps)->conv.call != call.conv.call) return std::nullopt;
    if (IsClean(result.outcome)) continue;
    const bool own = SameFailure(result, failure_.result) &&
                     !(options_.is_known && options_.is_known({*made, failure_.backend, result}));
    return own ? std::optional(CallTrial{call, true}) : std::nullopt;
  }
  return CallTrial{call, false};
}

std::vector<int64_t*> FieldsOf(size_t attribute, Conv& conv) {
  const Attribute& named = Attributes()[attribute];
  std::vector<int64_t*> fields;
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    if (named.name == "input_size") fields.push_back(&conv.input_sizes[d]);
    if (named.name == "kernel") fields.push_back(&conv.window[d].size);
  }
  for (const auto& [name, field] : {std::pair("batch", &conv.batch),
                                    {"input_features", &conv.input_features},
                                    {"output_features", &conv.output_features},
                                    {"feature_groups", &conv.feature_group_count},
                                    {"batch_groups", &conv.batch_group_count}}) {
    if (named.name == name && (!named.optional() || *field > 1)) fields.push_back(field);
  }
  return fields;
}

Call Nearby(const Call& call, Draw& draw) {
  Call near = call;
  Conv& conv = near.conv;
  if (draw.Percent(conv.spatial_rank() < 2 ? 40 : conv.spatial_rank() == 2 ? 10 : 0)) {
    Attributes()[PositionOf("rank")].set(conv.spatial_rank() + 1, draw, near);
  }
  if (draw.Percent(40)) ChangeAxes(draw, conv);
  if (draw.Percent(10)) Double(conv);
  const Conv before = conv;
  if (draw.Percent(30)) ChangeMargin(draw, conv.window);
  for (int64_t changes = draw.Between(0, 2); changes > 0; --changes) {
    const Conv unchanged = conv;
    int64_t& size = *draw.Shuffled(ChangeableFields(conv))[0];
    size = Changed(size, 1, draw);
    if (draw.Percent(30)) KeepRelations(unchanged, draw, conv);
  }
  if (!IsValid(before) || before.IsEmpty()) return call;
  FitInput(before, conv.input_sizes == before.input_sizes && draw.Percent(50), conv);
  return near;
}

void AddGeometry(Draw& draw, Call& call) {
  for (const char* name :
       {"stride", "padding", "cropping", "lhs_dilation", "rhs_dilation", "feature_groups"}) {
    const Attribute& attribute = Attributes()[PositionOf(name)];
    if (attribute.IsIn(call) || !draw.Percent(25)) continue;
    attribute.set(attribute.steps[0] + draw.Between(1, 3), draw, call);
  }
}

double CostOf(const Conv& conv) {
  return conv.MultiplyAdds() + static_cast<double>(Product(conv.InputDims()));
}

void KeepRelations(Conv before, Draw& draw, Conv& conv) {
  const std::vector<int64_t*> old = AllSizesOf(before);
  const std::vector<int64_t*> now = AllSizesOf(conv);
  if (old.size() != now.size()) return;
  const size_t changed =
      std::ranges::mismatch(old, now, [](auto* a, auto* b) { return *a == *b; }).in1 - old.begin();
  if (changed == old.size() || *now[changed] == 0) return;
  const int64_t from = *old[changed];
  const int64_t to = *now[changed];
  const size_t other = draw.Between(0, 2 + conv.spatial_rank());
  if (draw.Percent(50)) {
    for (int64_t* size : now) *size = *size == from && from > 1 && draw.Percent(70) ? to : *size;
  } else if (other != changed) {
    *now[other] = to < from ? *now[other] * ((from + to - 1) / to)
                            : std::max<int64_t>(*now[other] * from / to + 1, 1);
  }
}

}  // namespace convcheck

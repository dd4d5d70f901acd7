#include "generators/neighbours.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "generators/common_draws.h"
#include "generators/data.h"
#include "generators/draw.h"
#include "generators/scaled_down.h"
#include "hlo/verifier.h"

namespace convcheck {

namespace {

using enum ElementType;

// Either side of `size` or of a vector width near it, or a factor of two away.
int64_t Near(Draw& draw, int64_t size) {
  const int64_t width = draw.Size({4, 8, 16});
  const int64_t aligned = (size + width - 1) / width * width;
  return std::max<int64_t>(
      draw.Size({size - 1, size + 1, size + 1, size + 2, aligned, aligned + 1, size / 2, size * 2}),
      1);
}

void ChangeBatch(Draw& draw, Conv& conv) {
  conv.batch = draw.Percent(25) ? 1 : Near(draw, conv.batch);
}

void ChangeChannels(Draw& draw, Conv& conv) {
  int64_t& groups = GroupCount(conv);
  // The channels of a depthwise layer are its groups.
  const bool depthwise = groups > 1 && conv.input_features == 1;
  int64_t& size = draw.Percent(depthwise    ? 70
                               : groups > 1 ? 35
                                            : 8)
                      ? groups
                  : draw.Percent(50) ? conv.input_features
                                     : conv.output_features;
  size = Near(draw, size);
}

// Applies one edit to one spatial dimension, or to all.
template <typename Edit>
void EditDimensions(Draw& draw, const Conv& conv, const Edit& edit) {
  const int rank = conv.spatial_rank();
  const int64_t only = rank == 0 || draw.Percent(50) ? -1 : draw.Between(0, rank - 1);
  for (int d = 0; d < rank; ++d) {
    if (only < 0 || d == only) edit(d);
  }
}

void ChangeImage(Draw& draw, Conv& conv) {
  const int64_t step = draw.Size({-3, -2, -1, -1, 1, 1, 2, 3});
  EditDimensions(draw, conv, [&](int d) { conv.input_sizes[d] += step; });
}

void ChangeWindow(Draw& draw, Conv& conv) {
  using W = WindowDimension;
  const auto field = draw.OneOf(
      {&W::size, &W::stride, &W::rhs_dilation, &W::padding_low, &W::padding_low, &W::padding_high});
  const bool both_sides = field == &W::padding_low && draw.Percent(50);
  const int64_t step = draw.Size({-1, 1});
  EditDimensions(draw, conv, [&](int d) {
    WindowDimension& window = conv.window[d];
    const int64_t change = window.*field == W().*field ? 1 : step;
    window.*field += change;
    if (both_sides) window.padding_high += change;
  });
}

void RetypePostOps(Conv& conv) {
  const ElementType type = PostOpType(conv.output.type);
  for (PostOp& op : conv.post_ops.list) {
    if (op.constant) op.constant = std::clamp(*op.constant, Lowest(type), Highest(type));
  }
  // The layer goes on handing its successor the type that it was given.
  if (conv.post_ops.Has(Slot::kConvert)) conv.post_ops.Set(RoundTo(conv.input.type));
}

void ChangeTypes(Draw& draw, Conv& conv) {
  const bool backward = conv.call == Pass::kBackwardInput || conv.call == Pass::kBackwardFilter;
  const int plain = conv.call ? 0 : 1;  // cuDNN has no such calls.
  const Types types = draw.Weighted<Types>(
      {{5, {kF32, kF32, kF32}},
       {5, {kF16, kF16, kF16}},
       {5, {kBF16, kBF16, kBF16}},
       {2, {kF64, kF64, kF64}},
       {backward ? 0 : 4, {kS8, kS8, conv.call == Pass::kFused ? draw.OneOf({kS8, kF32}) : kS32}},
       {plain, {kBF16, kBF16, kF32}},
       {plain, {kF16, kF16, kF32}},
       {plain, {kU8, kS8, kS32}}});
  conv.set_types(types);
  if (!conv.call) RetypePostOps(conv);
}

void ChangeLayout(Draw& draw, Conv& conv) {
  const int rank = conv.spatial_rank();
  if (draw.Percent(25)) {
    Dims& layout = conv.operands()[draw.Between(0, 2)]->layout;
    layout = DrawLayout(draw, rank + 2);
    return;
  }
  conv.ClearLayouts();
  conv.labels = draw.Percent(40) ? ChannelsFirstLabels(rank) : ChannelsLastLabels(rank);
  if (draw.Percent(30)) conv.labels.kernel = FeaturesLastKernel(rank);
}

void ChangePrecision(Draw& /*draw*/, Conv& conv) {
  std::array<Precision, 2>& precision = conv.precision;
  precision.fill(precision[0] == Precision::kHighest ? Precision::kDefault : Precision::kHighest);
}

void ChangePostOps(Draw& draw, Conv& conv) {
  using enum PostOpKind;
  const auto activation =
      draw.OneOf<std::optional<PostOpKind>>({std::nullopt, kRelu, kRelu, kRelu6, kElu});
  PostOps& ops = conv.post_ops;
  if (!conv.call && !ops.empty() && draw.Percent(50)) {
    ops = {};
  } else if (conv.call ? conv.call == Pass::kFused : conv.output.type != kPred) {
    ops.Set({kBias});
    activation ? ops.Set(Usual(*activation)) : ops.Remove(Slot::kActivation);
  }
}

// Leaves the layer as it is if a few tries give nothing new that is valid and has a result.
void ChangeOnce(Draw& draw, Conv& conv) {
  using Change = void (*)(Draw&, Conv&);
  for (int tries = 0; tries < 8; ++tries) {
    Conv changed = conv;
    draw.Weighted<Change>({{12, ChangeBatch},
                           {22, ChangeChannels},
                           {16, ChangeImage},
                           {10, ChangeWindow},
                           {18, ChangeTypes},
                           {15, ChangeLayout},
                           {2, ChangePrecision},
                           {5, ChangePostOps}})(draw, changed);
    if (changed != conv && IsValid(changed) && !changed.IsEmpty()) {
      conv = std::move(changed);
      return;
    }
  }
}

Profile Times(const Profile& profile, int64_t factor) {
  const auto scaled = [&](int64_t cap) { return std::min(cap, int64_t{1} << 40) * factor; };
  return {.max_elements = scaled(profile.max_elements), .max_work = scaled(profile.max_work)};
}

// Nothing unless it is valid and satisfies VerifyRunnable. Allocates no tensor.
std::optional<Program> IfRunnable(const Conv& conv) {
  if (!IsValid(conv) || conv.LargestTensor() > static_cast<double>(kMaxElements) / 2)
    return std::nullopt;
  Program program = conv;
  if (!Verify(program.module()).ok() || !VerifyRunnable(program).ok()) return std::nullopt;
  return program;
}

// A profile may allow more than VerifyRunnable does.
Program BuildWithin(Conv conv, Profile profile) {
  const auto halved = [](int64_t cap) { return cap - cap / 2; };
  for (;; profile = {halved(profile.max_elements), halved(profile.max_work)}) {
    ShrinkToFit(conv, profile);
    if (std::optional<Program> program = IfRunnable(conv)) return *std::move(program);
    CONVCHECK_CHECK(profile.max_elements > 1);
  }
}

Program BuildKeepingChannels(Conv conv, const Profile& profile) {
  ShrinkData(conv, Times(profile, 8));
  return BuildWithin(std::move(conv), Times(profile, 256));
}

Program DrawProgram(Draw& draw, Conv conv, const Profile& profile) {
  for (int changes = draw.Weighted<int>({{12, 0}, {48, 1}, {32, 2}, {8, 3}}); changes > 0;
       --changes) {
    ChangeOnce(draw, conv);
  }
  // Full-sized cases then cost about what 16 profiles do on average, unless they are huge.
  const double one_in =
      std::clamp(conv.MultiplyAdds() / 16 / static_cast<double>(profile.max_work), 8.0, 1024.0);
  if (draw.Between(1, std::llround(one_in)) == 1) {
    if (std::optional<Program> program = IfRunnable(conv)) return *std::move(program);
  }
  return draw.Percent(35) ? BuildWithin(std::move(conv), profile)
                          : BuildKeepingChannels(std::move(conv), profile);
}

}  // namespace

Case Neighbour(const Case& start, uint64_t seed, int64_t index, const Profile& profile) {
  Draw draw(rc::Random({seed, static_cast<uint64_t>(index), 1, 0}));
  const Conv* layer = start.program.whole_conv();
  if (index == 0) {
    Case first = start;
    if (first.data.empty()) first.data = ChooseData(first.program, DataKind::kExact, seed);
    return first;
  }
  Case near = {layer != nullptr ? DrawProgram(draw, *layer, profile) : start.program};
  const DataKind data = DrawDataKind(draw);
  near.data = ChooseData(near.program, data, draw.Bits());
  const bool has_side = layer != nullptr && layer->post_ops.Has(Slot::kSide);
  near.conditions = DrawConditions(draw, has_side, data);
  return near;
}

}  // namespace convcheck

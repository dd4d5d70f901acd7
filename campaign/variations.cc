#include "campaign/variations.h"

#include <cmath>

#include "generators/common_draws.h"
#include "generators/geometry.h"
#include "generators/post_op_draws.h"
#include "generators/scaled_down.h"

namespace convcheck {

namespace {

// A cap that the user has set holds for every tensor.
Profile LargeCaps(const Profile& profile) {
  const int64_t elements = profile == Profile() ? 1 << 18 : profile.max_elements;
  return {.max_elements = elements, .max_work = 64 * elements};
}

bool Has(const Dims& values, const Setting& setting) {
  const std::vector<int64_t>& steps = setting.attribute->steps;
  const auto next = std::ranges::upper_bound(steps, setting.value);
  return std::ranges::any_of(values, [&](int64_t value) {
    return value >= setting.value && (next == steps.end() || value < *next);
  });
}

int64_t RoundedUp(int64_t size, int64_t width) { return (size + width - 1) / width * width; }

// The sizes that may change without a change to the kind of convolution.
std::vector<int64_t*> ChannelsOf(Conv& conv) {
  if (conv.groups() > 1 && conv.input_features == 1) return {&GroupCount(conv)};
  return {&conv.input_features, &conv.output_features};
}

}  // namespace

const std::vector<Setting>& AllSettings() {
  static const std::vector<Setting> kAll = [] {
    std::vector<Setting> settings;
    // The data is drawn anew, and the totals follow from the sizes.
    for (size_t i = 0; i < PositionOf("wide_data"); ++i) {
      const Attribute& attribute = Attributes()[i];
      if (attribute.kind == Attribute::Kind::kTotal ||
          attribute.kind == Attribute::Kind::kDerived || attribute.steps.size() == 1)
        continue;
      const size_t first = settings.size();
      for (const int64_t value : attribute.steps) {
        const size_t own = settings.size();
        const size_t together = attribute.optional() ? std::min(own, first + 1) : first;
        settings.push_back({&attribute, value, attribute.words.empty() ? together : own});
      }
    }
    CONVCHECK_CHECK(settings.size() <= SettingSet().size());
    return settings;
  }();
  return kAll;
}

SettingSet SettingsOf(const Call& call) {
  SettingSet set;
  Dims values;
  for (size_t i = 0; i < AllSettings().size(); ++i) {
    const Setting& setting = AllSettings()[i];
    if (setting.value == setting.attribute->steps[0]) values = setting.attribute->get(call);
    set[i] = Has(values, setting);
  }
  return set;
}

Call CallWithoutData(const Case& test_case, const Steps& steps) {
  return *CallOf({.program = test_case.program, .conditions = test_case.conditions}, steps);
}

bool IsLarge(const Conv& conv, const Profile& profile) {
  return conv.MultiplyAdds() > static_cast<double>(profile.max_work) ||
         conv.LargestTensor() > static_cast<double>(profile.max_elements);
}

Variation::Variation(Call start, const Profile& profile)
    : call_(std::move(start)),
      profile_(profile),
      caps_(IsLarge(call_.conv, profile) ? LargeCaps(profile) : profile) {}

bool Variation::Take(Call call, const Profile& caps) {
  if (call == call_ || !IsValid(call.conv) || call.conv.IsEmpty() || IsLarge(call.conv, caps) ||
      !CaseOf(call, {}, /*seed=*/1)) {
    return false;
  }
  call_ = std::move(call);
  caps_ = caps;
  return true;
}

bool Variation::Apply(const Setting& setting, Draw& draw) {
  Call call = call_;
  setting.attribute->set(setting.value, draw, call);
  FitInput(call_.conv, /*same_outputs=*/setting.attribute->optional() && draw.Percent(75),
           call.conv);
  call.conv = Normalized(std::move(call.conv));
  return Has(setting.attribute->get(call), setting) && Take(std::move(call), caps_);
}

bool Variation::Reshape(Draw& draw) {
  // Those before it are the attributes that every call has, the groups and the stride.
  static const int64_t kPadding =
      std::ranges::find(AllSettings(), &Attributes()[PositionOf("padding")], &Setting::attribute) -
      AllSettings().begin();
  if (draw.Percent(40)) return Apply(AllSettings()[draw.Between(0, kPadding - 1)], draw);
  Call call = call_;
  Conv& conv = call.conv;
  std::vector<int64_t*> sizes = ChannelsOf(conv);
  if (draw.Percent(30)) {
    const int64_t width = draw.Size({4, 8, 8, 16, 32});
    for (int64_t* size : sizes) *size = RoundedUp(*size, width);
  } else {
    sizes.push_back(&conv.batch);
    for (int64_t& size : conv.input_sizes) sizes.push_back(&size);
    int64_t& size = *sizes[draw.Between(0, std::ssize(sizes) - 1)];
    size = std::max<int64_t>(
        draw.Size({size - 1, size + 1, size / 2, size * 2, size * 4, AroundWidth(draw)}), 1);
  }
  FitInput(call_.conv, /*same_outputs=*/false, conv);
  return Take(std::move(call), caps_);
}

bool Variation::Grow(Draw& draw) {
  if (call_.conv.IsEmpty()) return false;
  Call call = call_;
  Conv& conv = call.conv;
  // Most are a multiple of the 8 that matrix units want, and few a multiple of a tile.
  const int64_t width = draw.Size({1, 8, 8, 8, 32});
  std::vector<int64_t*> sizes = ChannelsOf(conv);
  for (int64_t* size : sizes) *size = RoundedUp(*size, width);
  sizes.push_back(&conv.batch);
  for (int64_t& size : conv.input_sizes) sizes.push_back(&size);
  // There is no room for many tiles in every direction, so a few sizes take it all.
  sizes = draw.Shuffled(sizes);
  sizes.resize(std::min<int64_t>(std::ssize(sizes), draw.Between(1, 4)));
  Profile caps = LargeCaps(profile_);
  caps.max_work >>= draw.Between(0, 3);
  for (size_t turn = 0; !sizes.empty(); ++turn) {
    const auto size = sizes.begin() + static_cast<ptrdiff_t>(turn % sizes.size());
    const int64_t before = std::exchange(**size, **size * 2 + width * draw.Between(0, 1));
    if (!IsLarge(conv, caps)) continue;
    **size = before;
    sizes.erase(size);
  }
  return Take(std::move(call), LargeCaps(profile_));
}

bool Variation::Shrink() {
  Call call = call_;
  ShrinkToFit(call.conv, profile_);
  return Take(std::move(call), profile_);
}

std::optional<Case> Variation::Finish(DataKind data, Draw& draw) const {
  std::optional<Case> made = CaseOf(call_, {}, /*seed=*/1);
  if (!made) return std::nullopt;
  Conditions conditions = made->conditions;
  conditions.runs = DrawConditions(draw, /*has_side=*/false, data).runs;
  Conv conv = *made->conv();
  PostOp* scale = conv.post_ops.Find(Slot::kScale);
  if (IsNarrow(conv.kernel.type) && IsNarrow(conv.ResultType()) && scale != nullptr &&
      scale->constant) {
    // It was fitted to other sums, and might now saturate every result or leave only zeros.
    int exponent = 0;
    scale->constant = std::frexp(*scale->constant, &exponent);
    made = QuantizedCase(std::move(conv), data, draw.Bits());
  } else {
    made->data = ChooseData(made->program, data, draw.Bits());
  }
  made->conditions = conditions;
  return made;
}

}  // namespace convcheck

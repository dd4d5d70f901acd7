// The rows for how a case is run, and on which data.
#include <algorithm>

#include "generators/attributes/rows.h"

namespace convcheck::attributes {

namespace {

using enum Attribute::Kind;
using Value = int64_t;

void SetEmpty(bool empty, Call& c) {
  Conv& conv = c.conv;
  for (Value* size : {&conv.batch, &conv.input_features, &conv.output_features}) {
    *size = std::max<Value>(*size, 1);
  }
  for (Value& size : conv.input_sizes) size = std::max<Value>(size, 1);
  if (empty) conv.batch = 0;
}

template <auto kField, typename Enum, size_t kCount>
Attribute Condition(const char* name, const Names<Enum, kCount>& names) {
  return Named(
      name, kOptional, names.spellings,
      [](const Call& c) { return static_cast<Value>(c.conditions.*kField); },
      [](Value v, Draw&, Call& c) { c.conditions.*kField = static_cast<Enum>(v); });
}

// A kernel that loses bits mostly fails on all three, so they are one attribute.
constexpr std::array kWideKinds = {ValueKind::kFractions, ValueKind::kLargeIntegers,
                                   ValueKind::kExtremes};

Attribute WideData() {
  Attribute wide = {.name = "wide_data",
                    .kind = kOptional,
                    .steps = {0},
                    .words = {"none"},
                    .shown = "data beyond small integers"};
  wide.get = [](const Call& c) {
    Dims found;
    for (const ValueKind kind : kWideKinds) {
      if (c.values.contains(kind)) found.push_back(WideValue(kind));
    }
    return found.empty() ? Dims{0} : found;
  };
  wide.set = [](Value v, Draw&, Call& c) {
    for (const ValueKind kind : kWideKinds) c.values.erase(kind);
    if (v > 0) c.values.insert(kWideKinds[v - 1]);
  };
  for (const ValueKind kind : kWideKinds) {
    wide.steps.push_back(WideValue(kind));
    wide.words.emplace_back(kValueKindNames[kind]);
  }
  return wide;
}

Attribute HasValues(ValueKind kind) {
  return Flag(
      kValueKindNames[kind], kOptional, [=](const Call& c) { return c.values.contains(kind); },
      [=](bool on, Call& c) {
        c.values.erase(kind);
        if (on) c.values.insert(kind);
      });
}

FeatureInfo DataFeature(const char* name, DataKind data) {
  return {.name = name,
          .topic = "data",
          .test = [=](const Generated& c) { return c.data == data; },
          .excludes = "data",
          .incidental = data != DataKind::kSpecial};
}

}  // namespace

Rows Options() {
  return {
      With(ShownAs("highest precision",
                   Flag(
                       "precision", kOptional,
                       [](const Call& c) { return c.conv.precision != ConvAttributes().precision; },
                       [](bool on, Call& c) {
                         c.conv.precision.fill(on ? Precision::kHighest : Precision::kDefault);
                       })),
           {{.name = "highest-precision",
             .test = [](const Call& c) { return c.conv.highest_precision(); }}}),
      With(ShownAs("unaligned buffers",
                   Flag(
                       "unaligned", kOptional,
                       [](const Call& c) { return c.conditions.least_alignment; },
                       [](bool on, Call& c) { c.conditions.least_alignment = on; })),
           {{.name = "least-alignment"}}),
      With(ShownAs("empty tensor", Flag(
                                       "empty", kOptional,
                                       [](const Call& c) { return c.conv.IsEmpty(); }, SetEmpty)),
           {{.topic = ""}})};
}

Rows RunConditions() {
  return {
      With(Condition<&Conditions::view>("view", kViewNames),
           {{.topic = "condition", .replaced_by = {Step::kDenseTensors}}}),
      With(Flag(
               "constant_kernel", kOptional,
               [](const Call& c) { return c.conditions.constant_kernel; },
               [](bool on, Call& c) { c.conditions.constant_kernel = on; }),
           {{.topic = "condition", .replaced_by = {Step::kVariableKernel}}}),
      With(Condition<&Conditions::warm_up>("warm_up", kWarmUpNames),
           {{.name = "reused-plan", .topic = "condition"},
            {.name = "dynamic-shapes",
             .topic = "condition",
             .test = [](const Call& c) { return ChangesSizes(c.conditions.warm_up); },
             .replaced_by = {Step::kFixedSizes}}}),
      With(Condition<&Conditions::guard_page>("guard_page", kGuardPageNames),
           {{.name = "guard-pages", .topic = "condition", .replaced_by = {Step::kNoGuardPages}}})};
}

Rows Values() {
  return {With(WideData(), {DataFeature("exact-data", DataKind::kExact),
                            DataFeature("probe-data", DataKind::kProbe),
                            DataFeature("real-data", DataKind::kReal),
                            DataFeature("special-data", DataKind::kSpecial)}),
          HasValues(ValueKind::kSubnormals),
          ShownAs("Inf in the data", HasValues(ValueKind::kInfinities)),
          ShownAs("NaN in the data", HasValues(ValueKind::kNans))};
}

}  // namespace convcheck::attributes

namespace convcheck {

int64_t WideValue(ValueKind kind) {
  return 1 + (std::ranges::find(attributes::kWideKinds, kind) - attributes::kWideKinds.begin());
}

}  // namespace convcheck

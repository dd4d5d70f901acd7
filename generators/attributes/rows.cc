#include "generators/attributes/rows.h"

#include "absl/strings/str_replace.h"

namespace convcheck::attributes {

Attribute Number(const char* name, Attribute::Kind kind, std::vector<int64_t> steps,
                 int64_t (*get)(const Call&), Setter set) {
  return {name, kind, std::move(steps), [get](const Call& c) { return Dims{get(c)}; },
          std::move(set)};
}

Attribute Named(const char* name, Attribute::Kind kind, absl::Span<const char* const> words,
                int64_t (*get)(const Call&), Setter set) {
  const Dims values = Iota(std::ssize(words));
  Attribute attribute = Number(name, kind, {values.begin(), values.end()}, get, std::move(set));
  attribute.words = {words.begin(), words.end()};
  return attribute;
}

Attribute Flag(const char* name, Attribute::Kind kind, std::function<bool(const Call&)> get,
               std::function<void(bool, Call&)> set) {
  return {name,
          kind,
          {0, 1},
          [get = std::move(get)](const Call& c) { return Dims{get(c) ? 1 : 0}; },
          [set = std::move(set)](int64_t v, Draw&, Call& c) { set(v != 0, c); }};
}

Attribute InWindow(const char* name, Attribute::Kind kind, const std::vector<int64_t>& steps,
                   int64_t (*get)(const WindowDimension&), void (*set)(int64_t, WindowDimension&)) {
  const int64_t none = steps[0];
  const auto values = [=](const Call& c) {
    Dims found;
    for (const WindowDimension& w : c.conv.window) {
      if (get(w) != none) found.push_back(get(w));
    }
    return found.empty() ? Dims{none} : found;
  };
  return {.name = name,
          .kind = kind,
          .steps = steps,
          .get = values,
          .set =
              [=](int64_t v, Draw& draw, Call& c) {
                Window& window = c.conv.window;
                if (values(c) == Dims{none} && !window.empty()) {
                  return set(v, window[draw.Between(0, std::ssize(window) - 1)]);
                }
                for (WindowDimension& w : window) {
                  if (get(w) != none) set(v, w);
                }
              },
          .of_window = true,
          .per_dimension = true};
}

Attribute ShownAs(const char* shown, Attribute attribute) {
  attribute.shown = shown;
  return attribute;
}

Attribute OfWindow(Attribute attribute) {
  attribute.of_window = true;
  return attribute;
}

Attribute With(Attribute attribute, FeatureInfos features) {
  for (FeatureInfo& feature : features) {
    if (feature.name.empty()) feature.name = absl::StrReplaceAll(attribute.name, {{"_", "-"}});
  }
  attribute.features = std::move(features);
  return attribute;
}

}  // namespace convcheck::attributes

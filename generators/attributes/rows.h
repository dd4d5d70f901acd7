// The parts of Attributes(), and the ways to make a row.
#ifndef CONVCHECK_GENERATORS_ATTRIBUTES_ROWS_H_
#define CONVCHECK_GENERATORS_ATTRIBUTES_ROWS_H_

#include "generators/attributes.h"

namespace convcheck::attributes {

using Rows = std::vector<Attribute>;
using FeatureInfos = std::vector<FeatureInfo>;
using Setter = decltype(Attribute::set);

Rows Types();  // types.cc
Rows Quantized();
Rows Forms();  // forms.cc
Rows Sizes();  // sizes.cc
Rows Groups();
Rows Derived();  // derived.cc
Rows Windows();  // window.cc
Rows PaddedSides();
Rows Margins();
Rows Fused();    // post_ops.cc
Rows Options();  // conditions.cc
Rows RunConditions();
Rows Values();

Attribute Number(const char* name, Attribute::Kind kind, std::vector<int64_t> steps,
                 int64_t (*get)(const Call&), Setter set);
Attribute Named(const char* name, Attribute::Kind kind, absl::Span<const char* const> words,
                int64_t (*get)(const Call&), Setter set);
Attribute Flag(const char* name, Attribute::Kind kind, std::function<bool(const Call&)> get,
               std::function<void(bool, Call&)> set);
// A new value goes to the dimensions that have one already, or else to one of them.
Attribute InWindow(const char* name, Attribute::Kind kind, const std::vector<int64_t>& steps,
                   int64_t (*get)(const WindowDimension&), void (*set)(int64_t, WindowDimension&));
template <int64_t WindowDimension::* kField>
Attribute InWindow(const char* name, Attribute::Kind kind, const std::vector<int64_t>& steps) {
  return InWindow(
      name, kind, steps, [](const WindowDimension& w) { return w.*kField; },
      [](int64_t v, WindowDimension& w) { w.*kField = v; });
}

Attribute ShownAs(const char* shown, Attribute attribute);
Attribute OfWindow(Attribute attribute);
Attribute With(Attribute attribute, FeatureInfos features);

}  // namespace convcheck::attributes

#endif  // CONVCHECK_GENERATORS_ATTRIBUTES_ROWS_H_

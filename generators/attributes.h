// The one table of what a convolution can have: types, sizes, window, post-ops, conditions and
// data. A row says how to read and set one attribute, which classes of cases and steering do, and
// which features of it coverage counts. The rows are in attributes/, by subject.
#ifndef CONVCHECK_GENERATORS_ATTRIBUTES_H_
#define CONVCHECK_GENERATORS_ATTRIBUTES_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conv/conv.h"
#include "generators/data.h"
#include "generators/draw.h"
#include "generators/value_kinds.h"
#include "rewrites/steps.h"

namespace convcheck {

// One convolution with how it is run, in a form that can be edited.
struct Call {
  Conv conv;  // As a backend received it, its `call` is set for a gradient only.
  Conditions conditions;
  ValueKinds values;
  bool operator==(const Call&) const = default;
};

// A case as it was generated, which is what features are asked about. It has no `values`.
struct Generated : Call {
  DataKind data;
};

// Something that coverage counts.
struct FeatureInfo {
  std::string name;  // By default the attribute's, with dashes.
  const char* topic = "";
  // The attribute's value that it stands for. Without this and `test`, it is having the attribute.
  std::optional<int64_t> value;
  std::function<bool(const Generated&)> test;
  const char* excludes = "";      // As for FeaturesNamed. It need be said on one side only.
  std::vector<Step> replaced_by;  // convcheck stands in for the feature with any of these.
  bool incidental = false;        // A reduced case may have it by chance.
};

struct Attribute {
  enum class Kind : uint8_t {
    kChoice,    // Every call has one of its values.
    kSize,      // The same, for a number that may trade against other sizes.
    kTotal,     // A product of sizes. Only a lower bound on it is measured.
    kDerived,   // It follows from the sizes and the window.
    kOptional,  // A call may lack it, and then has the first step.
    kPostOp,    // The same, for a part of `fused`.
  };

  std::string name;
  Kind kind;
  // The least value of each range that is measured as one. The last range has no end.
  std::vector<int64_t> steps;
  // For a window attribute, the values of the dimensions that differ from the default, which is
  // the first step, or else that default alone.
  std::function<Dims(const Call&)> get;
  // Does nothing where it cannot, and may leave the input too small for the window.
  std::function<void(int64_t value, Draw&, Call&)> set;
  std::vector<std::string> words;  // If its values have names.
  bool of_window = false;
  bool per_dimension = false;  // It may have several values.
  std::vector<FeatureInfo> features;
  std::string shown;  // In reports, if not the name.

  bool optional() const { return kind == Kind::kOptional || kind == Kind::kPostOp; }
  bool IsIn(const Call& call) const { return optional() && get(call) != Dims{steps[0]}; }
};

const std::vector<Attribute>& Attributes();
// Past the end if there is no such attribute.
size_t PositionOf(absl::string_view name);

// Sizes of 1 can make an odd order of dimensions count as channels-first or channels-last. This
// gives the call that layout's own order, so that it keeps the layout at other sizes.
Call WithPlainLabels(Call call);

// That of the input, but s8 for a u8 input with wider sums.
ElementType UsualKernelType(const Conv& conv);

// The value of `wide_data` for fractions, large integers or extremes.
int64_t WideValue(ValueKind kind);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_ATTRIBUTES_H_

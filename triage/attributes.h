// The attributes of a call, in terms of which waivers and findings describe classes of cases.
#ifndef CONVCHECK_TRIAGE_ATTRIBUTES_H_
#define CONVCHECK_TRIAGE_ATTRIBUTES_H_

#include <functional>
#include <string>
#include <vector>

#include "generators/draw.h"
#include "triage/call.h"

namespace convcheck {

struct Attribute {
  enum class Kind : uint8_t {
    kChoice,    // Every call has one of its values.
    kSize,      // The same, for a number that may trade against other sizes.
    kTotal,     // A product of sizes. Only a lower bound on it is measured.
    kDerived,   // It follows from the sizes and the window.
    kOptional,  // A feature: a call may lack it, and then has the first value.
    kPostOp,    // A feature that is a part of `fused`.
  };

  std::string name;
  Kind kind;
  // The least value of each range that is measured as one. The last range has no end.
  std::vector<int64_t> steps;
  // A window attribute has a value for each dimension in which it is not the first value.
  std::function<Dims(const Call&)> get;
  // Does nothing where it cannot, and may leave the input too small for the window.
  std::function<void(int64_t value, Draw&, Call&)> set;
  std::vector<std::string> words;  // If its values have names.
  bool of_window = false;

  bool optional() const { return kind >= Kind::kOptional; }
  bool IsIn(const Call& call) const { return optional() && get(call) != Dims{steps[0]}; }
};

const std::vector<Attribute>& Attributes();
// Past the end if there is no such attribute.
size_t PositionOf(absl::string_view name);

// Sizes of 1 can make an odd order of dimensions count as channels-first or channels-last. This
// gives the call that layout's own order, so that it keeps the layout at other sizes.
Call WithPlainLabels(Call call);

// The value of `wide_data` for fractions, large integers or extremes.
constexpr int64_t WideValue(ValueKind kind) { return static_cast<int64_t>(kind) + 1; }

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_ATTRIBUTES_H_

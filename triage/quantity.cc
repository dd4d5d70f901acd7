#include "triage/quantity.h"

#include <algorithm>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace convcheck {

Dims Quantity::Of(const Call& call) const {
  Dims values = Attributes()[factors[0]].get(call);
  for (int64_t& value : values) {
    for (size_t i = 1; i < factors.size(); ++i) {
      const absl::int128 product = absl::int128(value) * Attributes()[factors[i]].get(call)[0];
      value = static_cast<int64_t>(std::min<absl::int128>(product, INT64_MAX));
    }
    if (modulus > 0) value %= modulus;
  }
  return values;
}

Attribute Quantity::AsAttribute() const {
  if (is_attribute()) return Attributes()[factors[0]];
  std::string name = absl::StrJoin(
      factors, "*", [](std::string* out, size_t factor) { *out += Attributes()[factor].name; });
  if (modulus > 0) absl::StrAppend(&name, "%", modulus);
  return {.name = name, .kind = Attribute::Kind::kDerived, .steps = {0}};
}

absl::StatusOr<Quantity> ParseQuantity(absl::string_view text) {
  const std::vector<Attribute>& all = Attributes();
  const size_t sign = text.find('%');
  Quantity quantity;
  if (sign != absl::string_view::npos &&
      (!absl::SimpleAtoi(text.substr(sign + 1), &quantity.modulus) || quantity.modulus < 2)) {
    return Invalid("expected the remainders of a size, as in result_width%4=1|3");
  }
  for (const absl::string_view name : absl::StrSplit(text.substr(0, sign), '*')) {
    if (quantity.factors.emplace_back(PositionOf(name)) == all.size()) {
      return Invalid("'", Printable(name), "' is not an attribute: they are ",
                     absl::StrJoin(all, ", ", [](std::string* out, auto& a) { *out += a.name; }));
    }
  }
  for (const size_t factor : quantity.factors) {
    const Attribute& attribute = all[factor];
    if (!quantity.is_attribute() && (!attribute.words.empty() || attribute.steps.size() == 2)) {
      return Invalid(attribute.name, " is no size, and has no product or remainder");
    }
    if (quantity.factors.size() > 1 && attribute.per_dimension) {
      return Invalid(attribute.name, " has a value for each dimension, and cannot be a factor");
    }
  }
  std::ranges::sort(quantity.factors);
  return quantity;
}

std::vector<Quantity> QuantitiesFor(const Call& call) {
  std::vector<Quantity> all;
  const auto add = [&](std::vector<absl::string_view> names) {
    std::erase(names, "");
    const absl::StatusOr<Quantity> quantity = ParseQuantity(absl::StrJoin(names, "*"));
    if (!names.empty() && std::ranges::count(all, ValueOrDie(quantity)) == 0)
      all.push_back(*quantity);
  };
  // The window comes first, since a bound on it may imply one on the image.
  for (const bool of_window : {true, false}) {
    for (const Attribute& attribute : Attributes()) {
      if (attribute.kind == Attribute::Kind::kDerived && attribute.of_window == of_window)
        add({attribute.name});
    }
    add({"result_width"});
  }
  add({"padding_windows"});
  // Without groups, a size and its total are one. The total holds more of the grouped calls.
  const bool grouped = call.conv.groups() > 1;
  const std::vector<const char*> none = {""};
  for (const char* groups : grouped ? std::vector{"", "feature_groups", "batch_groups"} : none) {
    for (const char* batch : grouped ? std::vector{"", "batch"} : std::vector{"", "total_batch"}) {
      for (const char* channels :
           grouped ? std::vector{"", "input_features", "output_features",
                                 "input_features*output_features", "products"}
                   : std::vector{"", "total_input_features", "total_output_features",
                                 "input_features*total_output_features", "products"}) {
        for (const char* image :
             {"", "result_positions", "positions", "result_width", "width", "taps"}) {
          add({groups, batch, channels, image});
        }
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Quantity& q) { return q.factors.size(); });
  return all;
}

}  // namespace convcheck

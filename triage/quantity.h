// A number that is computed from a call: one attribute, a product of several, or a remainder.
//
//   result_width%4    batch*result_positions
#ifndef CONVCHECK_TRIAGE_QUANTITY_H_
#define CONVCHECK_TRIAGE_QUANTITY_H_

#include <string>
#include <vector>

#include "generators/attributes.h"

namespace convcheck {

struct Quantity {
  std::vector<size_t> factors;  // Positions in Attributes(), ascending.
  int64_t modulus = 0;          // Or none.

  bool is_attribute() const { return factors.size() == 1 && modulus == 0; }
  // Several values only where the one factor has several.
  Dims Of(const Call& call) const;
  // How its terms are read and written: the attribute itself, or one that stands for it.
  Attribute AsAttribute() const;
  auto operator<=>(const Quantity&) const = default;
};

absl::StatusOr<Quantity> ParseQuantity(absl::string_view text);

// What a fault may depend on among calls with the features of this one, the simplest first. None
// has a modulus.
std::vector<Quantity> QuantitiesFor(const Call& call);

}  // namespace convcheck

#endif  // CONVCHECK_TRIAGE_QUANTITY_H_

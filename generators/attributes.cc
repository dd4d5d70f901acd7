#include "generators/attributes.h"

#include <algorithm>

#include "generators/attributes/rows.h"

namespace convcheck {

const std::vector<Attribute>& Attributes() {
  static const std::vector<Attribute> kAll = [] {
    std::vector<Attribute> all;
    for (const std::vector<Attribute>& part :
         {attributes::Types(), attributes::Forms(), attributes::Sizes(), attributes::PaddedSides(),
          attributes::Derived(), attributes::Groups(), attributes::Windows(), attributes::Options(),
          attributes::Quantized(), attributes::RunConditions(), attributes::Fused(),
          attributes::Values(), attributes::Margins()}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }();
  return kAll;
}

size_t PositionOf(absl::string_view name) {
  return std::ranges::find(Attributes(), name, &Attribute::name) - Attributes().begin();
}

}  // namespace convcheck

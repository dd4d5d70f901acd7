#include "properties/native_features.h"

namespace convcheck {

Features NativeFeatures(const Case& test_case, const Steps& steps, bool declares) {
  static const Features kGradients = FeaturesNamed("input-gradient filter-gradient");
  static const Features kConditions = FeaturesNamed("condition");
  static const Features kLayouts = FeaturesNamed("labels permuted-layout");
  Features features = FeaturesOf(test_case) & ~ReplacedBy(steps);
  if (!declares || features.none()) return features & ~kConditions;  // It is told of none.
  if (!steps.Has(Step::kBackwardPass)) features &= ~kGradients;
  // With one feature or one position, channels-first and channels-last are the same bytes.
  const Dims dims = test_case.program.first_conv()->InputDims();
  if (dims[kFeature] == 1 || Product({dims.begin() + kSpatial, dims.end()}) == 1)
    features &= ~kLayouts;
  return features;
}

}  // namespace convcheck

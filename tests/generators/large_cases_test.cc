#include "generators/large_cases.h"

#include "cases/reproducer.h"
#include "generators/features.h"
#include "generators/models.h"
#include "generators/scaled_down.h"
#include "hlo/verifier.h"
#include "tests/support/testing.h"

namespace convcheck {

namespace {

TEST(Models, ResNet50HasItsTwentyDistinctLayers) {
  const std::vector<Conv>& layers = Models()[0].layers;
  EXPECT_EQ(layers.size(), 20);
  EXPECT_EQ(layers.front().OutputDims(), (Dims{1, 64, 112, 112}));
  EXPECT_EQ(layers.back().InputDims(), (Dims{1, 2048, 7, 7}));
}

TEST(LargeCases, LayersAreValidAndOfEveryForm) {
  Features seen;
  for (int index = 0; index < 1000; ++index) {
    const Case c = GenerateCase(1, index, {.scale = Scale::kLayers});
    ASSERT_TRUE(Verify(c.module()).ok() && VerifyRunnable(c.program).ok()) << FormatReproducer(c);
    seen |= FeaturesOf(c);
  }
  const Features due = FeaturesNamed(
      "1d 2d 3d depthwise batch-grouped input-gradient filter-gradient transposed side-input s8 "
      "bf16 real-data");
  EXPECT_EQ(seen & due, due);
}

// The sizes that some case passes.
std::set<std::string> SizesPassed(int64_t max_bytes) {
  std::set<std::string> passed;
  for (int index = 0; index < 200; ++index) {
    const Case c = GenerateCase(1, index, {.scale = Scale::kHuge, .max_bytes = max_bytes});
    EXPECT_TRUE(Verify(c.module()).ok() && VerifyRunnable(c.program).ok()) << FormatReproducer(c);
    EXPECT_LE(TensorBytes(c.module()), max_bytes);
    EXPECT_LT(FormatReproducer(c).size(), 2000);
    const Conv conv = *c.conv();
    if (conv.batch > 65535) passed.insert("batch");
    for (const Shape& shape : {conv.ShapeOf(Role::kInput), c.module().entry.result_shape()}) {
      if (shape.size() > int64_t{1} << 31) passed.insert("2^31 elements");
      for (const int exponent : {31, 32}) {
        if (shape.size() * ByteWidth(shape.type) > int64_t{1} << exponent) {
          passed.insert(absl::StrCat("2^", exponent, " bytes"));
        }
      }
    }
  }
  return passed;
}

TEST(LargeCases, HugeOnesPassEverySizeThatTheirBudgetAllows) {
  for (const int64_t mebibytes : {64, 2560, 5120, 20000}) {
    std::set<std::string> due = {"batch", "2^31 bytes", "2^32 bytes", "2^31 elements"};
    for (const std::string& name : HugeSizesBeyond(mebibytes << 20)) due.erase(name);
    EXPECT_EQ(SizesPassed(mebibytes << 20), due) << mebibytes;
  }
  EXPECT_TRUE(HugeSizesBeyond(int64_t{5120} << 20).empty());
}

// Long tensors of small integers take a path of their own.
TEST(Recipes, AnElementDoesNotDependOnTheLengthOfItsTensor) {
  for (const ElementType type : kTypeNames.Values()) {
    for (int64_t limit = 0; limit <= 17; ++limit) {
      const Recipe recipe = {.seed = 5, .limit = limit, .thinning = 1 + limit % 3};
      const Tensor few = MakeTensor(recipe, type, {255});
      const Tensor many = MakeTensor(recipe, type, {1000});
      EXPECT_EQ(few.bytes(), many.bytes().first(few.bytes().size())) << ToString(recipe);
    }
  }
}

}  // namespace

}  // namespace convcheck

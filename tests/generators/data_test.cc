#include "generators/extreme_data.h"

#include <algorithm>
#include <cmath>

#include "generators/case_generator.h"
#include "oracle/evaluator.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

TEST(Data, SomeGeneratedInputsAreHalfZeros) {
  int sparse = 0;
  for (int i = 0; i < 300; ++i) {
    const Case test_case = GenerateCase(/*seed=*/1, i);
    const std::vector<double> input =
        MakeInputs(test_case)[test_case.program.ParameterOf(Role::kInput)].ToDoubles();
    sparse += input.size() > 30 && 3 * std::ranges::count(input, 0) > std::ssize(input) ? 1 : 0;
  }
  EXPECT_GT(sparse, 2);
  EXPECT_LT(sparse, 40);
}

TEST(Data, ExtremeValuesReachTheResultOfAnyGeometry) {
  int checked = 0;
  for (int i = 0; i < 300; ++i) {
    const Program program = GenerateCase(/*seed=*/2, i).program;
    const std::vector<std::vector<Data>> runs = ExtremeData(program);
    const Conv& conv = *program.conv();
    if (!conv.post_ops.empty() || conv.types() != Conv().types() || conv.MultiplyAdds() > 1e5) {
      continue;
    }
    const auto gives = [&](const std::vector<Data>& data, const auto& holds) {
      return std::ranges::any_of(
          Evaluate(program.module(), MakeInputs({program, data})).ToDoubles(), holds);
    };
    // Its windows may meet nothing but padding.
    const Recipe positive = {Pattern::kPositive};
    if (!gives({positive, positive}, [](double v) { return v != 0; })) continue;
    ++checked;
    for (const int operand : {0, 1}) {
      for (const bool nan : {true, false}) {
        const auto is_wanted = [&](double v) { return nan ? std::isnan(v) : std::isinf(v); };
        const auto shows = [&](const std::vector<Data>& data) {
          return LoneValue(std::get<Recipe>(data[operand]).pattern) && gives(data, is_wanted);
        };
        EXPECT_TRUE(std::ranges::any_of(runs, shows))
            << "case " << i << ", operand " << operand << (nan ? ", NaN" : ", Inf");
      }
    }
  }
  EXPECT_GT(checked, 20);
}

}  // namespace
}  // namespace convcheck

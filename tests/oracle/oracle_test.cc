// Checksums, envelopes and streaming, against the stored bounds that define a verdict.
#include "oracle/oracle.h"

#include "base/hash.h"
#include "cases/reproducer.h"
#include "conv/conv.h"
#include "generators/case_generator.h"
#include "generators/data.h"
#include "oracle/evaluator.h"
#include "oracle/fast/evaluate.h"
#include "tests/support/testing.h"

namespace convcheck {

namespace {

using enum ElementType;

std::vector<Contract> Contracts() {
  return {{},
          {.operand_format = kBF16Format, .truncating_sums = true},
          {.accumulator_format = kBF16Format, .may_spread_nan = true},
          {.transform_gain = 7},
          {.integer_overflow = Overflow::kSaturate, .integers_through_f32 = true},
          {.exact_on_even_kernel_only = true}};
}

// Unchanged, or changed in one of the ways that a kernel goes wrong.
Tensor Changed(Tensor result, int how, uint64_t bits) {
  if (result.size() == 0) return result;
  const int64_t i = Mix(bits, 1) % result.size();
  const int64_t j = Mix(bits, 2) % result.size();
  const double old = result.Get(i);
  if (how == 1) result.Set(i, old + 1);
  if (how == 2) result.Set(i, std::array{0.5, 1e30, std::nan("")}[bits % 3]);
  if (how == 3) {
    result.Set(i, result.Get(j));
    result.Set(j, old);
  }
  for (int64_t k = 0; how == 4 && k < result.size(); ++k) result.Set(k, 2 * result.Get(k));
  return result;
}

TEST(Oracle, EveryMethodReachesTheVerdictOfTheStoredBounds) {
  int stopped_early = 0;
  for (int index = 0; index < 500; ++index) {
    const Case c = GenerateCase(/*seed=*/8, index, {.max_elements = 1024, .max_work = 8192});
    const std::vector<Tensor> inputs = MakeInputs(c);
    const Tensor right = Evaluate(c.module(), inputs);
    Reference reference(c.module(), inputs);
    Oracle oracle(c.module(), inputs,
                  {.plain_work = 0, .stored_elements = 0, .envelope_elements = index % 2 * 4096});
    for (const Contract& contract : {Contract(), Contracts()[index % 6]}) {
      for (int how = 0; how < 5; ++how) {
        const Tensor result = Changed(right, how, index);
        const Verdict want = Judge(reference.Under(contract), result);
        const Verdict got = oracle.Judge(contract, result);
        ASSERT_EQ(std::tie(got.wrong, got.weak, got.rounding_sized),
                  std::tie(want.wrong, want.weak, want.rounding_sized))
            << how << FormatReproducer(c);
        const Verdict quick = oracle.Judge(contract, result, /*count_wrong=*/false);
        ASSERT_TRUE(quick.wrong.empty() == want.wrong.empty() &&
                    std::ranges::includes(want.wrong, quick.wrong) &&
                    quick.rounding_sized == want.rounding_sized)
            << how << FormatReproducer(c);
        stopped_early += quick.unlisted ? 0 : 1;
      }
    }
  }
  EXPECT_GT(stopped_early, 400);
}

// Falling back to the reference would hide a wrong checksum from the test above.
TEST(Checksum, AcceptsEveryRightResultAndLocatesOneThatIsOffByOne) {
  int judged = 0;
  for (int index = 0; index < 1500; ++index) {
    Conv conv = *GenerateCase(/*seed=*/9, index).conv();
    conv.input.type = conv.kernel.type = std::array{kF32, kF16, kBF16, kF64, kS8, kS32}[index % 6];
    conv.output.type = IsFloat(conv.input.type) ? kF32 : kS32;
    conv.post_ops = {};
    conv.quantization.per_channel = false;
    const Case c = {conv, {Recipe{.seed = 1}, Recipe{.seed = 2}}};
    const std::vector<Tensor> inputs = MakeInputs(c);
    Tensor result = Evaluate(c.module(), inputs);
    if (result.size() == 0 || inputs[0].size() * inputs[1].size() == 0) continue;
    const Computation& entry = c.module().entry;
    const Instruction& root = entry[entry.root];
    const Reference moved(c.module(), inputs);
    const fast::Checksum checksum(*ViewConvolution(entry, root), conv,
                                  *moved.FixedValue(root.operands[0]),
                                  *moved.FixedValue(root.operands[1]));
    std::optional<fast::Checksum::Answer> answer = checksum.Check({}, result);
    ASSERT_TRUE(answer && !answer->wrong) << FormatReproducer(c);
    const int64_t offset = Mix(index) % result.size();
    const double right = result.Get(offset);
    result.Set(offset, right + 1);
    answer = checksum.Check({}, result);
    ASSERT_TRUE(answer && answer->wrong == offset) << FormatReproducer(c);
    EXPECT_EQ(answer->expected.values, Interval::Point(right));
    ++judged;
  }
  EXPECT_GT(judged, 1400);
}

class LargeResult : public testing::Test {
 protected:
  void Make(ElementType type, int64_t limit) {
    const WindowDimension same = {.size = 3, .padding_low = 1, .padding_high = 1};
    Conv conv = {.batch = 6, .input_features = 48, .output_features = 64, .input_sizes = {61, 67}};
    conv.set_types({type, type, type});
    conv.window = {same, same};
    conv.labels = ChannelsLastLabels(2);
    case_ = {conv, {Recipe{.seed = 1, .limit = limit}, Recipe{.seed = 2, .limit = 3}}};
    inputs_ = MakeInputs(case_);
    result_ = fast::EvaluateQuickly(case_.module(), inputs_);
    const Computation& entry = case_.module().entry;
    checksum_.emplace(*ViewConvolution(entry, entry[entry.root]), entry[entry.root].conv,
                      inputs_[0], inputs_[1]);
  }

  // -1 if the result is accepted, and -2 if the checksum cannot tell.
  int64_t Wrong(const Contract& contract = {}) const {
    const auto answer = checksum_->Check(contract, result_);
    return answer ? answer->wrong.value_or(-1) : -2;
  }

  Case case_;
  std::vector<Tensor> inputs_;
  Tensor result_;
  std::optional<fast::Checksum> checksum_;
};

TEST_F(LargeResult, OneElementOffByOneIsCaught) {
  Make(kF32, 3);
  EXPECT_EQ(Wrong(), -1);
  EXPECT_EQ(Wrong({.accumulator_format = kF16Format}), -2);
  for (const int64_t offset : {int64_t{0}, int64_t{1234567}, result_.size() - 1}) {
    result_.Set(offset, result_.Get(offset) - 1);
    EXPECT_EQ(Wrong(), offset);
    result_.Set(offset, result_.Get(offset) + 1);
  }
}

TEST_F(LargeResult, ElementsThatTheirTypeRoundedAreComputedSingly) {
  Make(kBF16, 2);
  const std::vector<double> values = result_.ToDoubles();
  const int64_t largest = std::ranges::max_element(values) - values.begin();
  ASSERT_GT(values[largest], 256);
  EXPECT_EQ(Wrong(), -1);
  result_.Set(largest, values[largest] + 2);
  EXPECT_EQ(Wrong(), largest);
  Make(kBF16, 9);  // Too many of them.
  EXPECT_EQ(Wrong(), -2);
}

TEST_F(LargeResult, WrongElementsAreAllCountedThoughNotAllListed) {
  Make(kF32, 3);
  for (int64_t i = 5; i < result_.size(); ++i) result_.Set(i, result_.Get(i) + 1);
  const Verdict verdict = Oracle(case_.module(), inputs_).Judge({}, result_);
  EXPECT_EQ(verdict.wrong.size(), kMaxListed);
  EXPECT_EQ(verdict.unlisted, result_.size() - 5 - kMaxListed);
  EXPECT_EQ(verdict.last_wrong, result_.size() - 1);
  EXPECT_EQ(verdict.first_expected, Interval::Point(result_.Get(5) - 1));
}

}  // namespace

}  // namespace convcheck

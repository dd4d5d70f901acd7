// A case: a program, its data and the conditions under which it runs.
#ifndef CONVCHECK_CASES_CASE_H_
#define CONVCHECK_CASES_CASE_H_

#include <variant>
#include <vector>

#include "cases/program.h"
#include "cases/recipe.h"
#include "cases/size_limits.h"

namespace convcheck {

using Data = std::variant<Recipe, Tensor>;

// How the input, the result and a side input lie within larger tensors, whose other elements hold
// poison.
enum class View : uint8_t {
  kDense,
  kChannelSlice,  // The larger tensor has three more features, as in a concatenation.
  kCrop,          // It is longer by one in each dimension.
  kEveryOther,    // No two elements are adjacent.
};
inline constexpr Names<View, 4> kViewNames = {
    {"dense", "channel-slice", "cropped-view", "every-other"}};

// A run of the same plan before the one that is checked.
enum class WarmUp : uint8_t { kNone, kOtherData, kSmaller, kLarger };
inline constexpr Names<WarmUp, 4> kWarmUpNames = {
    {"none", "after-other-data", "after-smaller", "after-larger"}};
constexpr bool ChangesSizes(WarmUp warm_up) {
  return warm_up == WarmUp::kSmaller || warm_up == WarmUp::kLarger;
}

// Where each tensor that is read meets a page that cannot be.
enum class GuardPage : uint8_t { kNone, kAfter, kBefore };
inline constexpr Names<GuardPage, 3> kGuardPageNames = {
    {"none", "guard-page-after", "guard-page-before"}};

struct Conditions {
  // Buffers have the least alignment that the backend declares, instead of 256 bytes.
  bool least_alignment = false;
  // A fused side input shares the output's buffer, if the backend declares that it may.
  bool side_in_place = false;
  // A convolution that has the form of a gradient reaches a backend as its backward pass, if it has
  // one. Otherwise every convolution is a forward pass.
  bool backward_passes = false;
  // Runs whose results must agree bit for bit under a deterministic contract.
  int runs = 1;
  // These reach a backend only as far as it declares them.
  View view = View::kDense;
  bool constant_kernel = false;  // It may be packed when the plan is made.
  WarmUp warm_up = WarmUp::kNone;
  GuardPage guard_page = GuardPage::kNone;
  bool operator==(const Conditions&) const = default;
};

struct Case {
  Program program;
  std::vector<Data> data;  // One per parameter.
  Conditions conditions;

  const Module& module() const { return program.module(); }
  const Conv* conv() const { return program.conv(); }
  bool operator==(const Case&) const = default;
};

// The value of one parameter, and of all of them.
Tensor MakeInput(const Data& data, const Shape& shape);
std::vector<Tensor> MakeInputs(const Case& test_case);

// Over all parameters.
int64_t InputElements(const Module& module);

}  // namespace convcheck

#endif  // CONVCHECK_CASES_CASE_H_

#include "properties/sharpness.h"

#include <algorithm>
#include <cmath>

#include "oracle/fast/evaluate.h"

namespace convcheck {

namespace {

// Bounds that hide more than this share of a typical element say too little.
constexpr double kMostHidden = 1.0 / 32;
// The same for one element, whose contribution may be small by chance.
constexpr double kMostHiddenOfOne = 1.0 / 8;

double Quantile(std::vector<double> values, int64_t percent) {
  if (values.empty()) return 0;
  const auto at = values.begin() + std::ssize(values) * percent / 100;
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace

Sharpness::Sharpness(const Module& module, absl::Span<const Tensor> inputs,
                     const std::set<int64_t>& multiplied, const Tensor& result)
    : result_(result), truth_(fast::EvaluateQuickly(module, inputs)) {
  std::vector<Tensor> zeroed(inputs.begin(), inputs.end());
  for (const int64_t number : multiplied) {
    zeroed[number] = Tensor(inputs[number].type(), inputs[number].dims());
  }
  const Tensor rest = multiplied.empty() ? Tensor(truth_.type(), truth_.dims())
                                         : fast::EvaluateQuickly(module, zeroed);
  for (int64_t i = 0; i < truth_.size(); ++i) {
    const double contribution = std::abs(truth_.Get(i) - rest.Get(i));
    contributions_.push_back(std::isfinite(contribution) ? contribution : 0);
  }
  std::vector<double> nonzero = contributions_;
  std::erase(nonzero, 0);
  median_contribution_ = Quantile(std::move(nonzero), 50);
}

Trial Sharpness::Try(Reference& reference, const Contract& contract) const {
  const Expected& expected = reference.Under(contract);
  std::vector<double> radii;
  std::vector<double> hidden;  // Each radius as a share of its element's contribution.
  double squares = 0;
  bool uses_room = false;
  for (int64_t i = 0; i < result_.size(); ++i) {
    const Bounds& bounds = expected.elements[i];
    if (bounds.vacuous) continue;
    const Interval& values = bounds.values;
    const double contribution = contributions_[i];
    radii.push_back(values.low < values.high ? (values.high - values.low) / 2 : 0);
    if (contribution > 0) hidden.push_back(radii.back() / contribution);
    squares += contribution * contribution;
    uses_room |= bounds.weak &&
                 std::abs(result_.Get(i) - truth_.Get(i)) >
                     std::min(kMostHiddenOfOne * contribution, kMostHidden * median_contribution_);
  }
  const double typical = std::sqrt(squares / std::max(static_cast<double>(radii.size()), 1.0));
  Verdict verdict = Judge(expected, result_);
  const bool vouches = verdict.passed() && !uses_room;
  const double visible = Quantile(std::move(radii), 90);
  return {std::move(verdict), visible,
          visible <= kMostHidden * typical && Quantile(std::move(hidden), 75) <= kMostHiddenOfOne,
          vouches};
}

}  // namespace convcheck

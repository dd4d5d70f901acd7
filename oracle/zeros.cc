#include "oracle/zeros.h"

#include <algorithm>
#include <cmath>
#include <mutex>

namespace convcheck {

namespace {

constexpr int64_t kLeastElements = 8;
// Operands within this factor of 1 neither overflow nor underflow in any format.
constexpr double kModerate = 32;
// Sums of random signs reach about a third of the largest product times the root of their length.
constexpr double kLeastShare = 1.0 / 6;

double Largest(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double size = std::abs(tensor.Get(i));
    largest = std::isnan(size) ? kInfinity : std::max(largest, size);
  }
  return largest;
}

}  // namespace

bool IsNoNearerThanZeros(const Program& program, Reference& reference,
                         absl::Span<const Tensor> inputs, const Tensor& result) {
  const Conv* conv = program.conv();
  if (conv == nullptr || !IsFloat(conv->input.type) || result.size() < kLeastElements) return false;
  double scale = std::sqrt(static_cast<double>(conv->ProductsPerSum())) *
                 std::abs(conv->post_ops.ConstantOr(Slot::kScale, 1));
  for (const Role role : conv->Roles()) {
    const double largest = Largest(inputs[program.ParameterOf(role)]);
    const bool multiplied = role == Role::kInput || role == Role::kKernel;
    if (largest > kModerate || (multiplied && largest < 1 / kModerate)) return false;
    if (multiplied || role == Role::kChannelScale || role == Role::kFactor) scale *= largest;
  }
  double truth = 0;
  double error = 0;
  std::mutex mutex;
  reference.Visit(
      ExactSums(),
      [&](absl::Span<const int64_t> offsets, const Bounds* bounds) {
        const std::lock_guard lock(mutex);
        for (size_t i = 0; i < offsets.size(); ++i) {
          const double exact = bounds[i].values.low;
          truth += exact * exact;
          error += (result.Get(offsets[i]) - exact) * (result.Get(offsets[i]) - exact);
        }
      },
      [](absl::Span<const int64_t>, const Bounds*) {});
  return std::isfinite(truth) && truth > 0 &&
         std::sqrt(truth / static_cast<double>(result.size())) >= kLeastShare * scale &&
         !(error < truth);
}

}  // namespace convcheck

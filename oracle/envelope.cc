#include "oracle/envelope.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/parallel.h"
#include "hlo/element_arrays.h"

namespace convcheck {

namespace {

constexpr uint8_t kWeak = 1;
constexpr uint8_t kMayBeNan = 2;
constexpr uint8_t kVacuous = 4;

}  // namespace

Envelope::Envelope(Reference& reference, const Contract& contract)
    : low_(reference.result_shape().type, reference.result_shape().dims),
      high_(low_.type(), low_.dims()),
      flags_(low_.size()) {
  reference.Visit(
      contract,
      [&](absl::Span<const int64_t> offsets, const Bounds* bounds) {
        for (size_t i = 0; i < offsets.size(); ++i) {
          const Interval& values = bounds[i].values;
          low_.Set(offsets[i], values.low);
          high_.Set(offsets[i], values.high);
          flags_.data()[offsets[i]] = (bounds[i].weak ? kWeak : 0) | (values.nan ? kMayBeNan : 0) |
                                      (bounds[i].vacuous ? kVacuous : 0);
        }
      },
      [&](absl::Span<const int64_t> offsets, const Bounds* bounds) {
        for (size_t i = 0; i < offsets.size(); ++i) {
          flags_.data()[offsets[i]] |= bounds[i].weak ? kWeak : 0;
        }
      });
}

std::optional<Verdict> Envelope::Accept(const Tensor& result) const {
  constexpr int64_t kBlock = 1024;
  const int64_t size = result.size();
  std::atomic<int64_t> weak = 0;
  std::atomic<int64_t> vacuous = 0;
  std::atomic<bool> all_inside = true;
  ParallelFor(
      (size + kBlock - 1) / kBlock, ThreadsFor(2 * static_cast<double>(size)), [&](int64_t block) {
        const int64_t count = std::min(kBlock, size - block * kBlock);
        const auto load = [&](const Tensor& tensor) {
          std::array<double, kBlock> values;
          LoadElements(tensor.type(), &tensor.bytes()[block * kBlock * ByteWidth(tensor.type())],
                       count, values.data());
          return values;
        };
        const auto values = load(result);
        const auto low = load(low_);
        const auto high = load(high_);
        int64_t own_weak = 0;
        int64_t own_vacuous = 0;
        for (int64_t i = 0; i < count; ++i) {
          const uint8_t flags = flags_.data()[block * kBlock + i];
          const Interval allowed = {low[i], high[i], (flags & kMayBeNan) != 0};
          if (!allowed.Contains(values[i])) all_inside = false;
          const bool is_weak = IsWeak((flags & kWeak) != 0, allowed, values[i]);
          own_weak += is_weak ? 1 : 0;
          own_vacuous += !is_weak && (flags & kVacuous) != 0 ? 1 : 0;
        }
        weak += own_weak;
        vacuous += own_vacuous;
      });
  if (!all_inside) return std::nullopt;
  return Verdict{.elements = size, .weak = weak, .vacuous = vacuous};
}

}  // namespace convcheck

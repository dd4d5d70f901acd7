#include "oracle/verdict.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "hlo/element_arrays.h"

namespace convcheck {

namespace {

// One bit for each element, which several threads may change. Only pages with a bit cost memory.
class Marks {
 public:
  explicit Marks(int64_t size) : pages_((size + kPageBits - 1) / kPageBits) {}
  Marks(const Marks&) = delete;
  Marks& operator=(const Marks&) = delete;
  ~Marks() {
    for (const Page* page : pages_) delete page;
  }

  void Set(int64_t i) {
    std::atomic<Page*>& slot = pages_[i / kPageBits];
    if (slot == nullptr) {
      const std::lock_guard lock(mutex_);
      if (slot == nullptr) slot = new Page();
    }
    Word(i).fetch_or(Bit(i), std::memory_order_relaxed);
  }
  // Of one that is set.
  void Clear(int64_t i) { Word(i).fetch_and(~Bit(i), std::memory_order_relaxed); }
  bool Has(int64_t i) const { return pages_[i / kPageBits] != nullptr && (Word(i) & Bit(i)) != 0; }

  // In ascending order.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (int64_t page = 0; page < std::ssize(pages_); ++page) {
      if (pages_[page] == nullptr) continue;
      for (int64_t first = page * kPageBits; first < (page + 1) * kPageBits; first += 64) {
        for (uint64_t rest = Word(first); rest != 0; rest &= rest - 1) {
          visit(first + std::countr_zero(rest));
        }
      }
    }
  }

 private:
  static constexpr int64_t kPageBits = 1 << 15;
  using Page = std::array<std::atomic<uint64_t>, kPageBits / 64>;

  static uint64_t Bit(int64_t i) { return uint64_t{1} << (i % 64); }
  std::atomic<uint64_t>& Word(int64_t i) const {
    return (*pages_[i / kPageBits])[i % kPageBits / 64];
  }

  std::vector<std::atomic<Page*>> pages_;
  std::mutex mutex_;
};

}  // namespace

bool IsRoundingSized(const Bounds& bounds, ElementType type, double value) {
  const double error = std::max(bounds.values.low - value, value - bounds.values.high);
  if (!IsFloat(type)) return bounds.quantized && error <= 1;
  // FP8 is so coarse that only a neighbour of the right value can be put down to rounding.
  if (ByteWidth(type) == 1) {
    const FloatFormat format = FormatOf(type);
    const int exponent = std::ilogb(std::max(bounds.values.Reach(), format.SmallestNormal()));
    return std::isfinite(error) &&
           error <= std::ldexp(2.0 / (1 << format.significand_bits), exponent);
  }
  // bf16, the coarsest of the other types, errs by 2^-8 a step.
  const double scale = std::max(bounds.magnitude, bounds.values.Reach());
  // A sum of few enough quanta survives any format. In a long sum, a dropped product is small too.
  const bool wide = ByteWidth(type) >= 4;
  if (bounds.exact && bounds.products > 0 &&
      bounds.magnitude <= std::ldexp(1, bounds.quantum + 8)) {
    return false;
  }
  return error <= scale * 0x1p-6 &&
         (!wide || bounds.products < 8 || error <= bounds.mean_product / 32);
}

Verdict Judge(const Expected& expected, const Tensor& result) {
  Verdict verdict = {.elements = result.size()};
  CONVCHECK_CHECK(verdict.elements == std::ssize(expected.elements));
  constexpr int64_t kBlock = 256;
  std::array<double, kBlock> block;
  for (int64_t i = 0; i < verdict.elements; ++i) {
    if (i % kBlock == 0) {
      LoadElements(result.type(), &result.bytes()[i * ByteWidth(result.type())],
                   std::min(kBlock, verdict.elements - i), block.data());
    }
    const double value = block[i % kBlock];
    const Bounds& bounds = expected.elements[i];
    if (IsWeak(bounds.weak, bounds.values, value) ||
        (!expected.alternatives.empty() && expected.alternatives[i].weak)) {
      ++verdict.weak;
    } else if (bounds.vacuous) {
      ++verdict.vacuous;
    }
    if (expected.Accepts(i, value)) continue;
    verdict.wrong.push_back(i);
    verdict.rounding_sized =
        verdict.rounding_sized && IsRoundingSized(bounds, expected.type, value);
  }
  return verdict;
}

Verdict JudgeStreaming(Reference& reference, const Contract& contract, const Tensor& result) {
  Verdict verdict = {.elements = result.size()};
  CONVCHECK_CHECK(verdict.elements == reference.result_shape().size());
  const ElementType type = reference.result_shape().type;
  Marks weak(verdict.elements);
  Marks vacuous(verdict.elements);
  Marks wrong(verdict.elements);
  Marks small(verdict.elements);
  std::atomic<int64_t> first = INT64_MAX;
  std::atomic<bool> has_alternatives = false;
  std::mutex mutex;
  reference.Visit(
      contract,
      [&](absl::Span<const int64_t> offsets, const Bounds* bounds) {
        for (size_t i = 0; i < offsets.size(); ++i) {
          const double value = result.Get(offsets[i]);
          if (IsWeak(bounds[i].weak, bounds[i].values, value)) weak.Set(offsets[i]);
          if (bounds[i].vacuous) vacuous.Set(offsets[i]);
          if (bounds[i].values.Contains(value)) continue;
          wrong.Set(offsets[i]);
          if (IsRoundingSized(bounds[i], type, value)) small.Set(offsets[i]);
          if (offsets[i] > first) continue;
          const std::lock_guard lock(mutex);
          if (offsets[i] > first) continue;
          first = offsets[i];
          verdict.first_expected = bounds[i].values;
        }
      },
      [&](absl::Span<const int64_t> offsets, const Bounds* bounds) {
        has_alternatives = true;
        for (size_t i = 0; i < offsets.size(); ++i) {
          if (bounds[i].weak) weak.Set(offsets[i]);
          if (wrong.Has(offsets[i]) && bounds[i].values.Contains(result.Get(offsets[i]))) {
            wrong.Clear(offsets[i]);
          }
        }
      });
  weak.ForEach([&](int64_t) { ++verdict.weak; });
  vacuous.ForEach([&](int64_t i) { verdict.vacuous += weak.Has(i) ? 0 : 1; });
  wrong.ForEach([&](int64_t i) {
    if (std::ssize(verdict.wrong) < kMaxListed) {
      verdict.wrong.push_back(i);
    } else {
      ++*verdict.unlisted;
    }
    verdict.last_wrong = i;
    verdict.rounding_sized = verdict.rounding_sized && small.Has(i);
  });
  if (has_alternatives) verdict.first_expected.reset();
  return verdict;
}

}  // namespace convcheck

// Compiled once for each instruction set, with CONVCHECK_KERNELS as the name of its table and with
// Eigen's namespace renamed. The linker keeps one copy of an inline function for the whole program,
// so this file calls none from the standard library or from convcheck. A test checks its symbols.
#include "oracle/fast/kernels.h"

#include <Eigen/Core>
#include <type_traits>

namespace convcheck::fast {

namespace {

namespace simd = Eigen::internal;

template <typename T>
using Packet = typename simd::packet_traits<T>::type;
template <typename T>
constexpr int kPacketSize = simd::packet_traits<T>::size;

// A block's accumulators take three quarters of the registers.
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
constexpr int kRows = 12;
#else
constexpr int kRows = 6;
#endif
constexpr int kPackets = 2;
template <typename T>
constexpr int kColumns = kPackets * kPacketSize<T>;
static_assert(kRowMultiple % kRows == 0 && kColumnMultiple % kColumns<float> == 0);

template <typename T>
constexpr T kInfinite = __builtin_inf();

// --- Reading ---

// Calls use(read), where read(offset) gives an element as a T.
template <typename T, typename Use>
void WithReader(Source source, const Use& use) {
  const auto as = [&]<typename Native>(Native) {
    use([data = source.data](Offset offset) {
      Native value;
      __builtin_memcpy(static_cast<void*>(&value), data + offset * sizeof value, sizeof value);
      return static_cast<T>(value);
    });
  };
  if (source.data == nullptr) return use([](Offset) { return T{1}; });
  switch (source.type) {
    case ElementType::kPred:
    case ElementType::kU8:
      return as(uint8_t{});
    case ElementType::kS4:
    case ElementType::kS8:
      return as(int8_t{});
    case ElementType::kS32:
      return as(int32_t{});
    case ElementType::kF8E4M3:
    case ElementType::kF8E5M2:
      return use([data = source.data, values = Float8Values(source.type)](Offset offset) {
        return static_cast<T>(values[data[offset]]);
      });
    case ElementType::kF16:
      return as(Eigen::half());
    case ElementType::kBF16:
      return as(Eigen::bfloat16());
    case ElementType::kF32:
      return as(float{});
    case ElementType::kF64:
      return as(double{});
  }
}

template <typename T>
void Gather(Source source, const Lanes& lanes, const Offset* __restrict offsets, int count,
            T* __restrict out) {
  const int64_t width = lanes.width;
  bool consecutive = lanes.present == ~uint64_t{0} >> (64 - width);
  if (!consecutive) __builtin_memset(out, 0, count * width * sizeof(T));
  for (int l = 1; consecutive && l < width; ++l) {
    consecutive = lanes.offsets[l] == lanes.offsets[0] + l;
  }
  WithReader<T>(source, [&](const auto& read) {
    if (consecutive) {
      for (int64_t k = 0; k < count; ++k) {
        const Offset first = lanes.offsets[0] + offsets[k];
        for (int64_t l = 0; l < width; ++l) out[k * width + l] = read(first + l);
      }
      return;
    }
    for (uint64_t rest = lanes.present; rest != 0; rest &= rest - 1) {
      const int64_t l = __builtin_ctzll(rest);
      const Offset lane = lanes.offsets[l];
#pragma GCC unroll 4
      for (int64_t k = 0; k < count; ++k) out[k * width + l] = read(lane + offsets[k]);
    }
  });
}

// --- One element, from its bits and without branches, so that loops over these vectorize ---

template <typename T>
struct Element {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  static constexpr int kPlaces = sizeof(T) == 4 ? 23 : 52;
  static constexpr int kBias = sizeof(T) == 4 ? 127 : 1023;
  static constexpr Bits kHidden = Bits{1} << kPlaces;
  static constexpr Bits kInfinityBits = (2 * kBias + 1) * kHidden;

  explicit Element(T value)
      : size(__builtin_bit_cast(Bits, value) & (kInfinityBits | (kHidden - 1))) {}

  static Bits Log2(Bits value) {
    return (__builtin_bit_cast(Bits, static_cast<T>(value)) >> kPlaces) - kBias;
  }
  bool finite() const { return size < kInfinityBits; }
  bool term() const { return finite() & (size != 0); }
  T magnitude() const { return __builtin_bit_cast(T, size); }
  Bits significand() const { return size < kHidden ? size : (size & (kHidden - 1)) | kHidden; }
  Bits trailing_zeros() const { return Log2(significand() & -significand()); }
  Bits quantum() const {
    return (size < kHidden ? 1 : size >> kPlaces) - kBias - kPlaces + trailing_zeros();
  }
  Bits length() const { return Log2(significand()) + 1 - trailing_zeros(); }

  Bits size;  // The bits of the absolute value, which sort as it does.
};

template <typename T>
void MapAll(Map map, const T* __restrict in, int64_t count, T* __restrict out) {
  using E = Element<T>;
  const auto each = [&](const auto& function) {
    for (int64_t i = 0; i < count; ++i) out[i] = function(in[i], E(in[i]));
  };
  const auto sign = [](T v) { return v > 0 ? T{1} : v < 0 ? T{-1} : T{0}; };
  switch (map) {
    case Map::kValue:
      return each([](T v, E) { return v; });
    case Map::kFinite:
      return each([](T v, E e) { return e.finite() ? v : T{0}; });
    case Map::kMagnitude:
      return each([](T, E e) { return e.finite() ? e.magnitude() : T{0}; });
    case Map::kIsTerm:
      return each([](T, E e) { return e.term() ? T{1} : T{0}; });
    case Map::kIsNonFinite:
      return each([](T, E e) { return e.finite() ? T{0} : T{1}; });
    case Map::kSign:
      return each([&](T v, E) { return sign(v); });
    case Map::kInfiniteSign:
      return each([&](T v, E e) { return e.finite() ? T{0} : sign(v); });
    case Map::kSizeOrNone:
      return each([](T, E e) { return e.term() ? e.magnitude() : -kInfinite<T>; });
    case Map::kQuantum:
      return each([](T, E e) { return e.term() ? static_cast<T>(e.quantum()) : kInfinite<T>; });
    case Map::kMinusBits:
      return each([](T, E e) { return e.term() ? static_cast<T>(-e.length()) : kInfinite<T>; });
    case Map::kSize:
      return each([](T, E e) { return e.term() ? e.magnitude() : kInfinite<T>; });
    case Map::kTermGate:
      return each([](T, E e) { return e.term() ? T{0} : kInfinite<T>; });
    case Map::kNonZeroGate:
      return each([](T, E e) { return e.size != 0 ? T{0} : kInfinite<T>; });
  }
}

template <typename T>
T Least(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
T Greatest(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
void CountBlock(const T* values, int count, Census& census) {
  using E = Element<T>;
  using Bits = typename E::Bits;
  constexpr Bits kAboveAny = 1 << 20;
  Bits terms = 0;
  Bits finite = 0;
  Bits smallest = E::kInfinityBits;
  Bits largest = 0;
  Bits quantum = census.quantum;
  Bits bits = census.bits;
  for (int i = 0; i < count; ++i) {
    const E e(values[i]);
    const Bits term = -static_cast<Bits>(e.term());  // A mask.
    terms -= term;
    finite += static_cast<Bits>(e.finite());
    smallest = Least(smallest, (e.size & term) | (E::kInfinityBits & ~term));
    largest = Greatest(largest, e.size & term);
    quantum = Least(quantum, (e.quantum() & term) | (kAboveAny & ~term));
    bits = Greatest(bits, e.length() & term);
  }
  census = {.terms = census.terms + terms,
            .non_finite = census.non_finite + count - finite,
            .smallest = Least<double>(census.smallest, __builtin_bit_cast(T, smallest)),
            .largest = Greatest<double>(census.largest, __builtin_bit_cast(T, largest)),
            .quantum = static_cast<int>(quantum),
            .bits = static_cast<int>(bits)};
}

template <typename T>
void Count(Source source, int64_t begin, int64_t end, Census& census) {
  constexpr int64_t kBlock = 1024;
  T values[kBlock];
  for (; begin < end; begin += kBlock) {
    const int64_t count = Least(kBlock, end - begin);
    WithReader<T>(source, [&](const auto& read) {
      for (int64_t i = 0; i < count; ++i) values[i] = read(begin + i);
    });
    CountBlock(values, static_cast<int>(count), census);
  }
}

template <typename T>
bool AllAtMost(const T* values, const T* limits, int64_t count) {
  int above = 0;
  for (int64_t i = 0; i < count; ++i) above |= static_cast<int>(values[i] > limits[i]);
  return above == 0;
}

// --- Multiplying ---

// a b - product, exactly.
template <typename T>
EIGEN_ALWAYS_INLINE Packet<T> ProductError(Packet<T> a, Packet<T> b, Packet<T> product) {
#ifdef EIGEN_VECTORIZE_FMA
  return simd::pmadd(a, b, simd::pnegate(product));
#else
  // Here pmadd may round twice.
  T lanes[3][kPacketSize<T>];
  simd::pstoreu(lanes[0], a);
  simd::pstoreu(lanes[1], b);
  simd::pstoreu(lanes[2], product);
  for (int i = 0; i < kPacketSize<T>; ++i) {
    lanes[2][i] = __builtin_fma(lanes[0][i], lanes[1][i], -lanes[2][i]);
  }
  return simd::ploadu<Packet<T>>(lanes[2]);
#endif
}

// Accumulators in registers.
template <typename T, Algebra kAlgebra, int kHeight>
class Block {
 public:
  EIGEN_ALWAYS_INLINE Block(Accumulators<T> home, int64_t offset) : home_(home), offset_(offset) {
    ForEach([&](int r, int p, int64_t at) {
      first_[r][p] = simd::ploadu<P>(home_.first + at);
      if constexpr (kCompensated) second_[r][p] = simd::ploadu<P>(home_.second + at);
    });
  }

  EIGEN_ALWAYS_INLINE void Store() const {
    ForEach([&](int r, int p, int64_t at) {
      simd::pstoreu(home_.first + at, first_[r][p]);
      if constexpr (kCompensated) simd::pstoreu(home_.second + at, second_[r][p]);
    });
  }

  EIGEN_ALWAYS_INLINE void Join(int r, int p, Packet<T> a, Packet<T> b) {
    using simd::padd, simd::psub;
    P& sum = first_[r][p];
    if constexpr (kAlgebra == Algebra::kDot) {
      sum = simd::pmadd(a, b, sum);
    } else if constexpr (kAlgebra == Algebra::kRoundedDot) {
      sum = padd(sum, simd::pmul(a, b));
    } else if constexpr (kAlgebra == Algebra::kLeast) {
      sum = simd::pmin(sum, padd(a, b));
    } else if constexpr (kAlgebra == Algebra::kPositives) {
      sum = padd(sum, simd::pmax(padd(a, b), simd::pset1<P>(0)));
    } else {
      const P product = simd::pmul(a, b);
      const P total = padd(sum, product);
      const P taken = psub(total, sum);
      const P lost = padd(psub(sum, psub(total, taken)), psub(product, taken));
      second_[r][p] = padd(second_[r][p], padd(lost, ProductError<T>(a, b, product)));
      sum = total;
    }
  }

 private:
  using P = Packet<T>;
  static constexpr bool kCompensated = kAlgebra == Algebra::kCompensated;

  template <typename Visit>
  EIGEN_ALWAYS_INLINE void ForEach(const Visit& visit) const {
#pragma GCC unroll 12
    for (int r = 0; r < kHeight; ++r) {
#pragma GCC unroll 2
      for (int p = 0; p < kPackets; ++p) {
        visit(r, p, offset_ + r * home_.stride + p * kPacketSize<T>);
      }
    }
  }

  Accumulators<T> home_;
  int64_t offset_;
  P first_[kHeight][kPackets];
  P second_[kHeight][kPackets];
};

template <typename T, Algebra kAlgebra>
void MultiplyPanel(const T* a, const T* b, int depth, Accumulators<T> out, int64_t column) {
  constexpr int kHeight = kAlgebra == Algebra::kCompensated ? kRows / 3 : kRows;
  for (int row = 0; row < kRows; row += kHeight) {
    Block<T, kAlgebra, kHeight> block(out, row * out.stride + column);
    for (int64_t k = 0; k < depth; ++k) {
      const auto left = simd::ploadu<Packet<T>>(b + k * kColumns<T>);
      const auto right = simd::ploadu<Packet<T>>(b + k * kColumns<T> + kPacketSize<T>);
#pragma GCC unroll 12
      for (int r = 0; r < kHeight; ++r) {
        const auto value = simd::pset1<Packet<T>>(a[k * kRows + row + r]);
        block.Join(r, 0, value, left);
        block.Join(r, 1, value, right);
      }
    }
    block.Store();
  }
}

// Calls use(constant) with the algebra as a compile-time constant.
template <typename Use>
void WithAlgebra(Algebra algebra, const Use& use) {
  using enum Algebra;
  switch (algebra) {
    case kDot:
      return use(std::integral_constant<Algebra, kDot>());
    case kRoundedDot:
      return use(std::integral_constant<Algebra, kRoundedDot>());
    case kCompensated:
      return use(std::integral_constant<Algebra, kCompensated>());
    case kLeast:
      return use(std::integral_constant<Algebra, kLeast>());
    case kPositives:
      return use(std::integral_constant<Algebra, kPositives>());
  }
}

template <typename T>
void Multiply(Algebra algebra, const T* a, const T* b, int depth, int panels, Accumulators<T> out) {
  WithAlgebra(algebra, [&]<typename Constant>(Constant) {
    for (int64_t column = 0; column < panels * kColumns<T>; column += kColumns<T>) {
      MultiplyPanel<T, Constant::value>(a, b + column * depth, depth, out, column);
    }
  });
}

// Neighbouring panels stand in for rows, so that more sums are under way at once.
template <typename T, Algebra kAlgebra, int kPanels>
void MultiplyPanelsOfLanes(const T* a, const T* b, const Pair* pairs, int depth,
                           Accumulators<T> out, int64_t column) {
  Block<T, kAlgebra, kPanels> block({out.first, out.second, kColumns<T>}, column);
  for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (int p = 0; p < kPanels * kPackets; ++p) {
      const int64_t lane = column + p * kPacketSize<T>;
      block.Join(p / kPackets, p % kPackets, simd::ploadu<Packet<T>>(a + pairs[k].a + lane),
                 simd::ploadu<Packet<T>>(b + pairs[k].b + lane));
    }
  }
  block.Store();
}

template <typename T>
void MultiplyLanes(Algebra algebra, const T* a, const T* b, const Pair* pairs, int depth,
                   int panels, Accumulators<T> out) {
  WithAlgebra(algebra, [&]<typename Constant>(Constant) {
    int panel = 0;
    for (; panel + 2 <= panels; panel += 2) {
      MultiplyPanelsOfLanes<T, Constant::value, 2>(a, b, pairs, depth, out, panel * kColumns<T>);
    }
    if (panel < panels) {
      MultiplyPanelsOfLanes<T, Constant::value, 1>(a, b, pairs, depth, out, panel * kColumns<T>);
    }
  });
}

template <typename T>
constexpr Kernels<T> kKernels = {kRows,       kColumns<T>,      Gather<T>,    MapAll<T>,
                                 Multiply<T>, MultiplyLanes<T>, AllAtMost<T>, Count<T>};

}  // namespace

constinit const KernelSet CONVCHECK_KERNELS = {kKernels<float>, kKernels<double>};

}  // namespace convcheck::fast

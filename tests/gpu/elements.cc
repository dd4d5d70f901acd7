#include "tests/gpu/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace convcheck::gpu {
namespace {

// An IEEE-style format of 8 or 16 bits. The first three fields are encodings.
struct Narrow {
  int sign;
  int largest;   // The finite value. Above it come infinity, if there is one, and NaN.
  int overflow;  // What a larger value becomes.
  int fraction_bits;
  int min_exponent;

  long double Decode(int bits) const {
    const int magnitude = bits & (sign - 1);
    if (magnitude > largest + 1 || magnitude == sign - 1) return NAN;
    const int steps = std::max((magnitude >> fraction_bits) - 1, 0);
    const long double value = magnitude > largest
                                  ? INFINITY
                                  : std::ldexp(magnitude - (steps << fraction_bits),
                                               min_exponent + steps - fraction_bits);
    return bits == magnitude ? value : -value;
  }

  int Encode(long double value) const {
    if (std::isnan(value)) return sign - 1;
    int magnitude = overflow;
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), min_exponent);
      // A significand that rounds up to the next power of two carries into the exponent.
      const int significand = std::lrint(std::ldexp(std::abs(value), fraction_bits - exponent));
      magnitude = std::min(((exponent - min_exponent) << fraction_bits) + significand, magnitude);
    }
    return magnitude | (std::signbit(value) ? sign : 0);
  }
};
constexpr Narrow kHalf = {0x8000, 0x7BFF, 0x7C00, /*fraction_bits=*/10, /*min_exponent=*/-14};
constexpr Narrow kBfloat = {0x8000, 0x7F7F, 0x7F80, /*fraction_bits=*/7, /*min_exponent=*/-126};
constexpr Narrow kE4m3 = {0x80, 0x7E, 0x7E, /*fraction_bits=*/3, /*min_exponent=*/-6};
constexpr Narrow kE5m2 = {0x80, 0x7B, 0x7B, /*fraction_bits=*/2, /*min_exponent=*/-14};

template <typename T>
T Get(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
void Put(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

template <typename T>
T Saturate(long double value) {
  if (std::isnan(value)) return 0;
  return static_cast<T>(std::clamp<long double>(std::rint(value), std::numeric_limits<T>::min(),
                                                std::numeric_limits<T>::max()));
}

int64_t Bytes(cudnnDataType_t type) {
  switch (type) {
    case CUDNN_DATA_BOOLEAN:
    case CUDNN_DATA_INT8:
    case CUDNN_DATA_FP8_E4M3:
    case CUDNN_DATA_FP8_E5M2:
      return 1;
    case CUDNN_DATA_HALF:
    case CUDNN_DATA_BFLOAT16:
      return 2;
    case CUDNN_DATA_DOUBLE:
      return 8;
    default:
      return 4;
  }
}

long double LoadOne(cudnnDataType_t type, const std::byte* at) {
  switch (type) {
    case CUDNN_DATA_FP8_E4M3:
      return kE4m3.Decode(Get<uint8_t>(at));
    case CUDNN_DATA_FP8_E5M2:
      return kE5m2.Decode(Get<uint8_t>(at));
    case CUDNN_DATA_BOOLEAN:
    case CUDNN_DATA_INT8:
      return Get<int8_t>(at);
    case CUDNN_DATA_INT32:
      return Get<int32_t>(at);
    case CUDNN_DATA_HALF:
      return kHalf.Decode(Get<uint16_t>(at));
    case CUDNN_DATA_BFLOAT16:
      return kBfloat.Decode(Get<uint16_t>(at));
    case CUDNN_DATA_DOUBLE:
      return Get<double>(at);
    default:
      return Get<float>(at);
  }
}

void StoreOne(cudnnDataType_t type, long double value, std::byte* at) {
  switch (type) {
    case CUDNN_DATA_FP8_E4M3:
      return Put<uint8_t>(at, kE4m3.Encode(value));
    case CUDNN_DATA_FP8_E5M2:
      return Put<uint8_t>(at, kE5m2.Encode(value));
    case CUDNN_DATA_BOOLEAN:
    case CUDNN_DATA_INT8:
      return Put(at, Saturate<int8_t>(value));
    case CUDNN_DATA_INT32:
      return Put(at, Saturate<int32_t>(value));
    case CUDNN_DATA_HALF:
      return Put<uint16_t>(at, kHalf.Encode(value));
    case CUDNN_DATA_BFLOAT16:
      return Put<uint16_t>(at, kBfloat.Encode(value));
    case CUDNN_DATA_DOUBLE:
      return Put(at, static_cast<double>(value));
    default:
      return Put(at, static_cast<float>(value));
  }
}

int64_t ByteOffset(const Layout& layout, const Dims& index) {
  int64_t blocks = 0;
  for (size_t dim = 0; dim < index.size(); ++dim) {
    blocks += (dim == 1 ? index[dim] / layout.block : index[dim]) * layout.strides[dim];
  }
  return (blocks * layout.block + index[1] % layout.block) * Bytes(layout.type);
}

}  // namespace

int64_t Product(const Dims& dims) {
  int64_t product = 1;
  for (const int64_t size : dims) product *= size;
  return product;
}

bool Next(Dims& index, const Dims& dims) {
  for (size_t dim = dims.size(); dim-- > 0;) {
    if (++index[dim] < dims[dim]) return true;
    index[dim] = 0;
  }
  return false;
}

int64_t Extent(const Layout& layout) {
  Dims last = layout.dims;
  for (int64_t& size : last) --size;
  return ByteOffset(layout, last) + Bytes(layout.type);
}

Values Load(const Layout& layout, const std::byte* data) {
  Values values(Product(layout.dims));
  Dims index(layout.dims.size());
  for (long double& value : values) {
    value = LoadOne(layout.type, data + ByteOffset(layout, index));
    Next(index, layout.dims);
  }
  return values;
}

void Store(const Layout& layout, const Values& values, std::byte* data) {
  Dims index(layout.dims.size());
  for (const long double value : values) {
    StoreOne(layout.type, value, data + ByteOffset(layout, index));
    Next(index, layout.dims);
  }
}

}  // namespace convcheck::gpu

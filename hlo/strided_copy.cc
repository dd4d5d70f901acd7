#include "hlo/strided_copy.h"

#include <cstring>

namespace convcheck {

namespace {

template <int kWidth>
void CopyElements(const StridedCopy& copy, const uint8_t* from, uint8_t* to) {
  copy.ForEach(
      [=](int64_t i, int64_t j) { std::memcpy(to + j * kWidth, from + i * kWidth, kWidth); });
}

}  // namespace

void StridedCopy::Run(ElementType type, const uint8_t* from, uint8_t* to) const {
  switch (ByteWidth(type)) {
    case 1:
      return CopyElements<1>(*this, from, to);
    case 2:
      return CopyElements<2>(*this, from, to);
    case 4:
      return CopyElements<4>(*this, from, to);
    default:
      return CopyElements<8>(*this, from, to);
  }
}

}  // namespace convcheck

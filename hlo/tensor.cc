#include "hlo/tensor.h"

namespace convcheck {

Tensor::Tensor(ElementType type, Dims dims)
    : type_(type), dims_(std::move(dims)), bytes_(Product(dims_) * ByteWidth(type)) {}

Tensor::Tensor(ElementType type, Dims dims, absl::Span<const double> values)
    : Tensor(type, std::move(dims)) {
  CONVCHECK_CHECK(std::ssize(values) == size());
  for (size_t i = 0; i < values.size(); ++i) Set(i, values[i]);
}

std::vector<double> Tensor::ToDoubles() const {
  std::vector<double> values(size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = Get(i);
  return values;
}

}  // namespace convcheck

#include "hlo/shape.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"

namespace convcheck {

int64_t Shape::size() const { return Product(dims); }

Shape ArrayShape(ElementType type, Dims dims) {
  Dims layout = DefaultLayout(static_cast<int>(dims.size()));
  return {.type = type, .dims = std::move(dims), .layout = std::move(layout)};
}

Shape TupleShape(std::vector<Shape> elements) {
  return {.is_tuple = true, .elements = std::move(elements)};
}

Dims DefaultLayout(int rank) {
  Dims layout(rank);
  std::iota(layout.rbegin(), layout.rend(), 0);
  return layout;
}

bool Compatible(const Shape& a, const Shape& b) {
  return a.is_tuple == b.is_tuple && a.type == b.type && a.dims == b.dims &&
         std::ranges::equal(a.elements, b.elements, Compatible);
}

absl::Status VerifyShape(const Shape& shape) {
  for (const Shape& element : shape.elements) RETURN_IF_ERROR(VerifyShape(element));
  if (shape.rank() > kMaxRank) {
    return Invalid("rank ", shape.rank(), " is above the limit of ", kMaxRank);
  }
  int64_t count = 1;
  for (const int64_t size : shape.dims) {
    if (size < 0) return Invalid("negative dimension in ", ToString(shape));
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      return Invalid("the size of ", ToString(shape), " overflows the limit of 2^56 elements");
    }
  }
  if (shape.layout.size() != shape.dims.size() || !IsPermutation(shape.layout)) {
    return Invalid("the layout of ", ToString(shape), " is not a permutation of its dimensions");
  }
  return absl::OkStatus();
}

std::string ToString(const Shape& shape) {
  if (shape.is_tuple) {
    std::string text = "(";
    for (const Shape& element : shape.elements) {
      absl::StrAppend(&text, text.size() > 1 ? ", " : "", ToString(element));
    }
    return text + ")";
  }
  std::string text = absl::StrCat(kTypeNames[shape.type], "[", absl::StrJoin(shape.dims, ","), "]");
  if (shape.layout != DefaultLayout(shape.rank())) {
    absl::StrAppend(&text, "{", absl::StrJoin(shape.layout, ","), "}");
  }
  return text;
}

int64_t Product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

Dims Iota(int64_t count) {
  Dims values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

bool IsPermutation(const Dims& values) {
  Dims sorted = values;
  std::ranges::sort(sorted);
  return sorted == Iota(std::ssize(values));
}

Dims Gather(const Dims& values, const Dims& order) {
  Dims result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[i] = values[order[i]];
  return result;
}

Dims Scatter(const Dims& values, const Dims& order) {
  Dims result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = values[i];
  return result;
}

Dims Strides(const Dims& dims, const Dims& layout) {
  Dims strides(dims.size());
  int64_t stride = 1;
  for (const int64_t d : layout) {
    strides[d] = stride;
    stride *= dims[d];
  }
  return strides;
}

Dims RowMajorStrides(const Dims& dims) {
  return Strides(dims, DefaultLayout(static_cast<int>(dims.size())));
}

Dims IndexAt(const Dims& dims, int64_t offset) {
  Dims index(dims.size());
  for (int64_t d = std::ssize(dims) - 1; d >= 0; --d) {
    index[d] = offset % dims[d];
    offset /= dims[d];
  }
  return index;
}

}  // namespace convcheck

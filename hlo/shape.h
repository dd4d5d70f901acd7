// Shapes: an element type with dimensions and a layout, or a tuple of shapes.
#ifndef CONVCHECK_HLO_SHAPE_H_
#define CONVCHECK_HLO_SHAPE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "base/status.h"
#include "hlo/element_type.h"

namespace convcheck {

// Sizes, indices, strides or dimension numbers.
using Dims = absl::InlinedVector<int64_t, 6>;

inline constexpr int kMaxRank = 32;
// Of the dimensions that are not 0, so that no product of them and no byte count can overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

struct Shape {
  ElementType type = ElementType::kF32;
  Dims dims;
  // Dimension numbers from minor to major. A layout never changes logical values.
  Dims layout;
  bool is_tuple = false;
  std::vector<Shape> elements;

  int rank() const { return static_cast<int>(dims.size()); }
  int64_t size() const;
  bool operator==(const Shape&) const = default;
};

// With the default, row-major layout.
Shape ArrayShape(ElementType type, Dims dims);
Shape TupleShape(std::vector<Shape> elements);
Dims DefaultLayout(int rank);

// Equal but for layouts.
bool Compatible(const Shape& a, const Shape& b);

// Checks the limits above, the signs of the dimensions and the layout.
absl::Status VerifyShape(const Shape& shape);

// "f32[2,3]", followed by the layout unless it is the default.
std::string ToString(const Shape& shape);

int64_t Product(const Dims& dims);
// 0, 1, ..., count - 1.
Dims Iota(int64_t count);
bool IsPermutation(const Dims& values);
// result[i] = values[order[i]], and the reverse: result[order[i]] = values[i].
Dims Gather(const Dims& values, const Dims& order);
Dims Scatter(const Dims& values, const Dims& order);

// Element strides of a dense array.
Dims Strides(const Dims& dims, const Dims& layout);
Dims RowMajorStrides(const Dims& dims);
// The index of the element at a row-major offset.
Dims IndexAt(const Dims& dims, int64_t offset);

// Steps `index` in row-major order. Returns false, with the index back at zero, after the last.
inline bool NextIndex(const Dims& dims, Dims& index) {
  for (int64_t d = std::ssize(dims) - 1; d >= 0; --d) {
    if (++index[d] < dims[d]) return true;
    index[d] = 0;
  }
  return false;
}

}  // namespace convcheck

#endif  // CONVCHECK_HLO_SHAPE_H_

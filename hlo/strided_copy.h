// A box of elements moved from one array to another. Transposing, slicing, padding, reversing,
// broadcasting and changing the layout are each one such copy.
#ifndef CONVCHECK_HLO_STRIDED_COPY_H_
#define CONVCHECK_HLO_STRIDED_COPY_H_

#include <cstdint>

#include "hlo/shape.h"

namespace convcheck {

struct StridedCopy {
  Dims counts;
  Dims from_strides;
  Dims to_strides;
  int64_t from_offset = 0;
  int64_t to_offset = 0;

  // Calls visit(from, to) with the element offsets of each move.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    if (counts.empty()) return visit(from_offset, to_offset);
    if (Product(counts) == 0) return;
    const Dims rows(counts.begin(), counts.end() - 1);
    const int64_t length = counts.back();
    const int64_t from_step = from_strides.back();
    const int64_t to_step = to_strides.back();
    Dims row(rows.size(), 0);
    do {
      int64_t from = from_offset;
      int64_t to = to_offset;
      for (size_t d = 0; d < row.size(); ++d) {
        from += row[d] * from_strides[d];
        to += row[d] * to_strides[d];
      }
      for (int64_t i = 0; i < length; ++i) visit(from + i * from_step, to + i * to_step);
    } while (NextIndex(rows, row));
  }

  // Moves elements of `type` bit for bit.
  void Run(ElementType type, const uint8_t* from, uint8_t* to) const;
};

}  // namespace convcheck

#endif  // CONVCHECK_HLO_STRIDED_COPY_H_

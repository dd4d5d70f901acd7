#include "oracle/movement.h"

#include <algorithm>

namespace convcheck {

namespace {

// Copies the elements that survive negative padding to their places.
StridedCopy PaddedCopy(const Instruction& pad, StridedCopy copy) {
  for (size_t d = 0; d < copy.counts.size(); ++d) {
    const auto [low, high, interior] = pad.padding[d];
    const int64_t step = copy.counts[d] > 1 ? interior + 1 : 1;
    const int64_t first = low < 0 ? (step - 1 - low) / step : 0;
    const int64_t dropped_last = high < 0 ? (step - 1 - high) / step : 0;
    copy.counts[d] = std::max<int64_t>(copy.counts[d] - first - dropped_last, 0);
    if (copy.counts[d] == 0) return copy;
    copy.from_offset += first * copy.from_strides[d];
    copy.to_offset += (low + first * step) * copy.to_strides[d];
    copy.to_strides[d] *= copy.counts[d] > 1 ? step : 1;
  }
  return copy;
}

}  // namespace

std::vector<Move> MovesOf(const Computation& computation, const Instruction& instruction) {
  const Dims& dims = instruction.shape.dims;
  const Dims& operand = computation[instruction.operands[0]].shape.dims;
  StridedCopy copy = {dims, RowMajorStrides(operand), RowMajorStrides(dims)};
  switch (instruction.opcode) {
    case Opcode::kTranspose:
      copy.from_strides = Gather(copy.from_strides, instruction.dimensions);
      break;
    case Opcode::kBroadcast: {
      Dims strides(dims.size(), 0);
      for (size_t d = 0; d < operand.size(); ++d) {
        strides[instruction.dimensions[d]] = copy.from_strides[d];
      }
      copy.from_strides = strides;
      break;
    }
    case Opcode::kSlice:
      for (size_t d = 0; d < dims.size(); ++d) {
        copy.from_offset += instruction.slice[d].start * copy.from_strides[d];
        copy.from_strides[d] *= dims[d] > 1 ? instruction.slice[d].stride : 1;
      }
      break;
    case Opcode::kReverse:
      for (const int64_t d : instruction.dimensions) {
        copy.from_offset += (dims[d] - 1) * copy.from_strides[d];
        copy.from_strides[d] *= -1;
      }
      break;
    case Opcode::kPad:
      return {{1, {dims, Dims(dims.size(), 0), copy.to_strides}},
              {0, PaddedCopy(instruction, {operand, copy.from_strides, copy.to_strides})}};
    case Opcode::kConcatenate: {
      std::vector<Move> moves;
      const int64_t axis = instruction.dimensions[0];
      for (const Id id : instruction.operands) {
        copy.counts = computation[id].shape.dims;
        copy.from_strides = RowMajorStrides(copy.counts);
        moves.push_back({static_cast<int>(moves.size()), copy});
        copy.to_offset += copy.counts[axis] * copy.to_strides[axis];
      }
      return moves;
    }
    default:  // copy and reshape
      copy = {{Product(dims)}, {1}, {1}};
  }
  return {{0, copy}};
}

void ForEachWindowElement(const Shape& operand, const Instruction& reduce_window,
                          absl::FunctionRef<void(int64_t, int64_t)> visit) {
  const Window& window = reduce_window.conv.window;
  const Dims strides = RowMajorStrides(operand.dims);
  Dims sizes;
  for (const WindowDimension& dim : window) sizes.push_back(dim.size);
  Dims p(sizes.size(), 0);
  Dims k(sizes.size(), 0);
  for (int64_t result = 0, count = reduce_window.shape.size(); result < count; ++result) {
    do {
      int64_t offset = 0;
      for (size_t d = 0; offset >= 0 && d < sizes.size(); ++d) {
        const int64_t u =
            p[d] * window[d].stride + k[d] * window[d].rhs_dilation - window[d].padding_low;
        const int64_t at = u / window[d].lhs_dilation;
        const bool inside = u >= 0 && u % window[d].lhs_dilation == 0 && at < operand.dims[d];
        offset = inside ? offset + at * strides[d] : -1;
      }
      visit(offset, result);
    } while (NextIndex(sizes, k));
    NextIndex(reduce_window.shape.dims, p);
  }
}

}  // namespace convcheck

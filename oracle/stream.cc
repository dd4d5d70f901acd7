#include "oracle/stream.h"

namespace convcheck {

int64_t Stream::Read::OffsetFor(int64_t offset) const {
  if (!broadcast) return offset;
  int64_t from = 0;
  for (const Axis& axis : axes) {
    // Many processors divide short numbers several times as fast.
    const int64_t index = (offset | axis.result_stride | axis.size) >> 32 == 0
                              ? static_cast<uint32_t>(offset) /
                                    static_cast<uint32_t>(axis.result_stride) %
                                    static_cast<uint32_t>(axis.size)
                              : offset / axis.result_stride % axis.size;
    from += index * axis.stride;
  }
  return from;
}

Stream::Stream(const Computation& computation, const Schedule& schedule, const Contract& contract,
               absl::FunctionRef<WholeValue(Id)> whole)
    : type_(computation.result_shape().type) {
  if (IsFloat(type_)) round_.emplace(FormatOf(type_));
  if (schedule.result == schedule.leader) return;
  const Bounds zero = Bounds::Of(Interval::Point(0));
  slots_ = {zero};  // For the operands that an instruction lacks.
  std::vector<int> slot_of(computation.size(), 0);
  const auto new_slot = [&](Id id) {
    slots_.push_back(zero);
    return slot_of[id] = static_cast<int>(slots_.size()) - 1;
  };
  const auto add_read = [&](Read read) {
    if (read.value.size() != 1) return reads_.push_back(std::move(read));
    slots_[read.slot] = read.value.At(0);
  };
  const auto slot = [&](Id id) {
    if (slot_of[id] == 0) add_read({new_slot(id), whole(id), /*broadcast=*/false});
    return slot_of[id];
  };

  for (Id id = 0; id <= schedule.result; ++id) {
    if (schedule.values[id].holding != Holding::kStreamed) continue;
    const Instruction& instruction = computation[id];
    const auto& operands = schedule.values[id].operands;
    if (id == schedule.leader) {
      leader_slot_ = new_slot(id);
    } else if (instruction.opcode == Opcode::kBroadcast) {
      Read read = {new_slot(id), whole(operands[0]), /*broadcast=*/true};
      const Dims& dims = ValueShape(computation[operands[0]]).dims;
      const Dims strides = RowMajorStrides(dims);
      const Dims result_strides = RowMajorStrides(instruction.shape.dims);
      for (size_t d = 0; d < dims.size(); ++d) {
        read.axes.push_back({result_strides[instruction.dimensions[d]], dims[d], strides[d]});
      }
      add_read(std::move(read));
    } else {
      std::array<int, 3> from = {};
      std::ranges::transform(operands, from.begin(), slot);
      const ElementType operand_type = ValueShape(computation[operands.back()]).type;
      steps_.push_back(
          {new_slot(id), ElementwiseBounds(instruction, contract, operand_type), from});
    }
  }
  result_slot_ = slot(schedule.result);
}

void Stream::Finish(absl::Span<Bounds> run) const {
  const auto finish = [&](const auto& convert) {
    for (Bounds& bounds : run) {
      if (bounds.values.has_numbers()) {
        bounds.values.low = convert(bounds.values.low);
        bounds.values.high = convert(bounds.values.high);
      }
      const double low = bounds.values.low;
      const double high = bounds.values.high;
      const bool weak = low < high && (bounds.weak || std::isinf(low) || std::isinf(high));
      bounds.vacuous = !weak && (bounds.vacuous || bounds.weak);
      bounds.weak = weak;
    }
  };
  if (round_) return finish(Rounder(*round_));
  finish([&](double value) { return ConvertTo(type_, value); });
}

void Stream::Run(absl::Span<const int64_t> offsets, Bounds* bounds) const {
  if (result_slot_ < 0) {
    for (size_t i = 0; i < offsets.size(); ++i) bounds[i].vacuous = bounds[i].mean_product == 0;
  } else {
    absl::InlinedVector<Bounds, 32> own(slots_.begin(), slots_.end());
    Bounds* slots = own.data();
    for (size_t i = 0; i < offsets.size(); ++i) {
      if (leader_slot_ >= 0) slots[leader_slot_] = bounds[i];
      // Made in place, since a copy would wait for the stores that made the original.
      for (const Read& read : reads_) {
        new (&slots[read.slot]) Bounds(read.value.At(read.OffsetFor(offsets[i])));
      }
      for (const auto& [slot, step, from] : steps_) {
        new (&slots[slot]) Bounds(step.Apply(slots[from[0]], slots[from[1]], slots[from[2]]));
      }
      bounds[i] = slots[result_slot_];
      bounds[i].vacuous = leader_slot_ >= 0 && slots[leader_slot_].mean_product == 0;
    }
  }
  Finish(absl::MakeSpan(bounds, offsets.size()));
}

}  // namespace convcheck

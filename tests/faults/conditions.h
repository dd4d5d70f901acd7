// Conditions and effects that many faults share.
#ifndef CONVCHECK_TESTS_FAULTS_CONDITIONS_H_
#define CONVCHECK_TESTS_FAULTS_CONDITIONS_H_

#include <algorithm>

#include "tests/faults/zoo.h"

namespace convcheck::zoo {

using enum ElementType;
using I = int64_t;

inline Condition Type(ElementType type) {
  return [=](const Job& j) { return j.x_type == type; };
}
inline Condition PassIs(uint32_t pass) {
  return [=](const Job& j) { return j.pass == pass; };
}
inline Condition Layout(uint32_t layout) {
  return [=](const Job& j) { return j.problem.layout == layout; };
}
inline Condition Rank(size_t rank) {
  return [=](const Job& j) { return j.axes.size() == rank; };
}
inline Condition ActivationIs(uint32_t activation) {
  return [=](const Job& j) { return j.activation == activation; };
}
inline Condition AnyAxis(bool (*test)(const Axis&)) {
  return [=](const Job& j) { return std::ranges::any_of(j.axes, test); };
}

inline Condition ResultType(ElementType type) {
  return [=](const Job& j) { return j.y_type == type; };
}
inline Condition EveryAxis(bool (*test)(const Axis&)) {
  return [=](const Job& j) { return std::ranges::all_of(j.axes, test); };
}
inline Condition KernelType(ElementType type) {
  return [=](const Job& j) { return j.w_type == type; };
}
// In the fixed place or in the list.
inline Condition HasOp(uint32_t kinds) {
  return [=](const Job& j) {
    return (j.activation & kinds) != 0 || std::ranges::any_of(j.post_ops, [=](const ListedOp& op) {
             return (op.kind & kinds) != 0;
           });
  };
}

inline bool Fused(const Job& j) { return j.pass == CONVCHECK_FUSED; }
inline bool FusedBias(const Job& j) { return Fused(j) && j.problem.bias != nullptr; }
inline bool HasIntegerBias(const Job& j) { return j.problem.integer_bias != nullptr; }
inline bool HasChannelScale(const Job& j) { return j.problem.channel_scale != nullptr; }
inline bool InputZeroPoint(const Job& j) { return j.x_zero_point != 0; }
inline bool ResultZeroPoint(const Job& j) { return j.y_zero_point != 0; }
inline bool ConstantKernel(const Job& j) { return j.problem.constant_kernel != 0; }
inline bool Float8(const Job& j) { return IsFloat8(j.x_type); }
inline bool HasSide(const Job& j) { return j.problem.side != nullptr; }
inline bool FeatureGroups(const Job& j) { return j.problem.feature_groups > 1; }
inline bool BatchGroups(const Job& j) { return j.problem.batch_groups > 1; }
inline bool Depthwise(const Job& j) { return FeatureGroups(j) && j.inputs == 1; }
inline bool Batched(const Job& j) { return j.batch > 1; }
inline bool Misaligned(const Job& j) { return j.problem.alignment < 16; }
inline bool Strided(const Job& j) {
  return std::ranges::any_of(j.axes, [](const Axis& a) { return a.stride > 1; });
}
inline bool Padded(const Job& j) {
  return std::ranges::any_of(j.axes, [](const Axis& a) { return a.low > 0 || a.high > 0; });
}
inline bool Cropped(const Job& j) {
  return std::ranges::any_of(j.axes, [](const Axis& a) { return a.low < 0 || a.high < 0; });
}
inline bool InputDilated(const Job& j) {
  return std::ranges::any_of(j.axes, [](const Axis& a) { return a.input_dilation > 1; });
}
inline bool KernelDilated(const Job& j) {
  return std::ranges::any_of(j.axes, [](const Axis& a) { return a.kernel_dilation > 1; });
}
inline bool Reversed(const Job& j) { return std::ranges::any_of(j.axes, &Axis::reversed); }

// Effects.
inline std::function<void(Job&)> EachAxis(void (*edit)(Axis&)) {
  return [=](Job& j) { std::ranges::for_each(j.axes, edit); };
}

inline std::function<void(Job&)> EachTap(void (*edit)(const Axis&, int64_t position,
                                                      int64_t window_position, Tap&)) {
  return [=](Job& j) {
    j.edit_tap = [=, &j](size_t d, int64_t p, int64_t k, Tap& tap) { edit(j.axes[d], p, k, tap); };
  };
}

inline std::function<void(Job&)> EachChannel(void (*edit)(const Job&, int64_t batch, int64_t output,
                                                          int64_t input, Channel&)) {
  return [=](Job& j) {
    j.edit_channel = [=, &j](int64_t n, int64_t o, int64_t i, Channel& c) { edit(j, n, o, i, c); };
  };
}

inline std::function<void(Job&)> Unwritten(bool (*skip)(const Job&, int64_t offset)) {
  return [=](Job& j) { j.skip_store = [=, &j](int64_t offset) { return skip(j, offset); }; };
}

inline bool Floats(const Job& j) { return IsFloat(j.x_type) && IsFloat(j.y_type); }
inline double BiasAt(const Job& j, int64_t offset) { return j.bias[j.Coordinate(offset, 1)]; }
inline double SideAt(const Job& j, int64_t offset) {
  return j.side.empty() ? 0 : j.side_scale * j.side[offset];
}

inline I Features(const Job& j) { return j.groups * j.outputs; }
// Where a tap reads in the dilated input. It is negative in the low padding.
inline I Place(const Axis& a, I p, I k) { return p * a.stride + k * a.kernel_dilation - a.low; }

inline std::function<void(Job&)> BeforeStore(void (*edit)(Job&)) {
  return [=](Job& j) { j.before_store = [=, &j] { edit(j); }; };
}
inline std::function<void(Job&)> AfterStore(void (*edit)(Job&)) {
  return [=](Job& j) { j.after_store = [=, &j] { edit(j); }; };
}

// Reads a buffer as if it were channels-first, whatever its strides say.
inline std::vector<double> ReadDense(const convcheck_tensor& tensor, const void* buffer) {
  std::vector<I> strides(tensor.rank, 1);
  for (int d = tensor.rank - 1; d > 0; --d) strides[d - 1] = strides[d] * tensor.dims[d];
  return Read(tensor, strides.data(), buffer);
}

// Gives each group the first group's values, as a missing offset does.
inline void RepeatFirstGroup(const Job& j, std::vector<double>& values) {
  const size_t group = values.size() / j.groups;
  for (size_t i = group; i < values.size(); ++i) values[i] = values[i % group];
}

// A load whose value is never used. `offset` is in bytes.
inline void Touch(const void* buffer, I offset) {
  [[maybe_unused]] const char unused = static_cast<const volatile char*>(buffer)[offset];
}

inline convcheck_contract Declared(convcheck_contract contract = {}) {
  contract.struct_size = sizeof contract;
  return contract;
}

inline std::vector<Fault> Joined(std::initializer_list<std::vector<Fault>> parts) {
  std::vector<Fault> all;
  for (const std::vector<Fault>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// Changes each element of the tensors that the pass multiplies.
inline void EditOperands(Job& j, const std::function<double(double)>& edit) {
  for (std::vector<double>* values : {&j.x, &j.w, &j.y}) {
    if (values != &j.result()) std::ranges::transform(*values, values->begin(), edit);
  }
}

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_CONDITIONS_H_

// A call as a kernel library sees it: the convcheck_problem of convcheck/plugin.h, and its tensors
// in the library's layout.
#ifndef CONVCHECK_BACKENDS_PROBLEM_H_
#define CONVCHECK_BACKENDS_PROBLEM_H_

#include <array>
#include <deque>
#include <vector>

#include "cases/case.h"
#include "conv/layouts.h"
#include "convcheck/plugin.h"
#include "hlo/strided_copy.h"
#include "rewrites/capabilities.h"
#include "rewrites/steps.h"

namespace convcheck {

// As the plugin header and the worker protocol call them.
inline constexpr Names<Role, 11> kTensorNames = {{"x", "w", "y", "channel_scale", "side", "bias",
                                                  "integer_bias", "slope", "addend", "factor",
                                                  "w_zero_points"}};

// What a result, a workspace and the gaps of an operand hold before a run. As any float it is NaN.
inline constexpr uint8_t kPoison = 0xff;

// Makes the target dense, with `block` consecutive features as its innermost dimension.
StridedCopy InFeatureBlocks(StridedCopy copy, int64_t block);

class Problem {
 public:
  // The capabilities must take `call`, and outlive the problem. `layout` is one of the header's, or
  // 0 for the one that suits the call best.
  Problem(const Capabilities& capabilities, Conv call, const Conditions& conditions,
          uint32_t layout = 0);
  // The description points into the object.
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  const Conv& call() const { return call_; }
  const convcheck_problem& described() const { return problem_; }
  const Capabilities& capabilities() const { return capabilities_; }
  // As far as the library declares them.
  const Conditions& conditions() const { return conditions_; }
  // A change of layout, and the conditions that were given up.
  const Steps& steps() const { return steps_; }
  // Whether the tensor is that of an entry in the list of post-ops.
  bool IsListed(Role role) const;

  // In the order of the call's operands.
  const std::vector<Role>& operands() const { return operands_; }
  Role result() const { return call_.ResultRole(); }
  // As the module has it, and in canonical order.
  const Shape& shape(Role role) const { return tensors_[role].shape; }
  const Dims& dims(Role role) const { return tensors_[role].dims; }
  // As the library has it: its strides in canonical order, and its elements with their gaps.
  const Dims& strides(Role role) const { return tensors_[role].strides; }
  int64_t span(Role role) const { return tensors_[role].span; }
  bool HasGaps(Role role) const { return span(role) != shape(role).size(); }
  uint32_t AlignmentOf(Role role) const;

  // Whether the library takes the tensor as a Tensor holds it, so that packing would only copy it.
  bool TakesAsItIs(Role role, int64_t feature_block) const;

  // An operand into the library's layout, and a result out of it. An s4 takes a whole byte here.
  void Pack(Role role, const Tensor& tensor, int64_t feature_block, uint8_t* to) const;
  // DataLoss if a gap no longer holds the byte `gap`.
  absl::StatusOr<Tensor> Unpack(Role role, const uint8_t* from, int64_t feature_block,
                                uint8_t gap = kPoison) const;

 private:
  struct Described {
    Shape shape;
    Dims dims;         // These three in canonical order.
    Dims own_strides;  // In a Tensor.
    Dims strides;
    int64_t span = 0;
    convcheck_tensor tensor;
  };

  void KeepDeclaredConditions();
  void ChooseLayout(uint32_t layout);
  void DescribePostOps();
  bool IsImage(Role role) const;
  const convcheck_tensor* Describe(Role role);
  void DescribeWindow();
  StridedCopy Packing(Role role, int64_t block) const;

  const Capabilities& capabilities_;
  Conv call_;
  Conditions conditions_;
  std::vector<Role> operands_;
  ByRole<Described> tensors_;
  std::array<Dims, 6> window_;
  std::deque<convcheck_post_op> post_ops_;
  std::vector<const convcheck_post_op*> post_op_pointers_;
  Steps steps_;
  convcheck_problem problem_ = {};
};

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PROBLEM_H_

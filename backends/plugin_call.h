// One cuDNN-style call as a plugin sees it: the described problem, and its run on guarded buffers.
#ifndef CONVCHECK_BACKENDS_PLUGIN_CALL_H_
#define CONVCHECK_BACKENDS_PLUGIN_CALL_H_

#include <array>

#include "backends/plugin.h"
#include "oracle/evaluator.h"

namespace convcheck {

class PluginCall {
 public:
  // The plugin's capabilities must take `call`.
  PluginCall(Plugin& plugin, const Computation& computation, const Instruction& call,
             const Conditions& conditions);
  // The problem points into the object.
  PluginCall(const PluginCall&) = delete;
  PluginCall& operator=(const PluginCall&) = delete;

  const convcheck_problem& problem() const { return problem_; }
  // Whether the plugin's layout differs from the one in the module.
  bool repacks() const { return repacks_; }

  absl::StatusOr<Tensor> Run(const PluginVariant& variant, Operands operands) const;

 private:
  enum Slot { kX, kW, kY, kBias, kSide };
  struct Described {
    Shape shape;
    Dims labels;
    Dims dims;  // These two in canonical order.
    Dims strides;
    convcheck_tensor tensor;
  };

  void ChooseLayout();
  void DescribeWindow(const Window& window);
  uint32_t AlignmentOf(Slot slot) const;

  Plugin& plugin_;
  Conditions conditions_;
  std::vector<Slot> operand_slots_;
  Slot result_slot_ = kY;
  std::vector<Described> tensors_;  // By slot.
  std::array<Dims, 6> window_;
  bool repacks_ = false;
  convcheck_problem problem_ = {};
};

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_PLUGIN_CALL_H_

#include "backends/plugin_backend.h"

#include <algorithm>
#include <deque>

#include "backends/plugin_call.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

// A lowered module, shared by its variants.
struct Plan {
  Lowered lowered;
  std::deque<PluginCall> calls;                      // In the module's order.
  std::vector<std::vector<PluginVariant>> variants;  // For each call.
};

bool SameProblem(const Computation& entry, const Instruction& a, const Instruction& b) {
  return a.target == b.target && a.conv == b.conv && a.shape == b.shape &&
         a.backend_config == b.backend_config &&
         std::ranges::equal(a.operands, b.operands,
                            [&](Id x, Id y) { return entry[x].shape == entry[y].shape; });
}

// The variant that runs every call under one name. Nothing if a call lacks that name.
std::optional<Variant> Combine(const std::shared_ptr<const Plan>& plan, const PluginVariant& first,
                               bool plans_only) {
  Variant variant = {.name = first.name, .contract = first.contract, .steps = plan->lowered.steps};
  std::vector<const PluginVariant*> choices;
  for (const std::vector<PluginVariant>& offered : plan->variants) {
    const auto found = std::ranges::find(offered, first.name, &PluginVariant::name);
    if (found == offered.end()) return std::nullopt;
    variant.contract = Weakest(variant.contract, found->contract);
    choices.push_back(&*found);
  }
  variant.contract.may_spread_nan |= plan->lowered.inserted_zeros;
  if (plans_only) return variant;
  variant.run = [plan, choices](absl::Span<const Tensor> inputs) {
    size_t next = 0;
    return Evaluate(plan->lowered.module, inputs, [&](const Instruction&, Operands operands) {
      ++next;
      return plan->calls[next - 1].Run(*choices[next - 1], operands);
    });
  };
  return variant;
}

class PluginBackend : public Backend {
 public:
  explicit PluginBackend(std::unique_ptr<Plugin> plugin) : plugin_(std::move(plugin)) {}

  BackendInfo info() const override { return plugin_->info(); }

  absl::StatusOr<std::vector<Variant>> ListVariants(const Module& module,
                                                    const Conditions& conditions,
                                                    const std::string& only) override {
    const auto plan = std::make_shared<Plan>();
    ASSIGN_OR_RETURN(plan->lowered,
                     Lower(module, plugin_->capabilities(), conditions.backward_passes));
    if (const absl::Status size = VerifyRunnable(plan->lowered.module); !size.ok()) {
      return Unsupported("once lowered, ", size.message());
    }
    const Computation& entry = plan->lowered.module.entry;
    const Instruction* previous = nullptr;
    for (const Instruction& instruction : entry.instructions) {
      if (instruction.opcode != Opcode::kCustomCall) continue;
      const PluginCall& call = plan->calls.emplace_back(*plugin_, entry, instruction, conditions);
      if (call.repacks()) plan->lowered.steps.insert("changed the layout");
      if (previous != nullptr && SameProblem(entry, *previous, instruction)) {
        plan->variants.push_back(plan->variants.back());
      } else {
        ASSIGN_OR_RETURN(plan->variants.emplace_back(),
                         plugin_->ListVariants(call.problem(), only));
      }
      previous = &instruction;
    }

    std::vector<Variant> variants;
    for (const PluginVariant& first : plan->variants[0]) {
      if (std::optional<Variant> variant =
              Combine(plan, first, plugin_->functions().plans_only != 0)) {
        variants.push_back(*std::move(variant));
      }
    }
    if (variants.empty() && only.empty()) {
      return Unsupported("no variant takes all of the module's convolutions");
    }
    return variants;
  }

 private:
  std::unique_ptr<Plugin> plugin_;
};

}  // namespace

std::unique_ptr<Backend> MakePluginBackend(std::unique_ptr<Plugin> plugin) {
  return std::make_unique<PluginBackend>(std::move(plugin));
}

}  // namespace convcheck

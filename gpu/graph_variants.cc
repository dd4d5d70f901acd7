#include "gpu/graph_variants.h"

#include <map>
#include <optional>
#include <set>
#include <string>

#include "gpu/contract.h"
#include "gpu/engine_choice.h"
#include "gpu/graph.h"

namespace convcheck::gpu {
namespace {

// Plans the variants of one problem with one feature block.
class VariantBuilder {
 public:
  VariantBuilder(const Problem& problem, int64_t feature_block, const PlanTarget& target,
                 std::vector<Variant>& variants)
      : problem_(problem),
        feature_block_(feature_block),
        planner_(problem, feature_block, target),
        variants_(variants) {}

  Status Add(const EngineChoice& choice) {
    const std::string name = BlockPrefix(feature_block_) + ToString(choice);
    Plan plan;
    CONVCHECK_GPU_RETURN_IF_FAILED(Annotate(planner_.Build(choice, plan), name));
    const convcheck_contract contract = ContractOf(problem_, plan.notes);
    if (!Permits(problem_, contract)) {
      return {CONVCHECK_UNSUPPORTED, name + " narrows operands, which the module forbids"};
    }
    const auto launch = [problem = problem_, descriptor = plan.descriptor](
                            const Device& device, const convcheck_buffers& buffers) -> Status {
      const Descriptor pack = BuildVariantPack(problem, buffers);
      CONVCHECK_GPU_RETURN_IF_FAILED(pack.status());
      return FromCudnn(device.calls().execute(device.handle(), descriptor.get(), pack.get()),
                       "executing the plan");
    };
    variants_.push_back({.name = name,
                         .contract = contract,
                         .workspace_bytes = static_cast<uint64_t>(plan.workspace_bytes),
                         .feature_block = feature_block_,
                         .takes_side = GraphHasSide(problem_),
                         .launch = launch});
    last_added_[choice.engine] = choice;
    return {};
  }

  Status AddAll(bool sweep_knobs) {
    if (planner_.status().unsupported()) return {};
    CONVCHECK_GPU_RETURN_IF_FAILED(planner_.status());

    std::vector<EngineChoice> choices(planner_.engine_count());
    for (size_t i = 0; i < choices.size(); ++i) choices[i].engine = i;
    // Suggestions are rebuilt from their knobs, as a replay will rebuild them from their names.
    CONVCHECK_GPU_RETURN_IF_FAILED(planner_.Suggest(choices));
    CONVCHECK_GPU_RETURN_IF_FAILED(AddEach(choices));
    if (!sweep_knobs) return {};

    choices.clear();
    for (const auto& [engine, base] : last_added_) {
      CONVCHECK_GPU_RETURN_IF_FAILED(planner_.Vary(base, choices));
    }
    return AddEach(choices);
  }

 private:
  Status AddEach(const std::vector<EngineChoice>& choices) {
    for (const EngineChoice& choice : std::set(choices.begin(), choices.end())) {
      if (!tried_.insert(choice).second) continue;
      Status status = Add(choice);
      if (!status.ok() && !status.unsupported()) return status;
    }
    return {};
  }

  const Problem& problem_;
  const int64_t feature_block_;
  const Planner planner_;
  std::vector<Variant>& variants_;
  std::set<EngineChoice> tried_;
  std::map<int64_t, EngineChoice> last_added_;  // By engine.
};

}  // namespace

Status AddGraphVariants(const Problem& problem, const PlanTarget& target, bool sweep_knobs,
                        std::vector<Variant>& variants) {
  for (const int64_t block : FeatureBlocks(problem)) {
    CONVCHECK_GPU_RETURN_IF_FAILED(
        VariantBuilder(problem, block, target, variants).AddAll(sweep_knobs));
  }
  return {};
}

Status AddGraphVariant(const Problem& problem, const PlanTarget& target, std::string_view name,
                       std::vector<Variant>& variants) {
  for (const int64_t block : FeatureBlocks(problem)) {
    const std::string prefix = BlockPrefix(block);
    if (!name.starts_with(prefix)) continue;
    const std::optional<EngineChoice> choice = ParseEngineChoice(name.substr(prefix.size()));
    if (choice.has_value()) return VariantBuilder(problem, block, target, variants).Add(*choice);
  }
  return {CONVCHECK_UNSUPPORTED, "there is no variant " + std::string(name) + " for this problem"};
}

}  // namespace convcheck::gpu

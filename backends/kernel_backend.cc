#include "backends/kernel_backend.h"

#include <algorithm>
#include <deque>

#include "absl/strings/strip.h"
#include "backends/plugin_types.h"
#include "backends/warm_up.h"
#include "rewrites/lowering.h"

namespace convcheck {

namespace {

using Variants = absl::StatusOr<std::vector<Variant>>;

// A lowered module, shared by its variants.
struct LoweredCase {
  Lowered lowered;
  std::optional<Capabilities> reduced;  // If it was lowered to fewer than the library declares.
  std::deque<Problem> calls;            // In the module's order.
  std::string prefix;                   // Of the variants' names.
};

Variants List(const std::shared_ptr<const LoweredCase>& work, const std::string& only,
              KernelLibrary& library);

absl::StatusOr<CallResult> RunCall(KernelLibrary& library, const Problem& problem,
                                   const KernelVariant& variant, Operands operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const Role role = problem.operands()[i];
    if (!problem.capabilities().TakesValues(role, *operands[i])) {
      return Unsupported("the backend declares a narrower range for ", kTensorNames[role]);
    }
  }
  return RunAfterWarmUp(library, problem, variant, operands);
}

// A library may compute a filter gradient by other code when it is asked for the bias gradient too.
// So the call for the bias comes first, and the one for the filter only if that left it out.
absl::StatusOr<Tensor> RunCalls(KernelLibrary& library, const LoweredCase& work,
                                const std::vector<KernelVariant>& choices,
                                absl::Span<const Tensor> inputs) {
  const bool both_gradients = work.calls.size() == 2 && work.calls[1].result() == Role::kBias;
  std::optional<Tensor> bias_gradient;
  size_t next = 0;
  const auto run = [&](const Instruction&, Operands operands) -> absl::StatusOr<Tensor> {
    const size_t i = next++;
    if (bias_gradient) return *std::move(bias_gradient);
    if (both_gradients) {
      ASSIGN_OR_RETURN(CallResult both, RunCall(library, work.calls[1], choices[1], operands));
      bias_gradient = std::move(both.value);
      if (both.filter_gradient) return *std::move(both.filter_gradient);
    }
    ASSIGN_OR_RETURN(CallResult result, RunCall(library, work.calls[i], choices[i], operands));
    return std::move(result.value);
  };
  return Evaluate(work.lowered.module, inputs, run);
}

// What the variant's declarations come to for one call.
Contract ContractFor(const KernelVariant& variant, const Conv& call) {
  Contract contract = variant.contract;
  contract.may_lose_nan |= HasAny(call.post_ops, variant.may_lose_nan_in);
  // The oracle sees the module's integers, even where the library is handed them as floats.
  if (!IsInteger(call.kernel.type)) {
    contract.exact_on_even_kernel_only = contract.saturating_pairs = false;
    contract.max_exact_kernel = 0;
  }
  return contract;
}

// The variant that runs every call under one name. Nothing if a call lacks that name.
std::optional<Variant> Combine(const std::shared_ptr<const LoweredCase>& work,
                               const std::vector<std::vector<KernelVariant>>& offers,
                               const KernelVariant& first, KernelLibrary& library) {
  Variant variant = {.name = work->prefix + first.name,
                     .contract = ContractFor(first, work->calls[0].call()),
                     .steps = work->lowered.steps,
                     .engine = first.engine,
                     .poisons_result = library.poisons_results()};
  std::vector<KernelVariant> choices;
  for (const std::vector<KernelVariant>& offered : offers) {
    const auto found = std::ranges::find(offered, first.name, &KernelVariant::name);
    if (found == offered.end()) return std::nullopt;
    variant.contract =
        Weakest(variant.contract, ContractFor(*found, work->calls[choices.size()].call()));
    variant.compiles |= found->compiles;
    choices.push_back(*found);
  }
  if (std::ranges::any_of(choices, &KernelVariant::deferred)) {
    variant.plan = [work, name = first.name, &library] { return List(work, name, library); };
    return variant;
  }
  variant.contract.may_spread_nan |= work->lowered.inserted_zeros;
  if (library.plans_only()) return variant;
  variant.run = [work, choices = std::move(choices), &library](absl::Span<const Tensor> inputs) {
    return RunCalls(library, *work, choices, inputs);
  };
  return variant;
}

Variants List(const std::shared_ptr<const LoweredCase>& work, const std::string& only,
              KernelLibrary& library) {
  std::vector<std::vector<KernelVariant>> offers;  // For each call.
  for (size_t i = 0; i < work->calls.size(); ++i) {
    if (i > 0 && work->calls[i].call() == work->calls[i - 1].call()) {
      offers.push_back(offers.back());
    } else {
      ASSIGN_OR_RETURN(offers.emplace_back(), library.ListVariants(work->calls[i], only));
    }
  }
  std::vector<Variant> variants;
  for (const KernelVariant& first : offers[0]) {
    if (std::optional<Variant> variant = Combine(work, offers, first, library)) {
      variants.push_back(*std::move(variant));
    }
  }
  if (variants.empty() && only.empty()) {
    return Unsupported("no variant takes all of the module's convolutions");
  }
  return variants;
}

// A scale for each feature is a product with a tensor, wherever it stands.
Capabilities WithoutPartial(Capabilities capabilities) {
  for (const PostOpKind kind : capabilities.partial_activations) {
    capabilities.post_ops.erase(kind);
    if (kind == PostOpKind::kMultiply) capabilities.post_ops.erase(PostOpKind::kChannelScale);
  }
  return capabilities;
}

bool HasPartial(const Capabilities& capabilities, const PostOps& ops) {
  return !capabilities.partial_activations.empty() && capabilities.TakesPostOps(ops) &&
         !WithoutPartial(capabilities).TakesPostOps(ops);
}

class KernelBackend : public Backend {
 public:
  explicit KernelBackend(std::unique_ptr<KernelLibrary> library) : library_(std::move(library)) {}

  BackendInfo info() const override {
    BackendInfo info = library_->info();
    info.declares = true;
    return info;
  }

  Variants ListVariants(const Program& program, const Conditions& conditions,
                        const std::string& only) override {
    const std::vector<Capabilities>& choices = library_->info().capabilities;
    const auto fused = std::make_shared<LoweredCase>();
    ASSIGN_OR_RETURN(fused->lowered, LowerToBest(program, choices, conditions.backward_passes));
    const Capabilities& capabilities = choices[fused->lowered.choice];
    RETURN_IF_ERROR(Describe(capabilities, conditions, *fused));
    const auto is_partial = [&](const Conv& call) {
      return HasPartial(capabilities, call.post_ops);
    };
    if (std::ranges::none_of(fused->lowered.calls, is_partial)) return List(fused, only, *library_);

    // This fails for a module that came with the fused call in it.
    const absl::StatusOr<std::shared_ptr<LoweredCase>> unfused =
        Unfused(program, conditions, capabilities);
    if (!unfused.ok()) return List(fused, only, *library_);
    if (absl::string_view name = only; absl::ConsumePrefix(&name, kUnfusedPrefix)) {
      return List(*unfused, std::string(name), *library_);
    }
    if (!only.empty()) return List(fused, only, *library_);
    std::vector<Variant> variants;
    absl::Status declined;
    for (const std::shared_ptr<LoweredCase>& work : {fused, *unfused}) {
      Variants listed = List(work, only, *library_);
      if (!listed.ok() && !absl::IsUnimplemented(listed.status())) return listed;
      declined.Update(listed.status());
      if (listed.ok()) std::ranges::move(*listed, std::back_inserter(variants));
    }
    return variants.empty() ? Variants(declined) : variants;
  }

 private:
  absl::Status Describe(const Capabilities& capabilities, Conditions conditions,
                        LoweredCase& work) const {
    Steps& steps = work.lowered.steps;
    if (ValueBytes(work.lowered.module) > static_cast<double>(library_->memory_bytes())) {
      return TooLarge("once lowered, ");
    }
    if (conditions.guard_page != GuardPage::kNone && !library_->has_guard_pages()) {
      conditions.guard_page = GuardPage::kNone;
      steps.Add(Step::kNoGuardPages);
    }
    for (const Conv& call : work.lowered.calls) {
      steps.bits |= work.calls.emplace_back(capabilities, call, conditions).steps().bits;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<LoweredCase>> Unfused(const Program& program,
                                                       const Conditions& conditions,
                                                       const Capabilities& capabilities) const {
    auto work = std::make_shared<LoweredCase>();
    work->prefix = kUnfusedPrefix;
    const Capabilities& fewer = work->reduced.emplace(WithoutPartial(capabilities));
    ASSIGN_OR_RETURN(work->lowered, Lower(program, fewer, conditions.backward_passes));
    RETURN_IF_ERROR(Describe(fewer, conditions, *work));
    return work;
  }

  std::unique_ptr<KernelLibrary> library_;
};

}  // namespace

std::unique_ptr<Backend> MakeKernelBackend(std::unique_ptr<KernelLibrary> library) {
  return std::make_unique<KernelBackend>(std::move(library));
}

}  // namespace convcheck

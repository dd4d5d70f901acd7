#include "backends/warm_up.h"

#include <algorithm>

namespace convcheck {

namespace {

Conv Resized(const Conv& call, WarmUp warm_up) {
  if (warm_up == WarmUp::kOtherData) return call;
  const bool larger = warm_up == WarmUp::kLarger;
  Conv other = call;
  other.batch = larger ? call.batch + 1 : (call.batch + 1) / 2;
  for (int d = 0; d < call.spatial_rank(); ++d) {
    const WindowDimension& window = call.window[d];
    const int64_t size = larger ? call.input_sizes[d] + window.stride + 1
                                : std::max<int64_t>(call.input_sizes[d] - window.stride, 1);
    if (window.OutputSize(size) > 0) other.input_sizes[d] = size;
  }
  return other;
}

// The tensor's own values, which lie within what the library takes: backwards, and over and over.
Tensor OtherData(const Tensor& own, const Shape& shape) {
  Tensor other(shape.type, shape.dims);
  for (int64_t i = 0; i < other.size(); ++i) other.Set(i, own.Get(own.size() - 1 - i % own.size()));
  return other;
}

absl::StatusOr<KernelVariant> VariantFor(KernelLibrary& library, const Problem& first,
                                         const std::string& name) {
  std::vector<KernelVariant> offered;
  ASSIGN_OR_RETURN(offered, library.ListVariants(first, name));
  // One that must compile does so when it is asked again.
  if (offered.size() == 1 && offered[0].deferred && offered[0].compiles) {
    ASSIGN_OR_RETURN(offered, library.ListVariants(first, name));
  }
  const auto variant = std::ranges::find(offered, name, &KernelVariant::name);
  if (variant == offered.end() || variant->deferred) return Unsupported("no such variant");
  return *variant;
}

absl::Status WarmUpPlan(KernelLibrary& library, const Problem& problem, KernelVariant variant,
                        Operands operands, uint64_t plan) {
  const Conditions& conditions = problem.conditions();
  const Problem first(problem.capabilities(), Resized(problem.call(), conditions.warm_up),
                      conditions, problem.described().layout);
  if (first.call() != problem.call()) {
    ASSIGN_OR_RETURN(variant, VariantFor(library, first, variant.name));
  }
  std::deque<Tensor> storage;
  std::vector<const Tensor*> others;
  for (const Role role : first.operands()) {
    const Tensor* own = operands[others.size()];
    // In the list of post-ops, a library cannot tell a side input from a constant addend.
    const bool varies = role == Role::kInput || role == Role::kOutput ||
                        (role == Role::kSide && !first.IsListed(role)) ||
                        !conditions.constant_kernel || own->dims() != first.shape(role).dims;
    others.push_back(varies ? &storage.emplace_back(OtherData(*own, first.shape(role))) : own);
  }
  return library.Run(first, variant, others, plan).status();
}

}  // namespace

absl::StatusOr<CallResult> RunAfterWarmUp(KernelLibrary& library, const Problem& problem,
                                          const KernelVariant& variant, Operands operands) {
  if (problem.conditions().warm_up == WarmUp::kNone)
    return library.Run(problem, variant, operands, /*plan=*/0);
  static uint64_t last_plan = 0;
  const uint64_t plan = ++last_plan;
  const absl::Status status = WarmUpPlan(library, problem, variant, operands, plan);
  // The case was not run as it asks, but it lies within nothing that the library promised.
  if (absl::IsUnimplemented(status))
    return Unsupported("the variant does not take the run before: ", status.message());
  RETURN_IF_ERROR(status);
  return library.Run(problem, variant, operands, plan);
}

}  // namespace convcheck

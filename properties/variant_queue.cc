#include "properties/variant_queue.h"

#include <algorithm>

namespace convcheck {

VariantQueue::VariantQueue(std::vector<Variant> listed, const CheckOptions& options)
    : options_(options) {
  if (options.budget != nullptr && std::ranges::count(listed, false, &Variant::compiles) > 0) {
    options.budget->NoteOtherVariant();
  }
  Prepend(std::move(listed));
}

void VariantQueue::Prepend(std::vector<Variant> variants) {
  auto position = queue_.begin();
  for (Variant& variant : variants) {
    const bool wanted = options_.variant.empty() || variant.name == options_.variant ||
                        variant.name.empty() || variant.prerequisite;
    if (!wanted || options_.skip.contains(variant.name) ||
        (variant.plan && !deferred_.emplace(variant.name, variant.compiles).second)) {
      continue;
    }
    if (variant.compiles && options_.list_only) variant.plan = nullptr;
    if (variant.plan && variant.compiles && options_.budget != nullptr &&
        options_.variant.empty()) {
      compiling_.push_back(std::move(variant));
    } else {
      position = std::next(queue_.insert(position, std::move(variant)));
    }
  }
}

std::optional<Variant> VariantQueue::TakeCompiling() {
  if (compiling_.empty()) return std::nullopt;
  const std::optional<size_t> chosen = options_.budget->Choose(compiling_);
  if (!chosen) {
    refusal_ = Unsupported("only variants that compile are left, and --compile-share is used up");
    return std::nullopt;
  }
  Variant variant = std::move(compiling_[*chosen]);
  compiling_.erase(compiling_.begin() + static_cast<ptrdiff_t>(*chosen));
  return variant;
}

std::optional<Variant> VariantQueue::Next() {
  for (;;) {
    const bool rationed = queue_.empty();
    std::optional<Variant> next = rationed ? TakeCompiling() : std::move(queue_.front());
    if (!rationed) queue_.pop_front();
    if (!next || !next->plan) return next;
    if (next->name.empty()) next->name = options_.variant;
    absl::StatusOr<std::vector<Variant>> planned = options_.InBackend(
        *next, [&] { return rationed ? options_.budget->Plan(*next) : next->plan(); });
    if (planned.ok()) {
      Prepend(*std::move(planned));
    } else if (absl::IsUnimplemented(planned.status())) {
      refusal_.Update(planned.status());
    } else {
      return Variant{
          .name = next->name,
          .steps = next->steps,
          .run = [status = planned.status()](absl::Span<const Tensor>) { return status; }};
    }
  }
}

}  // namespace convcheck

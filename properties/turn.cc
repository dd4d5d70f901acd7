#include "properties/turn.h"

#include <algorithm>
#include <functional>

namespace convcheck {

namespace {

// Those that compile when they are planned have the CompileBudget instead.
bool TakesTurns(const Variant& variant) { return variant.compiles && !variant.plan; }

}  // namespace

void Turn::Order(std::vector<Variant>& variants) const {
  const auto last = std::ranges::stable_partition(variants, std::not_fn(TakesTurns));
  if (last.empty()) return;
  std::ranges::rotate(last, last.begin() + static_cast<ptrdiff_t>(hash_ % last.size()));
}

bool Turn::LeavesOut(const Variant& variant) const {
  return TakesTurns(variant) && !failed_ && passed_->contains(variant.name) &&
         (judged_ || std::ranges::count(too_loose_, variant.contract) > 0);
}

void Turn::Note(const Variant& variant, Outcome outcome) {
  failed_ |= IsFailure(outcome);
  if (!TakesTurns(variant)) return;
  if (outcome == Outcome::kInconclusive) too_loose_.push_back(variant.contract);
  if (outcome == Outcome::kPass) {
    judged_ = true;
    passed_->insert(variant.name);
  }
}

}  // namespace convcheck

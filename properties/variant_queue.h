// Hands out a backend's variants for one case, and plans each deferred one when its turn comes.
#ifndef CONVCHECK_PROPERTIES_VARIANT_QUEUE_H_
#define CONVCHECK_PROPERTIES_VARIANT_QUEUE_H_

#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "properties/compile_budget.h"
#include "properties/turn.h"

namespace convcheck {

struct CheckOptions {
  std::string variant;         // If not empty, the only one wanted.
  std::set<std::string> skip;  // Variants to leave out.
  bool diagnose = false;       // Costs several more references for each wrong result.
  // Told the variant (one with no name while listing them all) when the backend gets control, and
  // null when it gives it back. A supervisor learns from it whom to blame for a crash or hang.
  std::function<void(const Variant*)> on_backend;
  CompileBudget* budget = nullptr;  // Without one, every variant that compiles is planned.
  bool list_only = false;           // Nothing compiles or runs, and each variant counts as planned.
  // With this and no `variant`, the backend may spare itself work, and variants take turns.
  std::optional<Turn> turn;
  // Called after each variant. Gives a number for the backend's output since the call before.
  std::function<int64_t()> end_output;

  template <typename Call>
  auto InBackend(const Variant& running, const Call& call) const {
    if (on_backend) on_backend(&running);
    auto result = call();
    if (on_backend) on_backend(nullptr);
    return result;
  }
};

class VariantQueue {
 public:
  // `options` must outlive the queue.
  VariantQueue(std::vector<Variant> listed, const CheckOptions& options);

  // A planned variant, or nothing at the end. One whose planning failed has a `run` that fails so.
  std::optional<Variant> Next();
  void Prepend(std::vector<Variant> variants);

  // Why the first deferred variant that is not handed out was left out. OK if there is none.
  const absl::Status& refusal() const { return refusal_; }

 private:
  std::optional<Variant> TakeCompiling();

  const CheckOptions& options_;
  std::deque<Variant> queue_;
  std::vector<Variant> compiling_;  // These come last, when the budget can choose among them all.
  // A name is planned once and compiled once, however often it is listed.
  std::set<std::pair<std::string, bool>> deferred_;
  absl::Status refusal_;
};

}  // namespace convcheck

#endif  // CONVCHECK_PROPERTIES_VARIANT_QUEUE_H_

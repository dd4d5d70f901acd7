#include "backends/rewrite_backend.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "backends/naive_backend.h"
#include "backends/pass_chain.h"
#include "hlo/verifier.h"

namespace convcheck {

absl::StatusOr<std::vector<Rewritten>> ApplyRewrite(const Rewrite& rewrite, const Module& module,
                                                    const std::string& only) {
  if (only == kUnchanged) return std::vector<Rewritten>{{kUnchanged, module}};
  return rewrite.apply(module, only);
}

absl::Status VerifyRewritten(const Module& original, const Module& rewritten) {
  if (const absl::Status status = Verify(rewritten); !status.ok()) {
    return absl::InternalError(absl::StrCat("the rewritten module is invalid: ", status.message()));
  }
  const Computation& before = original.entry;
  const Computation& after = rewritten.entry;
  if (!std::ranges::equal(before.Parameters(), after.Parameters(), [&](Id a, Id b) {
        return Compatible(before[a].shape, after[b].shape);
      })) {
    return absl::InternalError("the rewrite changed the module's parameters");
  }
  if (!Compatible(before.result_shape(), after.result_shape())) {
    return absl::InternalError(absl::StrCat("the rewrite changed the result from ",
                                            ToString(before.result_shape()), " to ",
                                            ToString(after.result_shape())));
  }
  // Most are evaluable, and need not be copied into a Program.
  const absl::Status runnable =
      VerifyEvaluable(rewritten).ok() ? absl::OkStatus() : VerifyRunnable(rewritten);
  return runnable.ok() ? runnable : Unsupported("after the rewrite, ", runnable.message());
}

namespace {

// Makes a variant of the rewritten module one of the original's.
void Adopt(const std::string& prefix, bool inserted_zeros,
           const std::shared_ptr<const Module>& rewritten, Variant& variant) {
  variant.name = variant.name == "default" ? prefix : absl::StrCat(prefix, "/", variant.name);
  variant.contract.may_spread_nan |= inserted_zeros;
  if (variant.rewritten == nullptr) variant.rewritten = rewritten;  // Else a later rewrite's.
  if (!variant.plan) return;
  variant.plan = [prefix, inserted_zeros, rewritten, plan = std::move(variant.plan)] {
    absl::StatusOr<std::vector<Variant>> planned = plan();
    if (planned.ok()) {
      for (Variant& each : *planned) Adopt(prefix, inserted_zeros, rewritten, each);
    }
    return planned;
  };
}

class RewriteBackend : public Backend {
 public:
  RewriteBackend(Rewrite rewrite, std::unique_ptr<Backend> next)
      : rewrite_(std::move(rewrite)), next_(std::move(next)) {}

  BackendInfo info() const override {
    BackendInfo info = next_->info();
    info.name = has_library_ ? absl::StrCat(rewrite_.name, "+", info.name) : rewrite_.name;
    info.rewrites = true;
    return info;
  }

  std::string DefaultVariant() const override { return "default/" + next_->DefaultVariant(); }

  absl::StatusOr<std::vector<Variant>> ListVariants(const Program& program,
                                                    const Conditions& conditions,
                                                    const std::string& only) override {
    const std::pair<std::string, std::string> wanted =
        absl::StrSplit(only, absl::MaxSplits('/', 1));
    ASSIGN_OR_RETURN(std::vector<Rewritten> results,
                     ApplyRewrite(rewrite_, program.module(), wanted.first));
    std::vector<Variant> variants;
    absl::Status declined;
    for (Rewritten& result : results) {
      const absl::Status status =
          Append(program.module(), std::move(result), conditions, wanted.second, variants);
      if (absl::IsUnimplemented(status)) declined = status;
    }
    if (variants.empty() && !declined.ok()) return declined;
    return variants;
  }

 private:
  // A fault of one result becomes a variant that fails, so that it hides no other.
  absl::Status Append(const Module& original, Rewritten result, const Conditions& conditions,
                      const std::string& only, std::vector<Variant>& variants) {
    absl::StatusOr<std::vector<Variant>> listed;
    std::shared_ptr<const Module> rewritten;
    if (const absl::Status status = VerifyRewritten(original, result.module); status.ok()) {
      if (has_library_) rewritten = std::make_shared<const Module>(result.module);
      Backend& next = only == kNoLibrary ? *evaluator_ : *next_;
      listed = next.ListVariants(std::move(result.module), conditions, only);
    } else {
      listed = status;
    }
    if (!listed.ok()) {
      if (!absl::IsUnimplemented(listed.status())) {
        variants.push_back(
            {.name = only.empty() ? result.name : absl::StrCat(result.name, "/", only),
             .run = [status = listed.status()](absl::Span<const Tensor>) { return status; },
             .rewritten = rewritten});
      }
      return listed.status();
    }
    for (Variant& variant : *listed) {
      if (only == kNoLibrary) variant.name = kNoLibrary;
      Adopt(result.name, result.inserted_zeros, rewritten, variant);
      variants.push_back(std::move(variant));
    }
    return absl::OkStatus();
  }

  Rewrite rewrite_;
  std::unique_ptr<Backend> next_;
  std::unique_ptr<Backend> evaluator_ = QuickenIfNaive(MakeNaiveBackend());
  bool has_library_ = next_->info().name != "naive";
};

}  // namespace

std::unique_ptr<Backend> MakeRewriteBackend(Rewrite rewrite, std::unique_ptr<Backend> next) {
  return std::make_unique<RewriteBackend>(std::move(rewrite), QuickenIfNaive(std::move(next)));
}

}  // namespace convcheck

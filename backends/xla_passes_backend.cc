#include "backends/xla_passes_backend.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "cases/size_limits.h"
#include "hlo/optimized_parser.h"
#include "oracle/fast/evaluate.h"

namespace convcheck {

namespace {

// Internal if the text is wrong whatever the data, and Unimplemented if it cannot be evaluated.
absl::StatusOr<Module> ReadOptimized(const Module& original, const std::string& text) {
  absl::StatusOr<Module> module = ParseOptimizedModule(text);
  if (absl::IsInvalidArgument(module.status())) {
    return Unsupported("cannot read the compiled module, at ", module.status().message());
  }
  RETURN_IF_ERROR(module.status());
  RETURN_IF_ERROR(VerifyRewritten(original, *module));
  const absl::Status size = VerifyEvaluable(*module);
  return size.ok() ? module : Unsupported("once compiled, ", size.message());
}

// XLA's verifier runs after a pass has been dumped, so its complaint would fall on the next one.
std::string PassThatVerifierNames(const absl::Status& status) {
  constexpr absl::string_view kMark = "Failed after ";
  absl::string_view text = status.message();
  if (!absl::StrContains(text, kMark)) return "";
  text.remove_prefix(text.find(kMark) + kMark.size());
  return std::string(text.substr(0, text.find_first_of(" ;\n")));
}

class XlaPassesBackend : public Backend {
 public:
  XlaPassesBackend(std::unique_ptr<XlaCompiler> compiler, std::unique_ptr<Backend> next)
      : compiler_(std::move(compiler)), next_(std::move(next)) {}

  BackendInfo info() const override {
    BackendInfo own = compiler_->info();
    if (next_ == nullptr) return own;
    BackendInfo info = next_->info();
    const auto prepend = [](const std::string& first, const char* mark, std::string& text) {
      if (!first.empty()) text = text.empty() ? first : absl::StrCat(first, mark, text);
    };
    prepend(own.name, "+", info.name);
    prepend(own.version, "+", info.version);
    if (own.flags != info.flags) prepend(own.flags, " ", info.flags);
    info.declares = false;  // XLA's calls are not lowered to what it declares.
    info.capabilities.clear();
    return info;
  }

  std::string DefaultVariant() const override { return next_ ? next_->DefaultVariant() : ""; }

  absl::StatusOr<std::vector<Variant>> ListVariants(const Program& program,
                                                    const Conditions& conditions,
                                                    const std::string& only) override {
    return List(Compile(program.module(), /*sample=*/false), conditions, only);
  }

  absl::StatusOr<std::vector<Variant>> SampleVariants(const Program& program,
                                                      const Conditions& conditions) override {
    return List(Compile(program.module(), /*sample=*/true), conditions, "");
  }

 private:
  struct Compiled {
    Module original;
    bool sampled = false;
    absl::Status status;
    bool compiler_failed = false;
    Module result;
    std::optional<std::vector<Stage>> stages;
  };

  absl::StatusOr<std::vector<Variant>> List(const std::shared_ptr<Compiled>& compiled,
                                            const Conditions& conditions, const std::string& only) {
    if (absl::IsUnimplemented(compiled->status) || IsFatal(compiled->status)) {
      return compiled->status;
    }
    Variant evaluated = {.name = next_ ? kEvaluatorVariant : "default",
                         .prerequisite = next_ != nullptr};
    evaluated.run = [compiled](absl::Span<const Tensor> inputs) -> absl::StatusOr<Tensor> {
      RETURN_IF_ERROR(compiled->status);
      return fast::EvaluateQuickly(compiled->result, inputs);
    };
    evaluated.find_pass = [this, compiled](absl::Span<const Tensor> inputs, IsRight is_right) {
      return FindPass(*compiled, inputs, is_right);
    };
    std::vector<Variant> variants = {std::move(evaluated)};
    if (next_ == nullptr || !compiled->status.ok() || only == kEvaluatorVariant) return variants;

    // Deferred, so that the module is known to be right before `next_` sees it.
    variants.push_back({.plan = [this, compiled, conditions, only] {
      return ListNext(compiled, conditions, only);
    }});
    return variants;
  }

  // Compiling takes nearly all of the time, and a module often comes again with other data.
  std::shared_ptr<Compiled> Compile(const Module& module, bool sample) {
    const bool again = last_ != nullptr && last_->original == module && last_->sampled == sample;
    // A crash is met anew, for its last words and to see whether it always comes.
    if (again && !absl::IsAborted(last_->status)) return last_;
    const absl::StatusOr<std::string> text = compiler_->Optimize(module, sample);
    if (again && text.status() == last_->status) return last_;
    last_ = std::make_shared<Compiled>(Compiled{module, sample});
    last_->compiler_failed = !text.ok();
    absl::StatusOr<Module> read = text.ok() ? ReadOptimized(module, *text) : text.status();
    last_->status = read.status();
    if (read.ok()) last_->result = *std::move(read);
    return last_;
  }

  absl::StatusOr<std::vector<Variant>> ListNext(const std::shared_ptr<Compiled>& compiled,
                                                const Conditions& conditions,
                                                const std::string& only) {
    const Module& module = compiled->result;
    if (compiler_->target() != "cpu" &&
        std::ranges::count(module.entry.instructions, Opcode::kCustomCall, &Instruction::opcode) ==
            0) {
      return Unsupported("XLA makes no cuDNN call for this case");
    }
    return next_->ListVariants(module, conditions, only);
  }

  std::optional<WrongPass> FindPass(Compiled& compiled, absl::Span<const Tensor> inputs,
                                    IsRight is_right) {
    if (!compiled.stages) compiled.stages = compiler_->Stages(compiled.original);
    std::optional<WrongPass> pass =
        FindWrongPass(*compiled.stages, compiled.compiler_failed, [&](const std::string& text) {
          const absl::StatusOr<Module> module = ReadOptimized(compiled.original, text);
          if (absl::IsUnimplemented(module.status())) return Soundness::kUnknown;
          // Where the module fails whatever the data, the pass must not depend on the data either.
          const bool right = module.ok() && (!compiled.status.ok() ||
                                             is_right(fast::EvaluateQuickly(*module, inputs)));
          return right ? Soundness::kRight : Soundness::kWrong;
        });
    if (const std::string named = PassThatVerifierNames(compiled.status);
        pass && pass->after.empty() && !named.empty()) {
      pass = {named, "", pass->before};
    }
    return pass;
  }

  std::unique_ptr<XlaCompiler> compiler_;
  std::unique_ptr<Backend> next_;  // May be null.
  std::shared_ptr<Compiled> last_;
};

}  // namespace

std::unique_ptr<Backend> MakeXlaPassesBackend(std::unique_ptr<XlaCompiler> compiler,
                                              std::unique_ptr<Backend> next) {
  return std::make_unique<XlaPassesBackend>(std::move(compiler), std::move(next));
}

Rewrite AsRewrite(std::shared_ptr<XlaCompiler> compiler) {
  const std::string name = compiler->info().name;
  return {name,
          [compiler = std::move(compiler)](
              const Module& module, const std::string&) -> absl::StatusOr<std::vector<Rewritten>> {
            ASSIGN_OR_RETURN(const std::string text, compiler->Optimize(module, /*sample=*/false));
            ASSIGN_OR_RETURN(Module optimized, ReadOptimized(module, text));
            return std::vector<Rewritten>{{"default", std::move(optimized)}};
          }};
}

}  // namespace convcheck

#include "backends/naive_backend.h"

#include "oracle/evaluator.h"

namespace convcheck {

namespace {

class NaiveBackend : public Backend {
 public:
  BackendInfo info() const override { return {.name = "naive", .version = ConvcheckVersion()}; }

  absl::StatusOr<std::vector<Variant>> ListVariants(const Module& module, const Conditions&,
                                                    const std::string&) override {
    const auto run = [&module](absl::Span<const Tensor> inputs) {
      return Evaluate(module, inputs);
    };
    return std::vector<Variant>{
        {.name = "default",
         .contract = {.keeps_subnormals = true, .integer_overflow = Overflow::kWrap},
         .run = run}};
  }
};

}  // namespace

std::unique_ptr<Backend> MakeNaiveBackend() { return std::make_unique<NaiveBackend>(); }

}  // namespace convcheck

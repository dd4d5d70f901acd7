#include "backends/naive_backend.h"

#include "base/status.h"
#include "oracle/evaluator.h"
#include "oracle/fast/evaluate.h"

namespace convcheck {

namespace {

class NaiveBackend : public Backend {
 public:
  explicit NaiveBackend(bool tiles) : tiles_(tiles) {}

  BackendInfo info() const override { return {.name = "naive", .version = ConvcheckVersion()}; }

  absl::StatusOr<std::vector<Variant>> ListVariants(const Program& program, const Conditions&,
                                                    const std::string&) override {
    if (const absl::Status size = VerifyEvaluable(program.module()); !size.ok())
      return Unsupported(size.message());
    const auto run = [program, tiles = tiles_](absl::Span<const Tensor> inputs) {
      const Module& module = program.module();
      return tiles ? fast::EvaluateQuickly(module, inputs) : Evaluate(module, inputs);
    };
    return std::vector<Variant>{
        {.name = "default",
         .contract = {.keeps_subnormals = true, .integer_overflow = Overflow::kWrap},
         .run = run}};
  }

 private:
  bool tiles_;
};

}  // namespace

std::unique_ptr<Backend> MakeNaiveBackend() {
  return std::make_unique<NaiveBackend>(/*tiles=*/false);
}

std::unique_ptr<Backend> QuickenIfNaive(std::unique_ptr<Backend> backend) {
  if (dynamic_cast<NaiveBackend*>(backend.get()) == nullptr) return backend;
  return std::make_unique<NaiveBackend>(/*tiles=*/true);
}

}  // namespace convcheck

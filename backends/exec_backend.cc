#include "backends/exec_backend.h"

#include <algorithm>

#include "backends/plugin_types.h"
#include "backends/worker_connection.h"
#include "conv/conv_hlo.h"
#include "hlo/printer.h"

namespace convcheck {

namespace {

// A worker that takes whole modules.
class ModuleWorker : public Backend {
 public:
  explicit ModuleWorker(std::unique_ptr<WorkerConnection> connection)
      : connection_(std::move(connection)) {}

  BackendInfo info() const override { return connection_->greeting().info; }

  absl::StatusOr<std::vector<Variant>> ListVariants(const Program& program, const Conditions&,
                                                    const std::string&) override {
    const Module& module = program.module();
    if (std::ranges::count(module.entry.instructions, Opcode::kCustomCall, &Instruction::opcode) >
        0) {
      return Unsupported("a worker takes no custom-calls");
    }
    const std::string hlo = ToString(module);
    ASSIGN_OR_RETURN(const std::vector<KernelVariant> listed,
                     connection_->ListVariants({.hlo = hlo}));
    std::vector<Variant> variants;
    for (const KernelVariant& variant : listed) {
      const auto run = [this, shape = module.entry.result_shape(), hlo,
                        name = variant.name](absl::Span<const Tensor> inputs) {
        return connection_->Run({.variant = name, .hlo = hlo}, inputs, shape);
      };
      variants.push_back({.name = variant.name,
                          .contract = variant.contract,
                          .run = run,
                          .engine = variant.engine,
                          .compiles = variant.compiles});
      variants.back().contract.may_lose_nan |=
          program.first_conv() != nullptr &&
          HasAny(program.first_conv()->post_ops, variant.may_lose_nan_in);
    }
    return variants;
  }

 private:
  std::unique_ptr<WorkerConnection> connection_;
};

// A worker that has declared capabilities, and takes one described convolution at a time.
class KernelWorker : public KernelLibrary {
 public:
  KernelWorker(std::unique_ptr<WorkerConnection> connection, int64_t memory_bytes)
      : connection_(std::move(connection)), memory_bytes_(memory_bytes) {}

  const BackendInfo& info() const override { return connection_->greeting().info; }
  int64_t memory_bytes() const override { return memory_bytes_; }

  absl::StatusOr<std::vector<KernelVariant>> ListVariants(const Problem& problem,
                                                          const std::string& only) override {
    return connection_->ListVariants({.variant = only, .problem = &problem});
  }

  absl::StatusOr<CallResult> Run(const Problem& problem, const KernelVariant& variant,
                                 Operands operands, uint64_t plan) override {
    std::vector<Tensor> inputs;
    for (const Role role : problem.operands()) {
      const Tensor& operand = *operands[inputs.size()];
      Tensor& packed = inputs.emplace_back(operand.type(), WorkerShape(problem, role).dims);
      if (problem.HasGaps(role)) std::ranges::fill(packed.bytes(), kPoison);
      problem.Pack(role, operand, /*feature_block=*/0, packed.bytes().data());
    }
    ASSIGN_OR_RETURN(const Tensor result,
                     connection_->Run({.variant = variant.name, .problem = &problem, .plan = plan},
                                      inputs, WorkerShape(problem, problem.result())));
    ASSIGN_OR_RETURN(Tensor value,
                     problem.Unpack(problem.result(), result.bytes().data(), /*feature_block=*/0));
    return CallResult{std::move(value)};
  }

 private:
  std::unique_ptr<WorkerConnection> connection_;
  const int64_t memory_bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> StartExecBackend(const std::vector<std::string>& command,
                                                          int64_t memory_bytes) {
  ASSIGN_OR_RETURN(std::unique_ptr<WorkerConnection> connection, WorkerConnection::Start(command));
  if (connection->greeting().info.capabilities.empty())
    return std::make_unique<ModuleWorker>(std::move(connection));
  return MakeKernelBackend(std::make_unique<KernelWorker>(std::move(connection), memory_bytes));
}

}  // namespace convcheck

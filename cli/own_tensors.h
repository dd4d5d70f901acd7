// The flags that bring the user's own tensors and contract.
#ifndef CONVCHECK_CLI_OWN_TENSORS_H_
#define CONVCHECK_CLI_OWN_TENSORS_H_

#include <string>
#include <vector>

#include "cases/reproducer.h"
#include "cli/flags.h"
#include "oracle/contract.h"

namespace convcheck {

struct TensorFlags : Flags {
  std::vector<std::string> inputs;
  std::string contract;
};

// Refuses an `output` that is the command's FILE, an --input tensor, or a file of its backend.
absl::Status VerifyOutput(const TensorFlags& flags, const std::string& output);

Flag AddInputFlag(Command& command, TensorFlags& flags);
Flag AddContractFlag(Command& command, TensorFlags& flags, const std::string& purpose);

// The file, with the tensors of --input as its data if there are any.
absl::StatusOr<Reproducer> ReadWithInputs(const std::string& path, const TensorFlags& flags);
// The same, for a case that has been read from `path`.
absl::Status ReadInputs(const std::string& path, const TensorFlags& flags, Case& test_case);

// The one that --contract names, else the one that the file records, else the default.
absl::StatusOr<Contract> ContractFrom(const TensorFlags& flags, const Reproducer& reproducer);

// For a file that got `given` tensors with --input.
absl::Status WrongInputCount(const std::string& path, const Computation& entry, size_t given);

}  // namespace convcheck

#endif  // CONVCHECK_CLI_OWN_TENSORS_H_

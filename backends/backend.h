// A backend runs programs. For each it offers variants: engines, implementations, strategies.
//
// A failure's status code says what happened:
//   Unimplemented       it does not support the case; see also Declined
//   DataLoss            it damaged memory
//   Aborted             a process of its own died; the message is the signal's name or exit code;
//                       see also Crashed
//   FailedPrecondition  an error after which this process is of no further use
//   ResourceExhausted   convcheck could not do its own part, as on a full disk
//   any other           an error
#ifndef CONVCHECK_BACKENDS_BACKEND_H_
#define CONVCHECK_BACKENDS_BACKEND_H_

#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cases/case.h"
#include "oracle/contract.h"
#include "rewrites/capabilities.h"
#include "rewrites/steps.h"

namespace convcheck {

struct BackendInfo {
  std::string name;
  std::string version;
  std::string device;
  std::string flags;         // Options and environment variables that change results.
  bool declares = false;     // Its capabilities, so that it is given only what it says it can do.
  int64_t engine_count = 0;  // How many values Variant::engine can have, if it says.
  // If not empty, a case runs only if it can be lowered to one of these. They are not stored.
  std::vector<Capabilities> capabilities;
  bool rewrites = false;  // The capabilities then hold for a case as it is after the rewrite.

  // The count follows from the rest, and stored results may lack it.
  bool operator==(const BackendInfo& other) const {
    return std::tie(name, version, device, flags, declares) ==
           std::tie(other.name, other.version, other.device, other.flags, other.declares);
  }
};

// The variants of a rewrite in front of a library have names such as "F3/eng0". Those that start
// with this word give the library the module as it is, and every such backend has them on request.
inline constexpr const char* kUnchanged = "unchanged";

// The first pass of a compiler after which a module is wrong, and the module's text on each side.
struct WrongPass {
  std::string name;
  std::string before;
  std::string after;  // Empty if the pass did not finish.
};
using IsRight = absl::FunctionRef<bool(const Tensor& result)>;

struct Variant {
  std::string name;
  Contract contract;
  Steps steps;
  // Returns a tensor of the module's result shape. Absent where the variant is only planned.
  std::function<absl::StatusOr<Tensor>(absl::Span<const Tensor> inputs)> run;

  std::string engine;  // The code behind it, which several variants may share. May be empty.
  // If present, this is only a name so far. The call gives what the name stands for: the variant
  // itself, nothing, or more names. An empty name stands for the rest of the listing.
  std::function<absl::StatusOr<std::vector<Variant>>()> plan;
  bool compiles = false;  // `plan` does, or without one `run`. Either is slow.

  // Of a compiler, after `run` has failed or given a wrong result.
  std::function<std::optional<WrongPass>(absl::Span<const Tensor> inputs, IsRight)> find_pass;
  // The other variants run the module that this one checks. So it runs even if only another was
  // asked for, and if it fails they do not.
  bool prerequisite = false;
  std::shared_ptr<const Module> rewritten;  // What a library behind a rewrite is given.
  bool poisons_result = false;              // Its buffer holds kPoison before the call.
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual BackendInfo info() const = 0;

  // At least one variant. If `only` is not empty, others may be left out, and there may be none.
  // The program must satisfy VerifyRunnable. Variants are valid while the backend is.
  virtual absl::StatusOr<std::vector<Variant>> ListVariants(const Program& program,
                                                            const Conditions& conditions,
                                                            const std::string& only) = 0;

  // The same for a fuzz job, which may spare a compiler work that it has often done before.
  virtual absl::StatusOr<std::vector<Variant>> SampleVariants(const Program& program,
                                                              const Conditions& conditions) {
    return ListVariants(program, conditions, "");
  }

  // The `only` that lists first what a user gets who names no variant.
  virtual std::string DefaultVariant() const { return ""; }
};

// Why a case is unsupported, where that counts against the backend or the run.
enum class Refusal : uint8_t {
  kNone,
  kDeclined,  // The case lies within what the backend declares.
  kTooLarge,  // For --memory-limit.
  kOwnError,  // convcheck could not hand the case over, as on a full disk. This ends the run.
};
// Both are Unimplemented. `context` comes first in the message.
absl::Status Declined(absl::string_view why);
absl::Status TooLarge(absl::string_view context = "");
Refusal RefusalOf(const absl::Status& status);

// Aborted, where the backend has replaced the process that died and can go on.
absl::Status Crashed(absl::string_view how);
// Whether the failure leaves this process of no further use.
bool IsFatal(const absl::Status& status);

const char* ConvcheckVersion();

}  // namespace convcheck

#endif  // CONVCHECK_BACKENDS_BACKEND_H_

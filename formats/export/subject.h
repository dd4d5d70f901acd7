// What the writers of the export formats share: the case as the library under test received it.
#ifndef CONVCHECK_FORMATS_EXPORT_SUBJECT_H_
#define CONVCHECK_FORMATS_EXPORT_SUBJECT_H_

#include <string>
#include <vector>

#include "backends/problem.h"
#include "formats/export/acceptable.h"
#include "formats/export/export.h"
#include "generators/value_kinds.h"
#include "rewrites/capabilities.h"

namespace convcheck {

// Above this many values in all, a script reads its data from files.
inline constexpr int64_t kMaxInlineValues = 4096;

struct Subject {
  // The case before any rewrite or lowering, which convcheck's verdict is on.
  const Case* source = nullptr;
  Module module;
  std::vector<Tensor> inputs;
  bool has_values = true;  // Else the case is too large, and `inputs` hold nothing.
  Conditions conditions;
  ValueKinds value_kinds;
  Notes notes;
  Contract contract;
  std::string library;  // The recorded backend without a rewrite in front, such as "cudnn".
  std::string variant;  // The library's recorded one.
  std::string forced_variant;
  std::string file_name;
  bool other_library = false;  // A failure is recorded, but of another library than the format's.
  bool same_result = true;     // It has the source's result, if perhaps reshaped.
  Exported out;                // Collects files and remarks.

  bool IsLarge() const;
  // Adds a data file, and returns its name, which needs no escaping in any language. The name has a
  // hash of the content, so that a later export leaves an earlier script's data alone.
  absl::StatusOr<std::string> AddFile(const std::string& suffix, std::string content);
  // The variant that was asked for, else the recorded one if it is that library's, else "".
  std::string VariantOf(absl::string_view name) const;
  // How often a script must run the case to see what was recorded.
  int Runs() const;
  // What a script adds when it says that all is well. It needs no escaping.
  const char* OtherLibraryNote() const;
  bool RecordsFailure() const;
  // What convcheck did around the call when the failure was recorded.
  Steps RecordedSteps() const;
};

absl::StatusOr<std::string> WriteJax(Subject& subject);
absl::StatusOr<std::string> WriteStableHlo(Subject& subject);
absl::StatusOr<std::string> WriteOnednn(Subject& subject);
absl::StatusOr<std::string> WriteBenchdnn(Subject& subject);
absl::StatusOr<std::string> WriteCudnn(Subject& subject);
// `test_case` is the request's, with data.
absl::StatusOr<Exported> WriteMarkdown(const ExportRequest& request, const Case& test_case,
                                       Subject& subject);

// The recorded value of the option stop-after, or "".
std::string RecordedStop(const Notes& notes);

// Replaces cuDNN calls by the convolutions that they compute. No tuple is left.
absl::Status RaiseCalls(Subject& subject);

// StableHLO, which is the only way into XLA from JAX, has no layouts, and no convolution of two
// types. The second converts operands to a type that holds both, as the xla backend does.
bool HasLayouts(const Computation& entry);
void UnifyOperandTypes(Subject& subject);

// For a format that can express only the views, warm-up and guard pages of `kept`. It refuses a
// failure that was recorded with any other, and notes the difference for a plain case.
absl::Status KeepConditions(Subject& subject, const Conditions& kept);

// Lowers the module as for a plugin, and keeps only the call: its operands become the parameters.
// Unimplemented if that leaves out post-ops that the failing library was given, or if the failure
// shows only in the case's result as a whole. A filter gradient with its bias gradient is two
// calls, and a format that takes `both_gradients` gets the second.
absl::StatusOr<Conv> IsolateCall(Subject& subject, const Capabilities& capabilities,
                                 bool both_gradients = false);

// Of a call that IsolateCall has left, whether or not XLA has such a call. `both_gradients` make
// one vector: the filter's in canonical order, and then the bias's.
Acceptable AcceptableValuesOfCall(Subject& subject, const Conv& call, bool both_gradients);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_SUBJECT_H_

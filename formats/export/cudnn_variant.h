// What the name of a cuDNN variant, as docs/cudnn.md has it, says about the call that was made.
#ifndef CONVCHECK_FORMATS_EXPORT_CUDNN_VARIANT_H_
#define CONVCHECK_FORMATS_EXPORT_CUDNN_VARIANT_H_

#include <optional>
#include <string>
#include <vector>

#include "formats/export/subject.h"

namespace convcheck {

struct CudnnChoice {
  int64_t lanes = 1;
  bool generic = false;
  std::string engine;
  std::vector<std::string> knobs;  // Each as "type, value".
  std::string algorithm;           // These two for the legacy API, as C++.
  std::string math;
};

std::optional<CudnnChoice> ParseCudnnChoice(absl::string_view name, Pass pass);

// Those to which the subject was lowered for the variant, which may be empty. Unless both layouts
// are allowed, the call has its channels last.
absl::StatusOr<Capabilities> CudnnCapabilitiesFor(const Subject& subject,
                                                  absl::string_view variant);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_CUDNN_VARIANT_H_

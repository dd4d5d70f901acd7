// Tells formats by their marks, to name those that are not read.
#ifndef CONVCHECK_FORMATS_IMPORT_FOREIGN_H_
#define CONVCHECK_FORMATS_IMPORT_FOREIGN_H_

#include "base/status.h"
#include "hlo/scanner.h"

namespace convcheck {

inline constexpr const char* kFormatsRead =
    "convcheck reads ONNX, torch.export archives, HLO, StableHLO, the logs of oneDNN and cuDNN, "
    "cudnn-frontend's JSON, benchdnn and MIOpenDriver commands, and PyTorch's ConvolutionParams";

// `head` is the file's first bytes. A model is what the Python package reads: ONNX, or a ZIP file.
bool IsModel(absl::string_view path, absl::string_view head);
// Refuses a binary format that it knows.
absl::Status VerifyNotForeign(absl::string_view path, absl::string_view head);

// Refuses a text that has a convolution in some other format.
absl::Status VerifyNotForeign(const Source& source);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_FOREIGN_H_

#include "formats/export/libraries.h"

#include <algorithm>

namespace convcheck {

namespace {

using enum ExportFormat;
using enum Library::Defaults;

constexpr const char* kJaxIssue =
    "## Description\n\n$summary\n$observed\n$steps\n$expected$log\n"
    "## System info\n\n$version$environment";
constexpr const char* kCudnnIssue =
    "## Describe the bug\n\n$summary\n$observed\n## Expected behavior\n\n$expected\n"
    "## System Environment\n\n$version$environment\n## API logs\n$log\n## To Reproduce\n\n$steps";
constexpr const char* kCudnnLog = "CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=stdout";

constexpr auto kLibraries = std::to_array<Library>({
    // At level 1 a call is logged only after it has run, so a crash would leave nothing.
    {"onednn", "oneDNN", kOnednn, "cpp", "g++", "ONEDNN_VERBOSE=2", kFirstChoices},
    {"cudnn", "cuDNN", kCudnn, "cpp", "nvcc", kCudnnLog, kAutotuned, kCudnnIssue},
    {"cudnn-plan", "cuDNN", kCudnn, "cpp", "nvcc", kCudnnLog, kAutotuned, kCudnnIssue},
    {"xla", "XLA", kJax, "python", nullptr, "", kFirstVariant, kJaxIssue},
    {"xla-passes", "XLA", kJax, "python", nullptr, "", kFirstVariant, kJaxIssue},
    {"torch", "PyTorch", kTorch, "python", nullptr},
    {"onnxruntime", "ONNX Runtime", kOnnxRuntime, "python", nullptr},
    {"openvino", "OpenVINO", kOpenVino, "python", nullptr},
    {"iree", "IREE", kIree, "python", nullptr},
    {"litert", "LiteRT", kLiteRt, "python", nullptr},
});

}  // namespace

const Library* LibraryOf(absl::string_view backend) {
  backend.remove_prefix(backend.rfind('+') + 1);
  const auto found =
      std::ranges::find(kLibraries, backend.substr(0, backend.find(':')), &Library::backend);
  return found == kLibraries.end() ? nullptr : &*found;
}

bool Exercises(ExportFormat format, const Library& library) {
  return format == library.script || (format == kBenchdnn && library.script == kOnednn) ||
         (format == kStableHlo && library.script == kJax);
}

}  // namespace convcheck

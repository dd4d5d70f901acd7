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
constexpr const char* kTorchIssue =
    "## Describe the bug\n\n$summary\n$observed\n$steps\n$expected$log\n"
    "## Versions\n\n$version$environment";
constexpr const char* kOnnxRuntimeIssue =
    "## Describe the issue\n\n$summary\n$observed\n$expected$log\n## To reproduce\n\n$steps\n"
    "## Platform\n\n$environment\n## ONNX Runtime Version or Commit ID\n\n$version";
constexpr const char* kOpenVinoIssue =
    "## OpenVINO Version\n\n$version\n## Device used for inference\n\n$environment\n"
    "## Issue description\n\n$summary\n$observed\n$expected\n"
    "## Step-by-step reproduction\n\n$steps\n## Relevant log output\n$log";
constexpr const char* kIreeIssue =
    "## What happened?\n\n$summary\n$observed\n$expected\n"
    "## Steps to reproduce your issue\n\n$steps\n## Version information\n\n$version\n"
    "## Additional context\n\n$environment";
// At level 1 a call is logged only after it has run, so a crash would leave nothing.
constexpr const char* kOnednnLog = "ONEDNN_VERBOSE=2";
// Logging the runs too makes OpenVINO 2026.5 fail on the poisoned memory of its worker.
constexpr const char* kOpenVinoLog = "ONEDNN_VERBOSE=profile_create";

constexpr auto kLibraries = std::to_array<Library>({
    {"onednn", "oneDNN", kOnednn, "cpp", "g++", kOnednnLog, kFirstChoices},
    {"cudnn", "cuDNN", kCudnn, "cpp", "nvcc", kCudnnLog, kAutotuned, kCudnnIssue},
    {"cudnn-plan", "cuDNN", kCudnn, "cpp", "nvcc", kCudnnLog, kAutotuned, kCudnnIssue},
    {"xla", "XLA", kJax, "python", nullptr, "", kFirstVariant, kJaxIssue},
    {"xla-passes", "XLA", kJax, "python", nullptr, "", kFirstVariant, kJaxIssue},
    {"torch", "PyTorch", kTorch, "python", nullptr, kOnednnLog, kFirstVariant, kTorchIssue},
    {"onnxruntime", "ONNX Runtime", kOnnxRuntime, "python", nullptr, "", kFirstVariant,
     kOnnxRuntimeIssue},
    {"openvino", "OpenVINO", kOpenVino, "python", nullptr, kOpenVinoLog, kFirstVariant,
     kOpenVinoIssue},
    {"iree", "IREE", kIree, "python", nullptr, "", kFirstVariant, kIreeIssue},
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

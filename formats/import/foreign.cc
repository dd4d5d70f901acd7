#include "formats/import/foreign.h"

#include <array>

#include "absl/strings/match.h"

namespace convcheck {

namespace {

struct Magic {
  size_t offset;
  absl::string_view bytes;
  const char* format;
};
constexpr auto kMagics = std::to_array<Magic>({
    {4, "TFL3", "a LiteRT (TensorFlow Lite) model"},
    {4, "ORTM", "a model in ONNX Runtime's own format"},
    {4, "ET12", "an ExecuTorch program"},
    {0, "\x89HDF", "an HDF5 file, as Keras saves"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x80\x02", "a Python pickle, which is never loaded"},
    {0, "\x80\x04", "a Python pickle, which is never loaded"},
    {0, "\x80\x05", "a Python pickle, which is never loaded"},
    {5, absl::string_view("\0\0\0{\"", 5), "a safetensors file, which has weights and no graph"},
});

struct Mark {
  absl::string_view text;
  const char* format;
};
constexpr auto kMarks = std::to_array<Mark>({
    {"op_type: \"Conv", "an ONNX model printed as text"},
    {"op: \"Conv", "a TensorFlow GraphDef"},
    {"op: \"DepthwiseConv", "a TensorFlow GraphDef"},
    {"type=\"Convolution\"", "OpenVINO's IR"},
    {"type=\"GroupConvolution\"", "OpenVINO's IR"},
    {"type: \"Convolution\"", "a Caffe prototxt"},
    {"7767517\n", "an ncnn parameter file"},
    {"nn.conv2d(%", "TVM's Relay"},
    {"R.nn.conv2d(", "TVM's Relax"},
    {"= aten::_convolution(", "a TorchScript graph"},
    {"= aten::conv", "a TorchScript graph"},
    {"torch.ops.aten.conv", "a printed FX graph"},
    {"CUDNN_BACKEND_OPERATION_CONVOLUTION_", "a log of cuDNN's graph API without the graph's JSON"},
});

}  // namespace

bool IsModel(absl::string_view path, absl::string_view head) {
  // An ONNX model starts with its IR version, and one of the next few fields.
  const bool onnx = head.size() > 2 && head[0] == '\x08' && head[1] > 2 && head[1] < 32 &&
                    absl::StrContains("\x12\x1a\x22\x28\x32\x3a\x42", head[2]);
  return absl::StartsWith(head, "PK\x03\x04") || absl::EndsWithIgnoreCase(path, ".onnx") ||
         absl::EndsWithIgnoreCase(path, ".pt2") ||
         (onnx && !absl::EndsWith(path, "saved_model.pb"));
}

absl::Status VerifyNotForeign(absl::string_view path, absl::string_view head) {
  const char* format = absl::EndsWith(path, "saved_model.pb") ? "a TensorFlow SavedModel" : nullptr;
  for (const Magic& magic : kMagics) {
    if (head.size() > magic.offset && absl::StartsWith(head.substr(magic.offset), magic.bytes)) {
      format = magic.format;
    }
  }
  return format == nullptr ? absl::OkStatus()
                           : Invalid(path, ": this is ", format, ". ", kFormatsRead);
}

absl::Status VerifyNotForeign(const Source& source) {
  for (const Mark& mark : kMarks) {
    if (const size_t at = source.text.find(mark.text); at != absl::string_view::npos) {
      return source.ErrorAt(source.text.substr(at),
                            absl::StrCat("this is ", mark.format, ". ", kFormatsRead));
    }
  }
  return absl::OkStatus();
}

}  // namespace convcheck

// ReadCudnnLog of readers.h: what CUDNN_LOGLEVEL_DBG=3 prints for the legacy API's convolutions.
//
//   I! CuDNN (v8907) function cudnnConvolutionForward() called:
//   i!     xDesc: type=cudnnTensorDescriptor_t:
//   i!         dimA: type=int; val=[2,8,9,6];
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "formats/import/log_text.h"
#include "formats/import/readers.h"

namespace convcheck {

namespace {

constexpr int kMaxLines = 128;

struct ApiFunction {
  absl::string_view name;
  Pass pass;
  std::array<const char*, 3> tensors;  // Of the forward convolution's input, kernel and output.
};
constexpr auto kFunctions = std::to_array<ApiFunction>({
    {"Forward(", Pass::kForward, {"xDesc", "wDesc", "yDesc"}},
    {"BackwardData(", Pass::kBackwardInput, {"dxDesc", "wDesc", "dyDesc"}},
    {"BackwardFilter(", Pass::kBackwardFilter, {"xDesc", "dwDesc", "dyDesc"}},
    {"BiasActivationForward(", Pass::kFused, {"xDesc", "wDesc", "yDesc"}},
});

// By descriptor and name. The scales are in none.
using Fields = LogFields::Map;

// Up to the line with the time. Other programs' lines may stand between.
Fields TakeFields(absl::string_view& rest) {
  Fields fields;
  absl::string_view descriptor;
  for (int count = 0; count < kMaxLines && !rest.empty(); ++count) {
    absl::string_view ahead = rest;
    absl::string_view line = TakeLine(ahead);
    if (absl::StrContains(line, "! CuDNN (") || absl::StrContains(line, "! Time: ")) break;
    rest = ahead;
    const size_t mark = line.find("i! ");
    const size_t colon = line.find(": type=", mark);
    if (mark == absl::string_view::npos || colon == absl::string_view::npos) continue;
    const absl::string_view name =
        absl::StripAsciiWhitespace(line.substr(mark + 2, colon - mark - 2));
    if (absl::EndsWith(name, "Desc")) descriptor = name;
    const size_t value = line.find("val=", colon);
    if (value == absl::string_view::npos || absl::EndsWith(name, "Desc") || name == "handle" ||
        name == "algo" || absl::StartsWith(name, "workSpace") || absl::EndsWith(name, "Data") ||
        name == "status") {
      continue;
    }
    line.remove_prefix(value + 4);
    const bool is_scale = absl::StartsWith(name, "alpha") || name == "beta";
    fields[{is_scale ? "" : descriptor, name}] = line.substr(0, line.find(';'));
  }
  return fields;
}

class CallReader {
 public:
  CallReader(const ApiFunction& function, Fields fields)
      : function_(function), fields_("the call", std::move(fields)) {}

  absl::StatusOr<Layer> Read() {
    const bool fused = function_.pass == Pass::kFused;
    Declaration d = {.pass = fused ? Pass::kForward : function_.pass};
    ASSIGN_OR_RETURN(d.input, ReadTensor(function_.tensors[0]));
    ASSIGN_OR_RETURN(d.kernel, ReadTensor(function_.tensors[1]));
    ASSIGN_OR_RETURN(d.output, ReadTensor(function_.tensors[2]));
    RETURN_IF_ERROR(ReadWindow(d));
    ASSIGN_OR_RETURN(layer_, Declare(d));
    if (absl::StartsWith(fields_.Take("convDesc", "dataType"), "CUDNN_DATA_HALF")) {
      layer_.cuts.emplace_back("summing in f16");
    }
    ASSIGN_OR_RETURN(const double alpha, NeedNumber("", fused ? "alpha1" : "alpha"));
    ASSIGN_OR_RETURN(const double beta, NeedNumber("", fused ? "alpha2" : "beta"));
    if (IsInteger(layer_.conv.output.type) && (fused || alpha != 1 || beta != 0)) {
      layer_.Then("convert");
    }
    if (alpha != 1) layer_.Then("multiply", {Constant(alpha)}).label = "alpha";
    if (beta != 0) {
      Argument side = Along(kAllAxes, d.output.type);
      if (beta != 1) side.factor = beta;
      layer_.Then("add", {side}).label = "beta";
    }
    if (fused) RETURN_IF_ERROR(ReadBiasAndActivation());
    layer_.StoreAs(d.output.type);
    for (const auto& [key, value] : fields_.left()) {
      if (key.first == "zDesc") continue;
      return Invalid("the field ", Quoted(key.second), " is unknown, and may change the result");
    }
    return layer_;
  }

 private:
  absl::StatusOr<double> NeedNumber(absl::string_view descriptor, absl::string_view name) {
    ASSIGN_OR_RETURN(const absl::string_view text, fields_.Need(descriptor, name));
    return ReadNumber(text);
  }

  absl::StatusOr<Dims> NeedSizes(absl::string_view descriptor, absl::string_view name) {
    ASSIGN_OR_RETURN(const absl::string_view text, fields_.Need(descriptor, name));
    return ReadSizes(text);
  }

  absl::StatusOr<DeclaredTensor> ReadTensor(absl::string_view descriptor) {
    DeclaredTensor tensor;
    ASSIGN_OR_RETURN(const absl::string_view type, fields_.Need(descriptor, "dataType"));
    ASSIGN_OR_RETURN(tensor.type, ReadCudnnType(type));
    ASSIGN_OR_RETURN(tensor.dims, NeedSizes(descriptor, "dimA"));
    fields_.Take(descriptor, "nbDims");
    if (const absl::string_view vector = fields_.Take(descriptor, "vect");
        !vector.empty() && vector != "0") {
      return Invalid("vectorized tensors are not supported");
    }
    if (const absl::string_view format = fields_.Take(descriptor, "format"); !format.empty()) {
      ASSIGN_OR_RETURN(tensor.order, ReadCudnnFormat(format, std::ssize(tensor.dims)));
    } else {
      ASSIGN_OR_RETURN(tensor.strides, NeedSizes(descriptor, "strideA"));
    }
    return tensor;
  }

  absl::Status ReadWindow(Declaration& d) {
    ASSIGN_OR_RETURN(d.padding_low, NeedSizes("convDesc", "padA"));
    ASSIGN_OR_RETURN(d.stride, NeedSizes("convDesc", "strideA"));
    ASSIGN_OR_RETURN(d.dilation, NeedSizes("convDesc", "dilationA"));
    d.padding_high = d.padding_low;
    ASSIGN_OR_RETURN(const absl::string_view groups, fields_.Need("convDesc", "groupCount"));
    ASSIGN_OR_RETURN(d.groups, ReadSize(groups));
    ASSIGN_OR_RETURN(absl::string_view mode, fields_.Need("convDesc", "mode"));
    mode = TakeWord(mode);
    d.flips_kernel = mode == "CUDNN_CONVOLUTION";
    if (!d.flips_kernel && mode != "CUDNN_CROSS_CORRELATION") {
      return Invalid("the mode ", Quoted(mode), " is unknown");
    }
    d.highest_precision =
        absl::StartsWith(fields_.Take("convDesc", "mathType"), "CUDNN_FMA_MATH") &&
        d.input.type == ElementType::kF32;
    // Only vectorized filters are ever reordered.
    fields_.Take("convDesc", "reorderType");
    fields_.Take("convDesc", "arrayLength");
    return absl::OkStatus();
  }

  absl::Status ReadBiasAndActivation() {
    ASSIGN_OR_RETURN(const DeclaredTensor bias, ReadTensor("biasDesc"));
    layer_.Then("add", {AlongFeatures(bias.type)}).label = "the bias";
    ASSIGN_OR_RETURN(absl::string_view mode, fields_.Need("activationDesc", "mode"));
    ASSIGN_OR_RETURN(const double constant, NeedNumber("activationDesc", "coef"));
    fields_.Take("activationDesc", "reluNanOpt");
    mode = absl::StripPrefix(TakeWord(mode), "CUDNN_ACTIVATION_");
    if (mode == "RELU" || mode == "CLIPPED_RELU") {
      layer_.Then("relu");
      if (mode != "RELU") layer_.Then("minimum", {Constant(constant)});
    } else if (mode == "ELU") {
      layer_.Then("elu", {Constant(constant)});
    } else if (mode == "TANH" || mode == "SIGMOID") {
      layer_.Then(mode == "TANH" ? "tanh" : "logistic");
    } else if (mode != "IDENTITY") {
      layer_.Then("").label = Quoted(mode);
    }
    return absl::OkStatus();
  }

  const ApiFunction& function_;
  LogFields fields_;
  Layer layer_;
};

}  // namespace

void ReadCudnnLog(const Source& source, LogSink& sink) {
  constexpr absl::string_view kMark = "function cudnnConvolution";
  absl::string_view rest = source.text;
  while (const std::optional<absl::string_view> line = TakeFrom(rest, kMark)) {
    const auto function = std::ranges::find_if(kFunctions, [&](const ApiFunction& known) {
      return absl::StartsWith(line->substr(kMark.size()), known.name);
    });
    if (function == kFunctions.end()) continue;
    // A call's status, an error or a warning has the same heading, and no arguments.
    if (Fields fields = TakeFields(rest); !fields.empty()) {
      sink.Add(source, *line, CallReader(*function, std::move(fields)).Read(), "");
    }
  }
}

}  // namespace convcheck

// ImportModelLayers of import.h. python/convcheck/models/layers.py describes the lines.
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "formats/import/import.h"
#include "formats/import/log_text.h"
#include "nlohmann/json.hpp"

namespace convcheck {

namespace {

using Json = nlohmann::json;

constexpr size_t kMaxLine = 1 << 20;

Dims List(const Json& object, const char* key) {
  const auto list = object.value(key, std::vector<int64_t>());
  return {list.begin(), list.end()};
}

absl::StatusOr<ElementType> TypeOf(const Json& object) {
  const std::string name = object.value("type", "f32");
  return TypeNamed(name, name);
}

absl::StatusOr<Argument> ReadArgument(const Json& json, int position) {
  if (json.contains("value")) {
    const int64_t value = json.at("value");
    if (value < 0 || value >= position) return Invalid("an operation uses a later one");
    return ValueOf(static_cast<int>(value));
  }
  if (json.contains("scalar")) {
    // As text, since JSON has no infinity.
    const std::optional<double> scalar =
        ParseValue(ElementType::kF64, json.at("scalar").get<std::string>());
    if (!scalar) return Invalid("a constant is no number");
    return Constant(*scalar);
  }
  ASSIGN_OR_RETURN(const ElementType type, TypeOf(json));
  return Along(json.at("axes"), type);
}

absl::Status ReadEpilogue(const Json& operations, Layer& layer) {
  layer.epilogue.clear();
  for (const Json& json : operations) {
    Operation operation = {.name = json.value("name", ""),
                           .label = Abbreviate(json.value("label", ""), 60),
                           .escapes = json.value("escapes", false)};
    // An operation on a type that we lack ends the epilogue.
    const absl::StatusOr<ElementType> type = TypeOf(json);
    bool known = type.ok();
    operation.type = type.value_or(ElementType::kF32);
    for (const Json& given : json.at("arguments")) {
      const absl::StatusOr<Argument> argument =
          ReadArgument(given, static_cast<int>(layer.epilogue.size()));
      known &= argument.ok();
      if (argument.ok()) operation.arguments.push_back(*argument);
    }
    if (!known) operation.name.clear();
    layer.epilogue.push_back(std::move(operation));
  }
  return layer.epilogue.empty() ? Invalid("the epilogue lacks the convolution") : absl::OkStatus();
}

absl::StatusOr<Layer> ReadLayer(const Json& json) {
  Declaration d = {.transposed = json.at("transposed"),
                   .stride = List(json, "stride"),
                   .dilation = List(json, "dilation"),
                   .padding_low = List(json, "padding_low"),
                   .padding_high = List(json, "padding_high"),
                   .groups = json.at("groups").get<int64_t>()};
  for (const auto& [key, tensor] :
       {std::pair("input", &d.input), {"kernel", &d.kernel}, {"output", &d.output}}) {
    ASSIGN_OR_RETURN(tensor->type, TypeOf(json.at(key)));
    tensor->dims = List(json.at(key), "dims");
    tensor->strides = List(json.at(key), "strides");
  }
  ASSIGN_OR_RETURN(Layer layer, Declare(d));
  layer.conv.quantization = {.input_zero_point = json.at("input_zero_point"),
                             .kernel_zero_point = json.at("kernel_zero_point"),
                             .per_channel = json.at("kernel_zero_points")};
  layer.folds_scales = IsNarrow(d.input.type);
  RETURN_IF_ERROR(ReadEpilogue(json.at("epilogue"), layer));
  for (const Json& note : json.at("notes")) layer.notes.push_back(note);
  for (const Json& cut : json.at("cuts")) layer.cuts.push_back(cut);
  return layer;
}

absl::Status ImportLine(absl::string_view line, absl::string_view file_name, Import& import) {
  if (line.size() > kMaxLine) return Invalid("a layer's description passes the limit of 1 MiB");
  const Json json = Json::parse(line.begin(), line.end(),
                                [](int depth, Json::parse_event_t, Json&) { return depth < 16; });
  if (json.contains("used_size")) {
    import.sizes.Use(json.at("used_size"));
    return absl::OkStatus();
  }
  const std::string name = Abbreviate(json.value("name", ""), 200);
  const absl::StatusOr<Layer> layer =
      json.contains("problem") ? Invalid(json.at("problem").get<std::string>()) : ReadLayer(json);
  const absl::Status status =
      layer.ok() ? import.AddLayer(*layer, absl::StrCat(file_name, " (", name, ")"), name)
                 : layer.status();
  return status.ok() || name.empty() ? status : InContext(name, status);
}

}  // namespace

void ImportModelLayers(absl::string_view lines, absl::string_view file_name, Import& import) {
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipWhitespace())) {
    absl::Status status;
    try {
      status = ImportLine(line, file_name, import);
    } catch (const Json::exception& error) {
      status = Invalid("Python's description of it is not understood: ", error.what());
    }
    if (!status.ok()) import.AddProblem(InContext(file_name, status));
  }
}

}  // namespace convcheck

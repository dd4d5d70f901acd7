// ReadMiopenCommands of readers.h: the commands that MIOPEN_ENABLE_LOGGING_CMD=1 prints.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "formats/import/log_text.h"
#include "formats/import/readers.h"

namespace convcheck {

namespace {

struct DriverFlag {
  enum Use : uint8_t { kRead, kHarmless, kOnlyUsual };
  absl::string_view name;
  char letter;
  absl::string_view usual;
  Use use = kRead;
};

constexpr auto kFlags = std::to_array<DriverFlag>({
    {"spatial_dim", '_', "2"},
    {"forw", 'F', "0"},
    {"mode", 'm', "conv"},
    {"bias", 'b', "0"},
    {"batchsize", 'n', "100"},
    {"in_channels", 'c', "3"},
    {"out_channels", 'k', "32"},
    {"group_count", 'g', "1"},
    {"in_layout", 'I', ""},
    {"fil_layout", 'f', ""},
    {"out_layout", 'O', ""},
    {"in_d", '!', "32"},
    {"in_h", 'H', "32"},
    {"in_w", 'W', "32"},
    {"fil_d", '@', "3"},
    {"fil_h", 'y', "3"},
    {"fil_w", 'x', "3"},
    {"conv_stride_d", '#', "1"},
    {"conv_stride_h", 'u', "1"},
    {"conv_stride_w", 'v', "1"},
    {"pad_d", '$', "0"},
    {"pad_h", 'p', "0"},
    {"pad_w", 'q', "0"},
    {"dilation_d", '^', "1"},
    {"dilation_h", 'l', "1"},
    {"dilation_w", 'j', "1"},
    {"trans_output_pad_d", '%', "0"},
    {"trans_output_pad_h", 'Y', "0"},
    {"trans_output_pad_w", 'X', "0"},
    {"pad_mode", 'z', "default", DriverFlag::kOnlyUsual},
    {"pad_val", 'r', "0", DriverFlag::kOnlyUsual},
    {"tensor_vect", 'Z', "0", DriverFlag::kOnlyUsual},
    {"vector_length", 'L', "1", DriverFlag::kOnlyUsual},
    {"iter", 'i', "", DriverFlag::kHarmless},
    {"verify", 'V', "", DriverFlag::kHarmless},
    {"verification_cache", 'C', "", DriverFlag::kHarmless},
    {"time", 't', "", DriverFlag::kHarmless},
    {"wall", 'w', "", DriverFlag::kHarmless},
    {"search", 's', "", DriverFlag::kHarmless},
    {"printconv", 'P', "", DriverFlag::kHarmless},
    {"dump_output", 'o', "", DriverFlag::kHarmless},
    {"solution", 'S', "", DriverFlag::kHarmless},
    {"gpualloc", 'G', "", DriverFlag::kHarmless},
});

using Values = std::map<absl::string_view, absl::string_view>;

// The flags' words, over the lines that backslashes join. Each of those may have a logger's prefix.
absl::StatusOr<Values> ReadFlags(absl::string_view line, absl::string_view& rest) {
  Values values;
  for (const DriverFlag& flag : kFlags) values[flag.name] = flag.usual;
  while (true) {
    const absl::string_view word = TakeWord(line);
    if (word == "\\") {
      line = TakeLine(rest);
      while (!line.empty() && !absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "-")) {
        TakeWord(line);
      }
      continue;
    }
    if (!absl::StartsWith(word, "-")) {
      if (!absl::StrContains(line, " -")) return values;
      return Invalid("expected a flag, found ", Quoted(word));
    }
    const auto flag = std::ranges::find_if(kFlags, [&](const DriverFlag& known) {
      return word.size() == 2 ? word[1] == known.letter
                              : absl::StripPrefix(word, "--") == known.name;
    });
    if (flag == kFlags.end()) {
      return Invalid("the flag ", Quoted(word), " is unknown, and may change the result");
    }
    absl::string_view value = TakeWord(line);
    value = value.substr(0, value.find_first_of("`\"'"));
    if (value.empty()) return Invalid("the command is cut off after ", word);
    if (flag->use == DriverFlag::kOnlyUsual && value != flag->usual) {
      return Invalid("--", flag->name, " ", Quoted(value), " is not supported");
    }
    values[flag->name] = value;
  }
}

absl::StatusOr<Declaration> ReadDeclaration(absl::string_view driver, const Values& values) {
  const auto number = [&](absl::string_view name) {
    const absl::StatusOr<int64_t> value = ReadSize(values.at(name));
    return value.ok() ? value : InContext(absl::StrCat("--", name), value.status());
  };
  Declaration d = {.transposed = values.at("mode") == "trans"};
  if (!d.transposed && values.at("mode") != "conv") return Invalid("the mode is not conv or trans");
  ASSIGN_OR_RETURN(d.input.type, TypeNamed(driver == "conv"        ? "f32"
                                           : driver == "convfp16"  ? "f16"
                                           : driver == "convbfp16" ? "bf16"
                                           : driver == "convint8"  ? "s8"
                                                                   : "",
                                           driver));
  d.kernel.type = d.input.type;
  d.output.type = IsFloat(d.input.type) ? d.input.type : ElementType::kS32;
  ASSIGN_OR_RETURN(const int64_t spatial, number("spatial_dim"));
  ASSIGN_OR_RETURN(const int64_t batch, number("batchsize"));
  ASSIGN_OR_RETURN(const int64_t inputs, number("in_channels"));
  ASSIGN_OR_RETURN(const int64_t outputs, number("out_channels"));
  ASSIGN_OR_RETURN(const int64_t count, number("group_count"));
  const int64_t groups = std::max<int64_t>(count, 1);
  if (spatial != 2 && spatial != 3) return Invalid("--spatial_dim must be 2 or 3");
  if (inputs % groups != 0 || outputs % groups != 0) {
    return Invalid("the channels are not multiples of the ", groups, " groups");
  }
  d.groups = groups;
  d.input.dims = {batch, inputs};
  d.kernel.dims = d.transposed ? Dims{inputs, outputs / groups} : Dims{outputs, inputs / groups};
  for (const char letter : absl::string_view("dhw").substr(3 - spatial)) {
    for (const auto& [stem, list] : {std::pair("in_", &d.input.dims),
                                     {"fil_", &d.kernel.dims},
                                     {"conv_stride_", &d.stride},
                                     {"dilation_", &d.dilation},
                                     {"pad_", &d.padding_low}}) {
      ASSIGN_OR_RETURN(list->emplace_back(), number(std::string(stem) + letter));
    }
    ASSIGN_OR_RETURN(const int64_t extra, number(std::string("trans_output_pad_") + letter));
    d.padding_high.push_back(d.padding_low.back() - (d.transposed ? extra : 0));
  }
  for (const auto& [name, tensor] :
       {std::pair("in_layout", &d.input), {"fil_layout", &d.kernel}, {"out_layout", &d.output}}) {
    tensor->order = Iota(spatial + kSpatial);
    if (values.at(name).empty()) continue;
    ASSIGN_OR_RETURN(tensor->order, ReadLayoutLetters(values.at(name), spatial + kSpatial));
  }
  return d;
}

// One for each pass that --forw has a bit for.
absl::StatusOr<std::vector<Layer>> ReadCommand(absl::string_view driver, absl::string_view line,
                                               absl::string_view& rest) {
  ASSIGN_OR_RETURN(const Values values, ReadFlags(line, rest));
  ASSIGN_OR_RETURN(Declaration d, ReadDeclaration(driver, values));
  ASSIGN_OR_RETURN(const int64_t passes, ReadSize(values.at("forw")));
  ASSIGN_OR_RETURN(const int64_t bias, ReadSize(values.at("bias")));
  if (passes < 0 || passes > 7) return Invalid("--forw must be from 0 to 7");
  std::vector<Layer> layers;
  for (const auto& [bit, pass] :
       {std::pair(1, Pass::kForward), {2, Pass::kBackwardInput}, {4, Pass::kBackwardFilter}}) {
    // MIOpen has no gradients of integers.
    if (passes == 0 ? bit > 1 && IsInteger(d.input.type) : (passes & bit) == 0) continue;
    d.pass = pass;
    ASSIGN_OR_RETURN(Layer layer, Declare(d));
    if (bias != 0 && pass == Pass::kForward) {
      layer.Then("add", {AlongFeatures(d.output.type)}).label = "the bias";
    }
    if (bias != 0 && pass == Pass::kBackwardFilter) layer.cuts.emplace_back("the bias's gradient");
    layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace

void ReadMiopenCommands(const Source& source, LogSink& sink) {
  absl::string_view rest = source.text;
  while (const std::optional<absl::string_view> found = TakeFrom(rest, "MIOpenDriver")) {
    absl::string_view line = *found;
    TakeWord(line);
    const absl::string_view driver = TakeWord(line);
    const absl::string_view flags = absl::StripLeadingAsciiWhitespace(line);
    if (!absl::StartsWith(flags, "-") && !absl::StartsWith(flags, "\\")) continue;
    if (absl::StartsWith(driver, "CBAInfer")) {
      sink.Add(source, driver, Invalid("MIOpenDriver's fusions are not read, only conv is"), "");
    } else if (absl::StartsWith(driver, "conv")) {
      const absl::StatusOr<std::vector<Layer>> layers = ReadCommand(driver, line, rest);
      if (!layers.ok()) sink.Add(source, driver, layers.status(), "");
      for (const Layer& layer : layers.value_or(std::vector<Layer>())) {
        sink.Add(source, driver, layer, "");
      }
    }
  }
}

}  // namespace convcheck

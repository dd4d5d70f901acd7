#include "formats/import/stablehlo_ops.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "formats/import/mlir_syntax.h"

namespace convcheck {

namespace {

using enum Opcode;

// Hands out attributes under their pretty or their generic name, each once.
class AttributeReader {
 public:
  AttributeReader(const Source& source, MlirAttributes attributes)
      : source_(source), left_(std::move(attributes)) {}

  std::optional<absl::string_view> Take(const char* pretty, const char* generic = "") {
    auto entry = left_.extract(pretty);
    if (entry.empty()) entry = left_.extract(generic);
    return entry.empty() ? std::nullopt : std::optional(entry.mapped());
  }

  // `count` numbers, which are all `fallback` if the attribute is absent or empty.
  absl::StatusOr<Dims> Integers(const char* pretty, const char* generic, int64_t count,
                                int64_t fallback) {
    std::vector<int64_t> numbers;
    if (const std::optional<absl::string_view> value = Take(pretty, generic)) {
      ASSIGN_OR_RETURN(numbers, ReadMlirIntegers(source_, *value, count));
    }
    if (numbers.empty()) return Dims(std::max<int64_t>(count, 0), fallback);
    return Dims(numbers.begin(), numbers.end());
  }

  // One that is left might change the result, unless it belongs to a dialect or is a layout.
  absl::Status Finish() const {
    for (const auto& [name, value] : left_) {
      if (!absl::StrContains(name, '.') && name != "xla_shape" && name != "result_layout") {
        return source_.ErrorAt(name,
                               absl::StrCat("the attribute '", Printable(Abbreviate(name, 40)),
                                            "' is unknown or repeated"));
      }
    }
    return absl::OkStatus();
  }

 private:
  const Source& source_;
  MlirAttributes left_;
};

// The words in capitals, which is how enums are spelt in every version.
std::vector<absl::string_view> EnumWords(absl::string_view text) {
  std::vector<absl::string_view> words;
  while (!text.empty() && words.size() < 8) {
    const absl::string_view word = TakeMlirWord(text);
    if (word.empty()) text.remove_prefix(1);
    if (!word.empty() && absl::ascii_isupper(word[0])) words.push_back(word);
  }
  return words;
}

// "[b, 0, 1, f]", whose two letters are `roles`.
absl::StatusOr<Dims> ReadLabelList(Scanner& in, absl::string_view roles) {
  Scanner at_list = in;
  RETURN_IF_ERROR(in.Expect("["));
  Dims order;
  do {
    const absl::string_view label = in.Name();
    const bool known = label.size() == 1 && order.size() < kMaxRank &&
                       (absl::ascii_isdigit(label[0]) || absl::StrContains(roles, label));
    if (!known) order.push_back(-1);
    if (!known) break;
    order.push_back(absl::ascii_isdigit(label[0]) ? kSpatial + label[0] - '0' : roles.find(label));
  } while (in.Consume(","));
  if (order.size() < 2 || !IsPermutation(order)) {
    return at_list.Error(absl::StrCat("the dimension numbers must have '", roles.substr(0, 1),
                                      "', '", roles.substr(1),
                                      "' and the digits from 0 up, each once"));
  }
  RETURN_IF_ERROR(in.Expect("]"));
  return Scatter(Iota(std::ssize(order)), order);
}

// "input_batch_dimension = 0, input_spatial_dimensions = [1, 2], ..."
absl::StatusOr<DimensionLabels> ReadRawLabels(const Source& source, absl::string_view text) {
  ASSIGN_OR_RETURN(MlirAttributes fields, ReadMlirAttributes(source, text));
  AttributeReader reader(source, std::move(fields));
  const auto part = [&](const char* first, const char* second,
                        const char* spatial) -> absl::StatusOr<Dims> {
    ASSIGN_OR_RETURN(const Dims one, reader.Integers(first, "", 1, 0));
    ASSIGN_OR_RETURN(const Dims two, reader.Integers(second, "", 1, 0));
    ASSIGN_OR_RETURN(Dims axes, reader.Integers(spatial, "", -1, 0));
    if (axes.size() > kMaxSpatialRank) {
      return source.ErrorAt(
          text, absl::StrCat("more than the limit of ", kMaxSpatialRank, " spatial dimensions"));
    }
    axes.insert(axes.begin(), {one[0], two[0]});
    return axes;
  };
  DimensionLabels labels;
  ASSIGN_OR_RETURN(labels.input, part("input_batch_dimension", "input_feature_dimension",
                                      "input_spatial_dimensions"));
  ASSIGN_OR_RETURN(labels.kernel,
                   part("kernel_output_feature_dimension", "kernel_input_feature_dimension",
                        "kernel_spatial_dimensions"));
  ASSIGN_OR_RETURN(labels.output, part("output_batch_dimension", "output_feature_dimension",
                                       "output_spatial_dimensions"));
  RETURN_IF_ERROR(reader.Finish());
  return labels;
}

absl::StatusOr<DimensionLabels> ReadDimensionNumbers(const Source& source, absl::string_view text) {
  Scanner in(source, text);
  const bool wrapped = in.Consume("#stablehlo.conv<") || in.Consume("#mhlo.conv<");
  if (in.ConsumeKeyword("raw") || in.Consume("{")) {
    return ReadRawLabels(source, in.Rest().substr(0, in.Rest().find_last_of(">}")));
  }
  DimensionLabels labels;
  ASSIGN_OR_RETURN(labels.input, ReadLabelList(in, "bf"));
  RETURN_IF_ERROR(in.Expect("x"));
  ASSIGN_OR_RETURN(labels.kernel, ReadLabelList(in, "oi"));
  RETURN_IF_ERROR(in.Expect("->"));
  ASSIGN_OR_RETURN(labels.output, ReadLabelList(in, "bf"));
  if (wrapped) RETURN_IF_ERROR(in.Expect(">"));
  RETURN_IF_ERROR(in.ExpectEnd());
  return labels;
}

absl::Status ReadPrecisionConfig(const Source& source, absl::string_view text,
                                 std::array<Precision, 2>& precision) {
  const std::vector<absl::string_view> words = EnumWords(text);
  if (words.empty() && text.find_first_not_of("[] \t\n") == absl::string_view::npos) {
    return absl::OkStatus();
  }
  for (size_t i = 0; i < precision.size(); ++i) {
    const std::optional<Precision> value =
        words.size() == 2 ? kPrecisionNames.Find(absl::AsciiStrToLower(words[i])) : std::nullopt;
    if (!value) return source.ErrorAt(text, "expected two of DEFAULT, HIGH and HIGHEST");
    precision[i] = *value;
  }
  return absl::OkStatus();
}

absl::Status ReadConvolution(const Source& source, const MlirOperation& operation,
                             AttributeReader& reader, ConvAttributes& conv) {
  const std::optional<absl::string_view> numbers = reader.Take("dim_numbers", "dimension_numbers");
  if (!numbers || operation.operands.size() != 2) {
    return source.ErrorAt(operation.name, "a convolution needs two operands and dimension numbers");
  }
  ASSIGN_OR_RETURN(conv.labels, ReadDimensionNumbers(source, *numbers));
  ASSIGN_OR_RETURN(const Shape kernel, ReadTensorType(source, operation.operand_types[1]));
  const int64_t rank = std::ssize(conv.labels.kernel) - kSpatial;
  ASSIGN_OR_RETURN(const Dims strides, reader.Integers("stride", "window_strides", rank, 1));
  ASSIGN_OR_RETURN(const Dims padding, reader.Integers("pad", "padding", 2 * rank, 0));
  ASSIGN_OR_RETURN(const Dims lhs, reader.Integers("lhs_dilate", "lhs_dilation", rank, 1));
  ASSIGN_OR_RETURN(const Dims rhs, reader.Integers("rhs_dilate", "rhs_dilation", rank, 1));
  ASSIGN_OR_RETURN(const Dims reversal, reader.Integers("reverse", "window_reversal", rank, 0));
  for (int64_t d = 0; d < rank; ++d) {
    if (reversal[d] != 0 && reversal[d] != 1) {
      return source.ErrorAt(operation.name, "a window's reversal must be true or false");
    }
    // If the kernel lacks the dimension, verification says so.
    const int64_t axis = conv.labels.kernel[kSpatial + d];
    conv.window.push_back({axis >= 0 && axis < kernel.rank() ? kernel.dims[axis] : 1, strides[d],
                           padding[2 * d], padding[2 * d + 1], lhs[d], rhs[d], reversal[d] == 1});
  }
  ASSIGN_OR_RETURN(const Dims features, reader.Integers("feature_group_count", "", 1, 1));
  ASSIGN_OR_RETURN(const Dims batches, reader.Integers("batch_group_count", "", 1, 1));
  conv.feature_group_count = features[0];
  conv.batch_group_count = batches[0];
  if (const std::optional<absl::string_view> config = reader.Take("precision_config")) {
    RETURN_IF_ERROR(ReadPrecisionConfig(source, *config, conv.precision));
  }
  return reader.Finish();
}

absl::Status ReadPad(AttributeReader& reader, Instruction& pad) {
  const int rank = pad.shape.rank();
  ASSIGN_OR_RETURN(const Dims low, reader.Integers("low", "edge_padding_low", rank, 0));
  ASSIGN_OR_RETURN(const Dims high, reader.Integers("high", "edge_padding_high", rank, 0));
  ASSIGN_OR_RETURN(const Dims interior, reader.Integers("interior", "interior_padding", rank, 0));
  pad.padding.resize(rank);
  for (int d = 0; d < rank; ++d) pad.padding[d] = {low[d], high[d], interior[d]};
  return absl::OkStatus();
}

// The value of "dense<1.5>". MLIR prints a float that has no short decimal form as its bits.
std::optional<double> SplatValue(absl::string_view body, ElementType type) {
  const size_t start = body.find("dense<");
  if (start == absl::string_view::npos) return std::nullopt;
  body.remove_prefix(body.find('<', start) + 1);
  body.remove_prefix(std::min(body.find_first_not_of("[ \n"), body.size()));
  const size_t end = body.find_first_of("]>, \n");
  if (end == absl::string_view::npos || body.find(',') < body.find('>')) return std::nullopt;
  absl::string_view word = body.substr(0, end);
  if (!IsFloat(type) || !absl::ConsumePrefix(&word, "0x")) return ParseValue(type, word);
  uint64_t bits = 0;
  const auto [stop, error] = std::from_chars(word.begin(), word.end(), bits, 16);
  if (error != std::errc() || stop != word.end()) return std::nullopt;
  return LoadElement(type, &bits);  // Little-endian, as .npy files are written.
}

}  // namespace

std::optional<Opcode> StableHloOpcode(absl::string_view operation) {
  if (!absl::ConsumePrefix(&operation, "stablehlo.") && !absl::ConsumePrefix(&operation, "mhlo.")) {
    return std::nullopt;
  }
  if (operation == "broadcast_in_dim") return kBroadcast;
  const std::optional<Opcode> opcode =
      kOpcodeNames.Find(absl::StrReplaceAll(operation, {{"_", "-"}}));
  constexpr std::array kOthers = {kConvolution, kConstant, kReshape, kPad, kReverse};
  return opcode && (IsElementwise(*opcode) || std::ranges::count(kOthers, *opcode) > 0)
             ? opcode
             : std::nullopt;
}

std::string HloName(absl::string_view operation) {
  operation = operation.substr(0, 64);
  if (const size_t dot = operation.find("hlo."); dot != absl::string_view::npos) {
    operation.remove_prefix(dot + 4);
  }
  return operation == "broadcast_in_dim" ? "broadcast"
                                         : absl::StrReplaceAll(operation, {{"_", "-"}});
}

absl::StatusOr<Shape> ReadTensorType(const Source& source, absl::string_view text) {
  Scanner in(source, text);
  RETURN_IF_ERROR(in.Expect("tensor<"));
  Dims dims;
  while (absl::ascii_isdigit(in.Peek()) && dims.size() <= kMaxRank) {
    ASSIGN_OR_RETURN(dims.emplace_back(), in.Integer());
    RETURN_IF_ERROR(in.Expect("x"));
  }
  if (dims.size() > kMaxRank) {
    return in.Error(absl::StrCat("more than the limit of ", kMaxRank, " dimensions"));
  }
  if (in.Peek() == '?' || in.Peek() == '*') return in.Error("dynamic sizes are not supported");
  const bool quantized = in.Consume("!quant.uniform<");
  Scanner at_type = in;
  std::string name(in.Name());
  if (absl::StartsWith(name, "si")) name.erase(0, 1);
  if (quantized && name == "u8") name = "ui8";
  const std::optional<ElementType> type = kMlirTypeNames.Find(name);
  if (!type) return at_type.Expected(absl::StrCat("an element type (", kMlirTypeNames.List(), ")"));
  if (in.Peek() == ',') return in.Error("a tensor's encoding is not supported");
  if (!quantized) RETURN_IF_ERROR(in.Expect(">"));
  Shape shape = ArrayShape(*type, std::move(dims));
  if (const absl::Status status = VerifyShape(shape); !status.ok()) {
    return source.ErrorAt(text, status.message());
  }
  return shape;
}

absl::StatusOr<Instruction> ReadStableHloNode(const Source& source, const Node& node) {
  absl::string_view text = node.text;
  ASSIGN_OR_RETURN(const MlirOperation operation, TakeMlirOperation(source, text));
  if (operation.result_type.empty()) return source.ErrorAt(node.text, "expected one result");
  Instruction instruction = {.opcode = node.opcode};
  ASSIGN_OR_RETURN(instruction.shape, ReadTensorType(source, operation.result_type));
  if (node.opcode == kConstant) {
    const std::optional<double> value = SplatValue(operation.body, instruction.shape.type);
    if (!value) return source.ErrorAt(node.text, "the constant is not a scalar");
    instruction.literal = Tensor(instruction.shape.type, {}, {*value});
    return instruction;
  }
  ASSIGN_OR_RETURN(MlirAttributes attributes, ReadMlirAttributes(source, operation.body));
  AttributeReader reader(source, std::move(attributes));
  if (node.opcode == kConvolution) {
    RETURN_IF_ERROR(ReadConvolution(source, operation, reader, instruction.conv));
  } else if (node.opcode == kPad) {
    RETURN_IF_ERROR(ReadPad(reader, instruction));
  } else if (node.opcode == kBroadcast || node.opcode == kReverse) {
    const char* generic = node.opcode == kBroadcast ? "broadcast_dimensions" : "dimensions";
    ASSIGN_OR_RETURN(instruction.dimensions, reader.Integers("dims", generic, -1, 0));
  } else if (node.opcode == kCompare) {
    std::optional<Direction> direction;
    const std::vector<absl::string_view> words = EnumWords(operation.body);
    for (const absl::string_view word : words) {
      if (!direction) direction = kDirectionNames.Find(word);
    }
    if (!direction || std::ranges::count(words, "TOTALORDER") > 0) {
      return source.ErrorAt(node.text, "expected an ordinary comparison");
    }
    instruction.direction = *direction;
  }
  return instruction;
}

}  // namespace convcheck

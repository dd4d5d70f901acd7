#include "backends/worker_messages.h"

#include <algorithm>
#include <bit>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "backends/plugin_types.h"
#include "base/text.h"
#include "nlohmann/json.hpp"

namespace convcheck {

namespace {

using Json = nlohmann::json;
using Words = std::initializer_list<const char*>;

constexpr int kProtocolVersion = 1;

// Each list is in the order of the constants of convcheck/plugin.h.
constexpr Words kLayouts = {"channels-first", "channels-last"};
constexpr Words kFeatures = {"feature-groups",
                             "batch-groups",
                             "stride",
                             "padding",
                             "asymmetric-padding",
                             "negative-padding",
                             "input-dilation",
                             "kernel-dilation",
                             "full-reversal",
                             "partial-reversal",
                             "scale",
                             "side-input",
                             "side-in-place",
                             "channel-scale",
                             "input-zero-point",
                             "kernel-zero-point",
                             "channel-zero-points",
                             "result-zero-point",
                             "integer-bias",
                             "optional-bias",
                             "no-float-bias",
                             "positive-scales-only",
                             "transposed-bias",
                             "bias-gradient",
                             "views",
                             "constant-kernel",
                             "dynamic-shapes"};
constexpr Words kContractFlags = {
    "truncating-sums", "keeps-subnormals",     "nondeterministic",          "may-lose-nan",
    "may-spread-nan",  "integers-through-f32", "exact-on-even-kernel-only", "may-round-to-integer",
    "loose-relu",      "saturating-pairs",     "divides-by-scales"};
constexpr Words kOverflows = {"wrap-or-saturate", "wrap", "saturate"};

const std::vector<const char*>& ActivationWords() {
  static const std::vector<const char*> kWords = [] {
    std::vector<const char*> words(std::bit_width<uint32_t>(CONVCHECK_MULTIPLY));
    for (const PostOpInfo& info : PostOpTable()) {
      if (info.slot == Slot::kActivation || info.slot == Slot::kBinary)
        words[std::countr_zero(info.abi)] = info.name;
    }
    return words;
  }();
  return kWords;
}

const char* ActivationWord(uint32_t bit) {
  return bit == 0 ? "none" : ActivationWords()[std::countr_zero(bit)];
}

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}
std::string Shown(const Json& json) { return Printable(Abbreviate(Dump(json), 200)); }

// Null if there is no such key.
const Json& Field(const Json& object, const char* key) {
  static const Json none;
  const auto field = object.find(key);
  return field != object.end() ? *field : none;
}

std::string StringField(const Json& object, const char* key) {
  return Field(object, key).is_string() ? Field(object, key).get<std::string>() : "";
}

// Requests and replies no longer pair up, so the worker has to be replaced.
absl::Status OutOfStep(absl::string_view what, const std::string& line) {
  return absl::FailedPreconditionError(
      absl::StrCat(what, ": '", Printable(Abbreviate(line, 200)), "'"));
}

absl::StatusOr<Json> ParseObject(const std::string& line) {
  Json message = Json::parse(
      line, [](int depth, Json::parse_event_t, Json&) { return depth < 16; },
      /*allow_exceptions=*/false);
  if (message.is_object()) return message;
  return OutOfStep("the worker wrote to standard output what is not a JSON object", line);
}

absl::StatusOr<int> PlaceAmong(const Json& word, const char* key,
                               absl::Span<const char* const> words) {
  const auto* found = std::ranges::find_if(words, [&](const char* known) { return word == known; });
  if (found != words.end()) return static_cast<int>(found - words.begin());
  return Invalid("\"", key, "\" has ", Shown(word), ", which is not one of ",
                 absl::StrJoin(words, ", "));
}

// The first word is the default.
absl::StatusOr<int> Choice(const Json& object, const char* key,
                           absl::Span<const char* const> words) {
  return Field(object, key).is_null() ? 0 : PlaceAmong(Field(object, key), key, words);
}

absl::StatusOr<uint32_t> Bits(const Json& object, const char* key,
                              absl::Span<const char* const> words, uint32_t otherwise = 0) {
  const Json& list = Field(object, key);
  if (list.is_null()) return otherwise;
  if (!list.is_array()) return Invalid("\"", key, "\" must be a list, not ", Shown(list));
  uint32_t bits = 0;
  for (const Json& word : list) {
    ASSIGN_OR_RETURN(const int position, PlaceAmong(word, key, words));
    bits |= 1U << position;
  }
  return bits;
}

template <typename Number>
absl::StatusOr<Number> NumberField(const Json& object, const char* key, Number otherwise = 0) {
  const Json& number = Field(object, key);
  if (number.is_null()) return otherwise;
  if (!(std::is_integral_v<Number> ? number.is_number_integer() : number.is_number()) ||
      !(number.get<double>() >= 0 && number.get<double>() <= INT32_MAX)) {
    return Invalid("\"", key, "\" must be a ", std::is_integral_v<Number> ? "whole " : "",
                   "number from 0 to 2^31, not ", Shown(number));
  }
  return number.get<Number>();
}

absl::StatusOr<convcheck_type> TypeField(const Json& object, const char* key) {
  ASSIGN_OR_RETURN(const int position, PlaceAmong(Field(object, key), key, kTypeNames.spellings));
  return kElementTypes[position].abi;
}

absl::StatusOr<convcheck_type> FormatField(const Json& object, const char* key) {
  if (Field(object, key).is_null()) return 0;
  return Field(object, key) == "tf32" ? CONVCHECK_TF32 : TypeField(object, key);
}

// A variant that has only its contract.
absl::StatusOr<KernelVariant> ParseContract(const Json& json) {
  if (!json.is_null() && !json.is_object()) return Invalid("\"contract\" must be an object");
  convcheck_contract contract = {};
  ASSIGN_OR_RETURN(contract.operand_type, FormatField(json, "operand_type"));
  ASSIGN_OR_RETURN(contract.accumulator_type, FormatField(json, "accumulator_type"));
  ASSIGN_OR_RETURN(contract.flags, Bits(json, "flags", kContractFlags));
  ASSIGN_OR_RETURN(contract.integer_overflow, Choice(json, "integer_overflow", kOverflows));
  ASSIGN_OR_RETURN(contract.transform_gain, NumberField<double>(json, "transform_gain"));
  ASSIGN_OR_RETURN(contract.activation_error, NumberField<double>(json, "activation_error"));
  ASSIGN_OR_RETURN(contract.max_exact_kernel, NumberField<int64_t>(json, "max_exact_kernel"));
  ASSIGN_OR_RETURN(contract.rounding, Choice(json, "rounding", kIntegerRoundingNames.spellings));
  KernelVariant variant = {"default"};
  ASSIGN_OR_RETURN(variant.contract, FromPlugin(contract));
  ASSIGN_OR_RETURN(variant.may_lose_nan_in, Bits(json, "may_lose_nan_in", ActivationWords()));
  return variant;
}

absl::StatusOr<std::vector<KernelVariant>> ParseVariants(const Json& list,
                                                         const KernelVariant& common) {
  if (!list.is_array() || list.empty()) return Invalid("\"variants\" must be a list of objects");
  std::vector<KernelVariant> variants;
  std::set<std::string> names;
  for (const Json& json : list) {
    KernelVariant& variant = variants.emplace_back(common);
    if (!Field(json, "contract").is_null()) {
      ASSIGN_OR_RETURN(variant, ParseContract(Field(json, "contract")));
    }
    variant.name = StringField(json, "name");
    variant.engine = StringField(json, "engine");
    variant.compiles = Field(json, "compiles") == true;
    if (variant.name.empty() || !names.insert(variant.name).second) {
      return Invalid("each variant needs a \"name\" of its own, unlike ", Shown(json));
    }
  }
  return variants;
}

absl::Status ReadRange(const Json& object, const char* key, int32_t& lowest, int32_t& highest) {
  const Json& range = Field(object, key);
  if (range.is_null()) return absl::OkStatus();
  const auto is_end = [](const Json& end) {
    return end.is_number_integer() && std::abs(end.get<double>()) <= INT32_MAX;
  };
  if (!range.is_array() || range.size() != 2 || !std::ranges::all_of(range, is_end)) {
    return Invalid("\"", key, "\" must be two whole numbers, not ", Shown(range));
  }
  lowest = range[0];
  highest = range[1];
  return absl::OkStatus();
}

absl::StatusOr<Capabilities> ParseCapabilities(const Json& json) {
  if (!Field(json, "types").is_array()) return Invalid(R"("capabilities" needs a list of "types")");
  std::vector<convcheck_types> list;
  for (const Json& entry : Field(json, "types")) {
    convcheck_types& types = list.emplace_back();
    ASSIGN_OR_RETURN(types.x, TypeField(entry, "x"));
    ASSIGN_OR_RETURN(types.w, TypeField(entry, "w"));
    ASSIGN_OR_RETURN(types.y, TypeField(entry, "y"));
    ASSIGN_OR_RETURN(types.passes, Bits(entry, "passes", kPassNames.spellings, CONVCHECK_FORWARD));
  }
  convcheck_capabilities declared = {sizeof declared, list.data(), list.size()};
  ASSIGN_OR_RETURN(declared.min_spatial_rank, NumberField(json, "min_spatial_rank", 2));
  ASSIGN_OR_RETURN(declared.max_spatial_rank, NumberField(json, "max_spatial_rank", 2));
  ASSIGN_OR_RETURN(declared.layouts, Bits(json, "layouts", kLayouts, CONVCHECK_CHANNELS_FIRST));
  ASSIGN_OR_RETURN(declared.features, Bits(json, "features", kFeatures));
  ASSIGN_OR_RETURN(declared.activations, Bits(json, "activations", ActivationWords()));
  ASSIGN_OR_RETURN(declared.max_post_ops, NumberField(json, "max_post_ops", 0));
  RETURN_IF_ERROR(ReadRange(json, "x_range", declared.x_min, declared.x_max));
  RETURN_IF_ERROR(ReadRange(json, "w_range", declared.w_min, declared.w_max));
  declared.features &= ~CONVCHECK_SIDE_IN_PLACE;  // A worker's result is a file of its own.
  return FromPlugin(declared);
}

absl::StatusOr<Greeting> ParseDeclarations(const Json& json) {
  Greeting greeting = {.info = {StringField(json, "name"), StringField(json, "version"),
                                StringField(json, "device"), StringField(json, "flags")}};
  ASSIGN_OR_RETURN(const int transport, Choice(json, "transport", {"files", "inline", "either"}));
  greeting.transport =
      std::array{Transport::kFiles, Transport::kInline, Transport::kEither}[transport];
  ASSIGN_OR_RETURN(greeting.common, ParseContract(Field(json, "contract")));
  if (const Json& variants = Field(json, "variants"); variants.is_null()) {
    greeting.variants = {greeting.common};
  } else if (variants != "per-case") {
    ASSIGN_OR_RETURN(greeting.variants, ParseVariants(variants, greeting.common));
  }
  const Json& declared = Field(json, "capabilities");
  if (declared.is_null()) return greeting;
  for (const Json& one :
       declared.is_array() && !declared.empty() ? declared : Json::array({declared})) {
    ASSIGN_OR_RETURN(greeting.info.capabilities.emplace_back(), ParseCapabilities(one));
  }
  return greeting;
}

// From canonical order to that of the problem's layout.
std::vector<int64_t> InMemoryOrder(const Problem& problem, const Dims& canonical) {
  std::vector<int64_t> values(canonical.begin(), canonical.end());
  if (problem.described().layout == CONVCHECK_CHANNELS_LAST && values.size() > 2) {
    std::rotate(values.begin() + 1, values.begin() + 2, values.end());
  }
  return values;
}

// The tensors of the list are named by their place in it.
std::string TensorName(const Problem& problem, Role role) {
  const absl::Span<const PostOp> listed = problem.call().post_ops.Listed();
  return problem.IsListed(role)
             ? absl::StrCat("post_op", problem.call().post_ops.Find(role) - listed.data())
             : kTensorNames[role];
}

Json Describe(const Problem& problem) {
  const convcheck_problem& p = problem.described();
  const auto per_dimension = [&](const int64_t* values) {
    return std::vector<int64_t>(values, values + p.spatial_rank);
  };
  const auto tensor = [&](Role role) {
    Json json = {{"name", TensorName(problem, role)},
                 {"type", kTypeNames[problem.shape(role).type]},
                 {"shape", InMemoryOrder(problem, problem.dims(role))}};
    if (problem.HasGaps(role)) {
      json["strides"] = InMemoryOrder(problem, problem.strides(role));
      json["span"] = problem.span(role);
    }
    return json;
  };
  Json json = {{"pass", kPassNames[*problem.call().call]},
               {"layout", kLayouts.begin()[std::countr_zero(p.layout)]},
               {"result", tensor(problem.result())},
               {"kernel_size", per_dimension(p.w->dims + kSpatial)},
               {"stride", per_dimension(p.stride)},
               {"padding_low", per_dimension(p.padding_low)},
               {"padding_high", per_dimension(p.padding_high)},
               {"input_dilation", per_dimension(p.input_dilation)},
               {"kernel_dilation", per_dimension(p.kernel_dilation)},
               {"reversed", per_dimension(p.reversed)},
               {"feature_groups", p.feature_groups},
               {"batch_groups", p.batch_groups},
               {"highest_precision", p.highest_precision != 0},
               {"scale", p.scale},
               {"side_scale", p.side_scale},
               {"activation", ActivationWord(p.activation)},
               {"leaky_relu_alpha", p.leaky_relu_alpha},
               {"post_ops", Json::array()},
               {"x_zero_point", p.x_zero_point},
               {"w_zero_point", p.w_zero_point},
               {"y_zero_point", p.y_zero_point},
               {"constant_kernel", p.constant_kernel != 0},
               {"dynamic_shapes", p.dynamic_shapes != 0}};
  for (const Role role : problem.operands()) json["operands"].push_back(tensor(role));
  for (int i = 0; i < p.post_op_count; ++i) {
    const convcheck_post_op& op = *p.post_ops[i];
    json["post_ops"].push_back(
        {{"kind", ActivationWord(op.kind)},
         {"alpha", op.alpha},
         {"beta", op.beta},
         {"tensor", op.tensor != nullptr ? Json(absl::StrCat("post_op", i)) : Json()}});
  }
  return json;
}

absl::StatusOr<Json> ParseOkReply(const std::string& line, int64_t id) {
  ASSIGN_OR_RETURN(Json reply, ParseObject(line));
  if (Field(reply, "id") != id)
    return OutOfStep("the worker's reply does not have the request's id", line);
  const std::string status = StringField(reply, "status");
  const std::string message = StringField(reply, "message");
  if (status == "unsupported")
    return Unsupported(message.empty() ? "the worker declined the case" : message);
  const std::string error = message.empty() ? "the worker reported an error" : message;
  if (status == "error") return absl::InternalError(error);
  if (status == "device-lost") return absl::FailedPreconditionError(error);
  if (status != "ok") {
    return OutOfStep("the worker's status is not ok, unsupported, error or device-lost", line);
  }
  return reply;
}

}  // namespace

absl::StatusOr<Greeting> ParseGreeting(const std::string& line) {
  ASSIGN_OR_RETURN(const Json json, ParseObject(line));
  if (Field(json, "protocol") != kProtocolVersion) {
    return Invalid("the worker's greeting must have \"protocol\":", kProtocolVersion, ", and is ",
                   Shown(json));
  }
  absl::StatusOr<Greeting> greeting = ParseDeclarations(json);
  return greeting.ok() ? greeting : InContext("the worker's greeting", greeting.status());
}

std::string FormatRequest(const WorkerRequest& request) {
  Json json = {{"id", request.id}, {"variant", request.variant}};
  if (request.problem != nullptr) {
    json["convolution"] = Describe(*request.problem);
  } else {
    json["hlo"] = request.hlo;
  }
  if (request.plan != 0) json["plan"] = request.plan;
  if (request.lists) {
    json["list"] = true;
  } else if (request.output.empty()) {
    json["input_data"] = Json::array();
    for (const std::string& bytes : request.inputs)
      json["input_data"].push_back(absl::Base64Escape(bytes));
  } else {
    json["inputs"] = request.inputs;
    json["output"] = request.output;
  }
  return Dump(json) + "\n";
}

absl::StatusOr<std::optional<std::string>> ParseReply(const std::string& line, int64_t id) {
  ASSIGN_OR_RETURN(const Json reply, ParseOkReply(line, id));
  const Json& data = Field(reply, "output_data");
  if (data.is_null()) return std::nullopt;
  std::string bytes;
  if (!data.is_string() || !absl::Base64Unescape(data.get_ref<const std::string&>(), &bytes)) {
    return absl::InternalError("the worker's output_data is not base64");
  }
  return bytes;
}

absl::StatusOr<std::vector<KernelVariant>> ParseListing(const std::string& line, int64_t id,
                                                        const Greeting& greeting) {
  ASSIGN_OR_RETURN(const Json reply, ParseOkReply(line, id));
  if (Field(reply, "variants") == Json::array()) return Unsupported("the worker offers no variant");
  return ParseVariants(Field(reply, "variants"), greeting.common);
}

Shape WorkerShape(const Problem& problem, Role role) {
  const std::vector<int64_t> dims = InMemoryOrder(problem, problem.dims(role));
  return ArrayShape(problem.shape(role).type, problem.HasGaps(role)
                                                  ? Dims{problem.span(role)}
                                                  : Dims(dims.begin(), dims.end()));
}

}  // namespace convcheck

// A Conv has three spellings: HLO, the plugin's struct and the worker's JSON. None loses anything.
#include <gmock/gmock.h>

#include "backends/plugin_types.h"
#include "backends/worker_messages.h"
#include "generators/conv_shrinks.h"
#include "isolation/worker_channel.h"
#include "nlohmann/json.hpp"
#include "rewrites/lowering.h"
#include "tests/support/counterexample.h"

namespace convcheck {
namespace {

using Json = nlohmann::json;

// The lowering reads the sites, so a reproducer is lowered as its generated case was.
bool SurvivesHlo(const Conv& conv) {
  const Program matched = BuildModule(conv);
  return matched.whole_conv() != nullptr && *matched.whole_conv() == conv &&
         matched.sites() == Program(conv).sites();
}

// The call that a backend with every feature receives, in the one layout that it declares.
std::optional<Conv> CallFor(const Conv& conv) {
  Capabilities all = CudnnCapabilities();
  all.batch_groups = all.negative_padding = all.lhs_dilation = all.partial_reversal = true;
  all.input_zero_point = all.kernel_zero_point = all.channel_zero_points = all.result_zero_point =
      true;
  all.optional_bias = all.transposed_bias = true;
  for (const PostOpInfo& info : PostOpTable()) all.post_ops.insert(info.kind);
  all.types.insert({ElementType::kU8, ElementType::kU8, ElementType::kU8, Pass::kFused});
  all.types.insert(
      {ElementType::kF8E4M3, ElementType::kF8E4M3, ElementType::kF8E4M3, Pass::kFused});
  const absl::StatusOr<Lowered> lowered = Lower(conv, all);
  if (!lowered.ok()) return std::nullopt;
  Conv call = lowered->calls.back();
  call.ClearLayouts();
  call.labels = ChannelsFirstLabels(call.spatial_rank());
  // A backend is told only whether it may narrow, and always of a factor for the side input.
  const bool highest = std::ranges::count(call.precision, Precision::kHighest) > 0;
  call.precision.fill(highest ? Precision::kHighest : Precision::kDefault);
  if (PostOp* side = call.post_ops.Find(Slot::kSide)) side->constant = side->constant.value_or(1);
  if (call.post_ops.ConstantOr(Slot::kScale, 0) == 1) call.post_ops.Remove(Slot::kScale);
  return call;
}

bool XlaHasCall(const Conv& call) {
  return call.quantization == Quantization() &&
         call.post_ops.Has(Slot::kBias) == (call.call == Pass::kFused) &&
         !call.post_ops.Has(Slot::kConvert) && CudnnCapabilities().TakesPostOps(call.post_ops);
}

void AddZeroPoints(int64_t x, int64_t w, bool per_channel, int64_t y, Conv& conv) {
  conv.quantization = {.input_zero_point = x, .kernel_zero_point = w, .per_channel = per_channel};
  if (y != 0)
    conv.post_ops.Set({.kind = PostOpKind::kQuantize, .constant = y, .type = conv.output.type});
}

Conv FromStruct(const convcheck_problem& p) {
  Conv conv;
  conv.call = kPassNames.Values()[std::ranges::find(kPluginPasses, p.pass) - kPluginPasses.begin()];
  const std::array tensors = {p.x, p.w, p.y};
  for (size_t i = 0; i < tensors.size(); ++i) {
    conv.operands()[i]->type =
        *kTypeNames.Find(std::ranges::find(kElementTypes, tensors[i]->type, &TypeInfo::abi)->name);
  }
  conv.labels = ChannelsFirstLabels(p.spatial_rank);
  conv.feature_group_count = p.feature_groups;
  conv.batch_group_count = p.batch_groups;
  conv.precision.fill(p.highest_precision != 0 ? Precision::kHighest : Precision::kDefault);
  conv.batch = p.y->dims[0];
  conv.input_features = p.w->dims[1];
  conv.output_features = p.w->dims[0] / conv.groups();
  for (int d = 0; d < p.spatial_rank; ++d) {
    conv.input_sizes.push_back(p.x->dims[2 + d]);
    conv.window.push_back({p.w->dims[2 + d], p.stride[d], p.padding_low[d], p.padding_high[d],
                           p.input_dilation[d], p.kernel_dilation[d], p.reversed[d] != 0});
  }
  if (p.scale != 1) conv.post_ops.Set({PostOpKind::kScale, p.scale});
  if (p.channel_scale != nullptr) conv.post_ops.Set({PostOpKind::kChannelScale});
  if (p.side != nullptr) conv.post_ops.Set({PostOpKind::kSide, p.side_scale});
  if (p.bias != nullptr) {
    conv.post_ops.Set(
        {conv.call == Pass::kBackwardFilter ? PostOpKind::kBiasGradient : PostOpKind::kBias});
  }
  if (p.integer_bias != nullptr) conv.post_ops.Set({PostOpKind::kIntegerBias});
  AddZeroPoints(p.x_zero_point, p.w_zero_point, p.w_zero_points != nullptr, p.y_zero_point, conv);
  for (const PostOpInfo& info : Activations()) {
    if (p.activation != info.abi) continue;
    conv.post_ops.Set(
        {info.kind, info.kind == PostOpKind::kLeakyRelu ? p.leaky_relu_alpha : info.constant});
  }
  return conv;
}

Conv FromJson(const Json& json) {
  std::map<std::string, Json> tensors = {{json["result"]["name"], json["result"]}};
  for (const Json& operand : json["operands"]) tensors[operand["name"]] = operand;
  const auto type = [&](const char* name) {
    return *kTypeNames.Find(tensors[name]["type"].get<std::string>());
  };
  const auto size = [&](const char* name, size_t d) -> int64_t {
    return tensors[name]["shape"][d];
  };
  Conv conv;
  conv.call = kPassNames.Find(json["pass"].get<std::string>());
  // The bias gradient has no filter among its tensors.
  if (!tensors.contains("w")) {
    std::vector<int64_t> dims = {size("y", 1),
                                 size("x", 1) / json["feature_groups"].get<int64_t>()};
    for (const Json& extent : json["kernel_size"]) dims.push_back(extent);
    tensors["w"] = {{"type", tensors["bias"]["type"]}, {"shape", dims}};
  }
  conv.set_types({type("x"), type("w"), type("y")});
  conv.feature_group_count = json["feature_groups"];
  conv.batch_group_count = json["batch_groups"];
  conv.precision.fill(json["highest_precision"] ? Precision::kHighest : Precision::kDefault);
  conv.batch = size("y", 0);
  conv.input_features = size("w", 1);
  conv.output_features = size("w", 0) / conv.groups();
  for (size_t d = 0; d < json["stride"].size(); ++d) {
    conv.input_sizes.push_back(size("x", 2 + d));
    conv.window.push_back({size("w", 2 + d), json["stride"][d], json["padding_low"][d],
                           json["padding_high"][d], json["input_dilation"][d],
                           json["kernel_dilation"][d], json["reversed"][d] != 0});
  }
  conv.labels = ChannelsFirstLabels(conv.spatial_rank());
  if (json["scale"] != 1) conv.post_ops.Set({PostOpKind::kScale, json["scale"].get<double>()});
  if (tensors.contains("channel_scale")) conv.post_ops.Set({PostOpKind::kChannelScale});
  if (tensors.contains("side"))
    conv.post_ops.Set({PostOpKind::kSide, json["side_scale"].get<double>()});
  if (tensors.contains("bias")) {
    conv.post_ops.Set(
        {conv.call == Pass::kBackwardFilter ? PostOpKind::kBiasGradient : PostOpKind::kBias});
  }
  if (tensors.contains("integer_bias")) conv.post_ops.Set({PostOpKind::kIntegerBias});
  AddZeroPoints(json["x_zero_point"], json["w_zero_point"], tensors.contains("w_zero_points"),
                json["y_zero_point"], conv);
  for (const PostOpInfo& info : Activations()) {
    if (json["activation"] != info.name) continue;
    conv.post_ops.Set({info.kind, info.kind == PostOpKind::kLeakyRelu
                                      ? json["leaky_relu_alpha"].get<double>()
                                      : info.constant});
  }
  return conv;
}

TEST(RoundTrip, AConvAndEachOfItsShrinksComeBackFromHlo) {
  EXPECT_EQ(Counterexample(ArbitraryConv(), 5000, SurvivesHlo), "");
  EXPECT_EQ(Counterexample(ArbitraryConv(), 150,
                           [](const Conv& conv) {
                             return std::ranges::all_of(ShrinkConv(conv), SurvivesHlo,
                                                        &ConvShrink::conv);
                           }),
            "");
}

TEST(RoundTrip, ACallComesBackFromHloTheStructAndJson) {
  const Capabilities declared = {.channels_first = true};
  std::set<PostOpKind> kinds;
  std::set<Pass> passes;
  EXPECT_EQ(Counterexample(ArbitraryConv(), 3000,
                           [&](const Conv& conv) {
                             const std::optional<Conv> call = CallFor(conv);
                             if (!call) return true;
                             passes.insert(*call->call);
                             for (const PostOp& op : call->post_ops.list) kinds.insert(op.kind);
                             const Problem problem(declared, *call, {});
                             return FromStruct(problem.described()) == call &&
                                    FromJson(Json::parse(FormatRequest(
                                        {.problem = &problem}))["convolution"]) == call &&
                                    (!XlaHasCall(*call) || SurvivesHlo(*call));
                           }),
            "");
  EXPECT_EQ(passes.size(), kPassNames.spellings.size());
  // A call has no plain convert, and these have no list.
  EXPECT_EQ(kinds.size() + 1, std::ranges::count(PostOpTable(), false, &PostOpInfo::listed_only));
}

TEST(RoundTrip, WhatTheFixedFieldsCannotHoldIsListedInOrder) {
  using enum PostOpKind;
  Conv call = {.batch = 2, .output_features = 3, .input_sizes = {4}, .call = Pass::kFused};
  call.window = {{}};
  call.labels = ChannelsFirstLabels(1);
  call.post_ops = {{kScale, 3},  Usual(kRelu),  {kBias},
                   Usual(kClip), {kScale, 0.5}, {.kind = kMultiply, .extent = {true, false, true}}};
  const Capabilities declared = {.channels_last = true};
  const Problem problem(declared, call, {});
  const Json json = Json::parse(FormatRequest({.problem = &problem}))["convolution"];
  EXPECT_EQ(problem.described().bias, nullptr);
  EXPECT_EQ(json["scale"], 3);
  EXPECT_EQ(json["activation"], "relu");
  EXPECT_EQ(json["post_ops"], Json::parse(R"([{"kind":"add","alpha":1,"beta":0,"tensor":"post_op0"},
      {"kind":"clip","alpha":-2,"beta":5,"tensor":null}, {"kind":"multiply","alpha":0.5,"beta":0,"tensor":null},
      {"kind":"multiply","alpha":1,"beta":0,"tensor":"post_op3"}])"));
  EXPECT_EQ(json["operands"][2],
            Json::parse(R"({"name":"post_op0","type":"f32","shape":[1,1,3]})"));
  EXPECT_EQ(json["operands"][3],
            Json::parse(R"({"name":"post_op3","type":"f32","shape":[2,4,1]})"));
}

TEST(RoundTrip, ACaseReachesAWorkerWhole) {
  EXPECT_EQ(Counterexample(ArbitraryCase(), 1000,
                           [](const Case& sent) {
                             return std::ranges::all_of(
                                 std::array{sent.program, Program(sent.module())},
                                 [&](const Program& program) {
                                   std::string line =
                                       Encode(CheckMessage{{program, sent.data, sent.conditions}});
                                   line.pop_back();
                                   CheckMessage received;
                                   return Decode(line, received) && received.test_case == sent &&
                                          *received.test_case.conv() == *sent.conv() &&
                                          !Decode(line.substr(0, line.size() / 8 * 4), received);
                                 });
                           }),
            "");
}

TEST(Tables, AreInTheOrderOfTheirEnums) {
  for (const PostOpInfo& info : PostOpTable()) EXPECT_EQ(&Info(info.kind), &info) << info.name;
  for (const OpcodeInfo& info : kOpcodes) EXPECT_EQ(&Info(info.opcode), &info) << info.name;
  EXPECT_STREQ(kTypeNames[ElementType::kBF16], "bf16");
  EXPECT_EQ(Info(ElementType::kF64).abi, CONVCHECK_F64);
  EXPECT_EQ(Info(PostOpKind::kSigmoid).abi, CONVCHECK_SIGMOID);
  EXPECT_EQ(Info(PostOpKind::kChannelScale).abi, CONVCHECK_CHANNEL_SCALE);
}

}  // namespace
}  // namespace convcheck

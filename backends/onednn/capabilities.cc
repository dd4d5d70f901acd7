#include "backends/onednn/capabilities.h"

#include <map>
#include <set>
#include <tuple>

namespace convcheck::onednn {
namespace {

// The plugin interface's features in the low half, and its activations in the high half.
using Features = uint64_t;
constexpr int kActivationShift = 32;

// What every version has for every type, or the plugin brings with its reorders.
constexpr Features kAlways =
    CONVCHECK_FEATURE_GROUPS | CONVCHECK_STRIDE | CONVCHECK_PADDING | CONVCHECK_ASYMMETRIC_PADDING |
    CONVCHECK_KERNEL_DILATION | CONVCHECK_SCALE | CONVCHECK_CHANNEL_SCALE | CONVCHECK_SIDE_INPUT |
    CONVCHECK_SIDE_IN_PLACE | CONVCHECK_OPTIONAL_BIAS | CONVCHECK_VIEWS | CONVCHECK_CONSTANT_KERNEL;

// The least problem, but dilated and grouped: if that is taken, a general implementation exists.
Problem Least(const convcheck_types& types) {
  return {.pass = types.passes,
          .x = {types.x, {1, 4, 3}, {12, 3, 1}},
          .w = {types.w, {4, 2, 2}, {4, 2, 1}},
          .y = {types.y, {1, 4, 1}, {4, 1, 1}},
          .bias_type = types.passes == CONVCHECK_FUSED ? BiasType(types.x, types.y) : 0,
          .stride = {1},
          .padding_low = {0},
          .padding_high = {0},
          .kernel_dilation = {2},
          .feature_groups = 2};
}

bool Takes(ServerProcess& server, const Problem& problem) {
  return !server.Ask({Request::Kind::kProbe, problem}).empty();
}

// Each has one pass. The candidates are from the manual ("Convolution", Data Types), which has no
// kernel of u8 or s4, and no int8 gradient, though some code takes one.
std::vector<convcheck_types> ProbeTypes(ServerProcess& server) {
  std::vector<convcheck_types> taken;
  const auto try_types = [&](const convcheck_types& types) {
    if (Takes(server, Least(types))) taken.push_back(types);
  };
  const auto try_forward = [&](convcheck_type x, convcheck_type w, convcheck_type y) {
    try_types({x, w, y, CONVCHECK_FORWARD});
    try_types({x, w, y, CONVCHECK_FUSED});
  };
  const auto try_all_passes = [&](convcheck_type operand, convcheck_type result) {
    try_forward(operand, operand, result);
    try_types({result, operand, operand, CONVCHECK_BACKWARD_INPUT});
    try_types({operand, result, operand, CONVCHECK_BACKWARD_FILTER});
  };
  try_all_passes(CONVCHECK_F32, CONVCHECK_F32);
  for (const convcheck_type half : {CONVCHECK_BF16, CONVCHECK_F16}) {
    try_all_passes(half, half);
    try_all_passes(half, CONVCHECK_F32);
  }
  for (const convcheck_type x : {CONVCHECK_S8, CONVCHECK_U8}) {
    for (const convcheck_type y : {CONVCHECK_S8, CONVCHECK_U8, CONVCHECK_S32, CONVCHECK_F16,
                                   CONVCHECK_BF16, CONVCHECK_F32}) {
      try_forward(x, CONVCHECK_S8, y);
    }
  }
  // No FP8 result: oneDNN may round to it twice ("Data Types"), which no contract can state.
  for (const convcheck_type x : {CONVCHECK_F8E4M3FN, CONVCHECK_F8E5M2}) {
    for (const convcheck_type w : {CONVCHECK_F8E4M3FN, CONVCHECK_F8E5M2}) {
      for (const convcheck_type y : {CONVCHECK_F16, CONVCHECK_BF16, CONVCHECK_F32}) {
        try_forward(x, w, y);
      }
    }
  }
  return taken;
}

// A problem for each feature that has a meaning for the types and their pass. The manual has no
// zero point for a kernel ("Convolution", Post-ops and Attributes).
std::map<Features, Problem> Trials(const convcheck_types& types) {
  std::map<Features, Problem> trials;
  const auto trial = [&](Features feature) -> Problem& { return trials[feature] = Least(types); };
  const bool integer = types.w == CONVCHECK_S8;
  if (integer) trial(CONVCHECK_INPUT_ZERO_POINT).x_zero_point = 1;
  if (types.passes == CONVCHECK_BACKWARD_INPUT && types.x == types.y) {
    trial(CONVCHECK_TRANSPOSED_BIAS).bias_type = types.x;
  }
  if (types.passes == CONVCHECK_BACKWARD_FILTER) trial(CONVCHECK_BIAS_GRADIENT).bias_type = types.w;
  if (types.passes != CONVCHECK_FUSED) return trials;
  if (integer) {
    trial(CONVCHECK_RESULT_ZERO_POINT).y_zero_point = 1;
    trial(CONVCHECK_INTEGER_BIAS).has_integer_bias = true;
  }
  for (uint32_t kind = CONVCHECK_RELU; kind <= CONVCHECK_MULTIPLY; kind *= 2) {
    Problem& problem = trial(Features{kind} << kActivationShift);
    problem.post_op_count = 1;
    problem.post_ops[0] = {kind, /*alpha=*/1, /*beta=*/2};
    if ((kind & (CONVCHECK_PRELU | CONVCHECK_ADD | CONVCHECK_MULTIPLY)) != 0) {
      problem.post_ops[0].tensor = {problem.bias_type, problem.y.dims, problem.y.strides};
    }
  }
  return trials;
}

struct Answers {
  Features taken = 0, refused = 0;
};

// In the order of `all`. Types that differ only in an integer's sign or in the result, with the
// same type of bias, run the same code and are asked about once.
std::vector<Answers> ProbeFeatures(ServerProcess& server, const std::vector<convcheck_types>& all) {
  std::map<std::tuple<uint32_t, convcheck_type, convcheck_type>, Answers> known;
  std::vector<Answers> answers;
  for (const convcheck_types& types : all) {
    const convcheck_type bias =
        types.passes == CONVCHECK_BACKWARD_INPUT ? types.x : BiasType(types.x, types.y);
    const auto [entry, is_new] = known.try_emplace({types.passes, types.w, bias});
    if (is_new) {
      for (const auto& [feature, problem] : Trials(types)) {
        (Takes(server, problem) ? entry->second.taken : entry->second.refused) |= feature;
      }
    }
    answers.push_back(entry->second);
  }
  return answers;
}

}  // namespace

Capabilities::Capabilities(ServerProcess& server) {
  const std::vector<convcheck_types> types = ProbeTypes(server);
  const std::vector<Answers> answers = ProbeFeatures(server, types);
  Answers any = {.taken = kAlways};
  for (const Answers& each : answers) {
    any.taken |= each.taken;
    any.refused |= each.refused;
  }
  // A set of features sorts before each that holds it, so the one that all types have comes first.
  std::set<Features> offers = {any.taken & ~any.refused};
  for (const Answers& each : answers) {
    if (each.taken != 0) offers.insert(any.taken & ~each.refused);
  }
  for (const Features offer : offers) {
    Link& link = links_.emplace_back();
    for (size_t i = 0; i < types.size(); ++i) {
      if ((answers[i].refused & offer) == 0) link.types.push_back(types[i]);
    }
    link.declared = {
        .struct_size = sizeof(convcheck_capabilities),
        .types = link.types.data(),
        .type_count = link.types.size(),
        .min_spatial_rank = 1,
        .max_spatial_rank = kMaxSpatialRank,
        .layouts = CONVCHECK_CHANNELS_FIRST | CONVCHECK_CHANNELS_LAST | CONVCHECK_ANY_LAYOUT,
        .features = static_cast<uint32_t>(offer),
        .activations = static_cast<uint32_t>(offer >> kActivationShift),
        .max_post_ops = plugin::kMaxPostOps};
    if (links_.size() > 1) links_[links_.size() - 2].declared.next = &link.declared;
  }
}

}  // namespace convcheck::onednn

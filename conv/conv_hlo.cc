#include "conv/conv_hlo.h"

#include <algorithm>
#include <set>

#include "conv/calls.h"

namespace convcheck {

namespace {

Operand OperandOf(const Shape& shape) {
  return {shape.type, shape.layout == DefaultLayout(shape.rank()) ? Dims() : shape.layout};
}

// Takes in a pad of the input's spatial dimensions.
void MatchPad(const Computation& entry, Conv& conv, ByRole<Id>& operands) {
  const DimensionLabels& labels = conv.labels;
  const Instruction& pad = entry[operands[Role::kInput]];
  if (pad.opcode == Opcode::kPad && entry[pad.operands[1]].opcode == Opcode::kConstant &&
      entry[pad.operands[1]].literal.Get(0) ==
          static_cast<double>(conv.quantization.input_zero_point) &&
      pad.padding[labels.input[kBatch]] == PadDimension() &&
      pad.padding[labels.input[kFeature]] == PadDimension()) {
    operands[Role::kInput] = pad.operands[0];
    const Shape& unpadded = entry[pad.operands[0]].shape;
    conv.input = OperandOf(unpadded);
    for (int d = 0; d < conv.spatial_rank(); ++d) {
      conv.input_padding.push_back(pad.padding[labels.input[kSpatial + d]]);
      conv.input_sizes[d] = unpadded.dims[labels.input[kSpatial + d]];
    }
  }
}

ConvSite MatchSite(const Computation& entry, Id sums) {
  const StoredOperands stored = MatchStoredOperands(entry, entry[sums]);
  ConvSite site = {sums, stored, {}, stored.kernel, MatchPostOps(entry, sums)};
  const Instruction& reverse = entry[stored.kernel];
  if (reverse.opcode != Opcode::kReverse) return site;
  const ConvAttributes& conv = entry[sums].conv;
  Dims reversed;
  for (int d = 0; d < conv.spatial_rank(); ++d) {
    if (std::ranges::count(reverse.dimensions, conv.labels.kernel[kSpatial + d]) > 0) {
      reversed.push_back(d);
    }
  }
  if (reversed.size() != reverse.dimensions.size()) return site;
  site.reversed_kernel = reversed;
  site.unreversed_kernel = reverse.operands[0];
  return site;
}

// Nothing unless each operand is a parameter of its own, with the shape that `conv` gives it.
std::optional<ByRole<int64_t>> ParametersOf(const Computation& entry, const Conv& conv,
                                            const ByRole<Id>& operands) {
  ByRole<int64_t> parameters;
  std::set<Id> seen;
  for (const Role role : conv.Roles()) {
    const Instruction& parameter = entry[operands[role]];
    if (parameter.opcode != Opcode::kParameter || !seen.insert(operands[role]).second ||
        !Compatible(parameter.shape, conv.ShapeOf(role))) {
      return std::nullopt;
    }
    parameters[role] = parameter.index;
  }
  return parameters;
}

ConvSite BuildInstructions(Builder& b, const Conv& conv, const ByRole<Id>& operands) {
  std::vector<PadDimension> padding(conv.labels.input.size());
  for (size_t d = 0; d < conv.input_padding.size(); ++d) {
    padding[conv.labels.input[kSpatial + d]] = conv.input_padding[d];
  }
  const Id input = b.Pad(operands[Role::kInput], std::move(padding),
                         static_cast<double>(conv.quantization.input_zero_point));
  Dims reversed;
  for (const int64_t d : conv.reversed_kernel) reversed.push_back(conv.labels.kernel[kSpatial + d]);
  const Id kernel = b.Reverse(operands[Role::kKernel], std::move(reversed));
  const auto [x, w] = BuildWidened(b, conv, input, kernel, operands[Role::kKernelZeroPoints]);
  const Id sums = b.Infer({.opcode = Opcode::kConvolution,
                           .shape = {.type = conv.output.type},
                           .operands = {x, w},
                           .name = "conv",
                           .conv = conv});
  const Id zero_points = conv.quantization.per_channel ? operands[Role::kKernelZeroPoints] : -1;
  ConvSite site = {sums,
                   {input, kernel, conv.quantization, zero_points},
                   conv.reversed_kernel,
                   operands[Role::kKernel],
                   BuildPostOps(b, sums, conv.labels.output, conv.post_ops, operands)};
  for (const auto& [id, operand] : {std::pair(input, &conv.input),
                                    {kernel, &conv.kernel},
                                    {sums, &conv.output},
                                    {site.prefixes.back().root, &conv.output}}) {
    if (!operand->layout.empty()) b.SetLayout(id, operand->layout);
  }
  return site;
}

}  // namespace

Module BuildModule(const Conv& conv, std::vector<ConvSite>* sites) {
  Builder b;
  ByRole<Id> operands;
  std::vector<Id> in_order;
  for (const Role role : conv.Roles()) {
    in_order.push_back(operands[role] = b.Parameter(conv.ShapeOf(role), kRoleNames[role]));
  }
  Id root = -1;
  if (conv.call) {
    root = BuildCall(b, conv, std::move(in_order), "call");
  } else {
    ConvSite site = BuildInstructions(b, conv, operands);
    root = site.prefixes.back().root;
    if (sites != nullptr) sites->push_back(std::move(site));
  }
  return {.name = "case", .entry = std::move(b).Finish("main", root)};
}

std::vector<ConvSite> MatchSites(const Computation& entry) {
  std::vector<ConvSite> sites;
  std::set<Id> kernel_sums;
  for (Id id = 0; id < entry.size(); ++id) {
    if (entry[id].opcode != Opcode::kConvolution || kernel_sums.contains(id)) continue;
    kernel_sums.insert(sites.emplace_back(MatchSite(entry, id)).prefixes.back().kernel_sum);
  }
  return sites;
}

Conv BareConv(const Computation& computation, const Instruction& instruction) {
  const ConvView view = *ViewConvolution(computation, instruction);
  const ConvAttributes& attributes = instruction.conv;
  const Dims input = Gather(view.x->dims, attributes.labels.input);
  Conv conv = {attributes, OperandOf(*view.x), OperandOf(*view.w), OperandOf(*view.y)};
  conv.batch = input[kBatch] / conv.batch_group_count;
  conv.input_features = input[kFeature] / conv.feature_group_count;
  conv.output_features = view.w->dims[conv.labels.kernel[kKernelOutput]] / conv.groups();
  conv.input_sizes.assign(input.begin() + kSpatial, input.end());
  if (instruction.opcode == Opcode::kCustomCall) conv.call = view.pass;
  return conv;
}

std::optional<ConvMatch> MatchConv(const Module& module) {
  const Computation& entry = module.entry;
  Id id = 0;
  while (id < entry.size() && !ViewConvolution(entry, entry[id])) ++id;
  if (id == entry.size()) return std::nullopt;
  const Instruction& instruction = entry[id];
  if (instruction.opcode == Opcode::kCustomCall) {
    const Conv call = MatchCall(entry, instruction);
    ByRole<Id> operands;
    const std::vector<Role> roles = call.Roles();
    for (size_t i = 0; i < instruction.operands.size(); ++i)
      operands[roles[i]] = instruction.operands[i];
    return ConvMatch{
        call, LoneCall(entry) != nullptr ? ParametersOf(entry, call, operands) : std::nullopt};
  }

  Conv conv = BareConv(entry, instruction);
  ConvSite site = MatchSite(entry, id);
  auto& [post_ops, operands, root, kernel_sum] = site.prefixes.back();
  conv.post_ops = std::move(post_ops);
  conv.output.layout = OperandOf(entry[root].shape).layout;
  const StoredOperands& stored = site.stored;
  conv.reversed_kernel = site.reversed_kernel;
  conv.quantization = stored.quantization;
  conv.input = OperandOf(entry[operands[Role::kInput] = stored.input].shape);
  conv.kernel = OperandOf(entry[operands[Role::kKernel] = site.unreversed_kernel].shape);
  operands[Role::kKernelZeroPoints] = stored.kernel_zero_points;
  MatchPad(entry, conv, operands);
  if (Id& side = operands[Role::kSide]; entry[side].opcode == Opcode::kConvert) {
    side = entry[side].operands[0];
  }
  return ConvMatch{conv, root == entry.root ? ParametersOf(entry, conv, operands) : std::nullopt};
}

}  // namespace convcheck

#include "rewrites/lowering.h"

#include <algorithm>
#include <map>

#include "conv/calls.h"
#include "conv/conv_hlo.h"
#include "oracle/evaluator.h"
#include "rewrites/call_draft.h"

namespace convcheck {

namespace {

using enum Opcode;

bool IsEmpty(const ConvView& view) {
  return view.x->size() == 0 || view.w->size() == 0 || view.y->size() == 0;
}

// Whether a fused call computes this post-op, rather than something like it.
bool IsFusable(const PostOp& op) {
  const PostOpInfo& info = Info(op.kind);
  // A call does not read a side input whose scale is 0, though 0 times an infinity is NaN.
  return op.axis == kFeature && (!info.fixed_constant || op.constant == info.constant) &&
         (op.kind != PostOpKind::kConvert || RoundTo(op.type).kind == op.kind) &&
         op.kind != PostOpKind::kBiasGradient && op != PostOp{PostOpKind::kSide, 0} &&
         (op.kind != PostOpKind::kClip || op.constant <= op.ceiling);
}

// The post-ops as a fused call of the backend has them, if it takes them.
std::optional<PostOps> InCallForm(PostOps ops, const Capabilities& capabilities) {
  using enum PostOpKind;
  // A call's result is rounded from floats.
  if (ops.empty() || ops.list.back().kind == kIntegerBias) return std::nullopt;
  for (PostOp& op : ops.list) {
    const bool relu6 = op == Usual(kRelu6) && capabilities.post_ops.contains(kRelu6);
    if (op.kind == kRelu6 && !relu6) op = {.kind = kClip, .constant = 0, .ceiling = op.constant};
  }
  if (!std::ranges::all_of(ops.list, IsFusable)) return std::nullopt;
  if (ops.ConstantOr(Slot::kConvert, 0) == 0) ops.Remove(Slot::kConvert);
  PostOps fixed = ops.Fixed();
  const auto listed = ops.list.begin() + std::ssize(fixed.list);
  if (!fixed.Has(kBias) && !capabilities.optional_bias && !capabilities.no_float_bias) {
    if (ops.Has(kBias)) return std::nullopt;
    fixed.Set({kBias});
  }
  fixed.set_bias_first(false);
  fixed.list.insert(fixed.list.end(), listed, ops.list.end());
  return capabilities.TakesPostOps(fixed) ? std::optional(fixed) : std::nullopt;
}

absl::Status LacksTypes(const TypeSupport& types) {
  return Unsupported("the backend lacks the types ", kTypeNames[types.x], " x ",
                     kTypeNames[types.w], " -> ", kTypeNames[types.y]);
}

class Lowering {
 public:
  Lowering(const Computation& entry, const std::vector<ConvSite>& sites,
           const Capabilities& capabilities, bool backward_passes)
      : entry_(entry), capabilities_(capabilities), backward_passes_(backward_passes) {
    for (const ConvSite& site : sites) {
      const Id id = site.sums;
      if (IsEmpty(*ViewConvolution(entry, entry[id]))) continue;
      sites_[id] = &site;
      const std::vector<PostOpPrefix>& prefixes = site.prefixes;
      if (prefixes.back().kernel_sum >= 0) kernel_sums_[prefixes.back().kernel_sum] = id;
      std::optional<Fusion> fusion =
          prefixes.size() > 1 ? PlanTransposed(id, prefixes[1]) : std::nullopt;
      for (auto prefix = prefixes.rbegin(); !fusion && prefix != prefixes.rend(); ++prefix)
        fusion = PlanFusion(id, *prefix);
      if (fusion) fusions_.emplace(fusion->match.root, *fusion);
    }
  }

  // A fused convolution is also lowered on its own, which is dead code unless something uses it.
  std::optional<Id> Replace(Builder& b, Id id, const std::vector<Id>& new_ids) {
    if (const auto fusion = fusions_.find(id); fusion != fusions_.end()) {
      return BuildFused(b, fusion->second, id, new_ids);
    }
    if (kernel_sums_.contains(id)) return BuildBiasGradient(b, id, new_ids);
    return sites_.contains(id) ? BuildUnfused(b, id, new_ids) : std::nullopt;
  }

  // Adds a call to the list, whether this lowering made it or the module came with it.
  const Conv& Collect(const Computation& entry, const Instruction& call, Lowered& lowered) const {
    const auto found = records_.find(call.name);
    if (found == records_.end()) return lowered.calls.emplace_back(MatchCall(entry, call));
    lowered.steps.bits |= found->second.steps.bits;
    lowered.inserted_zeros |= found->second.inserted_zeros;
    return lowered.calls.emplace_back(found->second.call);
  }

  // Of a convolution that is left in the lowered module, where it has kept its name. It is OK for
  // the sum of a bias gradient.
  absl::Status WhyNotLowered(const std::string& name) const {
    for (const auto& [id, site] : sites_) {
      if (entry_[id].name != name) continue;
      const TypeSupport own = OwnTypes(id, entry_[id].shape.type, Pass::kForward);
      const auto has = [&](const TypeSupport& t) { return t.x == own.x && t.w == own.w; };
      return std::ranges::any_of(capabilities_.types, has) &&
                     !capabilities_.TakesZeroPoints(site->stored.quantization,
                                                    entry_[id].conv.window)
                 ? Unsupported("the backend lacks these zero points")
                 : LacksTypes(own);
    }
    return absl::OkStatus();
  }

 private:
  struct Fusion {
    Id conv;
    PostOpPrefix match;
    TypeSupport types;
    PostOps ops;  // Of the call.
  };
  struct Record {
    Conv call;
    Steps steps;
    bool inserted_zeros;
  };

  const StoredOperands& Stored(Id conv) const { return sites_.at(conv)->stored; }
  TypeSupport OwnTypes(Id conv, ElementType y, Pass pass) const {
    const StoredOperands& stored = Stored(conv);
    return {entry_[stored.input].shape.type, entry_[stored.kernel].shape.type, y, pass};
  }

  // The declared types to compute in. Mixed types may all be widened to one float type. A single
  // type is not: the backend would be credited with one that it lacks.
  std::optional<TypeSupport> ChooseTypes(Id conv, ElementType y, Pass pass) const {
    const ConvView view = *ViewConvolution(entry_, entry_[conv]);
    const TypeSupport own = OwnTypes(conv, y, pass);
    if (!capabilities_.TakesZeroPoints(Stored(conv).quantization, entry_[conv].conv.window))
      return std::nullopt;
    if (capabilities_.types.contains(own)) return own;
    if (!IsFloat(view.y->type) || (own.x == own.w && own.x == view.y->type)) return std::nullopt;
    for (const ElementType type : {ElementType::kF32, ElementType::kF64}) {
      const TypeSupport wide = {type, type, type, pass};
      if (Holds(type, own.x) && Holds(type, own.w) && Holds(type, y) &&
          capabilities_.types.contains(wide)) {
        return wide;
      }
    }
    return std::nullopt;
  }

  std::optional<Fusion> PlanFusion(Id conv, PostOpPrefix match) const {
    const ElementType sum = entry_[conv].shape.type;
    const ElementType y = entry_[match.root].shape.type;
    const std::optional<TypeSupport> types = ChooseTypes(conv, y, Pass::kFused);
    const bool strided =
        std::ranges::any_of(entry_[conv].conv.window, [](const auto& d) { return d.stride > 1; });
    const std::optional<PostOps> ops = types ? InCallForm(match.ops, capabilities_) : std::nullopt;
    if (!ops || types->y != y || (strided && !capabilities_.stride)) return std::nullopt;
    // The call sums in its own type, which must be as good as the module's.
    const ElementType bias = BiasType(types->x, y);
    const bool same_sums = IsFloat(sum)
                               ? Holds(AccumulatorType(bias), sum) && types->x != ElementType::kS32
                               : sum == ElementType::kS32;
    if (!IsFloat(bias) || !same_sums) return std::nullopt;
    for (const PostOp& op : match.ops.list) {
      if (!Info(op.kind).operand || op.kind == PostOpKind::kIntegerBias) continue;
      Id& operand = match.operands[*Info(op.kind).operand];
      const bool side = op.kind == PostOpKind::kSide;
      if (side && entry_[operand].shape.type != y && entry_[operand].opcode == kConvert) {
        operand = entry_[operand].operands[0];
      }
      if (entry_[operand].shape.type != (side ? y : bias)) return std::nullopt;
    }
    return Fusion{conv, match, *types, *ops};
  }

  // Whether the convolution becomes the backward pass, which only building it shows.
  bool Becomes(Pass pass, Id conv) const {
    Builder b;
    std::vector<Id> ids(conv);
    for (Id id = 0; id < conv; ++id) ids[id] = b.Add(entry_[id]);
    CallDraft draft = StartUnfused(b, conv, ids);
    return TryBackward(draft, conv, ids) && draft.pass == pass;
  }

  std::optional<Fusion> PlanTransposed(Id conv, const PostOpPrefix& match) const {
    const ElementType type = entry_[conv].shape.type;
    const TypeSupport types = {type, type, type, Pass::kBackwardInput};
    if (!capabilities_.transposed_bias || match.ops != PostOps{{PostOpKind::kBias}} ||
        OwnTypes(conv, type, types.pass) != types || !Becomes(types.pass, conv)) {
      return std::nullopt;
    }
    return Fusion{conv, match, types, match.ops};
  }

  CallDraft StartDraft(Builder& b, Id conv, const TypeSupport& types,
                       const std::vector<Id>& new_ids) const {
    const Instruction& instruction = entry_[conv];
    const StoredOperands& stored = Stored(conv);
    const Id lhs = new_ids[stored.input];
    const Id rhs = new_ids[stored.kernel];
    CallDraft draft = {.builder = b,
                       .capabilities = capabilities_,
                       .conv = instruction.conv,
                       .result = instruction.shape,
                       .quantization = stored.quantization};
    draft.quantization.widened = false;
    draft.first = draft.InLayoutOf(lhs, b.Convert(lhs, types.x));
    draft.second = draft.InLayoutOf(rhs, b.Convert(rhs, types.w));
    draft.result.type = types.y;
    if (draft.first != lhs || draft.second != rhs) {
      draft.steps.Add(types.x == ElementType::kF32 ? Step::kWidenToF32 : Step::kWidenToF64);
    }
    draft.RaiseSpatialRank();
    return draft;
  }

  CallDraft StartUnfused(Builder& b, Id conv, const std::vector<Id>& new_ids) const {
    const ElementType y = entry_[conv].shape.type;
    return StartDraft(
        b, conv, ChooseTypes(conv, y, Pass::kForward).value_or(OwnTypes(conv, y, Pass::kForward)),
        new_ids);
  }

  // The tensors of a call beyond its first two, as new instructions.
  ByRole<Id> FurtherOperands(Id conv, ByRole<Id> operands, const std::vector<Id>& new_ids) const {
    operands[Role::kKernelZeroPoints] = std::max(Stored(conv).kernel_zero_points, 0);
    for (Id& operand : operands.values) operand = new_ids[operand];
    return operands;
  }

  Id Emit(const CallDraft& draft, const PostOps& ops = {}, const ByRole<Id>& more = {}) {
    Builder& b = draft.builder;
    std::vector<Id> operands = {draft.first, draft.second};
    Conv call = BareConv(b.computation(), {.opcode = kCustomCall,
                                           .shape = TupleShape({draft.result}),
                                           .operands = operands,
                                           .conv = draft.conv,
                                           .target = kPassTargets[draft.pass]});
    call.post_ops = ops;
    call.quantization = draft.quantization;
    const std::vector<Role> roles = call.Roles();
    for (size_t i = operands.size(); i < roles.size(); ++i) {
      operands.push_back(b.Reshape(more[roles[i]], call.ShapeOf(roles[i]).dims));
    }
    const Id result = BuildCall(b, call, std::move(operands));
    records_[b[b[result].operands[0]].name] = {std::move(call), draft.steps, draft.inserted_zeros};
    return result;
  }

  Id BuildFused(Builder& b, const Fusion& fusion, Id root, const std::vector<Id>& new_ids) {
    CallDraft draft = StartDraft(b, fusion.conv, fusion.types, new_ids);
    if (fusion.types.pass == Pass::kFused) {
      draft.pass = Pass::kFused;
      draft.LegalizeForward();
    } else {
      CONVCHECK_CHECK(TryBackward(draft, fusion.conv, new_ids));
    }
    ByRole<Id> operands = FurtherOperands(fusion.conv, fusion.match.operands, new_ids);
    if (fusion.ops.Has(Slot::kBias) && !fusion.match.ops.Has(Slot::kBias)) {
      const int64_t features = draft.result.dims[draft.conv.labels.output[kFeature]];
      operands[Role::kBias] =
          b.Broadcast(b.Scalar(BiasType(fusion.types.x, fusion.types.y), 0), {features}, {});
    }
    if (fusion.ops.Has(Slot::kSide))
      operands[Role::kSide] = draft.RaiseRank(operands[Role::kSide], draft.result.rank());
    return b.Reshape(Emit(draft, fusion.ops, operands), entry_[root].shape.dims);
  }

  // The filter gradient's call once more, for its other result. Otherwise the evaluator sums it.
  std::optional<Id> BuildBiasGradient(Builder& b, Id sum, const std::vector<Id>& new_ids) {
    const Id conv = kernel_sums_.at(sum);
    CallDraft draft = StartUnfused(b, conv, new_ids);
    if (!capabilities_.post_ops.contains(PostOpKind::kBiasGradient) ||
        !TryBackward(draft, conv, new_ids) || draft.pass != Pass::kBackwardFilter) {
      return std::nullopt;
    }
    const Shape& shape = entry_[sum].shape;
    return b.Convert(b.Reshape(Emit(draft, {{PostOpKind::kBiasGradient}}), shape.dims), shape.type);
  }

  bool TryBackward(CallDraft& draft, Id conv, const std::vector<Id>& new_ids) const {
    if (!backward_passes_ || draft.quantization.has_zero_points() ||
        !(TryBackwardInput(draft, conv, new_ids) || draft.TryBackwardFilter())) {
      return false;
    }
    draft.steps.Add(Step::kBackwardPass);
    if (draft.pass == Pass::kBackwardFilter) draft.LegalizePadding();
    return true;
  }

  bool TryBackwardInput(CallDraft& draft, Id conv, const std::vector<Id>& new_ids) const {
    Dims reversed = sites_.at(conv)->reversed_kernel;
    if (reversed.empty()) return draft.TryBackwardInput(draft.second, {});
    // The draft may have gained spatial dimensions, which come first.
    for (int64_t& d : reversed) d += draft.conv.spatial_rank() - entry_[conv].conv.spatial_rank();
    const Id source = new_ids[sites_.at(conv)->unreversed_kernel];
    const Id converted = draft.InLayoutOf(
        source, draft.builder.Convert(source, draft.builder.shape(draft.second).type));
    return draft.TryBackwardInput(draft.RaiseRank(converted, draft.result.rank()), reversed);
  }

  // For a backend without strides: computes every position, and keeps some.
  Id EmitUnstrided(CallDraft& draft, const ByRole<Id>& more) {
    std::vector<SliceDimension> slice = FullSlice(draft.result.dims);
    for (int d = 0; !capabilities_.stride && d < draft.conv.spatial_rank(); ++d) {
      WindowDimension& window = draft.conv.window[d];
      if (window.stride == 1) continue;
      const int64_t axis = draft.conv.labels.output[kSpatial + d];
      slice[axis].stride = std::exchange(window.stride, 1);
      slice[axis].limit = draft.result.dims[axis] = window.OutputSize(
          draft.builder.shape(draft.first).dims[draft.conv.labels.input[kSpatial + d]]);
      draft.steps.Add(Step::kStride);
    }
    return draft.builder.Slice(Emit(draft, {}, more), slice);
  }

  std::optional<Id> BuildUnfused(Builder& b, Id conv, const std::vector<Id>& new_ids) {
    const Shape& shape = entry_[conv].shape;
    CallDraft draft = StartUnfused(b, conv, new_ids);
    Id result = -1;
    if (TryBackward(draft, conv, new_ids)) {
      result = Emit(draft);
    } else if (ChooseTypes(conv, shape.type, Pass::kForward)) {
      draft.LegalizeForward();
      result = EmitUnstrided(draft, FurtherOperands(conv, {}, new_ids));
    } else {
      return std::nullopt;
    }
    return b.Convert(b.Reshape(result, shape.dims), shape.type);
  }

  const Computation& entry_;
  const Capabilities& capabilities_;
  bool backward_passes_;
  std::map<Id, const ConvSite*> sites_;    // By the convolution, unless that is empty.
  std::map<Id, Fusion> fusions_;           // By the last post-op.
  std::map<std::string, Record> records_;  // By the call's name.
  std::map<Id, Id> kernel_sums_;           // For the sum of a bias gradient, its filter gradient.
};

absl::Status VerifyTaken(const Conv& call, const Capabilities& capabilities) {
  const TypeSupport types = {call.input.type, call.kernel.type, call.output.type, *call.call};
  if (!capabilities.types.contains(types)) return LacksTypes(types);
  if (const char* lacking = capabilities.Lacks(call))
    return Unsupported("the backend lacks ", lacking);
  if (call.call == Pass::kFused && !capabilities.TakesPostOps(call.post_ops))
    return Unsupported("the backend lacks these post-ops");
  return call.IsEmpty() ? Unsupported("empty tensors") : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Lowered> Lower(const Program& program, const Capabilities& capabilities,
                              bool backward_passes) {
  const Module& module = program.module();
  const std::vector<ConvSite> sites = program.sites();
  Lowering lowering(module.entry, sites, capabilities, backward_passes);
  const auto replace = [&](Builder& b, Id id, const std::vector<Id>& new_ids) {
    return lowering.Replace(b, id, new_ids);
  };
  Lowered lowered = {.module = {module.name, module.called, Rebuild(module.entry, replace)}};
  const Computation& entry = lowered.module.entry;
  bool has_empty = false;
  for (const Instruction& instruction : entry.instructions) {
    if (!VerifyShape(instruction.shape).ok())
      return Unsupported("once lowered, a value is too large");
    if (IsArithmetic(instruction.opcode)) lowered.steps.Add(Step::kPostOps);
    const std::optional<ConvView> view = ViewConvolution(entry, instruction);
    if (!view) continue;
    if (instruction.opcode == kCustomCall) {
      RETURN_IF_ERROR(VerifyTaken(lowering.Collect(entry, instruction, lowered), capabilities));
    } else if (IsEmpty(*view)) {
      has_empty = true;
    } else {
      RETURN_IF_ERROR(lowering.WhyNotLowered(instruction.name));
      lowered.steps.Add(Step::kBiasGradient);
    }
  }
  if (lowered.calls.empty()) {
    return Unsupported(has_empty ? "empty tensors"
                       : sites.empty()
                           ? "the module has no convolution"
                           : "the module's result does not depend on its main convolution");
  }
  return lowered;
}

absl::StatusOr<Lowered> LowerToBest(const Program& program, absl::Span<const Capabilities> choices,
                                    bool backward_passes) {
  const auto help = [](const Lowered& lowered) {
    return std::pair(lowered.steps.Assistance().bits.count(), lowered.module.entry.size());
  };
  absl::StatusOr<Lowered> best = Lower(program, choices[0], backward_passes);
  // The best there can be: no help, and only the parameters, one call and its get-tuple-element.
  const std::pair least(size_t{0}, static_cast<Id>(program.module().entry.Parameters().size() + 2));
  for (size_t i = 1; i < choices.size() && !(best.ok() && help(*best) == least); ++i) {
    absl::StatusOr<Lowered> other = Lower(program, choices[i], backward_passes);
    if (!other.ok() || (best.ok() && help(*best) <= help(*other))) continue;
    best = std::move(other);
    best->choice = i;
  }
  return best;
}

std::vector<Tensor> OperandsOfFirstCall(const Lowered& lowered, absl::Span<const Tensor> inputs) {
  std::vector<Tensor> handed;
  Evaluate(lowered.module, inputs,
           [&](const Instruction&, Operands operands) -> absl::StatusOr<Tensor> {
             for (const Tensor* operand : operands) handed.push_back(*operand);
             return absl::CancelledError("the operands are all that is wanted");
           })
      .IgnoreError();
  return handed;
}

}  // namespace convcheck

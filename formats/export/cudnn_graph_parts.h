// The fixed text of the cuDNN program for the graph API. Its writers fill in each $name.
#ifndef CONVCHECK_FORMATS_EXPORT_CUDNN_GRAPH_PARTS_H_
#define CONVCHECK_FORMATS_EXPORT_CUDNN_GRAPH_PARTS_H_

namespace convcheck::cudnn_parts {

inline constexpr const char* kGraphTools = R"text(
struct Desc {
  cudnnBackendDescriptor_t raw = nullptr;
  explicit Desc(cudnnBackendDescriptorType_t type) { CHECK(cudnnBackendCreateDescriptor(type, &raw)); }
  template <typename T>
  Desc Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    CHECK(cudnnBackendSetAttribute(raw, name, type, 1, &value));
    return *this;
  }
  Desc Set(cudnnBackendAttributeName_t name, const Ints& values) {
    CHECK(cudnnBackendSetAttribute(raw, name, CUDNN_TYPE_INT64, values.size(), values.data()));
    return *this;
  }
  Desc Link(cudnnBackendAttributeName_t name, const std::vector<Desc>& others) {
    CHECK(cudnnBackendSetAttribute(raw, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, others.size(), others.data()));
    return *this;
  }
  Desc Finalize() {
    CHECK(cudnnBackendFinalize(raw));
    return *this;
  }
  int64_t Get(cudnnBackendAttributeName_t name) const {
    int64_t value = 0, count = 0;
    CHECK(cudnnBackendGetAttribute(raw, name, CUDNN_TYPE_INT64, 1, &count, &value));
    return value;
  }
};

// Dimensions come in NCHW order. With 4 or 32 lanes the tensor is int8x4 or int8x32, and they count vectors.
Desc Tensor(int64_t uid, cudnnDataType_t type, Ints dims, Ints strides, int64_t lanes = 1, bool is_reordered = false,
            bool is_virtual = false) {
  Desc tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  if (lanes > 1) tensor.Set(CUDNN_ATTR_TENSOR_VECTOR_COUNT, {lanes}).Set(CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, {1});
  if (is_reordered) {
    tensor.Set(CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE, CUDNN_TENSOR_REORDERING_INT8x32);
  }
  return tensor.Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {uid})
      .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
      .Set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {$alignment})
      .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
      .Finalize();
}

// Without a GPU, cuDNN can still plan for one that is described to it.
Desc DescribedGpu() {
  static const char json[] = R"($card)";
  Desc device(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  CHECK(cudnnBackendSetAttribute(device.raw, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                 sizeof json - 1, json));
  return device.Finalize();
}

// These two are left for the caller to finalize.
Desc Engine(Desc graph, int64_t index) {
  Desc engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  engine.Link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph}).Set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {index});
  return handle ? engine : engine.Link(CUDNN_ATTR_ENGINE_DEVICEPROP, {DescribedGpu()});
}
Desc Plan(Desc config, const std::vector<Desc>& kernel_cache = {}) {
  Desc plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (handle) plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
  if (!kernel_cache.empty()) plan.Link(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE, kernel_cache);
  return plan.Link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {config});
}

// Engines that compile at run time cannot be planned without a GPU.
bool CanPlan(Desc engine) {
  if (handle) return true;
  cudnnBackendBehaviorNote_t notes[64];
  int64_t count = 0;
  CHECK(cudnnBackendGetAttribute(engine.raw, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, 64,
                                 &count, notes));
  return std::count(notes, notes + count, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}
)text";

inline constexpr const char* kPointwise = R"text(
Desc Virtual(int64_t uid, cudnnDataType_t type, Ints dims, Ints strides, int64_t lanes = 1) {
  return Tensor(uid, type, dims, strides, lanes, /*is_reordered=*/false, /*is_virtual=*/true);
}

Desc Pointwise(cudnnPointwiseMode_t mode) {
  return Desc(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .Set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_$SCALAR);
}

Desc Node(Desc function, const std::vector<Desc>& operands, Desc result) {
  const cudnnBackendAttributeName_t names[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
      CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  Desc node(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  for (size_t i = 0; i < operands.size(); ++i) node.Link(names[i], {operands[i]});
  return node.Link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function.Finalize()})
      .Link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {result})
      .Finalize();
}
)text";

inline constexpr const char* kScaledAdd = R"text(
Desc Add($scalar a_scale, Desc a, $scalar b_scale, Desc b, Desc sum) {
  return Desc(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .Link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {Pointwise(CUDNN_POINTWISE_ADD).Finalize()})
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_$SCALAR, a_scale)
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_$SCALAR, b_scale)
      .Link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {a})
      .Link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {b})
      .Link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {sum})
      .Finalize();
}
)text";

inline constexpr const char* kConvolution =
    R"text(  // cuDNN takes the number of groups, $groups, from the features of x and w.
  const Desc convolution = Desc(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, $accumulator)
      .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, $mode)
      .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {$rank})
      .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {$padding_low})
      .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {$padding_high})
      .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {$dilations})
      .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {$strides})
      .Finalize();
  std::vector<Desc> operations = {Desc(CUDNN_BACKEND_OPERATION_CONVOLUTION_$OPERATION_DESCRIPTOR)
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_$PASS_ALPHA, CUDNN_TYPE_$SCALAR, $scalar{1})
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_$PASS_BETA, CUDNN_TYPE_$SCALAR, $scalar{0})
      .Link(CUDNN_ATTR_OPERATION_CONVOLUTION_$PASS_$X, {$x_value})
      .Link(CUDNN_ATTR_OPERATION_CONVOLUTION_$PASS_$W, {w})
      .Link(CUDNN_ATTR_OPERATION_CONVOLUTION_$PASS_$Y, {$y_value})
      .Link(CUDNN_ATTR_OPERATION_CONVOLUTION_$PASS_CONV_DESC, {convolution})
      .Finalize()};
)text";

inline constexpr const char* kGraph = R"text(  Desc graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (handle) graph.Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  graph.Link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations);
)text";

inline constexpr const char* kDynamicShapes =
    "  graph.Set(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, CUDNN_TYPE_BOOLEAN, true);\n";

inline constexpr const char* kEngineTools = R"text(
// Each knob is a cudnnBackendKnobType_t and its value.
Desc Config(Desc graph, int64_t index, const std::vector<std::pair<int, int64_t>>& knobs) {
  if (index >= graph.Get(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT)) Skip("there is no such engine");
  const Desc engine = Engine(graph, index).Finalize();
  if (!CanPlan(engine)) Skip("this engine compiles at run time, which needs a GPU");
  std::vector<Desc> choices;
  for (const auto& [type, value] : knobs) {
    choices.push_back(Desc(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
        .Set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, cudnnBackendKnobType_t(type))
        .Set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, {value})
        .Finalize());
  }
  Desc config = Desc(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).Link(CUDNN_ATTR_ENGINECFG_ENGINE, {engine});
  if (!choices.empty()) config.Link(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, choices);
  return config.Finalize();
}

void Execute(Desc plan, void* workspace, const Ints& uids, const std::vector<void*>& pointers) {
  Desc pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids);
  CHECK(cudnnBackendSetAttribute(pack.raw, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                 pointers.size(), pointers.data()));
  pack.Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace).Finalize();
  CHECK(cudnnBackendExecute(handle, plan.raw, pack.raw));
}
)text";

inline constexpr const char* kKernelCache = R"text(
std::vector<Desc> kernel_cache;  // The warm-up makes it, and the run that follows uses it too.

Desc CachedPlan(Desc config, int64_t workspace_bytes) {
  const Desc plan = Plan(config, kernel_cache).Finalize();
  if (plan.Get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) > workspace_bytes) Skip("the cached kernel needs a larger workspace");
  return plan;
}
)text";

inline constexpr const char* kReorder = R"text(
void *reordered_w = nullptr, *reordered_bias = nullptr;
bool has_reordered = false;

void Reorder(std::vector<int> dims, const void* w, const void* bias) {
  if (!reordered_w) CHECK(cudaMalloc(&reordered_w, size_t(dims[0]) * dims[1] * dims[2] * dims[3]));
  if (bias && !reordered_bias) CHECK(cudaMalloc(&reordered_bias, dims[0] * sizeof(float)));
  cudnnFilterDescriptor_t filter;
  CHECK(cudnnCreateFilterDescriptor(&filter));
  CHECK(cudnnSetFilterNdDescriptor(filter, CUDNN_DATA_INT8x32, CUDNN_TENSOR_NCHW_VECT_C, 4, dims.data()));
  CHECK(cudnnReorderFilterAndBias(handle, filter, CUDNN_DEFAULT_REORDER, w, reordered_w, bias != nullptr, bias,
                                  reordered_bias));
  has_reordered = true;
}
)text";

inline constexpr const char* kForceEngine = R"text(  graph.Finalize();
  const Desc plan = Plan(Config(graph, /*index=*/$engine, /*knobs=*/{$knobs})).Finalize();
  const size_t workspace_bytes = plan.Get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  if (!has_gpu) Skip("the plan was built, but running it needs a GPU");
)text";

inline constexpr const char* kPlanWithCache = R"text(    if (kernel_cache.empty()) {
      kernel_cache = {Desc(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR)
          .Link(CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH, {graph})
          .Finalize()};
    }
    const Desc cached = CachedPlan(Config(graph, /*index=*/$engine, /*knobs=*/{$knobs}), workspace_bytes);
)text";

inline constexpr const char* kExecutePlan =
    R"text(    Execute($plan, workspace.data(), /*uids=*/$uids,
            {$pointers});
)text";

inline constexpr const char* kPlanAll = R"text(
// False if cuDNN declines, which is no failure.
bool Accepts(Desc desc) {
  const cudnnStatus_t status = cudnnBackendFinalize(desc.raw);
  if (!Declined(status)) CHECK(status);
  return !Declined(status);
}

// With a capacity of 0, as many as cuDNN announces.
std::vector<Desc> Children(Desc parent, cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                           int64_t capacity) {
  std::vector<Desc> children;
  const auto read = [&] {
    int64_t count = 0;
    const cudnnStatus_t status = cudnnBackendGetAttribute(parent.raw, name, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                                          children.size(), &count, children.data());
    if (!Declined(status)) CHECK(status);
    return Declined(status) ? 0 : count;
  };
  for (int64_t i = capacity > 0 ? capacity : read(); i > 0; --i) children.emplace_back(type);
  if (!children.empty()) children.erase(children.begin() + std::min<size_t>(read(), children.size()), children.end());
  return children;
}

// Returns the number of plans that were built.
int PlanAll(const char* prefix, Desc graph) {
  if (!Accepts(graph)) return 0;
  int plans = 0;
  for (int64_t index = 0; index < graph.Get(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT); ++index) {
    std::printf("%seng%d\n", prefix, int(index));
    const Desc engine = Engine(graph, index);
    if (!Accepts(engine) || !CanPlan(engine)) continue;
    const Desc config = Desc(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).Link(CUDNN_ATTR_ENGINECFG_ENGINE, {engine});
    if (!Accepts(config)) continue;
    Children(engine, CUDNN_ATTR_ENGINE_KNOB_INFO, CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR, 64);
    plans += Accepts(Plan(config));
  }
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    std::printf("%sheuristics, mode %d\n", prefix, mode);
    Desc heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    if (!handle) heuristics.Link(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, {DescribedGpu()});
    heuristics.Link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph}).Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (!Accepts(heuristics)) continue;
    for (const Desc& config : Children(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 0)) {
      Children(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, 64);
      for (const Desc& engine : Children(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)) {
        plans += CanPlan(engine) && Accepts(Plan(config));
      }
    }
  }
  return plans;
}
)text";

}  // namespace convcheck::cudnn_parts

#endif  // CONVCHECK_FORMATS_EXPORT_CUDNN_GRAPH_PARTS_H_

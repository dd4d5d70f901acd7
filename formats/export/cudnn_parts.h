// The fixed text of the cuDNN program. cudnn.cc fills in each $name.
#ifndef CONVCHECK_FORMATS_EXPORT_CUDNN_PARTS_H_
#define CONVCHECK_FORMATS_EXPORT_CUDNN_PARTS_H_

namespace convcheck::cudnn_parts {

inline constexpr const char* kStart = R"text(
$type_headers#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

bool Declined(int status) { return status / 1000 == CUDNN_STATUS_NOT_SUPPORTED / 1000; }

void Check(int status, const char* call, int line) {
  if (status == 0) return;
  std::printf("%s: line %d: %s returned %d\n", Declined(status) ? "SKIP" : "FAIL", line, call, status);
  std::exit(Declined(status) ? 77 : 1);
}
#define CHECK(call) Check(call, #call, __LINE__)

cudnnHandle_t handle = nullptr;

// Returns whether there is a GPU.
bool Start() {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  int count = 0;
  const bool has_gpu = cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
  std::printf("cuDNN %zu, %s a GPU\n", cudnnGetVersion(), has_gpu ? "with" : "without");
  if (has_gpu) CHECK(cudnnCreate(&handle));
  return has_gpu;
}
)text";

inline constexpr const char* kFloat8 = R"text(
// CUDA's own types would saturate an infinite input.
template <__nv_fp8_interpretation_t kFormat>
struct Fp8 {
  __nv_fp8_storage_t bits;
  explicit Fp8(double value) : bits(__nv_cvt_double_to_fp8(value, __NV_NOSAT, kFormat)) {}
  explicit operator float() const { return __half2float(__nv_cvt_fp8_to_halfraw(bits, kFormat)); }
};
)text";

inline constexpr const char* kGraphTools = R"text(
using Ints = std::vector<int64_t>;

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

// Dimensions come in NCHW order. With lanes = 4 the tensor is int8x4.
Desc Tensor(int64_t uid, cudnnDataType_t type, Ints dims, int64_t lanes, bool is_virtual = false) {
  const bool channels_last = $channels_last;
  dims[1] /= lanes;
  Ints strides(dims.size(), 1);
  int64_t size = channels_last ? dims[1] : 1;
  for (size_t d = dims.size() - 1; d >= (channels_last ? 2 : 1); size *= dims[d--]) strides[d] = size;
  strides[0] = size;
  Desc tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  if (lanes > 1) tensor.Set(CUDNN_ATTR_TENSOR_VECTOR_COUNT, {lanes}).Set(CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, {1});
  return tensor.Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {uid})
      .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
      .Set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {$alignment})
      .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
      .Finalize();
}

// Without a GPU, cuDNN 9.8 and later can still plan for one that is described to them.
Desc H100() {
  static const char json[] = R"({"deviceVer": 900, "deviceName": "H100", "driverVer": 13000,
    "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0, "multiProcessorCount": 132,
    "warpSize": 32, "maxCtasPerSM": 32, "supportCoopLaunch": 1, "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048, "regsPerBlock": 65536, "maxRegistersPerSM": 65536,
    "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
    "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
    "reservedSharedMemoryPerBlock": 1024, "totalGlobalMem": 84942979072, "l2CacheSize": 52428800,
    "oversizedSharedMemoryPerBlock": 0, "memoryBusWidth": 5120,
    "smClockRateKHz": 1980000, "memClockRateKHz": 2619000})";
  Desc device(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  CHECK(cudnnBackendSetAttribute(device.raw, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                 sizeof json - 1, json));
  return device.Finalize();
}

// These two are left for the caller to finalize.
Desc Engine(Desc graph, int64_t index) {
  Desc engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  if (!handle) engine.Link(CUDNN_ATTR_ENGINE_DEVICEPROP, {H100()});
  return engine.Link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph}).Set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {index});
}
Desc Plan(Desc config) {
  Desc plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (handle) plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return plan.Link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {config});
}
)text";

inline constexpr const char* kPointwise = R"text(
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

inline constexpr const char* kGraph = R"text(
// The problem. cuDNN takes the number of groups, $groups, from the features of x and w.
Desc Graph(int64_t lanes) {
$tensors  Desc convolution = Desc(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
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
$post_ops  Desc graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (handle) graph.Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return graph.Link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations);
}
)text";

inline constexpr const char* kPlanAll = R"text(
// False if cuDNN declines, which is no failure.
bool Accepts(Desc desc) {
  const cudnnStatus_t status = cudnnBackendFinalize(desc.raw);
  if (!Declined(status)) CHECK(status);
  return !Declined(status);
}

// Engines that compile at run time cannot be planned without a GPU.
bool CanPlan(Desc engine) {
  cudnnBackendBehaviorNote_t notes[64];
  int64_t count = 0;
  CHECK(cudnnBackendGetAttribute(engine.raw, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, 64,
                                 &count, notes));
  while (count > 0 && notes[count - 1] != CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) --count;
  return handle || count == 0;
}

std::vector<Desc> Suggestions(Desc graph, cudnnBackendHeurMode_t mode) {
  Desc heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  if (!handle) heuristics.Link(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, {H100()});
  heuristics.Link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph}).Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  std::vector<Desc> configs;
  int64_t count = 0;
  const auto read = [&] {
    const cudnnStatus_t status = cudnnBackendGetAttribute(heuristics.raw, CUDNN_ATTR_ENGINEHEUR_RESULTS,
        CUDNN_TYPE_BACKEND_DESCRIPTOR, configs.size(), &count, configs.data());
    if (Declined(status)) count = 0; else CHECK(status);
  };
  if (Accepts(heuristics)) read();
  for (int64_t i = 0; i < count; ++i) configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  if (count > 0) read();
  configs.erase(configs.begin() + count, configs.end());
  return configs;
}

int main() {
  Start();
  int plans = 0;
  for (const int64_t lanes : {$all_lanes}) {
    const Desc graph = Graph(lanes);
    if (!Accepts(graph)) continue;
    for (int64_t index = 0; index < graph.Get(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT); ++index) {
      std::printf("lanes %d, engine %d\n", int(lanes), int(index));
      const Desc engine = Engine(graph, index);
      if (!Accepts(engine) || !CanPlan(engine)) continue;
      const Desc config = Desc(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).Link(CUDNN_ATTR_ENGINECFG_ENGINE, {engine});
      plans += Accepts(config) && Accepts(Plan(config));
    }
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      std::printf("lanes %d, heuristics mode %d\n", int(lanes), mode);
      for (const Desc& config : Suggestions(graph, mode)) {
        Desc engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
        int64_t count = 0;
        CHECK(cudnnBackendGetAttribute(config.raw, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                       &count, &engine.raw));
        plans += CanPlan(engine) && Accepts(Plan(config));
      }
    }
  }
  std::printf("%s: %d plans were built, and none was run\n", plans > 0 ? "OK" : "SKIP", plans);
  return plans > 0 ? 0 : 77;
}
)text";

inline constexpr const char* kBuffers = R"text(
using Values = std::vector<double>;

// Device memory between two guard zones. NaN (0xFF) lies around inputs and in outputs. Around
// outputs it would hide a stray addition.
struct Buffer {
  size_t guard;
  std::vector<unsigned char> uploaded;
  unsigned char* device = nullptr;

  explicit Buffer(size_t bytes, const void* content = nullptr, size_t offset = $offset)
      : guard((bytes < 2048 ? 2048 : bytes > 1 << 20 ? 1 << 20 : bytes / 256 * 256) + offset),
        uploaded(bytes + 2 * guard, content ? 0xFF : 0xA5) {
    std::memset(&uploaded[guard], 0xFF, bytes);
    if (content) std::memcpy(&uploaded[guard], content, bytes);
    CHECK(cudaMalloc(reinterpret_cast<void**>(&device), uploaded.size()));
    CHECK(cudaMemcpy(device, uploaded.data(), uploaded.size(), cudaMemcpyHostToDevice));
  }
  void* data() const { return device + guard; }

  // Frees it, and returns its content. Fails if a guard zone changed, or the content of an input.
  std::vector<unsigned char> Finish(const char* name, bool is_input) {
    std::vector<unsigned char> now(uploaded.size());
    CHECK(cudaMemcpy(now.data(), device, now.size(), cudaMemcpyDeviceToHost));
    CHECK(cudaFree(device));
    if (!is_input) std::memcpy(&uploaded[guard], &now[guard], now.size() - 2 * guard);
    if (now != uploaded) {
      std::printf("FAIL: memory %s %s was overwritten\n", is_input ? "in or around" : "around", name);
      std::exit(1);
    }
    return {now.begin() + guard, now.end() - guard};
  }
};

template <typename T>
Buffer Upload(const Values& values) {
  std::vector<T> converted;
  for (const double value : values) converted.push_back(T(value));
  return Buffer(converted.size() * sizeof(T), converted.data());
}
)text";

inline constexpr const char* kForceEngine = R"text(
  const Desc graph = Graph(/*lanes=*/$lanes).Finalize();
  Desc config(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  config.Link(CUDNN_ATTR_ENGINECFG_ENGINE, {Engine(graph, /*index=*/$engine).Finalize()});
$knobs  const Desc plan = Plan(config.Finalize()).Finalize();
  const size_t workspace_bytes = plan.Get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  if (!has_gpu) return std::puts("SKIP: the plan was built, but running it needs a GPU"), 77;
)text";

inline constexpr const char* kKnob = R"text(
Desc Knob(int type, int64_t value) {
  return Desc(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
      .Set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, cudnnBackendKnobType_t(type))
      .Set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, {value})
      .Finalize();
}
)text";

inline constexpr const char* kExecutePlan = R"text(
    void* pointers[] = {$pointers};
    Desc pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {$uids});
    CHECK(cudnnBackendSetAttribute(pack.raw, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                   sizeof pointers / sizeof(void*), pointers));
    pack.Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace.data()).Finalize();
    CHECK(cudnnBackendExecute(handle, plan.raw, pack.raw));
)text";

inline constexpr const char* kLegacyTools = R"text(
cudnnTensorDescriptor_t Tensor(cudnnTensorFormat_t format, cudnnDataType_t type, std::vector<int> dims) {
  cudnnTensorDescriptor_t tensor;
  CHECK(cudnnCreateTensorDescriptor(&tensor));
  CHECK(cudnnSetTensorNdDescriptorEx(tensor, format, type, dims.size(), dims.data()));
  return tensor;
}
)text";

inline constexpr const char* kForceAlgorithm = R"text(
$descriptors  const int w_dims[] = {$w_dims};
  cudnnFilterDescriptor_t w_desc;
  CHECK(cudnnCreateFilterDescriptor(&w_desc));
  CHECK(cudnnSetFilterNdDescriptor(w_desc, $w_type, $format, $rank + 2, w_dims));
  const int padding[] = {$padding_low}, strides[] = {$strides}, dilations[] = {$dilations};
  cudnnConvolutionDescriptor_t convolution;
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  CHECK(cudnnSetConvolutionNdDescriptor(convolution, $rank, padding, strides, dilations,
                                        $mode, $accumulator));
  CHECK(cudnnSetConvolutionGroupCount(convolution, $groups));
  CHECK(cudnnSetConvolutionMathType(convolution, $math));
$activation  if (!has_gpu) return std::puts("SKIP: the legacy API needs a GPU"), 77;
  const auto algorithm = $algorithm;
  const $scalar alpha = $alpha, beta = $beta;
  size_t workspace_bytes = 0;
  CHECK(cudnnGetConvolution$CallWorkspaceSize(handle, $first_desc, $second_desc, convolution,
                                                $result_desc, algorithm, &workspace_bytes));
)text";

inline constexpr const char* kCallAlgorithm = R"text(
    CHECK(cudnnConvolution$Function(
        handle, &alpha, $first_desc, $first.data(), $second_desc, $second.data(), convolution, algorithm,
        workspace.data(), workspace_bytes, &beta, $fused_arguments$result_desc, $result.data()));
)text";

inline constexpr const char* kRunMain = R"text(
int main() {
  const bool has_gpu = Start();$prepare
  std::vector<unsigned char> first_bytes;
  for (int run = 0; run < $runs; ++run) {
$uploads    Buffer workspace(workspace_bytes, nullptr, 0);$launch    CHECK(cudaDeviceSynchronize());
$downloads    workspace.Finish("the workspace", false);
    const std::vector<unsigned char> bytes = $result.Finish("$result", false);
    size_t wrong = 0;
    for (size_t i = 0; i < $count; ++i) {
      const double got = $wide(reinterpret_cast<const $type*>(bytes.data())[i]);
      if ($acceptable) continue;
      if (++wrong <= 8) std::printf("$result[%zu] is %.17g, expected $expectation);
    }
    if (wrong > 0) return std::printf("FAIL: %zu of $count elements are wrong\n", wrong), 1;
    if (run == 0) first_bytes = bytes;
    if ($repeatable && bytes != first_bytes) return std::printf("FAIL: run %d differs from the first\n", run), 1;
  }
  std::puts("OK$other_library");
  return 0;
}
)text";

}  // namespace convcheck::cudnn_parts

#endif  // CONVCHECK_FORMATS_EXPORT_CUDNN_PARTS_H_

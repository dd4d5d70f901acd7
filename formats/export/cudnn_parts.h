// The fixed text of the cuDNN program that both APIs share. cudnn.cc fills in each $name.
#ifndef CONVCHECK_FORMATS_EXPORT_CUDNN_PARTS_H_
#define CONVCHECK_FORMATS_EXPORT_CUDNN_PARTS_H_

namespace convcheck::cudnn_parts {

inline constexpr const char* kStart = R"text(
$type_headers#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

using Ints = std::vector<int64_t>;

bool has_gpu = false;
cudnnHandle_t handle = nullptr;
bool bad_param_declines = false;

[[noreturn]] void Skip(const char* why) {
  std::printf("SKIP: %s\n", why);
  std::exit(77);
}

// Whether the status only says that cuDNN, as it is installed here, cannot take the problem.
bool Declined(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED ||
         (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM && bad_param_declines) ||
         status == CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED || status == CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH ||
         status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
         status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
}

[[noreturn]] void Stop(bool declined, int line, const char* call, const char* error, const char* reason) {
  std::printf("%s: %s at line %d, from %s\n%s\n", declined ? "SKIP" : "FAIL", error, line, call, reason);
  std::exit(declined ? 77 : 1);
}
void Check(cudnnStatus_t status, int line, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char reason[512] = {};
  cudnnGetLastErrorString(reason, sizeof reason - 1);
  Stop(Declined(status), line, call, cudnnGetErrorString(status), reason);
}
void Check(cudaError_t error, int line, const char* call) {
  if (error == cudaSuccess) return;
  Stop(error == cudaErrorMemoryAllocation, line, call, cudaGetErrorName(error), cudaGetErrorString(error));
}
#define CHECK(call) Check(call, __LINE__, #call)

void Start() {
  std::setvbuf(stdout, nullptr, _IONBF, 0);$environment
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  has_gpu = error == cudaSuccess && count > 0;
  std::printf("cuDNN %zu, %s\n", cudnnGetVersion(), has_gpu ? "with a GPU" : "without a GPU");
  if (error != cudaSuccess) std::puts(cudaGetErrorString(error));
  const cudnnStatus_t status = has_gpu ? cudnnCreate(&handle) : CUDNN_STATUS_SUCCESS;
  if (status != CUDNN_STATUS_SUCCESS) Skip(cudnnGetErrorString(status));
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

inline constexpr const char* kPlanMain = R"text(
int main() {
  Start();
  int plans = 0;
$graphs  std::printf("%s: %d plans were built, and none was run\n", plans > 0 ? "OK" : "SKIP", plans);
  return plans > 0 ? 0 : 77;
}
)text";

inline constexpr const char* kBuffers = R"text(
using Values = std::vector<double>;  // In NCHW order, whatever the order in memory.

struct Layout {
  Ints dims, strides;
  int64_t lanes = 1;  // So many channels make a vector. The strides count vectors.

  size_t Count() const {
    size_t count = 1;
    for (const int64_t size : dims) count *= size;
    return count;
  }
  size_t Offset(size_t i) const {
    size_t offset = 0;
    for (size_t d = dims.size(); d-- > 0; i /= dims[d]) {
      const size_t at = i % dims[d];
      offset += d == 1 ? at / lanes * strides[d] * lanes + at % lanes : at * strides[d] * lanes;
    }
    return offset;
  }
  size_t Span() const { return Count() == 0 ? 0 : Offset(Count() - 1) + 1; }
};

bool damaged = false;

// Device memory between two guard zones. 0xFF, which is NaN as any float, lies around an input and
// in its gaps, and in the elements of an output. Around an output it would hide a stray addition.
struct Buffer {
  const char* name;
  Layout layout;
  bool is_input;
  size_t width, size, guard, start;
  std::vector<unsigned char> image;  // The host's copy.
  unsigned char* device = nullptr;

  Buffer(const char* name, Layout layout, bool is_input, size_t width, size_t misalignment)
      : name(name), layout(layout), is_input(is_input), width(width), size(layout.Span() * width),
        guard(std::clamp<size_t>(size, 2048, 1 << 20) / 256 * 256), start(guard + misalignment),
        image(start + size + guard, is_input ? 0xFF : 0xA5) {
    ForContent([&](size_t at, size_t bytes) { std::memset(&image[at], 0xFF, bytes); });
  }
  template <typename Visit>
  void ForContent(Visit visit) const {
    if (layout.Span() == layout.Count()) return visit(start, size);
    for (size_t i = 0; i < layout.Count(); ++i) visit(start + layout.Offset(i) * width, width);
  }
  void* Element(size_t i) { return &image[start + layout.Offset(i) * width]; }
  void* data() const { return device + start; }

  void Upload() {
    CHECK(cudaMalloc(reinterpret_cast<void**>(&device), image.size()));
    CHECK(cudaMemcpy(device, image.data(), image.size(), cudaMemcpyHostToDevice));
  }

  // Downloads and frees it. Only the elements of an output may have changed.
  void Finish() {
    std::vector<unsigned char> now(image.size());
    CHECK(cudaMemcpy(now.data(), device, now.size(), cudaMemcpyDeviceToHost));
    CHECK(cudaFree(device));
    if (!is_input) ForContent([&](size_t at, size_t bytes) { std::memcpy(&image[at], &now[at], bytes); });
    if (now == image) return;
    const size_t first = std::mismatch(now.begin(), now.end(), image.begin()).first - now.begin();
    size_t changed = 0;
    for (size_t at = first; at < now.size(); ++at) changed += now[at] != image[at];
    const char* what = first < start ? "wrote before" : first >= start + size ? "wrote past the end of"
                       : is_input ? "changed" : "wrote into a gap of";
    std::printf("FAIL: cuDNN %s %s, at byte %td of %zu; bytes changed: %zu\n", what, name,
                std::ptrdiff_t(first - start), size, changed);
    damaged = true;
  }
};

// The address is `misalignment` bytes after a multiple of 256.
template <typename T>
Buffer Input(const char* name, Layout layout, const Values& values, size_t misalignment = 0) {
  Buffer buffer(name, layout, /*is_input=*/true, sizeof(T), misalignment);
  for (size_t i = 0; i < values.size(); ++i) *static_cast<T*>(buffer.Element(i)) = T(values[i]);
  buffer.Upload();
  return buffer;
}

template <typename T>
Buffer Output(const char* name, Layout layout, size_t misalignment = 0) {
  Buffer buffer(name, layout, /*is_input=*/false, sizeof(T), misalignment);
  buffer.Upload();
  return buffer;
}

template <typename T>
void AppendValues(Buffer& output, Values& values) {
  for (size_t i = 0; i < output.layout.Count(); ++i) {
    const T value = *static_cast<const T*>(output.Element(i));
    if constexpr (sizeof(T) < 4) values.push_back(float(value)); else values.push_back(value);
  }
}

// "y[0,2,1,1]"
std::string ElementName(const char* tensor, const Ints& dims, size_t i) {
  std::string index;
  for (size_t d = dims.size(); d-- > 0; i /= dims[d]) index = (d > 0 ? "," : "[") + std::to_string(i % dims[d]) + index;
  return tensor + index + "]";
}
)text";

inline constexpr const char* kPrepare = R"text(
// Describes $what to cuDNN. Returns a function that runs it on fresh buffers.
auto $Prepare() {
$prepare  bad_param_declines = false;
  return [=]($parameters) {
$buffers    Buffer workspace = Output<char>("the workspace", {{int64_t(workspace_bytes)}, {1}});
$launch    CHECK(cudaDeviceSynchronize());
    for (Buffer* buffer : {$addresses&workspace}) buffer->Finish();
    Values result;
$results    return result;
  };
}
)text";

inline constexpr const char* kRunMain = R"text(
int main() {
  Start();
  const auto convolve = Prepare();
$prepare_warm_up  Values first;
  for (int run = 1; run <= $runs; ++run) {
$warm_up    const Values result = convolve($arguments);
    const auto name = [](size_t i) { return $name; };
    size_t wrong = 0, changed = 0;
    for (size_t i = 0; i < result.size(); ++i) {
      const double got = result[i];
      if ($acceptable) continue;
      if (++wrong > 8) continue;
      std::printf("%s, ", name(i).c_str());
      std::printf("element %zu, is %.17g, expected $expectation);
    }
    if (wrong > 0) std::printf("FAIL: %zu of %zu elements are wrong in run %d\n", wrong, result.size(), run);
$against_zeros    if (run == 1) first = result;
    const bool deterministic = $repeatable;
    for (size_t i = 0; deterministic && i < result.size(); ++i) {
      if (std::isnan(first[i]) ? std::isnan(result[i]) : std::memcmp(&first[i], &result[i], sizeof(double)) == 0) continue;
      if (++changed <= 8) std::printf("%s was %.17g, and now is %.17g\n", name(i).c_str(), first[i], result[i]);
    }
    if (changed > 0) std::printf("FAIL: %zu of %zu elements changed between runs 1 and %d\n", changed, result.size(), run);
    if (wrong > 0 || changed > 0 || damaged) return 1;
  }
  std::puts("OK$other_library");
  return 0;
}
)text";

}  // namespace convcheck::cudnn_parts

#endif  // CONVCHECK_FORMATS_EXPORT_CUDNN_PARTS_H_

// The fixed text of the oneDNN program. onednn_program.cc fills in each $name.
#ifndef CONVCHECK_FORMATS_EXPORT_ONEDNN_PARTS_H_
#define CONVCHECK_FORMATS_EXPORT_ONEDNN_PARTS_H_

namespace convcheck::onednn_parts {

inline constexpr const char* kProgram = R"text(
#include <omp.h>
$include_mman
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <unordered_map>
#include <vector>

using namespace dnnl;
using Values = std::vector<double>;
using dt = memory::data_type;
using tag = memory::format_tag;
$helpers
// In logical order (NCHW, OIHW), whatever the layout.
$data
[[noreturn]] void Exit(int code, const std::string& message) {
  std::printf("%s: %s\n", code == 0 ? "OK" : code == 1 ? "FAIL" : "SKIP", message.c_str());
  std::exit(code);
}

const engine& Cpu() {
  static const auto* cpu = new engine(engine::kind::cpu, 0);
  return *cpu;
}

// Each buffer, and a guard zone on either side, starts as bytes of 0xff: NaN, as a float.
constexpr size_t kGuard = 4096;
struct Buffer {
  std::string name;
  uint8_t *block, *data;
  size_t size;
};
std::vector<Buffer> buffers;

memory Allocate(const std::string& name, const memory::desc& desc, size_t misalignment = 0) {
  const size_t bytes = (desc.get_size() / kGuard + 4) * kGuard;
  auto* block = static_cast<uint8_t*>(std::memset(std::aligned_alloc(kGuard, bytes), 0xff, bytes));
  buffers.push_back({name, block, block + kGuard + misalignment, desc.get_size()});
  return memory(desc, Cpu(), buffers.back().data);
}
$fenced
// A tensor as the caller holds it.
template <typename T>
struct Tensor {
  const char* name;
  dt type;
  memory::dims dims, strides;
  memory given = $Allocate(name, memory::desc(dims, type, strides)$misalignment);

  T& operator[](size_t i) const {
    size_t offset = 0;
    for (size_t d = dims.size(); d-- > 0; i /= dims[d]) offset += i % dims[d] * strides[d];
    return static_cast<T*>(given.get_data_handle())[offset];
  }
  void Fill(const Values& values) const {
    std::memset(given.get_data_handle(), 0xff, given.get_desc().get_size());
    for (size_t i = 0; i < values.size(); ++i) (*this)[i] = static_cast<T>(values[i]);
  }
  void Reorder(memory from, memory to, stream& queue) const {
    if (!reorder::primitive_desc(from, to, {}, /*allow_empty=*/true)) {
      memory::dims dense(dims.size(), 1);  // Packed weights are made from a few layouts only.
      for (size_t d = dims.size() - 1; d > 0; --d) dense[d - 1] = dense[d] * dims[d];
      memory plain({dims, type, dense}, Cpu());
      reorder(from, plain).execute(queue, from, plain);
      from = plain;
    }
    reorder(from, to).execute(queue, from, to);
    queue.wait();
  }
  // In the layout that the implementation wants.
  memory As(const memory::desc& wanted, stream& queue, bool with_values = true) const {
    if (wanted == given.get_desc()) return given;
    const memory other = Allocate(std::string("the reordered ") + name, wanted);
    if (with_values) Reorder(given, other, queue);
    return other;
  }
};

// Moves on to the implementation of this name. An empty name keeps oneDNN's first choice.
void Choose(primitive_desc& pd, const std::string& name, int occurrence) {
  if (!pd) Exit(77, "no implementation takes the problem");
  const std::string first = pd.impl_info_str();
  std::string offered;
  while (!name.empty() && (pd.impl_info_str() != name || --occurrence > 0)) {
    offered += std::string(" ") + pd.impl_info_str();
    if (!pd.next_impl()) Exit(77, name + " is not offered here. As an argument, try one of:" + offered);
  }
  std::printf("running %s; oneDNN's first choice is %s\n", pd.impl_info_str(), first.c_str());
}

void Execute(const primitive& conv, const primitive_desc& pd, std::unordered_map<int, memory> args, int result, stream& queue) {
  args[DNNL_ARG_SCRATCHPAD] = Allocate("the scratchpad", pd.scratchpad_desc());
  std::vector<std::vector<uint8_t>> before;
  for (const Buffer& b : buffers) before.emplace_back(b.data, b.data + b.size);
  conv.execute(queue, args);
  queue.wait();
$open_fences  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& b = buffers[i];
    const auto intact = [](const uint8_t* zone) { return std::count(zone, zone + kGuard, 0xff) == kGuard; };
    if (!intact(b.data - kGuard)) Exit(1, "oneDNN wrote before the start of " + b.name);
    if (!intact(b.data + b.size)) Exit(1, "oneDNN wrote past the end of " + b.name);
    const auto is = [&](int arg) { return args.count(arg) && args[arg].get_data_handle() == b.data; };
    const bool input = !is(result) && !is(DNNL_ARG_DIFF_BIAS) && i + 1 < buffers.size();
    if (input && !std::equal(b.data, b.data + b.size, before[i].begin())) Exit(1, "oneDNN changed " + b.name);
  }
}

Values Convolve(const std::string& implementation, int occurrence) {
  stream queue(Cpu());
$tensors
  const memory::dims strides = {$strides}, dilates = {$dilates};  // A dilate of 0 is none.
  const memory::dims padding_l = {$padding_low}, padding_r = {$padding_high};
  const algorithm method = algorithm::$method;
$descs
  std::unordered_map<int, memory> args;
  primitive_attr attr;
  attr.set_scratchpad_mode(scratchpad_mode::user);
$attributes
$describe
  Choose(pd, implementation, occurrence);

  [[maybe_unused]] const auto wanted = [&](int arg) { return pd.query_md(query::exec_arg_md, arg); };
  const primitive conv(pd);
$warm_up$fills$arguments  Execute(conv, pd, args, $RESULT, queue);
  if (args[$RESULT].get() != $result.given.get()) $result.Reorder(args[$RESULT], $result.given, queue);

  Values got($count);
  for (size_t i = 0; i < got.size(); ++i) got[i] = static_cast<double>($result[i]);
$gaps$bias_gradient  for (; !buffers.empty(); buffers.pop_back()) std::free(buffers.back().block);
  return got;
}

int main(int argc, char** argv) try {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
$setting  std::printf("oneDNN %d.%d.%d (%s)\n", version()->major, version()->minor, version()->patch, version()->hash);
$first_run  for (int run = 0; run < $runs; ++run) {
    const Values result = argc > 1 ? Convolve(argv[1], 1) : Convolve($implementation, $occurrence);
    size_t wrong = 0;
    for (size_t i = 0; i < result.size(); ++i) {
      const double got = result[i];
      if ($acceptable) continue;
      if (++wrong <= 8) std::printf("element %zu: got %.17g, expected $expectation);
    }
    if (wrong > 0) Exit(1, std::to_string(wrong) + " of " + std::to_string(result.size()) + " elements are wrong");
$against_zeros$compare_runs  }
$same_cpu  Exit(0, "every element is right$other_library");
} catch (const error& e) {
  Exit(e.status == dnnl_unimplemented ? 77 : 1, e.what());
}
)text";

inline constexpr const char* kFenced = R"text(
// The guard zone $side the buffer is a page that cannot be read, so a stray read is a SIGSEGV.
std::vector<uint8_t*> fences;
memory Fenced(const std::string& name, const memory::desc& desc) {
  const memory result = Allocate(name, desc$offset);
  fences.push_back(buffers.back().data $distance);
  if (mprotect(fences.back(), kGuard, PROT_NONE) != 0) Exit(77, "cannot protect a page");
  return result;
}
)text";

inline constexpr const char* kOpenFences =
    R"text(  for (; !fences.empty(); fences.pop_back()) mprotect(fences.back(), kGuard, PROT_READ | PROT_WRITE);
)text";

inline constexpr const char* kCompareRuns = R"text(    if (run == 0) first = result;
    if (std::memcmp(first.data(), result.data(), first.size() * sizeof(double)) != 0) Exit(1, "runs differ");
)text";

inline constexpr const char* kSameCpu =
    R"text(  if (get_effective_cpu_isa() != cpu_isa::$isa) Exit(77, "right here, but this CPU lacks $isa");
)text";

inline constexpr const char* kForward = R"text(#if DNNL_VERSION_MAJOR >= 3
  $primitive::primitive_desc pd(Cpu(), prop_kind::$propagation, method, $src_desc, w_desc,
      bias_desc, $dst_desc, strides, dilates, padding_l, padding_r, attr, /*allow_empty=*/true);
#else
  const $primitive::desc op(prop_kind::$propagation, method, $src_desc, w_desc,
      bias_desc, $dst_desc, strides, dilates, padding_l, padding_r);
  $primitive::primitive_desc pd(op, attr, Cpu(), /*allow_empty=*/true);
#endif)text";

inline constexpr const char* kBackward =
    R"text(  const auto f32 = [](const memory::dims& dims) { return memory::desc(dims, dt::f32, tag::any); };
#if DNNL_VERSION_MAJOR >= 3
  const convolution_forward::primitive_desc hint(Cpu(), prop_kind::forward_training, method,
      f32(x.dims), f32(w.dims), f32(y.dims), strides, dilates, padding_l, padding_r);
  convolution_$pass::primitive_desc pd(Cpu(), method, x_desc, w_desc,$bias_and y_desc,
      strides, dilates, padding_l, padding_r, hint, attr, /*allow_empty=*/true);
#else
  const convolution_forward::desc forward(prop_kind::forward_training, method,
      f32(x.dims), f32(w.dims), f32(y.dims), strides, dilates, padding_l, padding_r);
  const convolution_forward::primitive_desc hint(forward, Cpu());
  const convolution_$pass::desc op(method, x_desc, w_desc,$bias_and y_desc,
      strides, dilates, padding_l, padding_r);
  convolution_$pass::primitive_desc pd(op, attr, Cpu(), hint, /*allow_empty=*/true);
#endif)text";

inline constexpr const char* kWarmUp =
    R"text(  // First a run on other data, which must leave no trace.
  const auto backwards = [](const Values& values) { return Values(values.rbegin(), values.rend()); };
$fills$arguments  Execute(conv, pd, args, $RESULT, queue);
  $result.Fill({});

)text";

inline constexpr const char* kGaps =
    R"text(  for (size_t i = 0; i < got.size(); ++i) std::memset(static_cast<void*>(&$result[i]), 0xff, sizeof $result[i]);
  const auto* bytes = static_cast<const uint8_t*>($result.given.get_data_handle());
  const size_t size = $result.given.get_desc().get_size();
  if (size_t(std::count(bytes, bytes + size, 0xff)) != size) Exit(1, "oneDNN wrote into a gap of $result");
)text";

inline constexpr const char* kBiasGradient =
    R"text(  for (memory::dim i = 0; i < bias.dims[0]; ++i) got.push_back(static_cast<double>(bias[i]));
)text";

inline constexpr const char* kFp8 = R"text(
template <int kMantissa>  // 3 for e4m3, 2 for e5m2.
struct Fp8 {
  uint8_t bits = 0;
  explicit Fp8(float value) {
    while (bits < 0x7f && static_cast<double>(*this) != std::abs(value)) ++bits;
    bits |= std::signbit(value) << 7;
  }
  explicit operator double() const {
    const int exponent = (bits & 0x7f) >> kMantissa, fraction = bits % (1 << kMantissa);
    const int bias = kMantissa == 3 ? 7 : 15;
    double value = std::ldexp(fraction + (exponent ? 1 << kMantissa : 0), std::max(exponent, 1) - bias - kMantissa);
    if (exponent == 31 || (bits & 0x7f) == 0x7f) value = fraction ? NAN : INFINITY;
    return bits & 0x80 ? -value : value;
  }
};
)text";

inline constexpr const char* kBf16 = R"text(
struct Bf16 {
  uint16_t bits;
  explicit Bf16(float value) {
    uint16_t halves[2];
    std::memcpy(halves, &value, 4);
    bits = halves[1];
  }
  explicit operator double() const {
    const uint16_t halves[2] = {0, bits};
    float value;
    std::memcpy(&value, halves, 4);
    return value;
  }
};
)text";

}  // namespace convcheck::onednn_parts

#endif  // CONVCHECK_FORMATS_EXPORT_ONEDNN_PARTS_H_

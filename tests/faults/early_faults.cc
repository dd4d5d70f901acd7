// Kernel faults of the usual kinds, and some from each class of reported bugs.
#include <cmath>
#include <cstring>

#include "tests/faults/conditions.h"

namespace convcheck::zoo {
namespace {

bool Halves(const Job& j) { return j.y_type == kF16 || j.y_type == kBF16; }
char* ResultEnd(const Job& j) {
  return static_cast<char*>(j.result_buffer()) + SpanOf(j.result_tensor());
}

std::vector<Fault> WindowFaults() {
  return {
      {"stride-ignored", {Strided}, EachAxis([](Axis& a) { a.stride = 1; })},
      {"strides-swapped", {Rank(2)}, [](Job& j) { std::swap(j.axes[0].stride, j.axes[1].stride); }},
      {"padding-swapped", {}, EachAxis([](Axis& a) { std::swap(a.low, a.high); })},
      {"negative-padding-clamped", {Cropped}, EachAxis([](Axis& a) {
         a.low = std::max<I>(a.low, 0);
       })},
      {"padding-before-dilation", {InputDilated}, EachAxis([](Axis& a) {
         a.low *= a.input_dilation;
       })},
      {"padding-replicates-edges", {Padded}, EachTap([](const Axis& a, I p, I k, Tap& t) {
         const I at = p * a.stride + k * a.kernel_dilation - a.low;
         if (at < 0 || at > (a.input - 1) * a.input_dilation) t.x = at < 0 ? 0 : a.input - 1;
       })},
      {"lhs-dilation-ignored", {InputDilated}, EachAxis([](Axis& a) { a.input_dilation = 1; })},
      {"rhs-dilation-ignored", {KernelDilated}, EachAxis([](Axis& a) { a.kernel_dilation = 1; })},
      {"dilations-swapped", {}, EachAxis([](Axis& a) {
         std::swap(a.input_dilation, a.kernel_dilation);
       })},
      {"hole-test-missing", {InputDilated}, EachTap([](const Axis& a, I p, I k, Tap& t) {
         if (const I at = p * a.stride + k * a.kernel_dilation - a.low; at >= 0) {
           t.x = at / a.input_dilation;
         }
       })},
      {"reversal-ignored", {Reversed}, EachAxis([](Axis& a) { a.reversed = false; })},
      {"one-reversal-flips-all", {Reversed}, EachAxis([](Axis& a) { a.reversed = true; })},
      {"stride-remainder-with-cropping",
       {Strided, Cropped, KernelDilated},
       EachTap([](const Axis& a, I p, I, Tap& t) {
         if (a.low < 0 && a.stride > 1 && p == a.output - 1) t.x -= 1;
       })},
      {"padding-beyond-kernel",
       {AnyAxis([](const Axis& a) { return a.low >= a.extent(); }), Rank(2),
        Layout(CONVCHECK_CHANNELS_LAST)},
       EachAxis([](Axis& a) { a.low = std::min(a.low, a.extent() - 1); })},
  };
}

std::vector<Fault> GroupFaults() {
  return {
      {"kernel-io-swapped",
       {[](const Job& j) { return j.inputs == j.outputs; }},
       EachChannel([](const Job& j, I, I o, I i, Channel& c) {
         c.kernel_output = o / j.outputs * j.outputs + i;
         c.kernel_input = o % j.outputs;
       })},
      {"group-by-remainder",
       {FeatureGroups},
       EachChannel(
           [](const Job& j, I, I o, I i, Channel& c) { c.feature = o % j.groups * j.inputs + i; })},
      {"every-group-reads-first",
       {FeatureGroups},
       EachChannel([](const Job&, I, I, I i, Channel& c) { c.feature = i; })},
      {"depthwise-assumes-no-multiplier",
       {Depthwise},
       EachChannel([](const Job&, I, I o, I, Channel& c) { c.feature = o; })},
      {"batch-groups-interleaved",
       {BatchGroups},
       EachChannel(
           [](const Job& j, I n, I o, I, Channel& c) { c.batch = n * j.groups + o / j.outputs; })},
      {"batch-groups-summed",
       {BatchGroups},
       [](Job& j) {
         const size_t block = j.x.size() / j.groups;
         for (size_t i = block; i < j.x.size(); ++i) j.x[i % block] += j.x[i];
         for (size_t i = block; i < j.x.size(); ++i) j.x[i] = j.x[i % block];
       }},
      {"channel-tail-dropped",
       {[](const Job& j) { return j.inputs % 4 != 0; }},
       EachChannel([](const Job& j, I, I, I i, Channel& c) {
         if (i == j.inputs - 1) c.feature = -1;
       })},
      {"int8-groups-lose-last-output",
       {Type(kS8), FeatureGroups, [](const Job& j) { return j.outputs % 4 == 2; }},
       EachChannel([](const Job& j, I, I o, I, Channel& c) {
         if (o == j.groups * j.outputs - 1) c.feature = -1;
       })},
      {"strided-group-gradient-reads-first",
       {PassIs(CONVCHECK_BACKWARD_FILTER), FeatureGroups, Strided},
       EachChannel([](const Job&, I, I, I i, Channel& c) { c.feature = i; })},
      {"wide-depthwise-tail",
       {Depthwise, Type(kF16), [](const Job& j) { return j.groups > 16 && j.groups % 8 != 0; }},
       Unwritten(
           [](const Job& j, I at) { return j.Coordinate(at, 1) >= j.groups / 8 * 8 * j.outputs; })},
  };
}

std::vector<Fault> NumberFaults() {
  return {
      {"narrow-accumulator",
       {Halves},
       [](Job& j) { j.arithmetic.accumulator = FormatOf(j.y_type); }},
      {"tf32-despite-highest",
       {Type(kF32), [](const Job& j) { return j.problem.highest_precision != 0; }},
       [](Job& j) { EditOperands(j, [](double v) { return kTF32Format.Round(v); }); }},
      {"undeclared-tf32",
       {Type(kF32)},
       [](Job& j) { EditOperands(j, [](double v) { return kTF32Format.Round(v); }); }},
      {"f64-sums-in-f32", {Type(kF64)}, [](Job& j) { j.arithmetic.accumulator = kF32Format; }},
      {"result-truncated", {Halves}, [](Job& j) { j.arithmetic.truncates_result = true; }},
      {"s8-products-wrap",
       {Type(kS8)},
       [](Job& j) {
         j.edit_product = [](double& p) {
           p = std::isfinite(p) ? WrapTo(kS8, static_cast<I>(p)) : p;
         };
       }},
      {"s8-read-as-u8",
       {Type(kS8)},
       [](Job& j) { EditOperands(j, [](double v) { return v < 0 ? v + 256 : v; }); }},
      {"saturates-but-declares-wrap",
       {[](const Job& j) { return IsInteger(j.y_type); }},
       [](Job& j) { j.arithmetic.saturates = true; }},
      {"int8-minimum-with-padding",
       {Type(kS8), Padded, Layout(CONVCHECK_CHANNELS_LAST)},
       [](Job& j) { EditOperands(j, [](double v) { return std::max(v, -127.0); }); }},
      {"f64-scale-as-f32",
       {Fused, Type(kF64)},
       [](Job& j) { j.scale = kF32Format.Round(j.scale); }},
      {"nan-leaks-to-next-group",
       {FeatureGroups, Floats},
       [](Job& j) {
         j.before_store = [&j] {
           std::vector<double>& r = j.result();
           if (std::ranges::any_of(r, [](double v) { return std::isnan(v); })) {
             r.front() = r.back() = std::nan("");
           }
         };
       }},
      {"unordered-atomics",
       {Floats, PassIs(CONVCHECK_BACKWARD_FILTER)},
       [](Job& j) {
         static int calls = 0;
         j.arithmetic.order = ++calls % 2 == 0 ? Order::kReversed : Order::kForward;
       }},
  };
}

std::vector<Fault> FusionFaults() {
  return {
      {"bias-read-as-f32",
       {FusedBias, [](const Job& j) { return j.x_type == kF16 || j.x_type == kF64; }},
       [](Job& j) {
         for (size_t i = 0; i < j.bias.size(); ++i) {
           j.bias[i] = LoadElement(
               kF32, static_cast<const char*>(j.buffers->bias) + 4 * std::min<size_t>(i, 256));
         }
       }},
      {"bias-along-wrong-axis",
       {Fused},
       [](Job& j) {
         j.epilogue = [&j](I at, double sum) {
           return j.Activate(j.scale * sum + SideAt(j, at) + j.bias[at % j.bias.size()]);
         };
       }},
      {"relu-before-bias",
       {ActivationIs(CONVCHECK_RELU)},
       [](Job& j) {
         j.epilogue = [&j](I at, double sum) {
           return j.Activate(j.scale * sum + SideAt(j, at)) + BiasAt(j, at);
         };
       }},
      {"bias-missing", {Fused}, [](Job& j) { std::ranges::fill(j.bias, 0); }},
      {"relu-loses-nan",
       {ActivationIs(CONVCHECK_RELU), Floats},
       [](Job& j) {
         j.before_store = [&j] {
           std::ranges::replace_if(j.y, [](double v) { return std::isnan(v); }, 0);
         };
       }},
      {"grouped-bias-repeats",
       {Fused, FeatureGroups, Batched},
       [](Job& j) {
         for (size_t o = 0; o < j.bias.size(); ++o) j.bias[o] = j.bias[o % j.outputs];
       }},
      {"in-place-side-overwritten",
       {HasSide, Strided, ActivationIs(CONVCHECK_NO_ACTIVATION)},
       [](Job& j) {
         if (j.buffers->side == j.buffers->y) std::ranges::fill(j.side, 0);
       }},
      {"quantized-result-truncated",
       {Fused, [](const Job& j) { return j.y_type == kS8; }, ActivationIs(CONVCHECK_RELU)},
       [](Job& j) { j.arithmetic.truncates_result = true; }},
  };
}

std::vector<Fault> MemoryFaults() {
  return {
      {"ohwi-read-as-oihw",
       {Layout(CONVCHECK_CHANNELS_LAST),
        [](const Job& j) { return j.pass != CONVCHECK_BACKWARD_FILTER; }},
       [](Job& j) {
         for (size_t i = 0; i < j.w.size(); ++i) j.w[i] = LoadAt(j.w_type, j.buffers->w, i);
       }},
      {"adds-to-stale-output",
       {},
       [](Job& j) {
         j.before_store = [&j] {
           const std::vector<double> stale =
               Read(j.result_tensor(), j.result_tensor().strides, j.result_buffer());
           std::ranges::transform(j.result(), stale, j.result().begin(), std::plus());
         };
       }},
      {"untouched-gradient-cells-unwritten",
       {PassIs(CONVCHECK_BACKWARD_INPUT),
        AnyAxis([](const Axis& a) { return a.stride > a.extent(); }), Floats},
       Unwritten([](const Job& j, I at) { return j.x[at] == 0; })},
      {"vector-store-overruns",
       {Type(kBF16), Layout(CONVCHECK_CHANNELS_LAST),
        [](const Job& j) { return j.outputs > 8 && j.outputs % 8 != 0; }},
       [](Job& j) { j.after_store = [&j] { std::memset(ResultEnd(j), 0, 2); }; }},
      {"workspace-overrun",
       {Rank(3), FeatureGroups},
       [](Job& j) { static_cast<char*>(j.buffers->workspace)[j.buffers->workspace_bytes] = 0; }},
      {"input-used-as-scratch",
       {InputDilated, PassIs(CONVCHECK_FORWARD)},
       [](Job& j) { static_cast<char*>(j.buffers->x)[0] ^= 1; }},
      {"aligned-load-rounds-down",
       {Misaligned, Type(kF32),
        [](const Job& j) { return j.inputs % 4 == 0 && j.pass != CONVCHECK_BACKWARD_INPUT; }},
       [](Job& j) {
         const char* x = static_cast<const char*>(j.buffers->x);
         j.x = Read(*j.problem.x, j.problem.x->strides, x - reinterpret_cast<uintptr_t>(x) % 16);
       }},
      {"flat-kernel-algorithm",
       {Rank(2), [](const Job& j) { return j.axes[0].kernel == 1 && j.axes[1].kernel == 7; },
        Floats},
       EachTap([](const Axis&, I, I k, Tap& t) { t.w = k == 6 ? -1 : t.w; })},
      // The real limits are 65,535 and 2^31. These two stand for them at sizes that small cases
      // reach.
      {"batch-beyond-grid-limit",
       {[](const Job& j) { return j.problem.x->dims[0] > 1023; }},
       EachChannel([](const Job&, I, I, I, Channel& c) { c.batch &= 1023; })},
      {"offset-overflows",
       {[](const Job& j) { return SizeOf(*j.problem.x) > 4096; }},
       [](Job& j) {
         for (size_t i = 4096; i < j.x.size(); ++i) j.x[i] = j.x[i & 4095];
       }},
  };
}

}  // namespace

const std::vector<Fault>& EarlyFaults() {
  static const std::vector<Fault> faults =
      Joined({WindowFaults(), GroupFaults(), NumberFaults(), FusionFaults(), MemoryFaults()});
  return faults;
}

}  // namespace convcheck::zoo

// Held-out faults: these were written after the generators were tuned, and without sight of them.
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/faults/conditions.h"

namespace convcheck::zoo {
namespace {

bool Halves(const Job& j) { return j.x_type == kF16 || j.x_type == kBF16; }
bool Pointwise(const Job& j) {
  return std::ranges::all_of(j.axes, [](const Axis& a) { return a.kernel == 1; });
}

double PreActivation(const Job& j, I offset, double sum) {
  return j.scale * sum + SideAt(j, offset) + BiasAt(j, offset);
}

std::function<void(Job&)> Epilogue(double (*finish)(const Job&, I offset, double sum)) {
  return [=](Job& j) { j.epilogue = [=, &j](I at, double sum) { return finish(j, at, sum); }; };
}

std::vector<Fault> WindowFaults() {
  return {
      // The taps of one phase lie stride / gcd apart, not a whole stride.
      {"phase-split-assumes-coprime",
       {PassIs(CONVCHECK_BACKWARD_INPUT),
        AnyAxis([](const Axis& a) { return std::gcd(a.stride, a.kernel_dilation) > 1; }),
        Layout(CONVCHECK_CHANNELS_LAST)},
       EachTap([](const Axis& a, I, I k, Tap& t) {
         if (k % a.stride >= a.stride / std::gcd(a.stride, a.kernel_dilation)) t.w = -1;
       })},
      {"negative-place-divides-toward-zero",
       {InputDilated, Padded, Strided},
       EachTap([](const Axis& a, I p, I k, Tap& t) {
         if (const I at = Place(a, p, k); at < 0 && at / a.input_dilation == 0) t.x = 0;
       })},
      {"reversal-starts-from-undilated-end",
       {Reversed, KernelDilated},
       EachTap([](const Axis& a, I p, I k, Tap& t) {
         if (!a.reversed) return;
         const I at = Place(a, p, k) - (a.extent() - a.kernel);
         t.x = at >= 0 && at % a.input_dilation == 0 ? at / a.input_dilation : -1;
       })},
      // Equal sizes are taken to mean no padding, but padding and cropping can cancel.
      {"pointwise-shortcut-ignores-shift",
       {Pointwise, EveryAxis([](const Axis& a) { return a.output == a.input; }), Cropped},
       EachAxis([](Axis& a) { a.low = 0; })},
      {"whole-image-kernel-becomes-matmul",
       {EveryAxis([](const Axis& a) { return a.kernel == a.input; }),
        EveryAxis([](const Axis& a) { return a.output == 1; }), Padded},
       EachTap([](const Axis&, I, I k, Tap& t) { t.x = k; })},
      {"depth-padding-taken-from-height",
       {Rank(3), PassIs(CONVCHECK_BACKWARD_FILTER), Padded},
       [](Job& j) { j.axes[0].low = j.axes[1].low; }},
  };
}

std::vector<Fault> FusionFaults() {
  return {
      {"unit-scale-path-drops-side-scale",
       {HasSide, [](const Job& j) { return j.scale == 1; }, Halves},
       [](Job& j) { j.side_scale = 1; }},
      {"dequantization-scales-bias",
       {Fused, Type(kS8), ResultType(kF32), [](const Job& j) { return j.scale != 1; }},
       Epilogue([](const Job& j, I at, double sum) {
         return j.Activate(j.scale * (sum + BiasAt(j, at)) + SideAt(j, at));
       })},
      {"side-lacks-batch-offset",
       {HasSide, Batched, Layout(CONVCHECK_CHANNELS_LAST), Rank(1)},
       [](Job& j) {
         const size_t image = j.side.size() / j.batch;
         for (size_t i = image; i < j.side.size(); ++i) j.side[i] = j.side[i % image];
       }},
      {"relu6-tail-has-no-ceiling",
       {ActivationIs(CONVCHECK_RELU6),
        [](const Job& j) { return Features(j) > 8 && Features(j) % 8 != 0; },
        Layout(CONVCHECK_CHANNELS_LAST)},
       Epilogue([](const Job& j, I at, double sum) {
         const double v = PreActivation(j, at, sum);
         return j.Coordinate(at, 1) >= Features(j) / 8 * 8 && v > 6 ? v : j.Activate(v);
       })},
      {"depthwise-adds-side-after-activation",
       {HasSide, Depthwise, [](const Job& j) { return j.activation != CONVCHECK_NO_ACTIVATION; }},
       Epilogue([](const Job& j, I at, double sum) {
         return j.Activate(j.scale * sum + BiasAt(j, at)) + SideAt(j, at);
       })},
      // Infinity over infinity, from a pre-activation of about 44.
      {"tanh-by-exponentials-overflows",
       {ActivationIs(CONVCHECK_TANH), Type(kF32)},
       Epilogue([](const Job& j, I at, double sum) {
         const double v = PreActivation(j, at, sum);
         return std::isinf(std::exp(2 * static_cast<float>(v))) ? std::nan("") : j.Activate(v);
       })},
  };
}

std::vector<Fault> GroupFaults() {
  return {
      {"multiplier-gradient-keeps-last",
       {PassIs(CONVCHECK_BACKWARD_INPUT), Depthwise, [](const Job& j) { return j.outputs > 1; }},
       EachChannel([](const Job& j, I, I o, I, Channel& c) {
         if (o % j.outputs != j.outputs - 1) c.feature = -1;
       })},
      // Narrow groups are merged in pairs to fill a vector.
      {"unpaired-group-reads-neighbour",
       {[](const Job& j) { return FeatureGroups(j) && j.groups % 2 == 1; },
        [](const Job& j) { return j.inputs == 2 || j.inputs == 4; },
        Layout(CONVCHECK_CHANNELS_LAST)},
       EachChannel([](const Job& j, I, I o, I, Channel& c) {
         if (o / j.outputs == j.groups - 1) c.feature -= j.inputs;
       })},
      {"group-filter-offset-rounded-up",
       {FeatureGroups, [](const Job& j) { return j.outputs > 4 && j.outputs % 4 != 0; },
        Type(kBF16)},
       EachChannel([](const Job& j, I, I o, I, Channel& c) {
         c.kernel_output = o / j.outputs * ((j.outputs + 3) / 4 * 4) + o % j.outputs;
       })},
      {"batch-group-step-is-group-count",
       {BatchGroups, KernelDilated, [](const Job& j) { return j.outputs > 1; }},
       EachChannel(
           [](const Job& j, I n, I o, I, Channel& c) { c.batch = o / j.outputs * j.groups + n; })},
  };
}

std::vector<Fault> AlgorithmFaults() {
  return {
      {"winograd-half-tile-loses-tap",
       {Rank(2), EveryAxis([](const Axis& a) { return a.kernel == 3; }),
        [](const Job& j) { return !Strided(j) && !KernelDilated(j) && !InputDilated(j); },
        AnyAxis([](const Axis& a) { return a.output > 2 && a.output % 2 == 1; })},
       EachTap([](const Axis& a, I p, I k, Tap& t) {
         if (a.output > 2 && a.output % 2 == 1 && p == a.output - 1 && k == 0) t.w = -1;
       })},
      {"split-batch-drops-remainder",
       {PassIs(CONVCHECK_BACKWARD_FILTER), [](const Job& j) { return j.batch > 16; }},
       EachChannel([](const Job& j, I n, I, I, Channel& c) {
         if (n >= j.batch / 4 * 4) c.batch = -1;
       })},
      // The transform is as long as the input, so the padding holds the other end.
      {"fft-wraps-around",
       {Rank(1), AnyAxis([](const Axis& a) { return a.kernel >= 5; }), Padded, Type(kF32)},
       EachTap([](const Axis& a, I p, I k, Tap& t) {
         if (a.input_dilation == 1) t.x = (Place(a, p, k) % a.input + a.input) % a.input;
       })},
      {"patch-folding-transposes-taps",
       {[](const Job& j) {
          return !j.axes.empty() && j.axes.back().kernel > 1 &&
                 j.axes.back().stride == j.axes.back().kernel;
        },
        [](const Job& j) { return j.inputs == 3; }, Type(kS8)},
       [](Job& j) {
         const std::vector<double> given = j.w;
         const I width = j.axes.back().kernel;
         const I taps = given.size() / (Features(j) * j.inputs);
         for (I at = 0; at < std::ssize(given); ++at) {
           const I i = at / taps % j.inputs;
           const I k = at % width;
           const I folded = k * j.inputs + i;
           j.w[at] = given[at + (folded / width - i) * taps + folded % width - k];
         }
       }},
  };
}

std::vector<Fault> TypeFaults() {
  return {
      {"u8-tail-sign-extended",
       {Type(kU8), [](const Job& j) { return j.inputs > 4 && j.inputs % 4 != 0; },
        ResultType(kS32)},
       [](Job& j) {
         const size_t plane = j.x.size() / (j.problem.x->dims[0] * j.problem.x->dims[1]);
         for (size_t i = 0; i < j.x.size(); ++i) {
           if (i / plane % j.inputs >= j.inputs / 4 * 4 && j.x[i] > 127) j.x[i] -= 256;
         }
       }},
      {"s32-multiplied-in-24-bits",
       {Type(kS32)},
       [](Job& j) {
         EditOperands(j, [](double v) {
           return static_cast<double>(((static_cast<I>(v) & 0xFFFFFF) ^ 0x800000) - 0x800000);
         });
       }},
      {"widening-depthwise-rounds-products",
       {Halves, ResultType(kF32), Depthwise},
       [](Job& j) { j.edit_product = [&j](double& p) { p = FormatOf(j.x_type).Round(p); }; }},
      {"int8-saturates-before-side",
       {HasSide, ResultType(kS8)},
       Epilogue([](const Job& j, I at, double sum) {
         return j.Activate(std::clamp(j.scale * sum + BiasAt(j, at), -128.0, 127.0) +
                           SideAt(j, at));
       })},
  };
}

std::vector<Fault> LayoutFaults() {
  return {
      // With one channel, the input looks channels-first, and the filter is assumed to follow it.
      {"single-channel-decides-filter-layout",
       {Layout(CONVCHECK_ANY_LAYOUT), [](const Job& j) { return j.problem.x->dims[1] == 1; },
        PassIs(CONVCHECK_FORWARD)},
       [](Job& j) { j.w = ReadDense(*j.problem.w, j.buffers->w); }},
      {"volume-side-read-channels-first",
       {HasSide, Layout(CONVCHECK_CHANNELS_LAST), Rank(3)},
       [](Job& j) { j.side = ReadDense(*j.problem.side, j.buffers->side); }},
      // A transpose that keeps the shape is mistaken for a no-op.
      {"square-transpose-elided",
       {Rank(2), [](const Job& j) { return j.axes[0].input == j.axes[1].input; },
        [](const Job& j) { return j.problem.x->strides[2] < j.problem.x->strides[3]; },
        PassIs(CONVCHECK_FORWARD)},
       [](Job& j) {
         const I* s = j.problem.x->strides;
         const I swapped[] = {s[0], s[1], s[3], s[2]};
         j.x = Read(*j.problem.x, swapped, j.buffers->x);
       }},
  };
}

std::vector<Fault> MemoryFaults() {
  return {
      {"windows-in-high-padding-unwritten",
       {Fused, AnyAxis([](const Axis& a) { return a.high >= a.extent(); }),
        Layout(CONVCHECK_CHANNELS_FIRST)},
       Unwritten([](const Job& j, I at) {
         for (size_t d = 0; d < j.axes.size(); ++d) {
           const Axis& a = j.axes[d];
           if (Place(a, j.Coordinate(at, d + 2), 0) > (a.input - 1) * a.input_dilation) return true;
         }
         return false;
       })},
      {"f32-workspace-sums-not-cleared",
       {PassIs(CONVCHECK_BACKWARD_FILTER), Halves, Pointwise},
       BeforeStore([](Job& j) {
         const size_t count = std::min<size_t>(j.w.size(), j.buffers->workspace_bytes / 4);
         for (size_t i = 0; i < count; ++i) {
           j.w[i] += LoadElement(kF32, static_cast<const char*>(j.buffers->workspace) + 4 * i);
         }
       })},
      {"col2im-scatters-before-start",
       {PassIs(CONVCHECK_BACKWARD_INPUT), Layout(CONVCHECK_CHANNELS_FIRST),
        [](const Job& j) { return !j.axes.empty() && j.axes.back().low > 0; }, KernelDilated},
       AfterStore([](Job& j) {
         const int width = ByteWidth(j.x_type);
         std::memset(static_cast<char*>(j.buffers->x) - width, 0, width);
       })},
      {"int8-stored-in-whole-words",
       {ResultType(kS8), [](const Job& j) { return SizeOf(*j.problem.y) % 4 != 0; }},
       AfterStore([](Job& j) {
         std::memset(static_cast<char*>(j.buffers->y) + SpanOf(*j.problem.y), 0,
                     4 - j.y.size() % 4);
       })},
      {"f64-workspace-sized-for-f32",
       {Type(kF64), PassIs(CONVCHECK_BACKWARD_FILTER), Strided},
       [](Job& j) {
         const size_t bytes = j.buffers->workspace_bytes;
         std::memset(j.buffers->workspace, 0, bytes + std::min<size_t>(bytes, 256));
       }},
      {"paired-stores-skip-odd-head",
       {ResultType(kF16), [](const Job& j) { return j.problem.alignment < 4; }},
       Unwritten([](const Job& j, I at) {
         return at == 0 && reinterpret_cast<uintptr_t>(j.result_buffer()) % 4 != 0;
       })},
      {"vector-bias-load-rounds-down",
       {FusedBias, Misaligned, [](const Job& j) { return Features(j) % 8 == 0; }},
       [](Job& j) {
         const char* bias = static_cast<const char*>(j.buffers->bias);
         j.bias = ReadDense(*j.problem.bias, bias - reinterpret_cast<uintptr_t>(bias) % 16);
       }},
  };
}

std::vector<Fault> RaceFaults() {
  return {
      {"overlapping-scatter-unordered",
       {PassIs(CONVCHECK_BACKWARD_INPUT), Type(kF32),
        AnyAxis([](const Axis& a) { return a.stride > 1 && a.kernel > a.stride; })},
       [](Job& j) {
         static unsigned calls = 0;
         constexpr Order kOrders[] = {Order::kForward, Order::kReversed, Order::kPairwise};
         j.arithmetic.order = kOrders[calls++ % 3];
       }},
      // In one run of three, a second tile of channels starts with the first still in place.
      {"missing-barrier-between-tiles",
       {[](const Job& j) { return j.inputs > 32; }, Halves, PassIs(CONVCHECK_FORWARD)},
       [](Job& j) {
         static unsigned calls = 0;
         if (++calls % 3 != 0) return;
         j.edit_channel = [](I n, I o, I i, Channel& c) {
           if (n == 0 && o == 0 && i == 32) c.feature -= 32;
         };
       }},
  };
}

std::vector<Fault> NanFaults() {
  return {
      // The kernel is dilated by filling it with zeros, which then multiply the input.
      {"zero-filled-dilation-spreads-nan",
       {Rank(1), KernelDilated, PassIs(CONVCHECK_FORWARD), Floats},
       BeforeStore([](Job& j) {
         Axis filled = j.axes[0];
         filled.kernel = filled.extent();
         filled.kernel_dilation = 1;
         for (I at = 0; at < std::ssize(j.y); ++at) {
           const I group = j.Coordinate(at, 1) / j.outputs;
           const I n = j.Coordinate(at, 0) + (BatchGroups(j) ? group * j.batch : 0);
           const I first = n * j.problem.x->dims[1] + (FeatureGroups(j) ? group * j.inputs : 0);
           for (I k = 0; k < filled.kernel; ++k) {
             const I u = j.CorrectTap(filled, j.Coordinate(at, 2), k).x;
             if (k % j.axes[0].kernel_dilation == 0 || u < 0 || u >= filled.input) continue;
             for (I i = 0; i < j.inputs; ++i) j.y[at] += 0 * j.x[(first + i) * filled.input + u];
           }
         }
       })},
      // Two real images share one complex transform.
      {"paired-images-share-nan",
       {Batched, Type(kF32), [](const Job& j) { return j.problem.x->dims[1] == 1; },
        PassIs(CONVCHECK_FORWARD)},
       BeforeStore([](Job& j) {
         const size_t image = j.y.size() / j.batch;
         for (size_t at = 0; at + image < j.y.size(); ++at) {
           if (at / image % 2 == 0 && (std::isnan(j.y[at]) || std::isnan(j.y[at + image])) &&
               IsFloat(j.y_type)) {
             j.y[at] = j.y[at + image] = std::nan("");
           }
         }
       })},
  };
}

}  // namespace

const std::vector<Fault>& LateFaults() {
  static const std::vector<Fault> faults =
      Joined({WindowFaults(), FusionFaults(), GroupFaults(), AlgorithmFaults(), TypeFaults(),
              LayoutFaults(), MemoryFaults(), RaceFaults(), NanFaults()});
  return faults;
}

}  // namespace convcheck::zoo

// Faults in zero points, requantization, s4 and FP8.
#include <cmath>

#include "tests/faults/conditions.h"
#include "tests/faults/int8_arithmetic.h"

namespace convcheck::zoo {
namespace {

bool KernelZeroPoint(const Job& j) { return j.problem.w_zero_point != 0; }
bool ChannelZeroPoints(const Job& j) { return j.problem.w_zero_points != nullptr; }
bool Float8Result(const Job& j) { return Fused(j) && IsFloat8(j.y_type); }

void PadWith(Job& j, double value) {
  j.arithmetic.multiplies_padding = true;
  j.padding_value = value;
}

std::function<void(Job&)> EditSums(void (*edit)(StoredSums&)) {
  return [=](Job& j) {
    j.arithmetic.multiplies_padding = true;
    j.integer_sum = [=](Terms terms, I zx, I zw) {
      StoredSums sums(terms);
      edit(sums);
      return sums.Compensated(zx, zw);
    };
  };
}

std::function<void(Job&)> EditMultiplier(void (*edit)(FixedPoint&)) {
  return [=](Job& j) {
    j.rescale = [=](I sum, double scale) {
      FixedPoint factor(scale);
      edit(factor);
      return factor.Times(sum);
    };
  };
}

std::function<void(Job&)> Quantize(double (*quantize)(const Job&, double)) {
  return [=](Job& j) { j.quantize = [=, &j](double v) { return quantize(j, v); }; };
}

double Saturated(const Job& j, double v) {
  return std::clamp(v, Lowest(j.y_type), Highest(j.y_type));
}

std::vector<Fault> ZeroPointFaults() {
  return {
      {"padding-lacks-zero-point", {InputZeroPoint, Padded}, [](Job& j) { PadWith(j, 0); }},
      {"holes-lack-zero-point",
       {InputZeroPoint, InputDilated, std::not_fn(Padded)},
       [](Job& j) { PadWith(j, 0); }},
      {"depthwise-padding-not-sign-extended",
       {Depthwise, Padded, [](const Job& j) { return j.x_zero_point < 0; }},
       [](Job& j) { PadWith(j, j.x_zero_point + 256); }},
      {"compensation-counts-padded-depth",
       {InputZeroPoint, KernelZeroPoint, Layout(CONVCHECK_CHANNELS_LAST)},
       EditSums([](StoredSums& s) { s.count = (s.count + 3) / 4 * 4; })},
      {"kernel-sums-held-in-16-bits", {InputZeroPoint}, EditSums([](StoredSums& s) {
         s.w = static_cast<int16_t>(s.w);
       })},
      {"zero-point-subtracted-in-8-bits",
       {InputZeroPoint, Type(kS8), Strided},
       [](Job& j) {
         for (double& v : j.x) v = WrapTo(kS8, static_cast<I>(v - j.x_zero_point)) + j.x_zero_point;
       }},
      {"kernel-zero-point-read-as-s8",
       {[](const Job& j) { return j.problem.w_zero_point > 127; }},
       [](Job& j) { std::ranges::fill(j.w_zero_points, j.problem.w_zero_point - 256); }},
      {"channel-zero-points-lack-group-offset",
       {ChannelZeroPoints, FeatureGroups},
       [](Job& j) { RepeatFirstGroup(j, j.w_zero_points); }},
      {"saturates-before-zero-point",
       {ResultZeroPoint, ResultType(kS8)},
       Quantize([](const Job& j, double v) {
         return Saturated(j, std::nearbyint(v)) + j.y_zero_point;
       })},
      {"relu-floor-ignores-zero-point",
       {ResultZeroPoint, ActivationIs(CONVCHECK_RELU), OnlyRequantizes},
       [](Job& j) {
         j.activation = CONVCHECK_NO_ACTIVATION;
         j.quantize = [&j](double v) { return std::max(std::nearbyint(v) + j.y_zero_point, 0.0); };
       }},
  };
}

std::vector<Fault> RequantizationFaults() {
  const convcheck_contract fixed_point = Declared({.rounding = CONVCHECK_FIXED_POINT});
  return {
      {"integer-bias-held-in-16-bits",
       {HasIntegerBias},
       [](Job& j) {
         for (double& v : j.integer_bias) v = static_cast<int16_t>(static_cast<I>(v));
       }},
      {"integer-bias-lacks-group-offset",
       {HasIntegerBias, FeatureGroups, Batched},
       [](Job& j) { RepeatFirstGroup(j, j.integer_bias); }},
      {"depthwise-scale-by-input-channel",
       {HasChannelScale, Depthwise, [](const Job& j) { return j.outputs > 1; }},
       [](Job& j) {
         for (I o = Features(j) - 1; o > 0; --o)
           j.channel_scale[o] = j.channel_scale[o / j.outputs];
       }},
      {"u8-result-packed-as-signed",
       {Fused, ResultType(kU8), Type(kS8)},
       Quantize([](const Job& j, double v) {
         return std::min(std::nearbyint(v) + j.y_zero_point, 127.0);
       })},
      {"undeclared-ties-away", {OnlyRequantizes}, Quantize([](const Job& j, double v) {
         return std::round(v) + j.y_zero_point;
       })},
      {"undeclared-saturating-pairs",
       {EightBitSums, Type(kU8), KernelType(kS8)},
       [](Job& j) { AddIn16Bits(j, 2); }},
      {"declares-pairs-but-saturates-fours",
       {EightBitSums, KernelType(kS8)},
       [](Job& j) { AddIn16Bits(j, 4); },
       Declared({.flags = CONVCHECK_SATURATING_PAIRS})},
      {"declares-ties-but-rounds-twice",
       {OnlyRequantizes},
       [](Job& j) { j.rescale = FixedPointProduct; },
       Declared({.rounding = CONVCHECK_NEAREST_ANY_TIE})},
      {"fixed-point-shift-truncates",
       {OnlyRequantizes},
       EditMultiplier([](FixedPoint& f) { f.rounds_shift = false; }),
       fixed_point},
      {"fixed-point-multiplier-has-15-bits",
       {OnlyRequantizes},
       EditMultiplier([](FixedPoint& f) { f.multiplier &= ~I{0xffff}; }),
       fixed_point},
      {"fixed-point-has-no-left-shift",
       {OnlyRequantizes},
       EditMultiplier([](FixedPoint& f) { f.exponent = std::min(f.exponent, 0); }),
       fixed_point},
  };
}

std::vector<Fault> S4Faults() {
  return {
      {"s4-minimum-read-as-zero",
       {KernelType(kS4)},
       [](Job& j) { std::ranges::replace(j.w, -8, 0); }},
      // Each filter is taken to start on a byte, though every second one starts within one.
      {"s4-odd-filters-lose-their-nibble",
       {KernelType(kS4), [](const Job& j) { return j.problem.w->strides[0] % 2 == 1; },
        std::not_fn(Layout(CONVCHECK_ANY_LAYOUT))},
       [](Job& j) {
         std::vector<I> strides(j.problem.w->strides, j.problem.w->strides + j.problem.w->rank);
         --strides[0];
         j.w = Read(*j.problem.w, strides.data(), j.buffers->w);
       }},
  };
}

std::vector<Fault> Float8Faults() {
  return {
      {"fp8-result-does-not-saturate", {Float8Result}, Quantize([](const Job&, double v) {
         return v;
       })},
      // The limit of the format's variant with infinities.
      {"e4m3-saturates-at-240", {Fused, ResultType(kF8E4M3)}, Quantize([](const Job&, double v) {
         return std::clamp(v, -240.0, 240.0);
       })},
      {"fp8-saturation-loses-nan", {Float8Result}, Quantize([](const Job& j, double v) {
         return std::isnan(v) ? Highest(j.y_type) : Saturated(j, v);
       })},
      {"fp8-result-rounded-through-bf16", {Float8Result}, Quantize([](const Job& j, double v) {
         return Saturated(j, kBF16Format.Round(v));
       })},
      {"e4m3-nan-read-as-480",
       {Type(kF8E4M3)},
       [](Job& j) { std::ranges::replace_if(j.x, [](double v) { return std::isnan(v); }, 480); }},
      {"fp8-subnormals-read-as-zero",
       {Float8},
       [](Job& j) {
         for (double& v : j.x) v = std::abs(v) < FormatOf(j.x_type).SmallestNormal() ? 0 : v;
       }},
      {"fp8-kernel-read-in-input-format",
       {Float8, [](const Job& j) { return j.w_type != j.x_type; }},
       [](Job& j) {
         convcheck_tensor w = *j.problem.w;
         w.type = j.problem.x->type;
         j.w = Read(w, w.strides, j.buffers->w);
       }},
      {"undeclared-fp8-fast-sums",
       {Float8, [](const Job& j) { return j.w_type == j.x_type; }},
       [](Job& j) { j.arithmetic.tensor_core = &kH100Float8; }},
  };
}

// Written after the generators were tuned on the faults above.
std::vector<Fault> SecondRound() {
  return {
      {"u8-zero-point-read-as-s8",
       {[](const Job& j) { return j.x_zero_point > 127; }, KernelDilated},
       [](Job& j) { j.x_zero_point -= 256; }},
      {"depthwise-drops-kernel-zero-point",
       {KernelZeroPoint, Depthwise},
       [](Job& j) { std::ranges::fill(j.w_zero_points, 0); }},
      {"product-of-zero-points-subtracted",
       {InputZeroPoint, KernelZeroPoint, Strided},
       EditSums([](StoredSums& s) { s.count = -s.count; })},
      {"input-sums-held-in-16-bits", {KernelZeroPoint}, EditSums([](StoredSums& s) {
         s.x = static_cast<int16_t>(s.x);
       })},
      {"channel-zero-points-repeat-after-8",
       {ChannelZeroPoints, Layout(CONVCHECK_CHANNELS_LAST),
        [](const Job& j) { return j.outputs > 8; }},
       [](Job& j) {
         for (I o = 8; o < Features(j); ++o) j.w_zero_points[o] = j.w_zero_points[o % 8];
       }},
      {"channel-zero-points-read-as-u8",
       {ChannelZeroPoints, KernelType(kS8)},
       [](Job& j) {
         for (double& v : j.w_zero_points) v = WrapTo(kU8, static_cast<I>(v));
       }},
      {"relu6-ceiling-ignores-zero-point",
       {ResultZeroPoint, ActivationIs(CONVCHECK_RELU6), OnlyRequantizes},
       [](Job& j) {
         j.activation = CONVCHECK_RELU;
         j.quantize = [&j](double v) { return std::min(std::nearbyint(v) + j.y_zero_point, 6.0); };
       }},
      {"result-zero-point-folded-into-bias",
       {ResultZeroPoint, HasChannelScale, OnlyRequantizes},
       [](Job& j) {
         for (double& v : j.integer_bias) v += j.y_zero_point;
         j.y_zero_point = 0;
       }},
      {"side-input-less-result-zero-point",
       {HasSide, ResultZeroPoint},
       [](Job& j) {
         for (double& v : j.side) v -= j.y_zero_point;
       }},
      {"depthwise-integer-bias-not-scaled",
       {HasIntegerBias, Depthwise},
       [](Job& j) {
         for (I o = 0; o < Features(j); ++o) j.bias[o] += std::exchange(j.integer_bias[o], 0);
       }},
      {"integer-bias-tail-dropped",
       {HasIntegerBias, [](const Job& j) { return Features(j) > 16 && Features(j) % 16 != 0; }},
       [](Job& j) {
         std::fill(j.integer_bias.begin() + Features(j) / 16 * 16, j.integer_bias.end(), 0);
       }},
      {"channel-scales-held-in-f16",
       {HasChannelScale, EightBitSums},
       [](Job& j) {
         for (double& v : j.channel_scale) v = kF16Format.Round(v);
       }},
      {"sums-packed-to-16-bits-before-scale",
       {OnlyRequantizes},
       [](Job& j) {
         j.rescale = [](I sum, double scale) {
           return static_cast<double>(std::clamp<I>(sum, INT16_MIN, INT16_MAX)) * scale;
         };
       }},
      {"s8-result-stops-at-minus-127",
       {ResultZeroPoint, ResultType(kS8), Padded},
       Quantize([](const Job& j, double v) {
         return std::max(std::nearbyint(v) + j.y_zero_point, -127.0);
       })},
      {"undeclared-ties-up",
       {OnlyRequantizes, HasChannelScale},
       Quantize([](const Job& j, double v) { return std::floor(v + 0.5) + j.y_zero_point; })},
      {"fixed-point-shift-of-first-channel",
       {OnlyRequantizes, HasChannelScale},
       [](Job& j) {
         j.rescale = [&j](I sum, double scale) {
           FixedPoint factor(scale);
           factor.exponent = FixedPoint(j.channel_scale[0]).exponent;
           return factor.Times(sum);
         };
       },
       Declared({.rounding = CONVCHECK_FIXED_POINT})},
      {"s4-zero-point-not-sign-extended",
       {KernelType(kS4), [](const Job& j) { return j.problem.w_zero_point < 0; }},
       [](Job& j) {
         for (double& v : j.w_zero_points) v += 16;
       }},
      {"s4-nibbles-swapped-in-groups",
       {KernelType(kS4), FeatureGroups, Layout(CONVCHECK_CHANNELS_FIRST)},
       [](Job& j) {
         for (size_t i = 1; i < j.w.size(); i += 2) std::swap(j.w[i - 1], j.w[i]);
       }},
      {"e5m2-infinity-read-as-largest",
       {Type(kF8E5M2)},
       [](Job& j) {
         for (double& v : j.x) v = std::clamp(v, Lowest(kF8E5M2), Highest(kF8E5M2));
       }},
      {"fp8-result-truncated",
       {Float8Result, HasChannelScale},
       [](Job& j) { j.arithmetic.truncates_result = true; }},
      {"fp8-result-flushes-subnormals", {Float8Result}, Quantize([](const Job& j, double v) {
         return std::abs(v) < FormatOf(j.y_type).SmallestNormal() ? 0 : Saturated(j, v);
       })},
      {"fp8-saturates-before-scale",
       {Float8Result, [](const Job& j) { return j.scale != 1; }},
       [](Job& j) {
         j.epilogue = [&j](I at, double sum) {
           return j.Activate(j.scale * Saturated(j, sum) + SideAt(j, at) + BiasAt(j, at));
         };
       }},
  };
}

}  // namespace

const std::vector<Fault>& QuantizedFaults() {
  static const std::vector<Fault> faults = Joined(
      {ZeroPointFaults(), RequantizationFaults(), S4Faults(), Float8Faults(), SecondRound()});
  return faults;
}

}  // namespace convcheck::zoo

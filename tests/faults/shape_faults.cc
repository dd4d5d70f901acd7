// Faults that need patch embeddings, large steps, oversized kernels or several tiles.
#include "tests/faults/conditions.h"

namespace convcheck::zoo {
namespace {

Condition Patches(I size) {
  return [=](const Job& j) {
    return j.axes.size() == 2 && std::ranges::all_of(j.axes, [=](const Axis& a) {
             return a.kernel == size && a.stride == size;
           });
  };
}

I Positions(const Job& j) { return SizeOf(*j.problem.y) / (j.batch * Features(j)); }

std::vector<Fault> FirstRound() {
  return {
      {"patch-rows-copied-in-fours",
       {Patches(14)},
       [](Job& j) {
         j.edit_tap = [](size_t d, I, I k, Tap& t) { t.w = d == 1 && k >= 12 ? -1 : t.w; };
       }},
      {"patch-grid-taken-as-square",
       {Patches(16), [](const Job& j) { return j.axes[0].output != j.axes[1].output; }},
       [](Job& j) {
         j.edit_tap = [&j](size_t d, I p, I k, Tap& t) {
           t = j.CorrectTap(j.axes[d], p % std::min(j.axes[0].output, j.axes[1].output), k);
         };
       }},
      // A mask of the rows that are inside is made as (1 << size) - 1, which x86 turns into 0.
      {"tap-mask-shifts-by-32", {Patches(32)}, EachTap([](const Axis&, I, I, Tap& t) {
         t.w = -1;
       })},
      {"stride-held-in-6-bits",
       {Rank(2), EveryAxis([](const Axis& a) { return a.stride >= 64; })},
       EachAxis([](Axis& a) { a.stride %= 64; })},
      {"stride-held-in-s8",
       {Rank(2), AnyAxis([](const Axis& a) { return a.stride >= 128; })},
       EachAxis([](Axis& a) { a.stride = WrapTo(kS8, a.stride); })},
      {"tap-offset-held-in-s8",
       {Rank(2), EveryAxis([](const Axis& a) { return a.kernel_dilation >= 64; })},
       EachTap(
           [](const Axis& a, I, I k, Tap& t) { t.w = k * a.kernel_dilation > 127 ? -1 : t.w; })},
      // A window is clipped at one end or at the other, but never at both.
      {"oversized-kernel-clipped-at-one-end",
       {Rank(2), AnyAxis([](const Axis& a) { return a.input > 1 && a.kernel >= 4 * a.input; })},
       EachTap([](const Axis& a, I p, I, Tap& t) {
         if (Place(a, p, 0) < 0 && t.x >= a.input) t.x %= a.input;
       })},
      {"skipped-taps-counted-in-4-bits",
       {AnyAxis([](const Axis& a) { return a.kernel >= 4 * a.input && a.low >= 16; })},
       EachTap([](const Axis& a, I p, I k, Tap& t) {
         const I skipped = std::max<I>(-Place(a, p, 0), 0) / a.kernel_dilation;
         if (k >= skipped) t.w -= (a.reversed ? -1 : 1) * (skipped / 16 * 16);
       })},
      // Tiles have 64 positions and 32 features.
      {"corner-tile-unwritten",
       {[](const Job& j) { return j.pass == CONVCHECK_FORWARD || Fused(j); },
        [](const Job& j) { return Positions(j) > 128 && Positions(j) % 64 != 0; },
        [](const Job& j) { return j.outputs > 32 && j.outputs % 32 != 0; }},
       Unwritten([](const Job& j, I at) {
         return at % Positions(j) >= Positions(j) / 64 * 64 &&
                j.Coordinate(at, 1) % j.outputs >= j.outputs / 32 * 32;
       })},
      {"double-buffer-reused-on-third-tile",
       {[](const Job& j) { return j.inputs > 64; }, [](const Job& j) { return j.outputs > 32; },
        [](const Job& j) { return Positions(j) > 16; }},
       EachChannel([](const Job& j, I, I o, I i, Channel& c) {
         if (o % j.outputs >= 32 && i / 32 == 2) c.kernel_input -= 64;
       })},
      {"tile-seam-lacks-halo",
       {Rank(2), EveryAxis([](const Axis& a) { return a.output > 16 && a.kernel > 1; }),
        [](const Job& j) { return j.inputs >= 8; }},
       EachTap(
           [](const Axis&, I p, I k, Tap& t) { t.w = p > 0 && p % 16 == 0 && k == 0 ? -1 : t.w; })},
  };
}

// Written after the generators were tuned on the faults above.
std::vector<Fault> SecondRound() {
  return {
      {"patch-grid-aligned-to-the-end",
       {Patches(16), AnyAxis([](const Axis& a) { return a.input % 16 != 0; })},
       EachAxis([](Axis& a) { a.low -= a.input % 16; })},
      {"patch-gradient-leaves-remainder",
       {PassIs(CONVCHECK_BACKWARD_INPUT), Rank(2),
        EveryAxis([](const Axis& a) { return a.kernel >= 14 && a.stride == a.kernel; })},
       Unwritten([](const Job& j, I at) {
         return j.Coordinate(at, 3) >= j.axes[1].output * j.axes[1].stride;
       })},
      {"dilation-held-in-5-bits",
       {AnyAxis([](const Axis& a) { return a.kernel_dilation >= 32; })},
       EachAxis([](Axis& a) { a.kernel_dilation %= 32; })},
      // Right for powers of two.
      {"long-holes-tested-by-mask",
       {AnyAxis([](const Axis& a) { return a.input_dilation > 16; })},
       EachTap([](const Axis& a, I p, I k, Tap& t) {
         if (a.input_dilation > 16 && (Place(a, p, k) & (a.input_dilation - 1)) != 0) t.x = -1;
       })},
      {"depthwise-keeps-32-taps",
       {Depthwise, AnyAxis([](const Axis& a) { return a.kernel > 32; })},
       EachTap([](const Axis&, I, I k, Tap& t) { t.w = k >= 32 ? -1 : t.w; })},
      {"later-tiles-read-first-bias",
       {FusedBias, [](const Job& j) { return j.outputs > 64; },
        [](const Job& j) { return Positions(j) > 16; }},
       [](Job& j) {
         for (I o = 64; o < Features(j); ++o) j.bias[o] = j.bias[o % 64];
       }},
      {"grid-has-at-most-16-tiles",
       {PassIs(CONVCHECK_FORWARD), [](const Job& j) { return Positions(j) > 1024; },
        [](const Job& j) { return j.inputs >= 4; }},
       Unwritten([](const Job& j, I at) { return at % Positions(j) >= 1024; })},
  };
}

}  // namespace

const std::vector<Fault>& ShapeFaults() {
  static const std::vector<Fault> faults = Joined({FirstRound(), SecondRound()});
  return faults;
}

}  // namespace convcheck::zoo

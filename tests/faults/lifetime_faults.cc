// Faults in memory and lifetime: stray reads, views, and plans that run again.
#include <cmath>
#include <cstring>

#include "tests/faults/conditions.h"

namespace convcheck::zoo {
namespace {

bool HasGaps(const convcheck_tensor& t) { return SpanOf(t) > SizeOf(t) * ByteWidth(TypeOf(t)); }
bool InputView(const Job& j) { return j.pass != CONVCHECK_BACKWARD_INPUT && HasGaps(*j.problem.x); }
bool ResultView(const Job& j) { return HasGaps(j.result_tensor()); }
bool DynamicShapes(const Job& j) { return j.problem.dynamic_shapes != 0; }
bool Forward(const Job& j) { return j.pass == CONVCHECK_FORWARD || Fused(j); }
// Whether a gap follows the features of each position, as in a slice of a concatenation.
bool GapAfterFeatures(const convcheck_tensor& t) {
  return t.rank > 2 && t.strides[1] == 1 && t.strides[t.rank - 1] > t.dims[1];
}

// Loads the last of the 16-byte vectors that cover the tensor.
void LoadWholeVectors(const convcheck_tensor& tensor, const void* buffer) {
  Touch(buffer, (SpanOf(tensor) + 15) / 16 * 16 - 1);
}

std::function<void(Job&)> OnLaterRuns(void (*edit)(Job&, const RunState& first)) {
  return [=](Job& j) {
    if (j.first_run != nullptr) edit(j, *j.first_run);
  };
}

// None of these changes the result.
std::vector<Fault> StrayReads() {
  return {
      {"channel-tail-loads-past-input",
       {Forward, Layout(CONVCHECK_CHANNELS_LAST), [](const Job& j) { return j.inputs % 4 != 0; }},
       [](Job& j) { LoadWholeVectors(*j.problem.x, j.buffers->x); }},
      {"masked-padding-loads-before-input",
       {Forward, Depthwise, [](const Job& j) { return !j.axes.empty() && j.axes.back().low > 0; }},
       [](Job& j) { Touch(j.buffers->x, -ByteWidth(j.x_type)); }},
      {"pipelined-loop-loads-past-kernel",
       {PassIs(CONVCHECK_BACKWARD_INPUT), Type(kF32), Strided},
       [](Job& j) { Touch(j.buffers->w, SpanOf(*j.problem.w)); }},
      {"channel-scales-loaded-in-whole-vectors",
       {HasChannelScale, Type(kS8)},
       [](Job& j) { LoadWholeVectors(*j.problem.channel_scale, j.buffers->channel_scale); }},
      {"s4-loaded-in-whole-vectors",
       {KernelType(kS4)},
       [](Job& j) { LoadWholeVectors(*j.problem.w, j.buffers->w); }},
      // The old result is loaded to be blended with the tail, which is then stored under a mask.
      {"masked-store-loads-past-result",
       {Forward, Layout(CONVCHECK_CHANNELS_LAST),
        [](const Job& j) { return Features(j) % 4 != 0; }},
       [](Job& j) { LoadWholeVectors(*j.problem.y, j.buffers->y); }},
  };
}

std::vector<Fault> ViewFaults() {
  return {
      {"view-batch-stride-taken-as-dense",
       {InputView, Batched, Layout(CONVCHECK_CHANNELS_FIRST)},
       [](Job& j) {
         const convcheck_tensor& x = *j.problem.x;
         std::vector<I> strides(x.strides, x.strides + x.rank);
         strides[0] = x.dims[1] * x.strides[1];
         j.x = Read(x, strides.data(), j.buffers->x);
       }},
      {"side-view-read-as-dense",
       {HasSide, ResultView, Layout(CONVCHECK_CHANNELS_FIRST)},
       [](Job& j) { j.side = ReadDense(*j.problem.side, j.buffers->side); }},
      {"gradient-cleared-across-gaps",
       {PassIs(CONVCHECK_BACKWARD_INPUT), ResultView},
       [](Job& j) { std::memset(j.buffers->x, 0, SpanOf(*j.problem.x)); }},
      {"channel-tail-stored-into-gap",
       {Forward, [](const Job& j) { return GapAfterFeatures(*j.problem.y); },
        [](const Job& j) { return Features(j) % 4 != 0; }},
       AfterStore([](Job& j) {
         const int width = ByteWidth(j.y_type);
         if (j.problem.layout != CONVCHECK_CHANNELS_LAST) return;
         std::memset(static_cast<char*>(j.buffers->y) + Features(j) * width, 0, width);
       })},
      // The kernel is padded with zeros to whole vectors, which then multiply the gap.
      {"gap-multiplied-by-zero",
       {Forward, Floats, Layout(CONVCHECK_CHANNELS_LAST),
        [](const Job& j) {
          return GapAfterFeatures(*j.problem.x) && j.problem.x->dims[1] % 4 != 0;
        }},
       [](Job& j) { j.x[0] += 0 * LoadAt(j.x_type, j.buffers->x, j.problem.x->dims[1]); }},
      // What belongs to the high padding is added to the cell after the row.
      {"col2im-adds-into-gap",
       {PassIs(CONVCHECK_BACKWARD_INPUT), Type(kF32), Layout(CONVCHECK_CHANNELS_FIRST),
        [](const Job& j) {
          const convcheck_tensor& x = *j.problem.x;
          return x.rank > 2 && x.strides[x.rank - 1] == 1 &&
                 x.strides[x.rank - 2] > x.dims[x.rank - 1];
        }},
       AfterStore([](Job& j) {
         if (j.axes.back().high <= 0) return;
         static_cast<float*>(j.buffers->x)[j.axes.back().input] +=
             static_cast<float>(j.y[0] * j.w[0]);
       })},
  };
}

std::vector<Fault> PlanFaults() {
  return {
      {"variable-kernel-packed-once",
       {Forward, std::not_fn(ConstantKernel), Depthwise},
       OnLaterRuns([](Job& j, const RunState& first) { j.w = first.w; })},
      {"variable-bias-packed-once",
       {FusedBias, std::not_fn(ConstantKernel)},
       OnLaterRuns([](Job& j, const RunState& first) { j.bias = first.bias; })},
      {"compensation-kept-from-first-run",
       {InputZeroPoint, Fused, std::not_fn(ConstantKernel)},
       OnLaterRuns([](Job& j, const RunState& first) {
         for (size_t i = 0; i < j.w.size(); ++i) {
           j.integer_bias[i / (j.w.size() / Features(j))] += j.x_zero_point * (j.w[i] - first.w[i]);
         }
       })},
      {"side-input-packed-with-kernel",
       {HasSide, ConstantKernel},
       OnLaterRuns([](Job& j, const RunState& first) {
         if (first.side.size() == j.side.size()) j.side = first.side;
       })},
      {"packed-kernel-reversed-on-each-run",
       {ConstantKernel, Reversed},
       OnLaterRuns([](Job& j, const RunState&) {
         for (Axis& a : j.axes) a.reversed = false;
       })},
      {"packing-drops-last-filters",
       {ConstantKernel, Forward, [](const Job& j) { return j.outputs > 8 && j.outputs % 8 != 0; }},
       EachChannel([](const Job& j, I, I o, I, Channel& c) {
         if (o % j.outputs >= j.outputs / 8 * 8) c.feature = -1;
       })},
      {"gradient-sums-cleared-only-once",
       {PassIs(CONVCHECK_BACKWARD_FILTER), Type(kF32)},
       OnLaterRuns([](Job& j, const RunState& first) {
         j.before_store = [&] { std::ranges::transform(j.w, first.w, j.w.begin(), std::plus()); };
       })},
      {"work-split-for-first-batch",
       {DynamicShapes, Forward},
       OnLaterRuns([](Job& j, const RunState& first) {
         j.skip_store = [&](I at) { return j.Coordinate(at, 0) >= first.batch; };
       })},
      // A table of pointers is rebuilt only when it must grow.
      {"border-kept-from-larger-input",
       {DynamicShapes, Padded, Forward},
       OnLaterRuns([](Job& j, const RunState& first) {
         j.edit_tap = [&](size_t d, I, I, Tap& t) {
           if (t.x >= j.axes[d].input && t.x < first.axes[d].input) t.x = j.axes[d].input - 1;
         };
       })},
  };
}

// Written after the generators were tuned on the faults above.
std::vector<Fault> SecondRound() {
  return {
      {"depthwise-bias-loaded-in-whole-vectors",
       {FusedBias, Depthwise},
       [](Job& j) { LoadWholeVectors(*j.problem.bias, j.buffers->bias); }},
      {"compensation-loads-past-integer-bias",
       {HasIntegerBias, InputZeroPoint},
       [](Job& j) { Touch(j.buffers->integer_bias, SpanOf(*j.problem.integer_bias)); }},
      {"reversal-loads-before-kernel",
       {Forward, Reversed},
       [](Job& j) { Touch(j.buffers->w, -1); }},
      {"filter-gradient-loads-past-its-gradient",
       {PassIs(CONVCHECK_BACKWARD_FILTER), Strided},
       [](Job& j) { Touch(j.buffers->y, SpanOf(*j.problem.y)); }},
      {"listed-tensor-loaded-in-whole-vectors",
       {HasOp(CONVCHECK_PRELU)},
       [](Job& j) {
         for (size_t i = 0; i < j.post_ops.size(); ++i) {
           if (const convcheck_tensor* t = j.problem.post_ops[i]->tensor)
             LoadWholeVectors(*t, j.buffers->post_ops[i]);
         }
       }},
      {"pointwise-view-taken-as-one-row",
       {InputView, Rank(2), EveryAxis([](const Axis& a) { return a.kernel == 1; }),
        std::not_fn(Layout(CONVCHECK_ANY_LAYOUT))},
       [](Job& j) {
         const convcheck_tensor& x = *j.problem.x;
         const I strides[] = {x.strides[0], x.strides[1], x.dims[3] * x.strides[3], x.strides[3]};
         j.x = Read(x, strides, j.buffers->x);
       }},
      {"gradient-view-read-as-dense",
       {PassIs(CONVCHECK_BACKWARD_INPUT), ResultView, Layout(CONVCHECK_CHANNELS_FIRST)},
       [](Job& j) { j.y = ReadDense(*j.problem.y, j.buffers->y); }},
      {"variable-scales-packed-once",
       {HasChannelScale, std::not_fn(ConstantKernel)},
       OnLaterRuns([](Job& j, const RunState& first) { j.channel_scale = first.channel_scale; })},
      {"addend-kept-from-first-run",
       {HasOp(CONVCHECK_ADD), std::not_fn(DynamicShapes)},
       OnLaterRuns([](Job& j, const RunState& first) { j.post_ops = first.post_ops; })},
      {"gradient-row-length-kept-from-first-run",
       {DynamicShapes, PassIs(CONVCHECK_BACKWARD_INPUT), Rank(2)},
       OnLaterRuns([](Job& j, const RunState& first) {
         j.skip_store = [&](I at) { return j.Coordinate(at, 3) >= first.axes[1].input; };
       })},
      {"input-packed-with-kernel",
       {ConstantKernel, Forward, std::not_fn(DynamicShapes)},
       OnLaterRuns([](Job& j, const RunState& first) { j.x = first.x; })},
  };
}

}  // namespace

const std::vector<Fault>& LifetimeFaults() {
  static const std::vector<Fault> faults =
      Joined({StrayReads(), ViewFaults(), PlanFaults(), SecondRound()});
  return faults;
}

}  // namespace convcheck::zoo

// WinogradSums of job.h, in f32: y = A'[(G g G') * (B' d B)]A, summed over input features.
#include <algorithm>
#include <array>

#include "tests/faults/job.h"

namespace convcheck::zoo {
namespace {

using Line = std::array<float, 4>;
using Tile = std::array<Line, 4>;

Line TransformInput(const Line& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Line TransformKernel(const Line& g) {
  return {g[0], (g[0] + g[1] + g[2]) / 2, (g[0] - g[1] + g[2]) / 2, g[2]};
}
Line TransformOutput(const Line& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3], 0, 0}; }

// Along the rows and the columns, each only if its kernel has size 3.
Tile Transform(Tile tile, const std::array<Axis, 2>& axes, Line (*transform)(const Line&)) {
  for (int d = 1; d >= 0; --d) {
    Tile transposed = {};
    for (int r = 0; r < 4; ++r) {
      const Line line = axes[d].kernel == 3 ? transform(tile[r]) : tile[r];
      for (int c = 0; c < 4; ++c) transposed[c][r] = line[c];
    }
    tile = transposed;
  }
  return tile;
}

// From a `rows` x `columns` image, starting at (top, left). Outside it is 0.
Tile Gather(const double* image, int64_t rows, int64_t columns, int64_t top, int64_t left) {
  Tile tile = {};
  for (int64_t r = std::max<int64_t>(top, 0); r < std::min(top + 4, rows); ++r) {
    for (int64_t c = std::max<int64_t>(left, 0); c < std::min(left + 4, columns); ++c) {
      tile[r - top][c - left] = static_cast<float>(image[r * columns + c]);
    }
  }
  return tile;
}

Tile OutputTile(const Job& job, const std::array<Axis, 2>& axes, int64_t n, int64_t o, int64_t top,
                int64_t left) {
  const auto& [rows, columns] = axes;
  Tile sum = {};
  for (int64_t i = 0; i < job.inputs; ++i) {
    const double* image =
        &job.x[((n * job.groups + o / job.outputs) * job.inputs + i) * rows.input * columns.input];
    const double* kernel = &job.w[(o * job.inputs + i) * rows.kernel * columns.kernel];
    const Tile d =
        Transform(Gather(image, rows.input, columns.input, top - rows.low, left - columns.low),
                  axes, TransformInput);
    const Tile g =
        Transform(Gather(kernel, rows.kernel, columns.kernel, 0, 0), axes, TransformKernel);
    for (int k = 0; k < 16; ++k) sum[k / 4][k % 4] += d[k / 4][k % 4] * g[k / 4][k % 4];
  }
  return Transform(sum, axes, TransformOutput);
}

}  // namespace

bool WinogradApplies(const Job& job) {
  const auto plain = [](const Axis& a) {
    return (a.kernel == 3 || a.kernel == 1) &&
           a.stride * a.input_dilation * a.kernel_dilation == 1 && !a.reversed;
  };
  return (job.pass == CONVCHECK_FORWARD || job.pass == CONVCHECK_FUSED) &&
         job.problem.batch_groups == 1 && IsFloat(job.x_type) && job.x_type == job.y_type &&
         job.x_type != ElementType::kF64 && job.axes.size() <= 2 &&
         std::ranges::all_of(job.axes, plain) && std::ranges::count(job.axes, 3, &Axis::kernel) > 0;
}

std::vector<double> WinogradSums(const Job& job) {
  const std::array<Axis, 2> axes = {
      job.axes.size() == 2 ? job.axes[0] : Axis{.input = 1, .kernel = 1, .output = 1},
      job.axes.back()};
  const auto& [rows, columns] = axes;
  const int64_t height = rows.kernel == 3 ? 2 : 1;
  const int64_t width = columns.kernel == 3 ? 2 : 1;
  const int64_t features = job.groups * job.outputs;
  std::vector<double> sums(job.y.size());
  for (int64_t image = 0; image < job.batch * features; ++image) {
    for (int64_t top = 0; top < rows.output; top += height) {
      for (int64_t left = 0; left < columns.output; left += width) {
        const Tile tile = OutputTile(job, axes, image / features, image % features, top, left);
        for (int64_t r = top; r < std::min(top + height, rows.output); ++r) {
          for (int64_t c = left; c < std::min(left + width, columns.output); ++c) {
            sums[(image * rows.output + r) * columns.output + c] = tile[r - top][c - left];
          }
        }
      }
    }
  }
  return sums;
}

}  // namespace convcheck::zoo

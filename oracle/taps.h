// The definition of convolution: which elements of x, w and y meet in a product. The evaluator and
// the error bounds both follow it; no rewrite or backend does.
#ifndef CONVCHECK_ORACLE_TAPS_H_
#define CONVCHECK_ORACLE_TAPS_H_

#include <cstdint>

#include "hlo/cudnn_call.h"

namespace convcheck {

// Calls visit(x, w, y) with row-major offsets, for every product x * w that is part of y. Padding
// and dilation holes make no product. Each y sees window positions outside, input features inside.
template <typename Visit>
void ForEachTap(const ConvView& view, const ConvAttributes& conv, const Visit& visit) {
  if (view.x->size() == 0 || view.w->size() == 0 || view.y->size() == 0) return;
  const Dims x_dims = Gather(view.x->dims, conv.labels.input);
  const Dims w_dims = Gather(view.w->dims, conv.labels.kernel);
  const Dims y_dims = Gather(view.y->dims, conv.labels.output);
  const Dims x_strides = Gather(RowMajorStrides(view.x->dims), conv.labels.input);
  const Dims w_strides = Gather(RowMajorStrides(view.w->dims), conv.labels.kernel);
  const Dims y_strides = Gather(RowMajorStrides(view.y->dims), conv.labels.output);
  const Dims positions(y_dims.begin() + kSpatial, y_dims.end());
  const Dims window(w_dims.begin() + kSpatial, w_dims.end());
  const int64_t batch = y_dims[kBatch];
  const int64_t inputs = w_dims[kKernelInput];
  const int64_t outputs = w_dims[kKernelOutput] / conv.groups();
  // A group is a block of input batches or of input features.
  const int64_t group_step =
      conv.batch_group_count > 1 ? batch * x_strides[kBatch] : inputs * x_strides[kFeature];

  Dims p(positions.size(), 0);
  Dims k(window.size(), 0);
  do {
    do {
      int64_t x = 0, w = 0, y = 0;
      bool inside = true;
      for (int d = 0; inside && d < conv.spatial_rank(); ++d) {
        const WindowDimension& dim = conv.window[d];
        const int64_t u = p[d] * dim.stride + k[d] * dim.rhs_dilation - dim.padding_low;
        inside = u >= 0 && u % dim.lhs_dilation == 0 && u / dim.lhs_dilation < x_dims[kSpatial + d];
        x += inside ? u / dim.lhs_dilation * x_strides[kSpatial + d] : 0;
        w += (dim.reversal ? dim.size - 1 - k[d] : k[d]) * w_strides[kSpatial + d];
        y += p[d] * y_strides[kSpatial + d];
      }
      for (int64_t b = 0; inside && b < batch; ++b) {
        for (int64_t g = 0; g < conv.groups(); ++g) {
          for (int64_t o = g * outputs; o < (g + 1) * outputs; ++o) {
            for (int64_t i = 0; i < inputs; ++i) {
              visit(x + g * group_step + b * x_strides[kBatch] + i * x_strides[kFeature],
                    w + o * w_strides[kKernelOutput] + i * w_strides[kKernelInput],
                    y + b * y_strides[kBatch] + o * y_strides[kFeature]);
            }
          }
        }
      }
    } while (NextIndex(window, k));
  } while (NextIndex(positions, p));
}

// Calls visit(first, second, result) with offsets into the two operands and the result. A gradient
// has the same products as its forward convolution, summed into another of the three tensors.
template <typename Visit>
void ForEachProduct(const ConvView& view, const ConvAttributes& conv, const Visit& visit) {
  if (view.pass == Pass::kBackwardInput) {
    ForEachTap(view, conv, [&](int64_t x, int64_t w, int64_t y) { visit(y, w, x); });
  } else if (view.pass == Pass::kBackwardFilter) {
    ForEachTap(view, conv, [&](int64_t x, int64_t w, int64_t y) { visit(x, y, w); });
  } else {
    ForEachTap(view, conv, visit);
  }
}

}  // namespace convcheck

#endif  // CONVCHECK_ORACLE_TAPS_H_

#include "generators/resized_data.h"

namespace convcheck {

namespace {

// A parameter in canonical order, with each grouped dimension split into [groups, per group].
struct Grid {
  Dims sizes;
  Dims strides;
};

Grid GridOf(const Conv& conv, Role role, int missing_dimension) {
  const Shape shape = conv.ShapeOf(role);
  const Dims labels = conv.Labels(role);
  const PostOp* op = conv.post_ops.Find(role);
  const int64_t feature_groups =
      op == nullptr || (op->axis == kFeature && op->extent.feature) ? conv.groups() : 1;
  const Dims groups = role == Role::kInput ? Dims{conv.batch_group_count, conv.feature_group_count}
                      : role == Role::kKernel ? Dims{conv.groups(), 1}
                      : labels.size() > 1     ? Dims{1, feature_groups}
                                              : Dims{feature_groups};
  Grid grid = {Gather(shape.dims, labels), Gather(RowMajorStrides(shape.dims), labels)};
  if (missing_dimension >= 0 && labels.size() > 1) {
    grid.sizes.insert(grid.sizes.begin() + kSpatial + missing_dimension, 1);
    grid.strides.insert(grid.strides.begin() + kSpatial + missing_dimension, 0);
  }
  for (size_t d = 0; d < groups.size(); ++d) {
    grid.sizes[d] /= groups[d];
    grid.sizes.push_back(groups[d]);
    grid.strides.push_back(grid.sizes[d] * grid.strides[d]);
  }
  return grid;
}

}  // namespace

Tensor ResizedData(const Tensor& tensor, Role role, const Conv& old_conv, const ConvShrink& shrink,
                   bool keep_last) {
  const Shape shape = shrink.conv.ShapeOf(role);
  const Grid from = GridOf(old_conv, role, -1);
  const Grid to = GridOf(shrink.conv, role, shrink.dropped_dimension);
  Tensor result(shape.type, shape.dims);
  Dims index(to.sizes.size(), 0);
  for (int64_t left = result.size(); left > 0; --left, NextIndex(to.sizes, index)) {
    int64_t source = 0;
    int64_t target = 0;
    for (size_t d = 0; d < index.size(); ++d) {
      const int64_t shift = keep_last ? std::max<int64_t>(from.sizes[d] - to.sizes[d], 0) : 0;
      source += (index[d] + shift) % from.sizes[d] * from.strides[d];
      target += index[d] * to.strides[d];
    }
    result.Set(target, tensor.Get(source));
  }
  return result;
}

}  // namespace convcheck

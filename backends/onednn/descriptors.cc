#include "backends/onednn/descriptors.h"

#include <map>

namespace convcheck::onednn {
namespace {

using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

const std::map<convcheck_type, Type>& Types() {
  static const std::map<convcheck_type, Type> kTypes = {
      {CONVCHECK_S8, Type::s8},
      {CONVCHECK_U8, Type::u8},
      {CONVCHECK_S32, Type::s32},
      {CONVCHECK_F16, Type::f16},
      {CONVCHECK_BF16, Type::bf16},
      {CONVCHECK_F32, Type::f32},
#if CONVCHECK_ONEDNN_SINCE(3, 4)
      {CONVCHECK_F8E4M3FN, Type::f8_e4m3},
      {CONVCHECK_F8E5M2, Type::f8_e5m2},
#endif
  };
  return kTypes;
}

}  // namespace

bool IsKnown(convcheck_type type) { return Types().contains(type); }

Desc RowMajor(const Dims& dims, convcheck_type type) {
  constexpr std::array kTags = {Tag::a, Tag::ab, Tag::abc, Tag::abcd, Tag::abcde, Tag::abcdef};
  return {dims, Types().at(type), kTags[dims.size() - 1]};
}

Shape::Shape(const Tensor& tensor, int64_t groups)
    : type(tensor.type),
      dims(tensor.dims.begin(), tensor.dims.end()),
      strides(tensor.strides.begin(), tensor.strides.end()) {
  if (groups == 1) return;
  dims[0] /= groups;
  strides.insert(strides.begin(), strides[0] * dims[0]);
  dims.insert(dims.begin(), groups);
}

Desc Shape::In(std::string_view layout) const {
  if (layout == "given") return {dims, Types().at(type), strides};
  if (layout == "nchw") return RowMajor(dims, type);
  if (layout == "any") return {dims, Types().at(type), Tag::any};
  return {dims, Types().at(type), std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}[dims.size() - 3]};
}

}  // namespace convcheck::onednn

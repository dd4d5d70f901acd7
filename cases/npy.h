// NumPy's .npy format. Reads versions 1 to 3, either order and either byte order; writes version 1,
// C order, little-endian. bf16 and FP8 are void dtypes, as NumPy saves them, and s4 is int8.
#ifndef CONVCHECK_CASES_NPY_H_
#define CONVCHECK_CASES_NPY_H_

#include <string>

#include "hlo/tensor.h"

namespace convcheck {

std::string EncodeNpy(const Tensor& tensor);

// Takes any bytes. The tensor is never larger than they are, whatever the header declares, and
// nothing in them is executed or unpickled. Where types share a dtype, it is read as `due`.
absl::StatusOr<Tensor> DecodeNpy(absl::string_view bytes, ElementType due = ElementType::kS8);

// Reads a file that must hold an array of `shape`. Errors name the path.
absl::StatusOr<Tensor> ReadNpy(const std::string& path, const Shape& shape);

// The same, but the file may have another dtype if no value changes: frameworks without NumPy's
// bf16 save it as float32.
absl::StatusOr<Tensor> ReadNpyValues(const std::string& path, const Shape& shape);

}  // namespace convcheck

#endif  // CONVCHECK_CASES_NPY_H_

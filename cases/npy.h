// NumPy's .npy format. Reads versions 1 to 3, either order and either byte order; writes version 1,
// C order, little-endian. bf16 is the two-byte void dtype, as NumPy saves it.
#ifndef CONVCHECK_CASES_NPY_H_
#define CONVCHECK_CASES_NPY_H_

#include <string>

#include "hlo/tensor.h"

namespace convcheck {

std::string EncodeNpy(const Tensor& tensor);
absl::StatusOr<Tensor> DecodeNpy(absl::string_view bytes);

// Reads a file that must hold an array of `shape`. Errors name the path.
absl::StatusOr<Tensor> ReadNpy(const std::string& path, const Shape& shape);

}  // namespace convcheck

#endif  // CONVCHECK_CASES_NPY_H_

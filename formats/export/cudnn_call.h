// One call of cuDNN as gpu/ makes it: what a variant's name says about it, and its tensors.
#ifndef CONVCHECK_FORMATS_EXPORT_CUDNN_CALL_H_
#define CONVCHECK_FORMATS_EXPORT_CUDNN_CALL_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/export/subject.h"
#include "gpu/engine_choice.h"

namespace convcheck {

struct CudnnForm {
  static constexpr int64_t kReorderedLanes = 32;

  int64_t lanes = 1;  // 4 for int8x4, and 32 for int8x32.
  bool generic = false;

  // Whether the filter and the bias go through cudnnReorderFilterAndBias first.
  bool reorders() const { return lanes == kReorderedLanes; }
  bool operator==(const CudnnForm&) const = default;
};

// As docs/cudnn.md has the names. "heuristics" and "sweep" have neither engine nor algorithm.
struct CudnnVariant {
  CudnnForm form;
  std::optional<gpu::EngineChoice> engine;
  std::string algorithm;  // These two for the legacy API, as C++.
  std::string math;
};
std::optional<CudnnVariant> ParseCudnnVariant(absl::string_view name, Pass pass);

// Those to which the subject was lowered for the variant, which may be empty.
absl::StatusOr<Capabilities> CudnnCapabilitiesFor(const Subject& subject,
                                                  absl::string_view variant);

// The forms that can spell the problem, as gpu::GraphForms has them.
std::vector<CudnnForm> CudnnForms(const Problem& problem);

// In canonical order. A vector is [1, K, 1, ...].
struct CudnnTensor {
  std::string name;
  ElementType type;
  Dims dims;
  Dims strides;

  // From the first element to the last, with the gaps between them.
  int64_t span() const;
};
// For a bias or side input that the problem lacks, the one that it would have.
CudnnTensor TensorOf(const Problem& problem, Role role);
// Of a tensor with no gaps. With lanes it is NCHW, and the strides count vectors.
Dims DenseStrides(const Problem& problem, Dims dims, int64_t lanes = 1);

// An operand that the problem lacks and cuDNN needs, such as a bias of zeros.
struct CudnnConstant {
  CudnnTensor tensor;
  double value = 0;
};

// What one of the two APIs adds to the program. `launch` finds each buffer under its tensor's name.
struct CudnnCode {
  std::vector<const char*> tools;  // Functions that the rest calls.
  std::string prepare;             // Statements that run once, and define `workspace_bytes`.
  std::string launch;
  std::vector<CudnnConstant> constants;
};

// The words that the text of both APIs has, each under its $name.
std::map<std::string, std::string> CudnnWords(const Conv& call);

// "float", "CUDNN_DATA_FLOAT" and "{1, 2, 3}".
const char* CudnnCppType(ElementType type);
const char* CudnnDataType(ElementType type);
std::string Braced(const Dims& values);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_CUDNN_CALL_H_

// XLA's four cuDNN custom-calls. Their window, labels and group counts always describe the forward
// convolution y = conv(x, w), and each returns a tuple of its result and a scratch buffer.
#ifndef CONVCHECK_HLO_CUDNN_CALL_H_
#define CONVCHECK_HLO_CUDNN_CALL_H_

#include <optional>
#include <string>

#include "hlo/module.h"

namespace convcheck {

enum class Pass : uint8_t {
  kForward,         // (x, w) -> y
  kBackwardInput,   // (y, w) -> x
  kBackwardFilter,  // (x, y) -> w
  kFused,           // (x, w, bias[, side]) -> y, rounded to nearest and saturated
};
inline constexpr Names<Pass, 4> kPassTargets = {{"__cudnn$convForward", "__cudnn$convBackwardInput",
                                                 "__cudnn$convBackwardFilter",
                                                 "__cudnn$convBiasActivationForward"}};
inline constexpr Names<Pass, 4> kPassNames = {
    {"forward", "backward-input", "backward-filter", "fused"}};

// The call's backend_config.
struct CudnnConfig {
  double conv_result_scale = 1;
  double side_input_scale = 0;
  std::string activation_mode = "kNone";
  double leakyrelu_alpha = 0;
  bool operator==(const CudnnConfig&) const = default;
};
std::string ToJson(const CudnnConfig& config);
// Reads the current and the older spellings. No text at all means a plain convolution.
absl::StatusOr<CudnnConfig> ParseCudnnConfig(const std::string& text);

// A convolution instruction or a cuDNN call, seen as its forward convolution. It points into the
// computation.
struct ConvView {
  Pass pass;
  const Shape* x;
  const Shape* w;
  const Shape* y;

  // What the pass multiplies, and what it gives.
  const Shape* first() const { return pass == Pass::kBackwardInput ? y : x; }
  const Shape* second() const { return pass == Pass::kBackwardFilter ? y : w; }
  const Shape& result() const {
    return pass == Pass::kBackwardInput ? *x : pass == Pass::kBackwardFilter ? *w : *y;
  }
};
// Empty for any other instruction.
std::optional<ConvView> ViewConvolution(const Computation& computation,
                                        const Instruction& instruction);

// The call, if the computation only makes one and returns its result. Else null.
const Instruction* LoneCall(const Computation& computation);

// The type of a fused call's bias.
inline ElementType BiasType(ElementType x, ElementType y) {
  return IsFloat(x) && !IsNarrow(x) ? y : ElementType::kF32;
}

// Whether the sizes of a call's operands and result go together, whatever their types. The call
// must have a view.
absl::Status VerifyCallSizes(const Computation& computation, const Instruction& call);

absl::Status VerifyCudnnCall(const Computation& computation, const Instruction& call, Pass pass);

}  // namespace convcheck

#endif  // CONVCHECK_HLO_CUDNN_CALL_H_

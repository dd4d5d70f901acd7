// What convcheck may do on a backend's behalf, around the call that the backend receives.
#ifndef CONVCHECK_REWRITES_STEPS_H_
#define CONVCHECK_REWRITES_STEPS_H_

#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

#include "base/names.h"

namespace convcheck {

enum class Step : uint8_t {
  kRank,
  kStride,
  kLayout,
  kBackwardPass,  // A convolution became a gradient call. This one is no assistance.
  kInputDilation,
  kKernelDilation,
  kPadding,
  kPostOps,
  kRegroup,
  kReversal,
  kBatchGroups,
  kWidenToF32,
  kWidenToF64,
  kBiasGradient,
  // A condition of the case that the backend does not declare.
  kDenseTensors,
  kVariableKernel,
  kFixedSizes,
  kNoGuardPages,
};
// Reproducers and summaries store these.
inline constexpr Names<Step, 18> kStepNames = {
    {"added spatial dimensions", "applied the stride", "changed the layout",
     "chose a backward pass", "dilated the input", "dilated the kernel",
     "padded or cropped the input", "ran elementwise instructions", "regrouped the kernel",
     "reversed the kernel", "turned batch groups into feature groups",
     "widened the operands to f32", "widened the operands to f64", "summed the bias gradient",
     "copied the views", "passed the kernel as a variable", "kept the sizes",
     "left out the guard pages"}};

// A set that can be copied as bytes, so that it survives the death of a worker.
struct Steps {
  std::bitset<kStepNames.spellings.size()> bits;

  bool Has(Step step) const { return bits[static_cast<size_t>(step)]; }
  void Add(Step step) { bits.set(static_cast<size_t>(step)); }
  std::vector<const char*> Phrases() const;
  // Without kBackwardPass.
  Steps Assistance() const;
  bool operator==(const Steps&) const = default;
};

// The phrases, joined by ", ". Parsing passes over any that it does not know.
std::string ToString(const Steps& steps);
Steps ParseSteps(absl::string_view text);

}  // namespace convcheck

#endif  // CONVCHECK_REWRITES_STEPS_H_

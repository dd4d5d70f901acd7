// A convolution in the words that oneDNN's verbose lines and benchdnn's options share.
#ifndef CONVCHECK_FORMATS_IMPORT_ONEDNN_PROBLEM_H_
#define CONVCHECK_FORMATS_IMPORT_ONEDNN_PROBLEM_H_

#include <array>
#include <map>
#include <string>

#include "formats/import/layer.h"

namespace convcheck {

struct OnednnProblem {
  Pass pass = Pass::kForward;
  bool deconvolution = false;
  absl::string_view descriptor;  // "g2mb3_ic12oc10_ih9oh5kh3sh2dh0ph1"
  int64_t batch = 0;             // Unless 0, in place of the descriptor's.
  // Of the source, the weights and the destination.
  std::array<absl::string_view, 3> types;
  std::array<absl::string_view, 3> tags;
  bool strided = false;
  absl::string_view bias_type;  // Empty or "undef" if there is no bias.
  // By names such as "attr-post-ops".
  std::map<absl::string_view, absl::string_view> attributes;
  bool verbose = false;  // Then scales and zero points come without their values.
};

// Whether the word is meant as a descriptor, even if it is a wrong one.
bool IsOnednnDescriptor(absl::string_view word);

absl::StatusOr<Layer> ReadOnednnProblem(const OnednnProblem& problem);

// The parts of the above.
absl::StatusOr<ElementType> ReadOnednnType(absl::string_view name);
// Adds the bias, the attributes and the rounding to `result` to a layer that has none of them.
absl::Status AddOnednnAttributes(const OnednnProblem& problem, ElementType result, Layer& layer);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_ONEDNN_PROBLEM_H_

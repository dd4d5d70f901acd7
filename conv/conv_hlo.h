// A Conv as HLO, and the Conv that HLO holds.
#ifndef CONVCHECK_CONV_CONV_HLO_H_
#define CONVCHECK_CONV_CONV_HLO_H_

#include <optional>
#include <vector>

#include "conv/conv.h"
#include "conv/quantization.h"

namespace convcheck {

// Which instructions are the parts of one convolution.
struct ConvSite {
  Id sums;  // The convolution instruction.
  StoredOperands stored;
  // If the stored kernel is another tensor reversed in spatial dimensions, those and that tensor.
  Dims reversed_kernel;
  Id unreversed_kernel;
  std::vector<PostOpPrefix> prefixes;

  bool operator==(const ConvSite&) const = default;
};

// `conv` must be valid. A call becomes one of XLA's cuDNN custom-calls, which has no site.
Module BuildModule(const Conv& conv, std::vector<ConvSite>* sites = nullptr);

// For a module from outside: one for each convolution instruction, but the sum of a bias gradient.
std::vector<ConvSite> MatchSites(const Computation& entry);

struct ConvMatch {
  Conv conv;
  // Set if the module holds nothing else: the parameter number of each of the conv's roles.
  std::optional<ByRole<int64_t>> parameters;
};

// The module's first convolution or cuDNN call, with all that is recognized around it.
std::optional<ConvMatch> MatchConv(const Module& module);

// A convolution instruction or cuDNN call by itself, without post-ops.
Conv BareConv(const Computation& computation, const Instruction& instruction);

}  // namespace convcheck

#endif  // CONVCHECK_CONV_CONV_HLO_H_

// The variants of the legacy API: "legacy:implicit_gemm:fma", "legacy:x4:precomp_gemm:default".
#ifndef CONVCHECK_GPU_LEGACY_VARIANTS_H_
#define CONVCHECK_GPU_LEGACY_VARIANTS_H_

#include <string_view>
#include <vector>

#include "gpu/device.h"
#include "gpu/problem.h"
#include "gpu/status.h"
#include "gpu/variant.h"

namespace convcheck::gpu {

inline constexpr std::string_view kLegacyPrefix = "legacy:";

// Appends each algorithm that takes the problem, with each math type that matters for its data. If
// `only` is not null, asks cuDNN about the variant of that name alone. Refusals are no failure.
Status AddLegacyVariants(const Problem& problem, const Device& device, const char* only,
                         std::vector<Variant>& variants);

}  // namespace convcheck::gpu

#endif  // CONVCHECK_GPU_LEGACY_VARIANTS_H_

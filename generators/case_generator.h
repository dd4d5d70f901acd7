// Random cases, valid by construction.
#ifndef CONVCHECK_GENERATORS_CASE_GENERATOR_H_
#define CONVCHECK_GENERATORS_CASE_GENERATOR_H_

#include <cstdint>

#include "cases/case.h"

namespace convcheck {

enum class Scale : uint8_t { kSmall, kLayers, kHuge };
inline constexpr Names<Scale, 3> kScaleNames = {{"small", "layers", "huge"}};

inline constexpr int64_t kLeastHugeBytes = 1 << 26;

// What sizes a campaign's cases have. The first two caps are for small cases.
struct Profile {
  int64_t max_elements = 16384;  // Of the input, the kernel and the result, each. At least 1.
  int64_t max_work = 65536;      // Multiply-adds of a forward convolution. At least 1.
  Scale scale = Scale::kSmall;
  int64_t max_bytes = 0;  // Of all tensors of a huge case. At least kLeastHugeBytes.
  // One small case in 32 has long sums and few results, and two have a shape of
  // reported_shapes.h. This caps their tensors instead; 0 is none of them.
  int64_t max_long_elements = 65536;

  bool operator==(const Profile&) const = default;
};

// Case `index` of the campaign with this seed. It depends on nothing else. Each further `attempt`
// is another case for the same place, for a campaign that cannot use the first.
Case GenerateCase(uint64_t seed, uint64_t index, const Profile& profile = {}, uint64_t attempt = 0);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_CASE_GENERATOR_H_

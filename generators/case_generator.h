// Random cases, valid by construction.
#ifndef CONVCHECK_GENERATORS_CASE_GENERATOR_H_
#define CONVCHECK_GENERATORS_CASE_GENERATOR_H_

#include <cstdint>

#include "cases/case.h"

namespace convcheck {

// Caps on a case's size.
struct Profile {
  int64_t max_elements = 16384;  // Of the input, the kernel and the result, each. At least 1.
  int64_t max_work = 65536;      // Multiply-adds of a forward convolution. At least 1.
  bool operator==(const Profile&) const = default;
};

// Case `index` of the campaign with this seed. It depends on nothing else.
Case GenerateCase(uint64_t seed, uint64_t index, const Profile& profile = {});

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_CASE_GENERATOR_H_

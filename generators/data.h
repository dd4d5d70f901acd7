// Recipes for a module's parameters. No one kind of data finds every fault:
//   exact    small integers, on which any indexing fault shows with no tolerance at all
//   probe    a few products per result, built to expose lost precision and wrong rounding
//   real     random floats
//   special  small integers with a few NaN, infinities, subnormals and extremes
#ifndef CONVCHECK_GENERATORS_DATA_H_
#define CONVCHECK_GENERATORS_DATA_H_

#include <cstdint>
#include <vector>

#include "cases/case.h"

namespace convcheck {

enum class DataKind : uint8_t { kExact, kProbe, kReal, kSpecial };
inline constexpr Names<DataKind, 4> kDataKindNames = {{"exact", "probe", "real", "special"}};

// For a module of any form. Integer operands get the full range in place of probe and real data.
std::vector<Data> ChooseData(const Program& program, DataKind kind, uint64_t seed);

// With these recipes, under new seeds, and post-ops' operands that go with them.
std::vector<Data> DataAround(const Program& program, const Recipe& input, const Recipe& kernel,
                             uint64_t seed);

// The power of two by which to divide the sums of such data, so that most fit a narrow result.
int RequantizationShift(const Conv& conv, const Recipe& input, const Recipe& kernel);

// The kind that a case's data is of, or nearest to.
DataKind KindOfData(const Case& test_case);

}  // namespace convcheck

#endif  // CONVCHECK_GENERATORS_DATA_H_

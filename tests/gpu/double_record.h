// What was set on cuDNN's graph descriptors. The library cannot read a graph or a variant pack
// back, so the double watches the calls, through the linker's --wrap.
#ifndef CONVCHECK_TESTS_GPU_DOUBLE_RECORD_H_
#define CONVCHECK_TESTS_GPU_DOUBLE_RECORD_H_

#include <cudnn.h>

#include <cstdint>
#include <map>
#include <vector>

namespace convcheck::gpu {

struct Record {
  using Attribute = cudnnBackendAttributeName_t;

  // Integers, enums and booleans are among the numbers, all of which a long double holds exactly.
  std::map<Attribute, std::vector<long double>> numbers;
  std::map<Attribute, std::vector<void*>> pointers;

  long double Number(Attribute name) const { return numbers.at(name).at(0); }
  long double NumberOr(Attribute name, long double otherwise) const {
    return numbers.contains(name) ? Number(name) : otherwise;
  }
  std::vector<int64_t> Ints(Attribute name) const {
    return {numbers.at(name).begin(), numbers.at(name).end()};
  }
  const Record& Child(Attribute name) const;
};

// Throws if nothing was set on it.
const Record& RecordOf(void* descriptor);

// An engine that compiles at run time cannot be planned without a driver. From this call on, the
// double answers for engine 0 of a generic graph: it takes every graph that cuDNN has finalized.
void StandInForGenericFusion();

}  // namespace convcheck::gpu

#endif  // CONVCHECK_TESTS_GPU_DOUBLE_RECORD_H_

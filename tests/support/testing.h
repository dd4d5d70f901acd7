// Shorthands for tests.
#ifndef CONVCHECK_TESTS_SUPPORT_TESTING_H_
#define CONVCHECK_TESTS_SUPPORT_TESTING_H_

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hlo/parser.h"

namespace convcheck {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// The module whose entry computation has these instructions.
inline std::string ModuleText(const std::string& body) {
  return "HloModule m\nENTRY main {\n" + body + "\n}\n";
}
inline Module ModuleOf(const std::string& body) {
  return ValueOrDie(ParseModule(ModuleText(body)));
}

// A tensor for each of the module's parameters.
inline std::vector<Tensor> InputsOf(const Module& module,
                                    const std::vector<std::vector<double>>& values) {
  std::vector<Tensor> inputs;
  for (const Id id : module.entry.Parameters()) {
    const Shape& shape = module.entry[id].shape;
    inputs.emplace_back(shape.type, shape.dims, values.at(inputs.size()));
  }
  return inputs;
}

// Empty if there is no error.
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

}  // namespace convcheck

#endif  // CONVCHECK_TESTS_SUPPORT_TESTING_H_

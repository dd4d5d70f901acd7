// The zoo: a kernel with planted faults, and correct kernels that compute in different ways. It is
// one plugin, whose options choose among them:
//
//   faults=A,B      one variant, "default", with those faults (or mishaps) planted
//   variants=faults a variant for each fault whose conditions the problem meets
//   variants=styles a variant for each correct style, with its contract
//   takes=f32       it declares f32 alone, with every pass and feature
//   takes=int8      it declares what LiteRT's int8 convolution takes
#ifndef CONVCHECK_TESTS_FAULTS_ZOO_H_
#define CONVCHECK_TESTS_FAULTS_ZOO_H_

#include <functional>
#include <string>
#include <vector>

#include "tests/faults/job.h"

namespace convcheck::zoo {

// Reads the description only: no data is loaded when it is asked.
using Condition = std::function<bool(const Job&)>;

struct Fault {
  std::string name;
  std::vector<Condition> conditions;  // All must hold. With three or more, the fault is narrow.
  std::function<void(Job&)> plant;    // Runs once the data is loaded.
  // A weaker contract that the kernel declares, and breaks all the same.
  std::optional<convcheck_contract> contract;
};

// A way of computing that is correct under its contract.
struct Style {
  std::string name;
  convcheck_contract contract;
  std::function<void(Job&)> apply;
  Condition applies;  // Optional.
};

// Faults that the generators were tuned on, and those written afterwards without sight of them.
const std::vector<Fault>& EarlyFaults();
const std::vector<Fault>& LateFaults();
// Each has two rounds, of which the first was written without sight of the generators.
const std::vector<Fault>& QuantizedFaults();  // Zero points, requantization, s4 and FP8.
const std::vector<Fault>& PostOpFaults();
const std::vector<Fault>& LifetimeFaults();  // Stray reads, views and plans.
const std::vector<Fault>& ShapeFaults();

struct FaultFamily {
  const char* name;
  const std::vector<Fault>& (*faults)();
};
// The measured zoo.
inline constexpr FaultFamily kFaultFamilies[] = {
    {"early", EarlyFaults},    {"late", LateFaults},         {"quantized", QuantizedFaults},
    {"post-op", PostOpFaults}, {"lifetime", LifetimeFaults}, {"shape", ShapeFaults}};

// Crashes, hangs and the like, for testing the runner. They are no part of the measured zoo.
const std::vector<Fault>& Mishaps();
const std::vector<Style>& Styles();

// For a value of the option `takes`, of which "" is everything. Null if there is no such value.
const convcheck_capabilities* CapabilitiesOf(const std::string& takes);

convcheck_status OpenZoo(const convcheck_host* host, const convcheck_plugin** out);

}  // namespace convcheck::zoo

#endif  // CONVCHECK_TESTS_FAULTS_ZOO_H_

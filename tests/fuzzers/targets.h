// What must hold of each parser on any bytes. A target aborts if it does not. libFuzzer calls them
// through entry.cc, and kept_inputs_test.cc replays the files in inputs/.
#ifndef CONVCHECK_TESTS_FUZZERS_TARGETS_H_
#define CONVCHECK_TESTS_FUZZERS_TARGETS_H_

#include "absl/strings/string_view.h"

namespace convcheck {

// Each returns whether the parser took the input.
bool FuzzHlo(absl::string_view bytes);
bool FuzzImport(absl::string_view bytes);  // StableHLO, dumps and logs.
// Each of the logs by itself, and the lines that Python prints of a model.
bool FuzzBenchdnn(absl::string_view bytes);
bool FuzzCudnnGraph(absl::string_view bytes);
bool FuzzCudnnLog(absl::string_view bytes);
bool FuzzMiopen(absl::string_view bytes);
bool FuzzOnednn(absl::string_view bytes);
bool FuzzPytorch(absl::string_view bytes);
bool FuzzModel(absl::string_view bytes);
bool FuzzNpy(absl::string_view bytes);
bool FuzzReproducer(absl::string_view bytes);
bool FuzzWaivers(absl::string_view bytes);
bool FuzzWorker(absl::string_view bytes);  // A greeting, or the reply to request 7.

}  // namespace convcheck

#endif  // CONVCHECK_TESTS_FUZZERS_TARGETS_H_

// Replays inputs/TARGET/. A file whose name starts with "ok-" must be taken, and any other refused.
#include <filesystem>

#include "absl/strings/match.h"
#include "base/files.h"
#include "tests/fuzzers/targets.h"
#include "tests/support/test_data.h"
#include "tests/support/testing.h"

namespace convcheck {
namespace {

void Replay(const std::string& target, bool (*fuzz)(absl::string_view)) {
  int count = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(TestData("../fuzzers/inputs/" + target))) {
    const bool good = absl::StartsWith(entry.path().filename().string(), "ok-");
    EXPECT_EQ(fuzz(ValueOrDie(ReadFile(entry.path()))), good) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(KeptInputs, Benchdnn) { Replay("benchdnn", FuzzBenchdnn); }
TEST(KeptInputs, CudnnGraph) { Replay("cudnngraph", FuzzCudnnGraph); }
TEST(KeptInputs, CudnnLog) { Replay("cudnnlog", FuzzCudnnLog); }
TEST(KeptInputs, Miopen) { Replay("miopen", FuzzMiopen); }
TEST(KeptInputs, Model) { Replay("model", FuzzModel); }
TEST(KeptInputs, Onednn) { Replay("onednn", FuzzOnednn); }
TEST(KeptInputs, Pytorch) { Replay("pytorch", FuzzPytorch); }
TEST(KeptInputs, Hlo) { Replay("hlo", FuzzHlo); }
TEST(KeptInputs, Import) { Replay("import", FuzzImport); }
TEST(KeptInputs, Npy) { Replay("npy", FuzzNpy); }
TEST(KeptInputs, Reproducer) { Replay("reproducer", FuzzReproducer); }
TEST(KeptInputs, Waivers) { Replay("waivers", FuzzWaivers); }
TEST(KeptInputs, Worker) { Replay("worker", FuzzWorker); }

}  // namespace
}  // namespace convcheck

#include "isolation/worker_output.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"

namespace convcheck {
namespace {

TEST(WorkerOutput, EachPartHasItsOwnHoweverItIsRead) {
  constexpr absl::string_view kMark = WorkerOutput::kMark;
  const std::string flood = std::string(9000, 'x') + "last";
  const std::string all = absl::StrCat("a warning", kMark, kMark, flood, kMark, "dying words");
  for (const size_t step : {size_t{1}, size_t{5}, all.size()}) {
    WorkerOutput output;
    for (size_t at = 0; at < all.size(); at += step) output.Append(all.substr(at, step));
    const std::vector<std::string> texts = {output.Text(0), output.Text(1), output.Text(2),
                                            output.Text(std::nullopt)};
    EXPECT_THAT(texts,
                testing::ElementsAre("a warning", "", testing::EndsWith("xxlast"), "dying words"));
    EXPECT_LE(texts[2].size(), WorkerOutput::kKeptBytes);
    output.ForgetBefore(2);
    EXPECT_EQ(output.Text(0), "");
    EXPECT_EQ(output.Text(2), texts[2]);
  }
}

}  // namespace
}  // namespace convcheck

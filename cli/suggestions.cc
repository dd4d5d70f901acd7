#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/command_info.h"

namespace convcheck {

namespace {

// Insertions, deletions, substitutions and swaps of neighbours.
size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<std::vector<size_t>> d(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      d[i][j] = i == 0 || j == 0 ? i + j
                                 : std::min({d[i - 1][j] + 1, d[i][j - 1] + 1,
                                             d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
      }
    }
  }
  return d[a.size()][b.size()];
}

std::string Bare(const std::string& name) {
  return absl::AsciiStrToLower(name.substr(std::min(name.find_first_not_of('-'), name.size()), 64));
}

}  // namespace

std::string DidYouMean(const std::string& typed, const std::vector<std::string>& names) {
  const std::string word = Bare(typed);
  size_t least = std::max<size_t>(word.size() / 3, 1);
  std::vector<std::string> nearest;
  for (const std::string& name : names) {
    const std::string bare = Bare(name);
    // One that only goes on further, as --out and --output, is as near as one typo.
    const bool prefix = word.size() >= 3 && (bare.starts_with(word) || word.starts_with(bare));
    const size_t distance = std::min(EditDistance(word, bare), prefix ? 1 : SIZE_MAX);
    if (distance < least) nearest.clear();
    if (distance <= least) nearest.push_back(name);
    least = std::min(least, distance);
  }
  return nearest.empty() ? ""
                         : absl::StrCat(" Did you mean '", absl::StrJoin(nearest, "' or '"), "'?");
}

}  // namespace convcheck

#include "formats/export/text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "backends/backend.h"

namespace convcheck {

namespace {

void AppendComment(std::string& out, absl::string_view mark, absl::string_view text) {
  std::string line = absl::StrCat(mark, " ");
  for (const char c : text) {
    if (absl::ascii_isprint(c)) {
      line += c;
    } else {
      absl::StrAppendFormat(&line, "\\x%02x", static_cast<uint8_t>(c));
    }
  }
  for (const absl::string_view part :
       absl::StrSplit(Wrapped(line, absl::StrCat(mark, "   ")), '\n')) {
    // In C++ either ending would continue the comment.
    absl::StrAppend(&out, part, absl::EndsWith(part, "\\") || absl::EndsWith(part, "?/") ? "." : "",
                    "\n");
  }
}

void AppendList(std::string& out, const Tensor& tensor, size_t depth, int64_t& offset,
                absl::FunctionRef<std::string(double)> format) {
  if (depth == tensor.dims().size()) {
    out += format(tensor.Get(offset++));
    return;
  }
  out += "[";
  for (int64_t i = 0; i < tensor.dims()[depth]; ++i) {
    if (i > 0) out += ", ";
    AppendList(out, tensor, depth + 1, offset, format);
  }
  out += "]";
}

}  // namespace

std::string Preamble(const Subject& subject, absl::string_view mark, absl::string_view purpose) {
  // Python takes an encoding from the first two lines, so no note goes there.
  std::string out = absl::StrCat(mark, " Exported by convcheck ", ConvcheckVersion(), ".\n");
  for (const absl::string_view line : absl::StrSplit(purpose, '\n')) {
    AppendComment(out, mark, line);
  }
  std::vector<std::string> lines;
  for (const char* key :
       {"backend", "version", "fails in", "passes in", "device", "flags", "option", "variant",
        "outcome", "pass", "message", "first", "where", "fits", "passes"}) {
    for (const auto& [name, value] : subject.notes) {
      if (name == key) lines.push_back(absl::StrCat(key, ": ", value));
    }
  }
  if (const std::string allowed = DescribeWeaknesses(subject.contract); !allowed.empty()) {
    lines.push_back("allowed for: " + allowed);
  }
  lines.insert(lines.end(), subject.out.remarks.begin(), subject.out.remarks.end());
  if (!lines.empty()) absl::StrAppend(&out, mark, "\n");
  for (const std::string& line : lines) AppendComment(out, mark, line);
  return out;
}

std::string Wrapped(absl::string_view text, absl::string_view indent) {
  const size_t margin = std::min(text.find_first_not_of(' '), text.size());
  std::string out(margin, ' ');
  size_t line_start = 0;
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (out.size() > margin && out.size() - line_start + word.size() >= 100) {
      line_start = out.size() + 1;
      absl::StrAppend(&out, "\n", indent);
    } else if (out.size() > margin) {
      out += ' ';
    }
    absl::StrAppend(&out, word);
  }
  return out;
}

std::string NestedList(const Tensor& tensor, absl::FunctionRef<std::string(double)> format) {
  std::string out;
  int64_t offset = 0;
  AppendList(out, tensor, 0, offset, format);
  return out;
}

std::string PythonRangeCheck(const Acceptable& acceptable) {
  return absl::StrCat(
      "ok = (low <= got) & (got <= high)\n",
      acceptable.ranges.size() > 1
          ? "ok |= (other_low <= got) & (got <= other_high)  # Integers may also saturate.\n"
          : "",
      acceptable.may_be_nan ? "ok |= np.isnan(got) & may_be_nan\n" : "",
      "if not ok.all():\n"
      "    i = tuple(np.argwhere(~ok)[0].tolist())\n"
      "    raise AssertionError(f\"{(~ok).sum()} wrong; {got[i]} at {i} is not in "
      "[{low[i]}, {high[i]}]\")\n",
      acceptable.truth
          ? "# This sum is the result's squared error, less that of all zeros.\n"
            "if not (got * (got - 2 * truth.astype(np.float64))).sum() < 0:\n"
            "    raise AssertionError(\"the result is no nearer the truth than zeros\")\n"
          : "");
}

}  // namespace convcheck

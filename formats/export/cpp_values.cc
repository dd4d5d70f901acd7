#include "formats/export/cpp_values.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "formats/export/text.h"

namespace convcheck {

namespace {

constexpr const char* kRead = R"text(
Values Read(const char* path, size_t count) {
  Values values(count);
  std::FILE* file = std::fopen(path, "rb");
  if (!file || std::fread(values.data(), sizeof(double), count, file) != count) {
    std::printf("cannot read %s\n", path);
    std::exit(2);
  }
  std::fclose(file);
  return values;
}
)text";

constexpr const char* kAgainstZeros =
    R"text(    double excess = 0;  // The result's squared error, less that of all zeros.
    for (size_t i = 0; i < result.size(); ++i) excess += result[i] * (result[i] - 2 * truth[i]);
    if (!(excess < 0)) {
      std::puts("FAIL: the result is no nearer the truth than zeros");
      return 1;
    }
)text";

}  // namespace

std::string CppNumber(double value, ElementType type) {
  if (!std::isfinite(value))
    return std::isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY";
  const std::string text = FormatValue(type, value);
  // As an integer literal, a long one would be narrowed, and a zero would lose its sign.
  const bool needs_point = text.size() > 9 || (value == 0 && std::signbit(value));
  return needs_point && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

absl::StatusOr<std::string> DeclareValues(Subject& subject, const std::string& name,
                                          const std::vector<double>& values, ElementType type) {
  if (subject.IsLarge()) {
    ASSIGN_OR_RETURN(const std::string file,
                     subject.AddFile(name + ".f64", {reinterpret_cast<const char*>(values.data()),
                                                     values.size() * sizeof(double)}));
    return absl::StrCat("const Values ", name, " = Read(\"", file, "\", ", values.size(), ");\n");
  }
  const std::string list = absl::StrJoin(
      values, ", ", [&](std::string* out, double value) { *out += CppNumber(value, type); });
  return Wrapped(absl::StrCat("const Values ", name, " = {", list, "};"), "    ") + "\n";
}

const char* ValuesReader(const Subject& subject) { return subject.IsLarge() ? kRead : ""; }

std::map<std::string, std::string> CheckWords(const Subject& subject,
                                              const Acceptable& acceptable) {
  std::string test = acceptable.exact ? "got == expected[i]" : "(low[i] <= got && got <= high[i])";
  if (!acceptable.exact && acceptable.ranges.size() > 1) {
    test += " || (other_low[i] <= got && got <= other_high[i])";
  }
  if (acceptable.may_be_nan) {
    absl::StrAppend(&test, " || (std::isnan(got) && ",
                    acceptable.exact ? "std::isnan(expected[i]))" : "may_be_nan[i])");
  }
  return {{"$acceptable", test},
          {"$expectation", acceptable.exact ? R"(%.17g\n", i, got, expected[i])"
                                            : R"(%.17g to %.17g\n", i, got, low[i], high[i])"},
          {"$against_zeros", acceptable.truth ? kAgainstZeros : ""},
          {"$repeatable", subject.contract.nondeterministic ? "false" : "true"},
          {"$runs", absl::StrCat(subject.Runs())},
          {"$other_library", subject.OtherLibraryNote()}};
}

}  // namespace convcheck

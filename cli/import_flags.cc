#include "cli/import_flags.h"

#include <iostream>

#include "absl/strings/numbers.h"
#include "base/text.h"

namespace convcheck {

namespace {

// "what: a, b, c and 7 more"
void PrintFiles(const char* what, const std::vector<std::string>& files) {
  constexpr size_t kShown = 3;
  if (files.empty()) return;
  std::cout << what << ": ";
  for (size_t i = 0; i < files.size() && i < kShown; ++i) {
    std::cout << (i > 0 ? ", " : "") << Printable(files[i]);
  }
  if (files.size() > kShown) std::cout << " and " << Grouped(files.size() - kShown) << " more";
  std::cout << "\n";
}

}  // namespace

void AddSizeFlag(Command& command, ImportFlags& flags) {
  command.Text("--size", flags.sizes, "NAME=N",
               "A size that a model or a log line leaves open, such as batch=8 (repeatable)");
}

absl::StatusOr<Sizes> SizesFrom(const ImportFlags& flags) {
  Sizes sizes;
  for (const std::string& text : flags.sizes) {
    const size_t sign = text.rfind('=');
    int64_t size = 0;
    if (sign == 0 || sign == std::string::npos || !absl::SimpleAtoi(text.substr(sign + 1), &size) ||
        size < 1 || size > kMaxDeclaredSize) {
      return Invalid("--size: '", text, "' is not NAME=N, with N from 1 to 2^36");
    }
    sizes.given[text.substr(0, sign)] = size;
  }
  return sizes;
}

void PrintLeftOut(const ImportedFiles& files, const Import& import) {
  PrintFiles("no convolution in", files.without_convolutions);
  PrintFiles("not read, as only models, modules and logs are", files.passed_over);
  std::cout << std::flush;
  for (const std::string& problem : import.problems) std::cerr << "convcheck: " << problem << "\n";
  if (const int64_t more = import.problem_count - std::ssize(import.problems); more > 0) {
    std::cerr << "convcheck: and " << Counted(more, "more problem") << "\n";
  }
}

}  // namespace convcheck

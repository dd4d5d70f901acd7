// What a bug report needs to know of each library that convcheck can test.
#ifndef CONVCHECK_FORMATS_EXPORT_LIBRARIES_H_
#define CONVCHECK_FORMATS_EXPORT_LIBRARIES_H_

#include "formats/export/export.h"

namespace convcheck {

struct Library {
  // How to tell what a caller gets who asks for nothing special.
  enum class Defaults : uint8_t {
    kFirstVariant,  // It is the first that the backend lists.
    kFirstChoices,  // The option implementations=first lists them, for each instruction set.
    kAutotuned,     // Callers time several variants.
  };

  const char* backend;       // Its name on the command line, up to any colon.
  const char* title;         // As its makers spell it.
  ExportFormat script;       // The format that needs this library alone.
  const char* language;      // Of that script, for a Markdown fence.
  const char* compiler;      // What builds the script, or null for Python.
  const char* verbose = "";  // NAME=VALUE words that turn on its log.
  Defaults defaults = Defaults::kFirstVariant;
  // The headings of its issue template, around the $parts that markdown.cc fills in.
  const char* issue = kPlainIssue;

  static constexpr const char* kPlainIssue =
      "## Summary\n\n$summary\n## Version\n\n$version\n## Environment\n\n$environment\n"
      "## Steps to reproduce\n\n$steps\n## Observed behavior\n\n$observed$log\n"
      "## Expected behavior\n\n$expected";
};

// The library that receives the calls of a backend such as "group-converter+cudnn". May be null.
const Library* LibraryOf(absl::string_view backend);

// Whether the format's output runs this library.
bool Exercises(ExportFormat format, const Library& library);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_LIBRARIES_H_

// Comments, lists and checks, as the writers of the export formats print them.
#ifndef CONVCHECK_FORMATS_EXPORT_TEXT_H_
#define CONVCHECK_FORMATS_EXPORT_TEXT_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "formats/export/subject.h"

namespace convcheck {

// `purpose`, what was recorded and the remarks so far, as comments that start with `mark`. They are
// ASCII, and nothing in a note can end them.
std::string Preamble(const Subject& subject, absl::string_view mark, absl::string_view purpose);

// Breaks at spaces before column 100. Further lines start with `indent`.
std::string Wrapped(absl::string_view text, absl::string_view indent);

// "[[1, 2], [3, 4]]"
std::string NestedList(const Tensor& tensor, absl::FunctionRef<std::string(double)> format);

// Python that raises unless the array `got` is acceptable. It is for values that are not exact, and
// finds them under their names.
std::string PythonRangeCheck(const Acceptable& acceptable);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_TEXT_H_

// A Python script that needs only one of the libraries of backends/python_libraries.h.
#ifndef CONVCHECK_FORMATS_EXPORT_LIBRARY_SCRIPT_H_
#define CONVCHECK_FORMATS_EXPORT_LIBRARY_SCRIPT_H_

#include <string>

#include "formats/export/subject.h"

namespace convcheck {

// It holds the source that the library's worker runs. Writing it needs Python with NumPy.
absl::StatusOr<std::string> WriteLibraryScript(Subject& subject, absl::string_view library);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_LIBRARY_SCRIPT_H_

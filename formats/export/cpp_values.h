// Data and acceptable values in an exported C++ program, which defines `Values` as doubles.
#ifndef CONVCHECK_FORMATS_EXPORT_CPP_VALUES_H_
#define CONVCHECK_FORMATS_EXPORT_CPP_VALUES_H_

#include <map>
#include <string>
#include <vector>

#include "formats/export/subject.h"

namespace convcheck {

// As a double that holds the value itself, or with a narrower `type`, one that rounds to it.
std::string CppNumber(double value, ElementType type = ElementType::kF64);

// "const Values NAME = ...;". For a large case it reads a file, with the function of ValuesReader.
absl::StatusOr<std::string> DeclareValues(Subject& subject, const std::string& name,
                                          const std::vector<double>& values, ElementType type);
const char* ValuesReader(const Subject& subject);

// For a program's text: $acceptable is a condition on the double `got` at index `i`, and
// $expectation ends the call of printf that shows both. $runs, $repeatable and $against_zeros
// are for its main loop, and $other_library for its last words.
std::map<std::string, std::string> CheckWords(const Subject& subject, const Acceptable& acceptable);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_EXPORT_CPP_VALUES_H_

// Reads XLA's text form into a verified module.
//
//   absl::StatusOr<Module> module = ParseModule(text, "case.hlo");
//   // case.hlo:5:8: convolution 'y': stride must be at least 1, not 0
//
// Attributes that cannot change a value (metadata, sharding, ...) are accepted and dropped. An
// opcode that the IR lacks is Unimplemented; all other errors are InvalidArgument.
#ifndef CONVCHECK_HLO_PARSER_H_
#define CONVCHECK_HLO_PARSER_H_

#include "hlo/module.h"

namespace convcheck {

absl::StatusOr<Module> ParseModule(absl::string_view text, absl::string_view file_name = "<text>");

}  // namespace convcheck

#endif  // CONVCHECK_HLO_PARSER_H_

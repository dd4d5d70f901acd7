#include "properties/outcome.h"

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "hlo/element_type.h"

namespace convcheck {

std::string SymptomOf(absl::string_view message) {
  std::vector<std::pair<std::string, std::string>> masks = {{"[]", "[N]"}};
  for (const char* type : kTypeNames.spellings) masks.emplace_back(absl::StrCat(type, "["), "T[");
  return Abbreviate(absl::StrReplaceAll(MaskNumbers(message.substr(0, message.find('\n'))), masks),
                    120);
}

}  // namespace convcheck

// What a case keeps of a layer, and what it leaves out.
#ifndef CONVCHECK_FORMATS_IMPORT_KEPT_H_
#define CONVCHECK_FORMATS_IMPORT_KEPT_H_

#include <string>
#include <vector>

#include "formats/import/layer.h"

namespace convcheck {

struct Kept {
  Conv conv;  // The same for equal layers, whatever their names and format.
  std::vector<std::string> notes;
  std::vector<std::string> cuts;
};

// The epilogue ends before the first stage that a Conv cannot hold.
Kept Keep(const Layer& layer);

// All around the convolution itself, in order: "input zero point 3", "bias", "relu".
std::vector<std::string> DescribeSurroundings(const Conv& conv);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_KEPT_H_

#include "backends/backend.h"

namespace convcheck {

const char* ConvcheckVersion() { return CONVCHECK_VERSION; }

}  // namespace convcheck

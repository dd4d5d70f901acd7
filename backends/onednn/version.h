// The version of oneDNN that the server is built with.
#ifndef CONVCHECK_BACKENDS_ONEDNN_VERSION_H_
#define CONVCHECK_BACKENDS_ONEDNN_VERSION_H_

#include <oneapi/dnnl/dnnl_version.h>

#define CONVCHECK_ONEDNN_SINCE(major, minor) \
  (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= (major) * 100 + (minor))

#endif  // CONVCHECK_BACKENDS_ONEDNN_VERSION_H_

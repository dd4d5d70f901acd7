#include "tests/faults/zoo.h"

convcheck_status convcheck_plugin_open(const convcheck_host* host, const convcheck_plugin** out) {
  return convcheck::zoo::OpenZoo(host, out);
}

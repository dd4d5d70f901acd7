#include "tests/gpu/double_plugin.h"

#include <map>
#include <string>
#include <string_view>

#include "gpu/plugin.h"
#include "gpu/problem.h"
#include "tests/gpu/double_device.h"

namespace convcheck::gpu {
namespace {

// The same function for every instance of the backend.
decltype(convcheck_plugin::list_variants) list_all_variants = nullptr;

convcheck_status ListFewVariants(void* context, const convcheck_problem* problem,
                                 const char* only) {
  if (only != nullptr) return list_all_variants(context, problem, only);
  // The real planner crashes on blocks that straddle groups. That is for cudnn-plan to find.
  const bool whole_blocks = problem->y->dims[1] / problem->feature_groups % kVectorWidth == 0;
  convcheck_status result = CONVCHECK_UNSUPPORTED;
  // Engine 0 is last, so that its refusal is the reason given if all refuse.
  for (const char* name :
       {"legacy:precomp_gemm:default", "legacy:algo1:default", "legacy:x4:precomp_gemm:default",
        "generic:eng0", "x32:eng0", "x4:eng0", "eng0"}) {
    if (std::string_view(name) == "x4:eng0" && !whole_blocks) continue;
    const convcheck_status status = list_all_variants(context, problem, name);
    if (status == CONVCHECK_UNSUPPORTED) continue;
    if (status != CONVCHECK_OK) return status;
    result = CONVCHECK_OK;
  }
  return result;
}

}  // namespace

convcheck_status OpenDouble(const convcheck_host* host, const convcheck_plugin** out) {
  const auto get = [&](const char* key, const char* otherwise) -> std::string {
    const char* value = host->get_option(host->handle, key);
    return value != nullptr ? value : otherwise;
  };
  const std::string variants = get("double-variants", "few");
  const std::string fault = get("double-fault", "none");
  const std::map<std::string, Fault> faults = {{"none", Fault::kNone},
                                               {"overrun", Fault::kOverrun},
                                               {"sticky", Fault::kSticky},
                                               {"error", Fault::kError},
                                               {"out-of-memory", Fault::kOutOfMemory}};
  if (!faults.contains(fault) || (variants != "few" && variants != "all")) {
    host->set_message(host->handle,
                      "the options are double-variants=few|all and "
                      "double-fault=none|overrun|sticky|error|out-of-memory");
    return CONVCHECK_ERROR;
  }

  convcheck_plugin* plugin = nullptr;
  const convcheck_status status = OpenPlugin(*host, StartDouble(faults.at(fault)), &plugin);
  if (status != CONVCHECK_OK) return status;
  plugin->name = "test-double-not-cudnn";
  list_all_variants = plugin->list_variants;
  if (variants == "few") plugin->list_variants = ListFewVariants;
  *out = plugin;
  return CONVCHECK_OK;
}

}  // namespace convcheck::gpu

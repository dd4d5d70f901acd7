#include "backends/onednn/instruction_sets.h"

#include <oneapi/dnnl/dnnl.h>

#include <array>

#include "backends/onednn/version.h"

namespace convcheck::onednn {
namespace {

struct InstructionSet {
  std::string_view name;
  dnnl_cpu_isa_t value;
};

constexpr auto kSets = std::to_array<InstructionSet>({
    {"sse41", dnnl_cpu_isa_sse41},
    {"avx", dnnl_cpu_isa_avx},
    {"avx2", dnnl_cpu_isa_avx2},
    {"avx2_vnni", dnnl_cpu_isa_avx2_vnni},
#if CONVCHECK_ONEDNN_SINCE(3, 0)
    {"avx2_vnni_2", dnnl_cpu_isa_avx2_vnni_2},
#endif
    {"avx512_core", dnnl_cpu_isa_avx512_core},
    {"avx512_core_vnni", dnnl_cpu_isa_avx512_core_vnni},
    {"avx512_core_bf16", dnnl_cpu_isa_avx512_core_bf16},
#if CONVCHECK_ONEDNN_SINCE(3, 0)
    {"avx512_core_fp16", dnnl_cpu_isa_avx512_core_fp16},
#endif
    {"avx512_core_amx", dnnl_cpu_isa_avx512_core_amx},
#if CONVCHECK_ONEDNN_SINCE(3, 1)
    {"avx512_core_amx_fp16", dnnl_cpu_isa_avx512_core_amx_fp16},
#endif
#if CONVCHECK_ONEDNN_SINCE(3, 11)
    {"avx10_2_512", dnnl_cpu_isa_avx10_2_512},
    {"avx10_2_512_amx_2", dnnl_cpu_isa_avx10_2_512_amx_2},
#endif
});

}  // namespace

void LimitInstructionSet(std::string_view name) {
  // If this fails, the greeting names another set than was asked for.
  for (const InstructionSet& set : kSets) {
    if (set.name == name) dnnl_set_max_cpu_isa(set.value);
  }
}

std::string EffectiveInstructionSet() {
  for (const InstructionSet& set : kSets) {
    if (set.value == dnnl_get_effective_cpu_isa()) return std::string(set.name);
  }
  return "native";
}

std::string LowerInstructionSets() {
  std::string names;
  for (const InstructionSet& set : kSets) {
    if (set.value == dnnl_get_effective_cpu_isa()) break;
    names.append(set.name).append(" ");
  }
  return names;
}

}  // namespace convcheck::onednn

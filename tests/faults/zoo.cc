#include "tests/faults/zoo.h"

#include <algorithm>
#include <sstream>

namespace convcheck::zoo {
namespace {

struct Context {
  const convcheck_host* host;
  std::string variants;
  std::string declares;
  std::vector<const Fault*> planted;
  const convcheck_capabilities* capabilities;
  uint64_t plan = 0;  // The last one, and what its first run left.
  RunState first_run;
  convcheck_plugin plugin;
};

const Fault* FindFault(const std::string& name) {
  const auto among = [&](const std::vector<Fault>& faults) {
    const auto found = std::ranges::find(faults, name, &Fault::name);
    return found != faults.end() ? &*found : nullptr;
  };
  for (const FaultFamily& family : kFaultFamilies) {
    if (const Fault* fault = among(family.faults())) return fault;
  }
  return among(Mishaps());
}

bool IsActive(const Fault& fault, const Job& job) {
  return std::ranges::all_of(fault.conditions, [&](const Condition& holds) { return holds(job); });
}

convcheck_status ListVariants(void* opaque, const convcheck_problem* problem, const char*) {
  const auto& context = *static_cast<Context*>(opaque);
  const Job job(*problem, context.capabilities->readable_margin);
  const convcheck_contract wraps = {.struct_size = sizeof wraps,
                                    .integer_overflow = CONVCHECK_WRAP};
  const auto add = [&](const std::string& name, const convcheck_contract& contract) {
    const convcheck_variant variant = {.struct_size = sizeof variant,
                                       .name = name.c_str(),
                                       .contract = &contract,
                                       .workspace_bytes = 100};
    context.host->add_variant(context.host->handle, &variant);
  };
  convcheck_contract own = wraps;
  for (const Fault* fault : context.planted) {
    if (fault->contract && IsActive(*fault, job)) own = *fault->contract;
  }
  if (context.declares == "keeps-subnormals") own.flags = CONVCHECK_KEEPS_SUBNORMALS;
  if (context.declares == "16-bit-winograd") {
    own.operand_type = CONVCHECK_BF16;
    own.transform_gain = 509;
  }
  if (context.variants == "pair") add("right", wraps);
  if (context.variants.empty() || context.variants == "pair") add("default", own);
  for (const Style& style : Styles()) {
    if (context.variants == "styles" && (!style.applies || style.applies(job))) {
      add(style.name, style.contract);
    }
  }
  if (context.variants != "faults") return CONVCHECK_OK;
  for (const FaultFamily& family : kFaultFamilies) {
    for (const Fault& fault : family.faults()) {
      if (IsActive(fault, job)) add(fault.name, fault.contract.value_or(wraps));
    }
  }
  return CONVCHECK_OK;
}

convcheck_status Run(void* opaque, const convcheck_problem* problem, const char* variant,
                     const convcheck_buffers* buffers) {
  auto& context = *static_cast<Context*>(opaque);
  const Job described(*problem, context.capabilities->readable_margin);
  Job job = described;
  job.Load(*buffers);
  if (buffers->plan != 0 && buffers->plan == context.plan) job.first_run = &context.first_run;
  if (context.variants == "styles") std::ranges::find(Styles(), variant, &Style::name)->apply(job);
  if (context.variants == "faults") FindFault(variant)->plant(job);
  for (const Fault* fault : context.planted) {
    if (variant != std::string("right") && IsActive(*fault, described)) fault->plant(job);
  }
  if (job.status == CONVCHECK_OK) job.Compute();
  if (job.status != CONVCHECK_OK) {
    context.host->set_message(context.host->handle, job.message);
    return job.status;
  }
  job.Store();
  if (buffers->plan != 0 && job.first_run == nullptr) {
    context.plan = buffers->plan;
    context.first_run = std::move(static_cast<RunState&>(job));
  }
  return CONVCHECK_OK;
}

}  // namespace

convcheck_status OpenZoo(const convcheck_host* host, const convcheck_plugin** out) {
  const auto option = [&](const char* key, const char* otherwise) {
    const char* value = host->get_option(host->handle, key);
    return value != nullptr ? value : otherwise;
  };
  Context context = {.host = host,
                     .variants = option("variants", ""),
                     .declares = option("declares", ""),
                     .capabilities = CapabilitiesOf(option("takes", ""))};
  if (context.capabilities == nullptr) {
    host->set_message(host->handle, "the zoo's option 'takes' is f32 or int8");
    return CONVCHECK_ERROR;
  }
  std::istringstream names(option("faults", ""));
  for (std::string name; std::getline(names, name, ',');) {
    if (context.planted.emplace_back(FindFault(name)) != nullptr) continue;
    host->set_message(host->handle, ("the zoo has no fault " + name).c_str());
    return CONVCHECK_ERROR;
  }
  auto* owned = new Context(std::move(context));
  owned->plugin = {.struct_size = sizeof(convcheck_plugin),
                   .abi_version = CONVCHECK_ABI_VERSION,
                   .context = owned,
                   .name = "zoo",
                   .version = option("version", "1.0"),
                   .device = option("device", ""),
                   .capabilities = owned->capabilities,
                   .run = Run,
                   .list_variants = ListVariants,
                   .close = [](void* opaque) { delete static_cast<Context*>(opaque); }};
  *out = &owned->plugin;
  return CONVCHECK_OK;
}

}  // namespace convcheck::zoo

#include <iostream>

#include "absl/strings/str_format.h"
#include "backends/registry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/setup.h"
#include "nlohmann/json.hpp"
#include "reports/text_report.h"

namespace convcheck {

namespace {

using Json = nlohmann::ordered_json;

absl::StatusOr<Json> ListVariants(Worker& worker, const Reproducer& reproducer, std::ostream& out) {
  Case test_case = reproducer.test_case;
  test_case.data.resize(test_case.module().entry.Parameters().size());
  ASSIGN_OR_RETURN(const CaseResults results, worker.Check(test_case, {}));
  Json variants = Json::array();
  int width = 28;
  for (const CheckResult& result : results[0])
    width = std::max(width, static_cast<int>(result.variant.size()));
  for (const CheckResult& result : results[0]) {
    out << Printable(absl::StrFormat(
        "  %-*s %s%s%s%s\n", width, result.variant.empty() ? "(none)" : result.variant,
        kOutcomeNames[result.outcome], result.message.empty() ? "" : ": ", result.message,
        result.contract.empty() ? "" : " [" + result.contract + "]"));
    variants.push_back({{"name", result.variant},
                        {"outcome", kOutcomeNames[result.outcome]},
                        {"message", result.message},
                        {"contract", result.contract}});
  }
  return variants;
}

ExitCode BackendsCommand(const Flags& flags) {
  ASSIGN_OR_RETURN(WorkerOptions options, WorkerOptionsFrom(flags));
  std::optional<Reproducer> reproducer;
  if (!flags.paths.empty()) {
    ASSIGN_OR_RETURN(reproducer, ReadReproducer(flags.paths[0]));
  }
  int code = kExitClean;
  std::ostream& out = Narration(flags);
  Json json = Json::array();
  for (const std::string& spec : flags.backends.empty() ? BuiltInBackends() : flags.backends) {
    options.backends = {spec};
    const absl::StatusOr<std::unique_ptr<Worker>> worker = Worker::Start(options);
    json.push_back({{"backend", spec}, {"available", worker.ok()}});
    if (!worker.ok()) {
      if (!absl::IsUnavailable(worker.status())) return worker.status();
      out << Printable(worker.status().message()) << "\n";
      json.back()["why"] = std::string(worker.status().message());
      if (!flags.backends.empty()) code = kExitUnavailable;
      continue;
    }
    const BackendIdentity identity = IdentitiesOf(**worker, options)[0];
    out << Printable(spec) << " is available: " << BackendText(identity) << "\n";
    json.back().update({{"name", identity.info.name},
                        {"version", identity.info.version},
                        {"device", identity.info.device},
                        {"flags", identity.info.flags}});
    if (reproducer) {
      ASSIGN_OR_RETURN(json.back()["variants"], ListVariants(**worker, *reproducer, out));
    }
  }
  if (flags.json) std::cout << json.dump(1, ' ', false, Json::error_handler_t::replace) << "\n";
  return code;
}

}  // namespace

void AddBackendsCommand(CommandLine& line) {
  auto [backends, flags] =
      line.Add("backends", "Say what is available, and why the rest is not", BackendsCommand);
  backends.Text("FILE", flags.paths, "", "Also list the variants that each offers for this module")
      .AtMostOne();
  backends.Text("--backend", flags.backends, "B", "Repeatable (default: all that are built in)");
  AddOptionFlags(backends, flags);
  backends.Switch("--json", flags.json, "Print the same as JSON");
}

}  // namespace convcheck

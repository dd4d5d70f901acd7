#include "tests/fuzzers/targets.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "backends/worker_messages.h"
#include "base/pasted_text.h"
#include "cases/npy.h"
#include "cases/reproducer.h"
#include "formats/import/import.h"
#include "hlo/parser.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"
#include "triage/waivers.h"

namespace convcheck {

namespace {

// Whether the text was taken. A refusal must blame the input, and say where in the file "f".
bool Taken(const absl::Status& status) {
  if (status.ok()) return true;
  CONVCHECK_CHECK(absl::IsInvalidArgument(status) || absl::IsUnimplemented(status));
  absl::string_view message = status.message();
  CONVCHECK_CHECK(absl::ConsumePrefix(&message, "f:") && absl::ascii_isdigit(message[0]));
  return false;
}

// Each file must be valid, and importing it must change nothing.
bool IsWhole(const Import& import) {
  for (const auto& [name, imported] : import.cases) {
    const std::string file = FormatImported(imported);
    CONVCHECK_CHECK(ToString(ValueOrDie(ParseModule(file))) == imported.module);
    Import again;
    ImportText(file, "f", again);
    CONVCHECK_CHECK(again.problems.empty() && again.cases.size() == 1);
    CONVCHECK_CHECK(again.cases.contains(name));
  }
  return !import.cases.empty() && import.problems.empty();
}

bool FuzzText(absl::string_view bytes, absl::FunctionRef<void(const Source&, Import&)> read) {
  const absl::StatusOr<std::string> text = CleanText(std::string(bytes), "f");
  if (!Taken(text.status())) return false;
  Import import;
  read({"f", *text}, import);
  for (const std::string& problem : import.problems) Taken(Invalid(problem));
  return IsWhole(import);
}

bool FuzzLog(LogReader read, absl::string_view bytes) {
  return FuzzText(bytes,
                  [&](const Source& source, Import& import) { ImportLog(read, source, import); });
}

}  // namespace

bool FuzzHlo(absl::string_view bytes) {
  const absl::StatusOr<Module> module = ParseModule(bytes, "f");
  if (!Taken(module.status())) return false;
  CONVCHECK_CHECK(Verify(*module).ok());
  const std::string printed = ToString(*module);
  CONVCHECK_CHECK(ToString(ValueOrDie(ParseModule(printed))) == printed);
  return true;
}

bool FuzzImport(absl::string_view bytes) {
  return FuzzText(bytes, [](const Source& source, Import& import) {
    ImportText(source.text, source.name, import);
  });
}

bool FuzzBenchdnn(absl::string_view bytes) { return FuzzLog(ReadBenchdnn, bytes); }
bool FuzzCudnnGraph(absl::string_view bytes) { return FuzzLog(ReadCudnnGraphs, bytes); }
bool FuzzCudnnLog(absl::string_view bytes) { return FuzzLog(ReadCudnnLog, bytes); }
bool FuzzMiopen(absl::string_view bytes) { return FuzzLog(ReadMiopenCommands, bytes); }
bool FuzzOnednn(absl::string_view bytes) { return FuzzLog(ReadOnednnVerbose, bytes); }
bool FuzzPytorch(absl::string_view bytes) { return FuzzLog(ReadPytorchParams, bytes); }

bool FuzzModel(absl::string_view bytes) {
  Import import;
  ImportModelLayers(bytes, "f", import);
  return IsWhole(import);
}

bool FuzzNpy(absl::string_view bytes) {
  const absl::StatusOr<Tensor> tensor = DecodeNpy(bytes);
  CONVCHECK_CHECK(tensor.ok() || absl::IsInvalidArgument(tensor.status()));
  if (!tensor.ok()) return false;
  CONVCHECK_CHECK(tensor->bytes().size() <= bytes.size() && VerifyShape(tensor->shape()).ok());
  CONVCHECK_CHECK(std::ssize(tensor->ToDoubles()) == tensor->shape().size());
  CONVCHECK_CHECK(ValueOrDie(DecodeNpy(EncodeNpy(*tensor))) == *tensor);
  return true;
}

bool FuzzReproducer(absl::string_view bytes) {
  const absl::StatusOr<std::string> text = CleanText(std::string(bytes), "f");
  if (!Taken(text.status())) return false;
  const absl::StatusOr<Reproducer> read = ParseReproducer(*text, "f");
  if (!Taken(read.status())) return false;
  if (!read->has_data()) return true;
  const std::string printed = FormatReproducer(read->test_case, read->notes);
  const Reproducer again = ValueOrDie(ParseReproducer(printed, "f"));
  CONVCHECK_CHECK(again.notes == read->notes);
  CONVCHECK_CHECK(FormatReproducer(again.test_case, again.notes) == printed);
  if (InputElements(read->test_case.module()) <= 256) MakeInputs(read->test_case);
  return true;
}

bool FuzzWaivers(absl::string_view bytes) {
  const absl::StatusOr<std::vector<Waiver>> waivers = ParseWaivers(bytes, "f");
  if (!Taken(waivers.status())) return false;
  for (const Waiver& waiver : *waivers) {
    CONVCHECK_CHECK(!waiver.reason.empty());
    CONVCHECK_CHECK(!waiver.patterns.empty() || !waiver.case_terms.empty());
  }
  return true;
}

bool FuzzWorker(absl::string_view bytes) {
  const std::string line(bytes);
  const absl::StatusOr<Greeting> greeting = ParseGreeting(line);
  CONVCHECK_CHECK(greeting.ok() ? !greeting->variants.empty()
                                : !greeting.status().message().empty());
  const auto reply = ParseReply(line, /*id=*/7);
  if (!reply.ok()) CONVCHECK_CHECK(!reply.status().message().empty());
  return greeting.ok() || (reply.ok() && (!reply->has_value() || FuzzNpy(**reply)));
}

}  // namespace convcheck

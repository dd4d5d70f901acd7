#include "cli/own_tensors.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/text.h"
#include "cases/npy.h"
#include "properties/named_contracts.h"

namespace convcheck {

absl::Status WrongInputCount(const std::string& path, const Computation& entry, size_t given) {
  std::vector<std::string> parameters;
  for (const Id id : entry.Parameters()) {
    parameters.push_back(absl::StrCat(entry[id].name, " ", ToString(entry[id].shape)));
  }
  return Invalid(path, " has ", Counted(std::ssize(parameters), "parameter"), " (",
                 absl::StrJoin(parameters, ", "), "), and needs one --input for each, not ", given);
}

namespace {

// Whatever in the backends' names and options may be a file: a plugin, a dump, a command's words.
std::vector<std::string> FilesOfBackends(const Flags& flags) {
  std::vector<std::string> texts = flags.backends;
  texts.insert(texts.end(), flags.options.begin(), flags.options.end());
  std::vector<std::string> files;
  for (const std::string& text : texts) {
    // A path starts after "plugin:" or "key=", and may end where the next backend is joined on.
    for (size_t start = 0; (start = text.find_first_of(":=", start) + 1) > 0;) {
      for (size_t end = start; end != std::string::npos;) {
        end = text.find('+', end + 1);
        const std::string part = text.substr(start, end - start);
        files.push_back(part);
        std::ranges::copy(SplitWords(part).value_or(std::vector<std::string>()),
                          std::back_inserter(files));
      }
    }
  }
  std::erase(files, "-");
  return files;
}

}  // namespace

absl::Status VerifyOutput(const TensorFlags& flags, const std::string& output) {
  RETURN_IF_ERROR(VerifyNotAnInput("--output", output, FilesOfBackends(flags)));
  RETURN_IF_ERROR(VerifyNotAnInput("--output", output, flags.paths));
  RETURN_IF_ERROR(VerifyNotAnInput("--output", output, {flags.config}));
  return VerifyNotAnInput("--output", output, flags.inputs);
}

Flag AddInputFlag(Command& command, TensorFlags& flags) {
  return command.Text("--input", flags.inputs, "A.npy",
                      "Your own data: one for each parameter, in order");
}

Flag AddContractFlag(Command& command, TensorFlags& flags, const std::string& purpose) {
  std::string help = purpose + " (default: as the file records). Join several with commas:";
  for (const NamedContract& named : NamedContracts()) {
    absl::StrAppendFormat(&help, "\n  %-17s %s", named.name, named.meaning);
  }
  return command.Text("--contract", flags.contract, "NAME", help);
}

absl::Status ReadInputs(const std::string& path, const TensorFlags& flags, Case& test_case) {
  if (flags.inputs.empty()) return absl::OkStatus();
  const Computation& entry = test_case.module().entry;
  const std::vector<Id> parameters = entry.Parameters();
  if (flags.inputs.size() != parameters.size()) {
    return WrongInputCount(path, entry, flags.inputs.size());
  }
  test_case.data.clear();
  for (size_t i = 0; i < parameters.size(); ++i) {
    ASSIGN_OR_RETURN(Tensor input, ReadNpyValues(flags.inputs[i], entry[parameters[i]].shape));
    test_case.data.emplace_back(std::move(input));
  }
  return absl::OkStatus();
}

absl::StatusOr<Reproducer> ReadWithInputs(const std::string& path, const TensorFlags& flags) {
  ASSIGN_OR_RETURN(Reproducer reproducer, ReadReproducer(path));
  RETURN_IF_ERROR(ReadInputs(path, flags, reproducer.test_case));
  return reproducer;
}

absl::StatusOr<Contract> ContractFrom(const TensorFlags& flags, const Reproducer& reproducer) {
  if (!flags.contract.empty()) return ParseContract(flags.contract);
  absl::StatusOr<Contract> recorded = ParseContract(FindNote(reproducer.notes, "contract"));
  if (recorded.ok()) return recorded;
  return Invalid(flags.paths[0], " records an ", recorded.status().message(),
                 "; choose with --contract");
}

}  // namespace convcheck

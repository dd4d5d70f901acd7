#include "formats/export/export.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "backends/pass_chain.h"
#include "backends/passes.h"
#include "backends/python_libraries.h"
#include "backends/registry.h"
#include "backends/xla_passes_backend.h"
#include "formats/export/libraries.h"
#include "formats/export/library_script.h"
#include "formats/export/subject.h"
#include "generators/data.h"

namespace convcheck {

namespace {

// A finding on "group-converter+cudnn" is cuDNN's, on the converted module.
absl::Status ApplyRecordedRewrites(Subject& subject) {
  while (IsPassName(subject.library) && absl::StrContains(subject.library, '+')) {
    using Parts = std::pair<std::string, std::string>;
    const Parts backend = absl::StrSplit(subject.library, absl::MaxSplits('+', 1));
    const Parts variant = IsXlaPasses(backend.first)
                              ? Parts("default", subject.variant)
                              : absl::StrSplit(subject.variant, absl::MaxSplits('/', 1));
    if (variant.first == kUnchanged) {
      subject.library = backend.second;
      subject.variant = variant.second;
      continue;
    }
    if (!IsBuiltIn(subject.library) || subject.variant.empty()) {
      subject.out.remarks.push_back(
          absl::StrCat("This is the module before the rewrite in ", subject.library,
                       ". To see what follows it, export the rewritten module."));
      subject.library.erase(0, subject.library.rfind('+') + 1);
      subject.variant.clear();
      break;
    }
    BackendOptions options;
    if (const std::string stop = RecordedStop(subject.notes); !stop.empty()) {
      options.values["stop-after"] = stop;
    }
    ASSIGN_OR_RETURN(const Rewrite pass, MakePass(backend.first, options));
    ASSIGN_OR_RETURN(const auto results, ApplyRewrite(pass, subject.module, variant.first));
    const auto found = std::ranges::find(results, variant.first, &Rewritten::name);
    if (found == results.end()) {
      return Invalid(backend.first, " does not offer the recorded ", variant.first, " here");
    }
    if (subject.has_values) RETURN_IF_ERROR(VerifyEvaluable(found->module));
    subject.out.remarks.push_back(
        absl::StrCat("This is the module after ", backend.first, " (", variant.first, ")."));
    subject.module = found->module;
    subject.contract.may_spread_nan |= found->inserted_zeros;
    subject.library = backend.second;
    subject.variant = variant.second;
  }
  return absl::OkStatus();
}

// Those that convcheck gave up, as the backend does not declare them, are no part of the failure.
void DropConditionsNotMet(Subject& subject) {
  const Steps steps = subject.RecordedSteps();
  Conditions& conditions = subject.conditions;
  if (steps.Has(Step::kDenseTensors)) conditions.view = View::kDense;
  if (steps.Has(Step::kNoGuardPages)) conditions.guard_page = GuardPage::kNone;
  if (steps.Has(Step::kVariableKernel)) conditions.constant_kernel = false;
  if (steps.Has(Step::kFixedSizes)) conditions.warm_up = WarmUp::kOtherData;
  // XLA is handed whole modules, and no buffers.
  if (const Library* library = LibraryOf(subject.library);
      library != nullptr && library->script == ExportFormat::kJax) {
    conditions = {.backward_passes = conditions.backward_passes};
  }
}

void NoteOtherLibrary(ExportFormat format, Subject& subject) {
  const Library* failed = LibraryOf(subject.library);
  if (!subject.RecordsFailure() || (failed != nullptr && Exercises(format, *failed))) return;
  subject.other_library = true;
  subject.out.remarks.push_back(
      absl::StrCat("The failure was recorded on ", subject.library, ", which the ",
                   kExportFormatNames[format], " format does not run, so expect this to pass.",
                   failed != nullptr ? absl::StrCat(" To show the failure, use --format ",
                                                    kExportFormatNames[failed->script], ".")
                                     : ""));
}

// The file's contract is that of the recorded variant, and another may be allowed more or less.
absl::Status AdoptForcedContract(ExportFormat format, const ExportRequest& request,
                                 const Case& test_case, Subject& subject) {
  const Library* recorded = LibraryOf(subject.library);
  if (!request.ask_contract || request.variant.empty() || format == ExportFormat::kBenchdnn ||
      (request.variant == subject.variant && recorded != nullptr && Exercises(format, *recorded) &&
       !FindNote(subject.notes, "contract").empty())) {
    return absl::OkStatus();
  }
  const Case received = {subject.module, test_case.data, subject.conditions};
  absl::StatusOr<Contract> contract = request.ask_contract(kExportFormatNames[format], received);
  if (format == ExportFormat::kCudnn && absl::IsUnavailable(contract.status())) {
    // The graph API's engines say the same of themselves without a GPU.
    if (auto planned = request.ask_contract("cudnn-plan", received);
        !absl::IsUnavailable(planned.status())) {
      contract = std::move(planned);
    }
  }
  if (!absl::IsUnavailable(contract.status())) {
    ASSIGN_OR_RETURN(subject.contract, contract);
    return absl::OkStatus();
  }
  subject.out.remarks.push_back(absl::StrCat("The contract of ", request.variant,
                                             " is not known here (", contract.status().message(),
                                             "), so a value that it allows may count as wrong. "
                                             "Export where it runs, or with --contract."));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Exported> Export(ExportFormat format, const ExportRequest& request) {
  Case test_case = request.reproducer.test_case;
  if (!request.reproducer.has_data()) {
    test_case.data = ChooseData(test_case.program, DataKind::kExact, /*seed=*/0);
  }
  const absl::Status size = VerifyEvaluable(test_case.module());
  if (!size.ok() && format != ExportFormat::kBenchdnn) {
    return Invalid("only benchdnn, which holds no values, can express it: ", size.message());
  }
  const Notes& notes = request.reproducer.notes;
  Subject subject = {.source = &test_case,
                     .module = test_case.module(),
                     .inputs = size.ok() ? MakeInputs(test_case) : std::vector<Tensor>(),
                     .has_values = size.ok(),
                     .conditions = test_case.conditions,
                     .value_kinds = ValueKindsOf(test_case),
                     .notes = notes,
                     .contract = request.contract,
                     .library = FindNote(notes, "backend"),
                     .variant = FindNote(notes, "variant"),
                     .forced_variant = request.variant,
                     .file_name = request.file_name};
  // A pass that is wrong on the evaluator is no fault of the library behind it.
  if (IsXlaPasses(subject.library) && subject.variant == kEvaluatorVariant) {
    subject.library.resize(std::min(subject.library.size(), subject.library.find('+')));
  } else if (IsPassName(subject.library) && subject.variant.ends_with(kNoLibrary)) {
    subject.library = "a rewrite by itself";
  }
  if (format == ExportFormat::kMarkdown) return WriteMarkdown(request, test_case, subject);
  RETURN_IF_ERROR(ApplyRecordedRewrites(subject));
  NoteOtherLibrary(format, subject);
  DropConditionsNotMet(subject);
  RETURN_IF_ERROR(AdoptForcedContract(format, request, test_case, subject));
  if (const char* name = kExportFormatNames[format]; IsPythonLibrary(name)) {
    ASSIGN_OR_RETURN(subject.out.text, WriteLibraryScript(subject, name));
    return std::move(subject.out);
  }
  constexpr std::array kWriters = {WriteJax, WriteStableHlo, WriteOnednn, WriteBenchdnn,
                                   WriteCudnn};
  ASSIGN_OR_RETURN(subject.out.text, kWriters[static_cast<int>(format)](subject));
  return std::move(subject.out);
}

}  // namespace convcheck

// A bug report. All that comes from the file stands in code spans and fences, so it stays text.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "formats/export/libraries.h"
#include "formats/export/subject.h"
#include "formats/export/text.h"
#include "hlo/printer.h"
#include "properties/outcome.h"

namespace convcheck {

namespace {

// GitHub takes 65,536 characters in an issue.
constexpr size_t kMaxListing = 24000;
constexpr size_t kMaxLog = 6000;
constexpr int64_t kMaxShownValues = 512;

// Longer than any run of backticks in `text`.
std::string Backticks(absl::string_view text, size_t least) {
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  std::string marks(least, '`');
  return marks;
}

std::string Code(absl::string_view raw) {
  const std::string text = absl::StrReplaceAll(Printable(raw), {{"\n", " "}});
  const std::string marks = Backticks(text, 1);
  const char* space = marks.size() > 1 || text.empty() ? " " : "";
  return absl::StrCat(marks, space, text, space, marks);
}

std::string Fenced(absl::string_view language, absl::string_view text) {
  const std::string marks = Backticks(text, 3);
  return absl::StrCat(marks, language, "\n", Printable(text),
                      absl::EndsWith(text, "\n") ? "" : "\n", marks, "\n");
}

std::string Items(const Notes& notes,
                  std::initializer_list<std::pair<const char*, const char*>> labels) {
  std::string text;
  for (const auto& [key, label] : labels) {
    for (const auto& [name, value] : notes) {
      if (name == key) absl::StrAppend(&text, "- ", label, ": ", Code(value), "\n");
    }
  }
  return text;
}

// What the library does, as the predicate of a sentence.
std::string Misdeed(const Notes& notes) {
  switch (kOutcomeNames.Find(FindNote(notes, "outcome")).value_or(Outcome::kError)) {
    case Outcome::kWrongResult:
      return FindNote(notes, "symptom") == kLostPrecision ? "loses precision"
                                                          : "gives wrong values";
    case Outcome::kCrash:
      return "crashes";
    case Outcome::kHang:
      return "hangs";
    case Outcome::kMemoryDamage:
      return "damages memory";
    case Outcome::kNondeterministic:
      return "gives varying results";
    default:
      return "returns an error";
  }
}

// "oneDNN `jit:avx2` crashes: 2-D f32 convolution, NHWC, 3x3"
std::string Title(const ExportRequest& request, const Subject& subject, const Library* library) {
  if (!subject.RecordsFailure()) return "A convolution to check";
  const Notes& notes = subject.notes;
  const std::string name = FindNote(notes, "name");
  std::string culprit = FindNote(notes, "pass");
  if (culprit.empty()) culprit = subject.variant.substr(subject.variant.rfind('/') + 1);
  return absl::StrCat(
      library != nullptr ? library->title
                         : Code(Abbreviate(name.empty() ? subject.library : name, 60)),
      culprit.empty() || culprit == "default" ? "" : " " + Code(Abbreviate(culprit, 60)), " ",
      Misdeed(notes), request.operation.empty() ? "" : ": ", request.operation);
}

std::string CodeList(const std::vector<std::string>& names) {
  constexpr size_t kShown = 4;
  return absl::StrJoin(absl::MakeSpan(names).subspan(0, kShown), ", ",
                       [](std::string* out, const std::string& name) { *out += Code(name); }) +
         (names.size() > kShown ? " and more" : "");
}

std::string Defaults(const Trial& trial, const Library* library) {
  if (!trial.not_reproduced.empty()) {
    return "not known, as the failure was not reproduced where this report was written";
  }
  if (!trial.defaults_known) {
    return library != nullptr && library->defaults == Library::Defaults::kAutotuned
               ? "it depends on the caller. One that tries or times every engine meets it"
               : "not known for this backend";
  }
  const std::string flags =
      trial.backend.flags.empty() ? "" : absl::StrCat(", under ", Code(trial.backend.flags));
  if (trial.failing_defaults == std::vector<std::string>{"default"}) return "yes" + flags;
  if (!trial.failing_defaults.empty()) {
    return absl::StrCat("yes", flags, ". The library itself picks ",
                        CodeList(trial.failing_defaults));
  }
  if (!trial.failing_on_older_cpus.empty()) {
    return absl::StrCat("not on this CPU. On an older one the library itself picks ",
                        CodeList(trial.failing_on_older_cpus));
  }
  return "no. What the library picks by itself does not fail in this way";
}

std::string Overview(const ExportRequest& request, const Subject& subject, const Library* library) {
  std::string text = Title(request, subject, library) + ".\n";
  if (!subject.RecordsFailure()) return text;
  return absl::StrCat(
      text, "\n- With default settings: ", Defaults(request.trial, library), ".\n",
      Items(subject.notes, {{"passes", "Passes"}, {"data", "Data"}, {"flaky", "Not every time"}}));
}

std::string Observed(const Notes& notes) {
  std::vector<std::string> output;
  for (const auto& [key, value] : notes) {
    if (key == "output") output.push_back(value);
  }
  const std::string text = Items(notes, {{"outcome", "Outcome"},
                                         {"message", "Detail"},
                                         {"pass", "Compiler pass"},
                                         {"crashed in", "Crashed in"},
                                         {"first", "Element"},
                                         {"also", "Element"},
                                         {"where", "Where"},
                                         {"fits", "Would explain it"},
                                         {"verdict", "Verdict"}});
  return absl::StrCat(text.empty() ? "No failure is recorded.\n" : text,
                      output.empty() ? "" : "\n" + Fenced("", absl::StrJoin(output, "\n")));
}

std::string Environment(const Subject& subject, const Trial& trial) {
  std::string text = Items(subject.notes, {{"device", "Device"},
                                           {"variant", "Variant"},
                                           {"flags", "Flags"},
                                           {"option", "Option"},
                                           {"on its behalf", "Done around the call"}});
  if (!subject.RecordsFailure()) return text;
  if (!trial.not_reproduced.empty()) {
    return absl::StrCat(text, "\nThe CPU, OS and compiler are left out, as the failure was not ",
                        "reproduced where this report was written: ", Code(trial.not_reproduced),
                        "\n");
  }
  absl::StrAppend(&text, "\nReproduced with version ", Code(trial.backend.version), " on:\n\n");
  for (const auto& [label, value] : trial.machine) {
    absl::StrAppend(&text, "- ", label, ": ", Code(value), "\n");
  }
  return text;
}

// Its start names the build and the machine, and its end the call.
std::string Log(const Trial& trial, const Library* library) {
  if (library == nullptr || trial.log.empty()) return "";
  const absl::string_view log = trial.log;
  const size_t half = kMaxLog / 2;
  const std::string shown = log.size() <= kMaxLog ? trial.log
                                                  : absl::StrCat(log.substr(0, half), "\n[...]\n",
                                                                 log.substr(log.size() - half));
  return absl::StrCat("\n<details><summary>The log under <code>", library->verbose,
                      "</code></summary>\n\n", Fenced("", shown), "\n</details>\n");
}

std::string Values(Subject& subject) {
  const Acceptable acceptable = AcceptableValues(subject);
  std::string text;
  const auto list = [&](const std::string& name, const Tensor& tensor) {
    const auto format = [&](double value) { return FormatValue(tensor.type(), value); };
    std::string values;
    if (tensor.size() <= kMaxShownValues) {
      values = NestedList(tensor, format);
    } else {
      for (int i = 0; i < 8; ++i) absl::StrAppend(&values, format(tensor.Get(i)), ", ");
      absl::StrAppend(&values, "... (", Grouped(tensor.size()), " in all)");
    }
    absl::StrAppend(&text, Wrapped(absl::StrCat(name, " = ", values), "    "), "\n");
  };
  const Computation& entry = subject.module.entry;
  for (const Id id : entry.Parameters()) list(entry[id].name, subject.inputs[entry[id].index]);
  for (const auto& [name, tensor] : acceptable.Named()) list(name, *tensor);
  const std::string allowed = DescribeWeaknesses(subject.contract);
  return absl::StrCat(
      acceptable.exact ? "Every order of summation gives exactly the expected values."
                       : "Each range holds what any order of summation and its rounding can give.",
      allowed.empty() ? "" : " They allow for " + allowed + ".",
      acceptable.truth ? " The result as a whole must also be nearer to `truth`, in squared error, "
                         "than zeros are."
                       : "",
      "\n\n", Fenced("", text));
}

// Empty, with a remark, if the format cannot express the case or would be too long.
std::string Script(const ExportRequest& request, ExportFormat format, const char* language,
                   Exported& out) {
  ExportRequest named = request;
  named.file_name = "script";  // So that values which need files are no error.
  const absl::StatusOr<Exported> script = Export(format, named);
  if (script.ok() && script->files.empty() && script->text.size() <= kMaxListing) {
    return Fenced(language, script->text) + "\n";
  }
  out.remarks.push_back(absl::StrCat(
      "The report holds no ", kExportFormatNames[format], " script: ",
      script.ok() ? "it is too long, so export it by itself" : script.status().message(), "."));
  return "";
}

std::string Reproduction(const ExportRequest& request, const Case& test_case, Subject& subject,
                         const Library* library) {
  std::string text;
  if (library != nullptr) {
    text = Script(request, library->script, library->language, subject.out);
    if (Exercises(ExportFormat::kBenchdnn, *library)) {
      text += Script(request, ExportFormat::kBenchdnn, "sh", subject.out);
    }
  } else if (subject.library.empty()) {
    text = Script(request, ExportFormat::kJax, "python", subject.out);
  }
  const std::string reproducer = FormatReproducer(test_case, subject.notes);
  if (reproducer.size() > kMaxListing / 2) {
    subject.out.remarks.emplace_back("The reproducer is too long for the report: attach it.");
    return text;
  }
  return absl::StrCat(text, "<details><summary>As a file for <code>convcheck replay</code>",
                      "</summary>\n\n", Fenced("", reproducer), "\n</details>\n");
}

}  // namespace

absl::StatusOr<Exported> WriteMarkdown(const ExportRequest& request, const Case& test_case,
                                       Subject& subject) {
  const Library* library = LibraryOf(subject.library);
  const std::string version = Items(subject.notes, {{"backend", "Backend"},
                                                    {"version", "Version"},
                                                    {"fails in", "Also fails in"},
                                                    {"passes in", "Passes in"},
                                                    {"convcheck", "Found by convcheck"}});
  const std::string expected = absl::StrCat(
      "The operation, as XLA HLO:\n\n",
      Fenced("", Abbreviate(ToString(test_case.module()), kMaxListing / 6)), "\n", Values(subject));
  std::string text = absl::StrCat(
      "# ", Title(request, subject, library), "\n\n",
      absl::StrReplaceAll(library != nullptr ? library->issue : Library::kPlainIssue,
                          {{"$summary", Overview(request, subject, library)},
                           {"$version", version},
                           {"$environment", Environment(subject, request.trial)},
                           {"$steps", Reproduction(request, test_case, subject, library)},
                           {"$observed", Observed(subject.notes)},
                           {"$log", Log(request.trial, library)},
                           {"$expected", expected}}));
  std::string remarks;
  for (const std::string& remark : subject.out.remarks) remarks += Wrapped(remark, "  ") + "\n";
  if (!remarks.empty()) absl::StrAppend(&text, "\n## Remarks\n\n", Fenced("", remarks));
  subject.out.text = std::move(text);
  return std::move(subject.out);
}

}  // namespace convcheck

#include "cases/reproducer.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"
#include "hlo/parser.h"
#include "hlo/printer.h"
#include "hlo/syntax.h"

namespace convcheck {

namespace {

constexpr absl::string_view kSignature = "convcheck reproducer";
constexpr size_t kLineWidth = 72;
constexpr size_t kMaxFields = 1 << 18;

// Leaves printable ASCII with single inner spaces, which no editor trims or folds.
std::string Escape(absl::string_view text) {
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool loose_space = c == ' ' && (i == 0 || i + 1 == text.size() || text[i - 1] == ' ');
    if (c == '\\' || c == '\n') {
      escaped += c == '\n' ? "\\n" : "\\\\";
    } else if (absl::ascii_isprint(c) && !loose_space) {
      escaped += c;
    } else {
      absl::StrAppendFormat(&escaped, "\\%03o", static_cast<uint8_t>(c));
    }
  }
  return escaped;
}

// "// |" continues a value after a space, and "// +" in the middle of a word.
void AppendField(std::string& out, absl::string_view key, absl::string_view value) {
  const std::string escaped = Escape(value);
  absl::string_view rest = escaped;
  std::string lead = absl::StrCat("// ", key, rest.empty() ? ":" : ": ");
  while (lead.size() + rest.size() > kLineWidth) {
    const size_t room = kLineWidth - lead.size();
    const size_t space = rest.rfind(' ', room);
    const bool at_space = space != absl::string_view::npos;
    absl::StrAppend(&out, lead, rest.substr(0, at_space ? space : room), "\n");
    rest.remove_prefix(at_space ? space + 1 : room);
    lead = at_space ? "// | " : "// + ";
  }
  absl::StrAppend(&out, lead, rest, "\n");
}

std::string DataText(const Data& data) {
  if (const Recipe* recipe = std::get_if<Recipe>(&data)) return ToString(*recipe);
  const Tensor& tensor = std::get<Tensor>(data);
  std::string text = "values";
  for (int64_t i = 0; i < tensor.size(); ++i) {
    absl::StrAppend(&text, " ", FormatValue(tensor.type(), tensor.Get(i)));
  }
  return text;
}

absl::StatusOr<Data> ParseData(absl::string_view text, const Shape& shape) {
  if (!absl::ConsumePrefix(&text, "values")) return ParseRecipe(text);
  std::vector<double> values;
  int64_t count = 0;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    const std::optional<double> value = ParseValue(shape.type, word);
    if (!value) {
      return Invalid("'", Printable(Abbreviate(word, 24)), "' is not a value of type ",
                     kTypeNames[shape.type]);
    }
    if (++count <= shape.size()) values.push_back(*value);
  }
  if (count != shape.size()) {
    return Invalid(ToString(shape), " needs ", shape.size(), " values, not ", count);
  }
  return Tensor(shape.type, shape.dims, values);
}

// The first value of each is the default, and has no word.
template <typename Enum, size_t kCount>
std::string WordFor(const Names<Enum, kCount>& names, Enum value) {
  return value == Enum() ? "" : absl::StrCat(" ", names[value]);
}

template <typename Enum, size_t kCount>
bool ReadWord(const Names<Enum, kCount>& names, absl::string_view word, Enum& value) {
  const Enum found = names.Find(word).value_or(Enum());
  if (found != Enum()) value = found;
  return found != Enum();
}

std::string ConditionsText(const Conditions& conditions) {
  return absl::StrCat(
      "runs=", conditions.runs, conditions.least_alignment ? " least-alignment" : "",
      conditions.side_in_place ? " side-in-place" : "",
      conditions.backward_passes ? " backward-passes" : "", WordFor(kViewNames, conditions.view),
      conditions.constant_kernel ? " constant-kernel" : "",
      WordFor(kWarmUpNames, conditions.warm_up), WordFor(kGuardPageNames, conditions.guard_page));
}

absl::StatusOr<Conditions> ParseConditions(absl::string_view text) {
  Conditions conditions;
  for (absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (word == "least-alignment") {
      conditions.least_alignment = true;
    } else if (word == "side-in-place") {
      conditions.side_in_place = true;
    } else if (word == "backward-passes") {
      conditions.backward_passes = true;
    } else if (word == "constant-kernel") {
      conditions.constant_kernel = true;
    } else if (ReadWord(kViewNames, word, conditions.view) ||
               ReadWord(kWarmUpNames, word, conditions.warm_up) ||
               ReadWord(kGuardPageNames, word, conditions.guard_page)) {
      continue;
    } else if (!absl::ConsumePrefix(&word, "runs=") || !absl::SimpleAtoi(word, &conditions.runs) ||
               conditions.runs < 1 || conditions.runs > 1000) {
      return Invalid(
          "a condition is least-alignment, side-in-place, backward-passes, channel-slice, "
          "cropped-view, every-other, constant-kernel, after-other-data, after-smaller, "
          "after-larger, guard-page-after, guard-page-before or runs=N, with N from 1 to 1000");
    }
  }
  return conditions;
}

struct Field {
  absl::string_view key;  // A view into the source.
  std::string value;
};

bool IsKey(absl::string_view key) {
  return !key.empty() && key.size() <= 24 && std::ranges::all_of(key, [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == ' ' || c == '-';
  });
}

// The fields of the comments in `head`, the text above the module. Nothing if they have no
// signature line. Any title may stand above that line, but only comments below it.
absl::StatusOr<std::optional<std::vector<Field>>> ReadFields(const Source& source,
                                                             absl::string_view head) {
  std::optional<std::vector<Field>> fields;
  for (absl::string_view line : absl::StrSplit(head, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    const size_t comment = line.find("//");
    if (fields && comment != 0) {
      return source.ErrorAt(line, "expected a '//' comment or the module: was a line wrapped?");
    }
    if (comment == absl::string_view::npos) continue;
    line = absl::StripLeadingAsciiWhitespace(line.substr(comment + 2));
    const size_t colon = line.find(':');
    if (absl::ConsumePrefix(&line, kSignature) && !fields) {
      int version = 0;
      if (!absl::SimpleAtoi(line, &version) || version < 1) {
        return source.ErrorAt(line, "expected the reproducer's format version");
      }
      if (version > kReproducerVersion) {
        return source.ErrorAt(line, absl::StrCat("this reproducer has format version ", version,
                                                 ", and this convcheck reads up to ",
                                                 kReproducerVersion, ": use a newer convcheck"));
      }
      fields.emplace();
    } else if (!fields) {
      // Data without its signature would be replaced by other data in silence.
      if (absl::StartsWith(line, "input 0:")) {
        return source.ErrorAt(line, "the line '// convcheck reproducer 1' is missing above");
      }
    } else if (!fields->empty() && (absl::StartsWith(line, "|") || absl::StartsWith(line, "+"))) {
      absl::StrAppend(&fields->back().value, line[0] == '|' ? " " : "",
                      absl::StripAsciiWhitespace(line.substr(1)));
    } else if (colon != absl::string_view::npos && IsKey(line.substr(0, colon))) {
      if (fields->size() == kMaxFields) {
        return source.ErrorAt(
            line, absl::StrCat("more than the limit of ", Grouped(kMaxFields), " fields"));
      }
      fields->push_back(
          {line.substr(0, colon), std::string(absl::StripAsciiWhitespace(line.substr(colon + 1)))});
    }
  }
  return fields;
}

absl::Status ApplyField(const Field& field, const std::vector<Id>& parameters,
                        Reproducer& reproducer) {
  Case& test_case = reproducer.test_case;
  if (field.key == "conditions") {
    ASSIGN_OR_RETURN(test_case.conditions, ParseConditions(field.value));
  } else if (absl::string_view number = field.key; absl::ConsumePrefix(&number, "input ")) {
    const size_t due = test_case.data.size();
    if (due == parameters.size()) {
      return Invalid("the module has only ", Counted(std::ssize(parameters), "parameter"));
    }
    if (number != absl::StrCat(due)) return Invalid("expected input ", due, " here");
    ASSIGN_OR_RETURN(Data data,
                     ParseData(field.value, test_case.module().entry[parameters[due]].shape));
    test_case.data.push_back(std::move(data));
  } else {
    std::string value;
    // A person's own remark may hold a bare backslash.
    reproducer.notes.emplace_back(field.key,
                                  absl::CUnescape(field.value, &value) ? value : field.value);
  }
  return absl::OkStatus();
}

// Plain HLO that cannot be run is most often a whole model's dump, StableHLO or a log.
absl::Status WithImportHint(const absl::Status& status, absl::string_view text) {
  const bool stablehlo = absl::StrContains(text, "hlo.convolution");
  const bool fragment = absl::StrContains(text, "dim_labels=") && !absl::StrContains(text, "ENTRY");
  if (!stablehlo && !fragment && !absl::IsUnimplemented(status)) return status;
  return {status.code(), absl::StrCat(status.message(), " ('convcheck import' takes the ",
                                      "convolutions out of dumps, StableHLO and logs)")};
}

}  // namespace

std::string FindNote(const Notes& notes, absl::string_view key) {
  const auto found =
      std::ranges::find_if(notes, [&](const auto& note) { return note.first == key; });
  return found == notes.end() ? "" : found->second;
}

std::string FormatReproducer(const Case& test_case, const Notes& notes) {
  std::string out = absl::StrCat("// ", kSignature, " ", kReproducerVersion, "\n");
  for (const auto& [key, value] : notes) AppendField(out, key, value);
  if (test_case.conditions != Conditions()) {
    AppendField(out, "conditions", ConditionsText(test_case.conditions));
  }
  for (size_t i = 0; i < test_case.data.size(); ++i) {
    AppendField(out, absl::StrCat("input ", i), DataText(test_case.data[i]));
  }
  return out + ToString(test_case.module());
}

absl::StatusOr<Reproducer> ParseReproducer(absl::string_view text, absl::string_view file_name) {
  const Source source = {file_name, text};
  const absl::string_view module_start = SkipTitle(source);
  ASSIGN_OR_RETURN(const auto fields,
                   ReadFields(source, text.substr(0, text.size() - module_start.size())));
  absl::StatusOr<Module> module = ParseModule(text, file_name);
  if (!module.ok()) return fields ? module.status() : WithImportHint(module.status(), text);
  Reproducer reproducer = {{*std::move(module)}};
  if (const absl::Status status = VerifyRunnable(reproducer.test_case.program); !status.ok()) {
    return source.ErrorAt(module_start, status.message());
  }
  reproducer.test_case.conditions.backward_passes = !fields;
  if (!fields) return reproducer;
  const std::vector<Id> parameters = reproducer.test_case.module().entry.Parameters();
  for (const Field& field : *fields) {
    if (const absl::Status status = ApplyField(field, parameters, reproducer); !status.ok()) {
      return source.ErrorAt(field.key, absl::StrCat(field.key, ": ", status.message()));
    }
  }
  if (!reproducer.has_data()) {
    return source.ErrorAt(module_start, absl::StrCat("the comments above lack 'input ",
                                                     reproducer.test_case.data.size(), "'"));
  }
  return reproducer;
}

absl::StatusOr<Reproducer> ReadReproducer(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  return ParseReproducer(text, path);
}

}  // namespace convcheck

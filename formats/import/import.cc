#include "formats/import/import.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/hash.h"
#include "base/text.h"
#include "cases/case.h"
#include "formats/import/extractor.h"
#include "formats/import/foreign.h"
#include "formats/import/kept.h"
#include "formats/import/log_text.h"
#include "hlo/parser.h"
#include "hlo/printer.h"

namespace convcheck {

namespace {

constexpr size_t kMaxCases = 100000;
constexpr size_t kMaxProblems = 1000;
constexpr size_t kMaxRemarks = 8;  // Of a case's origins, notes and cuts.
constexpr size_t kMaxOwnCase = 1 << 20;

// Paths and names are the user's, and must not end the comment that holds them.
std::string OneLine(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\n", "\\n"}});
}

void AddRemark(std::vector<std::string>& remarks, const std::string& remark) {
  if (remarks.size() < kMaxRemarks && std::ranges::count(remarks, remark) == 0) {
    remarks.push_back(remark);
  }
}

std::string Origin(const Source& source, const Value& value) {
  const Node& node = *value.node;
  std::string origin = absl::StrCat(source.name, ":", source.PositionOf(node.text).line);
  if (!node.name.empty()) absl::StrAppend(&origin, " %", Abbreviate(node.name, 80));
  if (!value.function->name.empty()) {
    absl::StrAppend(&origin, " in ", Abbreviate(value.function->name, 80));
  }
  if (!node.label.empty()) absl::StrAppend(&origin, " (", Abbreviate(node.label, 200), ")");
  return origin;
}

// With the operands' types as they are stored.
std::string Summarize(Conv stored) {
  stored.quantization = {};
  const Computation entry = BuildModule(stored).entry;
  const auto conv = std::ranges::find_if(entry.instructions, [&](const Instruction& instruction) {
    return ViewConvolution(entry, instruction).has_value();
  });
  return Describe(entry, *conv);
}

// Returns the case's name.
absl::StatusOr<std::string> AddCase(const Conv& conv, Import& import) {
  const Module module = BuildModule(conv);
  std::string text = ToString(module);
  std::string file = absl::StrFormat("conv-%016x.hlo", HashText(text));
  if (import.cases.contains(file)) return file;
  if (import.cases.size() == kMaxCases) {
    return Invalid("more than the limit of ", Grouped(kMaxCases), " distinct convolutions");
  }
  ImportedCase& imported = import.cases[file] = {conv, std::move(text), Summarize(conv)};
  if (const absl::Status size = VerifyRunnable(module); !size.ok()) {
    imported.notes.push_back(absl::StrCat("too large to judge: ", size.message()));
  }
  return file;
}

void AddPlace(const std::string& file, const Kept& kept, absl::string_view origin,
              absl::string_view name, Import& import) {
  ImportedCase& imported = import.cases[file];
  if (!name.empty() || imported.places == 0) {
    ImportedLayer layer = {OneLine(name.empty() ? origin : Abbreviate(name, 200)), file};
    for (const std::string& cut : kept.cuts) AddRemark(layer.remarks, "cut: " + OneLine(cut));
    for (const std::string& note : kept.notes) AddRemark(layer.remarks, "note: " + OneLine(note));
    import.layers.push_back(std::move(layer));
  }
  ++imported.places;
  ++import.places;
  if (imported.origins.size() < kMaxRemarks) imported.origins.push_back(OneLine(origin));
  for (const std::string& note : kept.notes) AddRemark(imported.notes, OneLine(note));
  for (const std::string& cut : kept.cuts) AddRemark(imported.cuts, OneLine(cut));
}

// A case that convcheck wrote is taken as it is, with what FormatImported says of it.
struct OwnCase {
  Layer layer;
  std::string name;  // Of its first place.
};

std::optional<OwnCase> ReadOwnCase(absl::string_view text) {
  if (text.size() > kMaxOwnCase || !absl::StrContains(text, "HloModule case\n"))
    return std::nullopt;
  absl::StatusOr<Module> module = ParseModule(text);
  if (!module.ok()) return std::nullopt;
  const Program program(*std::move(module));
  if (program.whole_conv() == nullptr) return std::nullopt;
  OwnCase own = {{*program.whole_conv()}};
  while (absl::ConsumePrefix(&text, "// ")) {
    absl::string_view line = TakeLine(text);
    if (absl::ConsumePrefix(&line, "cut: ")) {
      own.layer.cuts.emplace_back(line);
    } else if (absl::ConsumePrefix(&line, "note: ")) {
      own.layer.notes.emplace_back(line);
    } else if (own.name.empty() && absl::ConsumePrefix(&line, "imported from: ") &&
               absl::ConsumeSuffix(&line, ")") && absl::StrContains(line, " (")) {
      own.name = std::string(line.substr(line.rfind(" (") + 2));
    }
  }
  return own;
}

// Files the convolutions of one module after another.
class Collector {
 public:
  Collector(const Source& source, const Dialect& dialect, const std::optional<OwnCase>& own,
            Import& import)
      : source_(source), dialect_(dialect), own_(own), import_(import) {}

  void Collect(const ParsedText& program) {
    Extractor extractor(source_, dialect_, import_.sizes);
    const absl::Status status = InlineCalls(source_, program, [&](const Graph& graph) {
      extractor.Visit(graph, [&](const Value& value, const absl::StatusOr<Layer>& layer) {
        if (!own_) return Add(value, layer);
        if (seen_.empty()) Add(value, own_->layer);
      });
    });
    if (!status.ok()) import_.AddProblem(status);
    seen_.clear();
  }

 private:
  void Add(const Value& value, const absl::StatusOr<Layer>& layer) {
    const Node& node = *value.node;
    if (!layer.ok()) {
      if (seen_.emplace(&node, nullptr).second) import_.AddProblem(layer.status());
      return;
    }
    const Kept kept = Keep(*layer);
    const absl::StatusOr<std::string> file = AddCase(kept.conv, import_);
    if (!file.ok()) return import_.AddProblem(source_.ErrorAt(node.text, file.status().message()));
    // A function that is called twice is still one place.
    if (seen_.emplace(&node, &import_.cases[*file]).second) {
      AddPlace(*file, kept, Origin(source_, value), own_ ? own_->name : node.label, import_);
    }
  }

  const Source& source_;
  const Dialect& dialect_;
  const std::optional<OwnCase>& own_;
  Import& import_;
  std::set<std::pair<const Node*, const ImportedCase*>> seen_;
};

class LogCollector : public LogSink {
 public:
  explicit LogCollector(Import& import) : import_(import) {}

  void Add(const Source& source, absl::string_view where, const absl::StatusOr<Layer>& layer,
           absl::string_view name) override {
    absl::Status status = layer.status();
    if (status.ok()) {
      std::string origin = absl::StrCat(source.name, ":", source.PositionOf(where).line);
      if (!name.empty()) absl::StrAppend(&origin, " (", Abbreviate(name, 200), ")");
      status = import_.AddLayer(*layer, origin, name);
    }
    if (!status.ok()) import_.AddProblem(source.ErrorAt(where, status.message()));
  }

  absl::StatusOr<std::string> ReadIncluded(const std::string& path) override {
    if (!import_.read_file) return Invalid("no other file is read from here");
    return import_.read_file(path);
  }

 private:
  Import& import_;
};

}  // namespace

void Import::AddProblem(const absl::Status& status) {
  ++problem_count;
  if (problems.size() < kMaxProblems) {
    problems.push_back(OneLine(Abbreviate(status.message(), 2000)));
  }
}

absl::Status Import::AddLayer(const Layer& layer, absl::string_view origin,
                              absl::string_view name) {
  const Kept kept = Keep(layer);
  ASSIGN_OR_RETURN(const std::string file, AddCase(kept.conv, *this));
  AddPlace(file, kept, origin, name, *this);
  return absl::OkStatus();
}

void ImportLog(LogReader read, const Source& source, Import& import) {
  LogCollector collector(import);
  read(source, collector);
}

void ImportText(absl::string_view text, absl::string_view file_name, Import& import) {
  const Landmarks landmarks = FindLandmarks(text);
  const Source source = {file_name, text, &landmarks};
  const int64_t before = import.places + import.problem_count;
  const std::optional<OwnCase> own = ReadOwnCase(text);
  // A log or a bug report may hold any of the formats.
  for (const Dialect* dialect : {&kHloDialect, &kStableHloDialect}) {
    Collector collector(source, *dialect, own, import);
    ProgramBuilder builder(
        source, [&](const ParsedText& program) { collector.Collect(program); },
        [&](const absl::Status& problem) { import.AddProblem(problem); });
    dialect->read_text(source, builder);
    builder.EndProgram();
    if (own) return;
  }
  for (const LogReader read : {ReadOnednnVerbose, ReadBenchdnn, ReadCudnnLog, ReadCudnnGraphs,
                               ReadMiopenCommands, ReadPytorchParams}) {
    ImportLog(read, source, import);
  }
  if (import.places + import.problem_count > before) return;
  if (const absl::Status status = VerifyNotForeign(source); !status.ok()) import.AddProblem(status);
}

std::string FormatImported(const ImportedCase& imported) {
  std::string text;
  for (const std::string& origin : imported.origins) {
    absl::StrAppend(&text, "// imported from: ", origin, "\n");
  }
  if (const int64_t more = imported.places - std::ssize(imported.origins); more > 0) {
    absl::StrAppend(&text, "// and from ", Counted(more, "more place"), "\n");
  }
  for (const std::string& note : imported.notes) absl::StrAppend(&text, "// note: ", note, "\n");
  for (const std::string& cut : imported.cuts) absl::StrAppend(&text, "// cut: ", cut, "\n");
  return text + imported.module;
}

}  // namespace convcheck

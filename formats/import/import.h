// Takes the convolutions out of dumps, logs and models. docs/import.md says what is kept.
//
//   Import import;
//   ImportText(text, "model.txt", import);
//   for (const auto& [name, imported] : import.cases) Write(name, FormatImported(imported));
#ifndef CONVCHECK_FORMATS_IMPORT_IMPORT_H_
#define CONVCHECK_FORMATS_IMPORT_IMPORT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/import/readers.h"

namespace convcheck {

// One distinct convolution, with all that was recognized around it.
struct ImportedCase {
  Conv conv;
  std::string module;                // As HLO text.
  std::string summary;               // The convolution on one line.
  int64_t places = 0;                // How often the inputs have it.
  std::vector<std::string> origins;  // The first few of those places.
  std::vector<std::string> notes;    // What was assumed, or why it cannot be judged.
  std::vector<std::string> cuts;     // What those places have and the case lacks.
};

struct ImportedLayer {
  std::string name;                  // The model's own. Without one, the file and line.
  std::string file;                  // Its key in Import::cases.
  std::vector<std::string> remarks;  // Its own cuts and notes, as "cut: ..." and "note: ...".
};

struct Import {
  // To be set beforehand. Without `read_file`, no text may name another.
  Sizes sizes;
  std::function<absl::StatusOr<std::string>(const std::string& path)> read_file;

  // By file name, which depends only on the module.
  std::map<std::string, ImportedCase> cases;
  // In the order of the inputs. Of a case's places that have no name, only the first.
  std::vector<ImportedLayer> layers;
  int64_t places = 0;  // Of all cases.
  // What could not be taken, as "file:line:column: cause". The list stops at a limit, and the count
  // goes on.
  std::vector<std::string> problems;
  int64_t problem_count = 0;

  void AddProblem(const absl::Status& status);
  // Fails at the limit on cases. `name` may be empty.
  absl::Status AddLayer(const Layer& layer, absl::string_view origin, absl::string_view name);
};

// Adds every convolution of a text that CleanText or ReadTextFile gave. Any text will do: several
// modules, a damaged one, or single instructions, commands and log lines among other lines.
void ImportText(absl::string_view text, absl::string_view file_name, Import& import);

// The same for one of the logs in readers.h alone.
using LogReader = void (*)(const Source& source, LogSink& sink);
void ImportLog(LogReader read, const Source& source, Import& import);

// Adds the layers of a model, from the lines that `python -m convcheck.models` prints of it.
void ImportModelLayers(absl::string_view lines, absl::string_view file_name, Import& import);

// Plain HLO under comments that say where it came from. `replay` chooses the data.
std::string FormatImported(const ImportedCase& imported);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_IMPORT_H_

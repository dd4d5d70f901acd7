// The text formats that the importer reads.
#ifndef CONVCHECK_FORMATS_IMPORT_READERS_H_
#define CONVCHECK_FORMATS_IMPORT_READERS_H_

#include <string>

#include "formats/import/layer.h"
#include "formats/import/program.h"

namespace convcheck {

// XLA's text form: modules, and instructions on their own.
extern const Dialect kHloDialect;
// StableHLO and MHLO, in MLIR's pretty and generic forms.
extern const Dialect kStableHloDialect;

inline constexpr const char* kEscapedText =
    "the convolution is inside a quoted string, as in JSON or a notebook: decode that first";

// Where the reader of a log puts what it finds.
class LogSink {
 public:
  virtual ~LogSink() = default;

  // A layer or why there is none. `where` is a view into the source, and `name` may be empty.
  virtual void Add(const Source& source, absl::string_view where,
                   const absl::StatusOr<Layer>& layer, absl::string_view name) = 0;
  // The text of a file that the source names.
  virtual absl::StatusOr<std::string> ReadIncluded(const std::string& path) = 0;
};

// Each passes over all that is not of its format, in linear time.
void ReadOnednnVerbose(const Source& source, LogSink& sink);
void ReadBenchdnn(const Source& source, LogSink& sink);  // Commands and batch files.
void ReadCudnnLog(const Source& source, LogSink& sink);  // The calls of the legacy API.
// cudnn-frontend's JSON, and that in cuDNN's own log of the graph API.
void ReadCudnnGraphs(const Source& source, LogSink& sink);
void ReadMiopenCommands(const Source& source, LogSink& sink);
void ReadPytorchParams(const Source& source, LogSink& sink);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_READERS_H_

// Makes a Layer of each convolution of a graph.
#ifndef CONVCHECK_FORMATS_IMPORT_EXTRACTOR_H_
#define CONVCHECK_FORMATS_IMPORT_EXTRACTOR_H_

#include <map>
#include <string>
#include <vector>

#include "formats/import/inliner.h"
#include "formats/import/layer.h"

namespace convcheck {

// Reads the values of one program's graphs, on demand.
class Extractor {
 public:
  Extractor(const Source& source, const Dialect& dialect, Sizes& sizes)
      : source_(source), dialect_(dialect), sizes_(sizes) {}

  // Gives `visit` each convolution with its layer, or with the reason why it has none.
  void Visit(const Graph& graph,
             absl::FunctionRef<void(const Value&, const absl::StatusOr<Layer>&)> visit);

  // For the graph that is being visited.
  const Value& operator[](int id) const { return (*graph_)[id]; }
  const Source& source() const { return source_; }
  absl::StatusOr<Shape> ShapeOf(int id, int depth = 0);
  // Without its operands.
  absl::StatusOr<Instruction> Read(int id);

 private:
  // The value's instruction, verified, after a parameter for each operand.
  absl::StatusOr<Computation> Isolate(int id, int depth);
  absl::StatusOr<Layer> Extract(int id);

  const Source& source_;
  const Dialect& dialect_;
  Sizes& sizes_;
  std::vector<std::string> notes_;  // On the convolution that is being extracted.
  const Graph* graph_ = nullptr;
  std::map<int, absl::StatusOr<Shape>> inferred_;
  // So that a long instruction which many convolutions use is read once.
  std::map<const Node*, absl::StatusOr<Instruction>> long_ones_;
};

// Gives the shapes that a log line leaves out, of the operands of `instruction`, which is a
// convolution or a cuDNN call with its own shape. What does not follow must be in `sizes`.
absl::Status InferOperands(const Instruction& instruction,
                           std::vector<std::optional<Shape>>& operands, Sizes& sizes,
                           std::vector<std::string>& notes);

// These add what stands before and after the convolution `id`, which `layer` has by itself.
absl::Status AddPrologue(Extractor& values, int id, Layer& layer);
absl::Status AddEpilogue(Extractor& values, int id, Layer& layer);

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_EXTRACTOR_H_

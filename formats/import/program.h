// What the importer knows of a module in either dialect: who uses which value. Shapes and
// attributes stay views into the source, and are read only around a convolution. So unknown
// instructions and types elsewhere do no harm, and a large dump is cheap.
#ifndef CONVCHECK_FORMATS_IMPORT_PROGRAM_H_
#define CONVCHECK_FORMATS_IMPORT_PROGRAM_H_

#include <functional>
#include <map>
#include <vector>

#include "hlo/module.h"
#include "hlo/scanner.h"

namespace convcheck {

enum class NodeKind : uint8_t {
  kOther,
  kElementwise,  // One of MLIR's that has no Opcode, but whose operands were read.
  kParameter,
  kCall,         // Or a fusion.
  kConvolution,  // Or a custom-call that may be one.
  kKnown,        // Any other instruction that has an Opcode.
};

// Whether its shape follows from its operands', where the text gives none.
constexpr bool HasShapeRule(NodeKind kind) {
  return kind == NodeKind::kConvolution || kind == NodeKind::kKnown;
}

struct Node {
  NodeKind kind = NodeKind::kOther;
  Opcode opcode = Opcode::kParameter;  // Of a known one.
  bool elided = false;                 // A constant that was printed without its values.
  bool reverses_kernel = false;        // A convolution of the kind "dgrad".
  int64_t parameter = 0;
  absl::string_view operation;  // As the dialect spells it. May be empty.
  absl::string_view name;
  absl::string_view shape;  // May be empty.
  absl::string_view text;   // What Dialect::read_node reads. It also gives the location.
  absl::string_view label;  // Of a call, the callee. Of a convolution, the framework's name for it.
  absl::InlinedVector<int, 4> operands;  // Earlier nodes.
};

// A computation or function. Loose instructions are in one that has no name.
struct Function {
  absl::string_view name;
  std::vector<Node> nodes;
  int root = -1;  // Unless it has no single result.
};

struct ParsedText {
  std::vector<Function> functions;
  std::map<absl::string_view, int> by_name;
};

// Takes a reader's findings in the order of the text, and hands on one program after another.
class ProgramBuilder {
 public:
  ProgramBuilder(const Source& source, std::function<void(const ParsedText&)> on_program,
                 std::function<void(const absl::Status&)> on_problem)
      : source_(source), on_program_(std::move(on_program)), on_problem_(std::move(on_problem)) {}

  void EndProgram();
  void StartFunction();
  // Does nothing if the function has a name. A name that is taken starts the next program.
  void NameFunction(absl::string_view name);
  Function& function();

  // Returns the node's position. Its name, if any, stands for it from here on.
  int Add(Node node);
  // The node of that name, or -1.
  int Find(absl::string_view name) const;
  // The node for an operand, of which the name or the shape may be empty. Where the name is unknown
  // or had no such shape, it adds a node that has.
  int Operand(absl::string_view name, absl::string_view shape);

  void Report(const absl::Status& problem) const { on_problem_(problem); }
  // Whether the limit on a program's size was reached and reported. The reader must then stop.
  bool full() const { return full_; }

 private:
  const Source& source_;
  std::function<void(const ParsedText&)> on_program_;
  std::function<void(const absl::Status&)> on_problem_;
  ParsedText program_;
  std::map<absl::string_view, int> scope_;
  int64_t node_count_ = 0;
  bool full_ = false;
};

struct Dialect {
  // Passes over all that is not of its dialect. Reports each convolution that it cannot read.
  void (*read_text)(const Source& source, ProgramBuilder& builder);
  absl::StatusOr<Shape> (*read_shape)(const Source& source, absl::string_view text);
  // Of a convolution or a known node: all but its operands, not verified. A constant that has one
  // value throughout may have a literal of one element.
  absl::StatusOr<Instruction> (*read_node)(const Source& source, const Node& node);
};

}  // namespace convcheck

#endif  // CONVCHECK_FORMATS_IMPORT_PROGRAM_H_

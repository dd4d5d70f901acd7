#include "formats/import/inliner.h"

#include <algorithm>

namespace convcheck {

namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kMaxUsers = 24;  // In XLA's expansion of erfc, one value has 15.
// A function's first copy is free. Further ones may together weigh this much, plus twice the
// program.
constexpr int64_t kSpareWeight = 1 << 19;
constexpr int64_t kConvolutionWeight = 64;
constexpr int64_t kBytesPerWeight = 1024;

class Inliner {
 public:
  Inliner(const Source& source, const ParsedText& program)
      : source_(source), program_(program), facts_(program.functions.size()) {
    for (size_t f = 0; f < facts_.size(); ++f) {
      for (const Node& node : program.functions[f].nodes) {
        const bool is_convolution = node.kind == NodeKind::kConvolution;
        facts_[f].weight += (is_convolution ? kConvolutionWeight : 1) + std::ssize(node.operands) +
                            std::ssize(node.text) / kBytesPerWeight;
        if (const int callee = Callee(node); callee >= 0) facts_[callee].called = true;
      }
      budget_ += 2 * facts_[f].weight;
    }
  }

  absl::Status Run(absl::FunctionRef<void(const Graph&)> visit) {
    for (const bool called : {false, true}) {
      for (size_t f = 0; f < facts_.size(); ++f) {
        if (facts_[f].called != called || facts_[f].copied) continue;
        graph_.clear();
        const int root = Copy(static_cast<int>(f), {}, 0);
        if (root >= 0) graph_[root].escapes = true;
        visit(graph_);
      }
    }
    return status_;
  }

 private:
  struct Facts {
    int64_t weight = 0;
    bool called = false;
    bool copied = false;
    bool active = false;
  };

  int Callee(const Node& node) const {
    if (node.kind != NodeKind::kCall) return -1;
    const auto found = program_.by_name.find(node.label);
    return found == program_.by_name.end() ? -1 : found->second;
  }

  bool MayInline(const Node& call, int callee, int depth) {
    if (callee < 0 || facts_[callee].active) return false;
    const int64_t cost = facts_[callee].copied ? facts_[callee].weight : 0;
    if (depth < kMaxDepth && cost <= budget_) {
      budget_ -= cost;
      return true;
    }
    if (status_.ok()) {
      status_ = source_.ErrorAt(call.text,
                                "calls nest or repeat past the limit: all convolutions are taken, "
                                "but post-ops beyond such a call are not");
    }
    return false;
  }

  int Add(Value value) {
    const int id = static_cast<int>(graph_.size());
    for (const int operand : value.operands) {
      Value& used = graph_[operand];
      if (!used.users.empty() && used.users.back() == id) continue;
      used.escapes |= used.users.size() == kMaxUsers;
      if (!used.escapes) used.users.push_back(id);
    }
    graph_.push_back(std::move(value));
    return id;
  }

  // Returns the value of the function's result, or -1.
  int Copy(int index, absl::Span<const int> arguments, int depth) {
    const Function& function = program_.functions[index];
    facts_[index].copied = facts_[index].active = true;
    std::vector<int> ids;
    ids.reserve(function.nodes.size());
    for (const Node& node : function.nodes) {
      Value value = {&node, &function, node.operands};
      for (int& operand : value.operands) operand = ids[operand];
      int id = -1;
      if (node.kind == NodeKind::kParameter && node.parameter >= 0 &&
          node.parameter < std::ssize(arguments)) {
        // A caller that does not know the shape leaves it to the parameter.
        const Node& argument = *graph_[arguments[node.parameter]].node;
        const bool shapeless = argument.shape.empty() && !HasShapeRule(argument.kind);
        if (shapeless) value.operands = {arguments[node.parameter]};
        if (!shapeless) id = arguments[node.parameter];
      } else if (const int callee = Callee(node); MayInline(node, callee, depth)) {
        id = Copy(callee, value.operands, depth + 1);
        value.operands.clear();
      }
      ids.push_back(id >= 0 ? id : Add(std::move(value)));
    }
    facts_[index].active = false;
    return function.root < 0 ? -1 : ids[function.root];
  }

  const Source& source_;
  const ParsedText& program_;
  std::vector<Facts> facts_;
  int64_t budget_ = kSpareWeight;
  Graph graph_;
  absl::Status status_;
};

}  // namespace

absl::Status InlineCalls(const Source& source, const ParsedText& program,
                         absl::FunctionRef<void(const Graph&)> visit) {
  return Inliner(source, program).Run(visit);
}

}  // namespace convcheck
